"""Operations written in Python over other operations, which differentiate themselves.

A module that its family does not import is listed in `_loading/exports.py`.
"""

from . import (
    fft,
    indexing,
    linalg,
    nn,
    pointwise,
    random,
    reductions,
    shaping,
    views,
)

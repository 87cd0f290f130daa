"""Operations written in Python over other operations, which differentiate themselves."""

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

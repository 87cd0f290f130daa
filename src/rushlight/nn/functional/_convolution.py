"""Convolutions, and the patches that they are made of."""

from __future__ import annotations

from ..._C import col2im as fold
from ..._C import conv1d, conv2d, conv3d, conv_transpose1d, conv_transpose2d, conv_transpose3d
from ..._C import im2col as unfold
from ..._composite.linalg.contractions import conv_tbc

__all__ = [
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_tbc",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "fold",
    "unfold",
]

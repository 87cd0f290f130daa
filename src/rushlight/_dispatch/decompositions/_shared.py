"""What several decompositions use."""

from __future__ import annotations

from ..._C import Tensor
from ..._core.constants import NAMED

FUSED_DTYPES = (NAMED["float32"], NAMED["float64"])


def have_fused_dtype(first: Tensor, *others: Tensor | None) -> bool:
    """Whether all are float32, or all are float64."""
    dtype = first.dtype
    for each in others:
        if each is not None and each.dtype is not dtype:
            return False
    return dtype in FUSED_DTYPES


def broadcasts_to(tensor: Tensor, shape: tuple[int, ...]) -> bool:
    """Whether `tensor` can be expanded to `shape`."""
    pairs = zip(tensor.shape[::-1], shape[::-1], strict=False)
    return tensor.dim() <= len(shape) and all(own in (1, size) for own, size in pairs)

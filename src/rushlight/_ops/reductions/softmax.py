"""Sums of exponentials, computed without overflow."""

from __future__ import annotations

from .._declare import Dim, DType, Kind, ReducedDims, Tensor, native


@native(out="exact", kind=Kind.Along)
def softmax(input: Tensor, dim: Dim, dtype: DType | None = None) -> Tensor:
    """`exp(input)`, scaled to sum to 1 along `dim`. The input is first cast to `dtype`."""


@native(out="exact", kind=Kind.Along)
def log_softmax(input: Tensor, dim: Dim, dtype: DType | None = None) -> Tensor:
    """The logarithm of `softmax`, which stays finite where that underflows."""


@native(out="widens", kind=Kind.Along)
def logsumexp(input: Tensor, dim: ReducedDims, keepdim: bool = False) -> Tensor:
    """`log(sum(exp(input), dim))`."""

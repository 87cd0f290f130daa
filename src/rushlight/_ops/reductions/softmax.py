"""Sums of exponentials, computed without overflow."""

from __future__ import annotations

from .._declare import DType, Ints, Tensor, native


@native(out="exact")
def softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """`exp(input)`, scaled to sum to 1 along `dim`. The input is first cast to `dtype`."""


@native(out="exact")
def log_softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """The logarithm of `softmax`, which stays finite where that underflows."""


@native(out="widens")
def logsumexp(input: Tensor, dim: Ints, keepdim: bool = False) -> Tensor:
    """`log(sum(exp(input), dim))`."""

"""Sums, which the engine needs to undo broadcasting."""

from __future__ import annotations

from ._declare import DType, Ints, Meta, Shape, Tensor, native
from ._symbols import cpp

HEADERS = ["ops/sums.h"]


@native(out=True, meta=Meta.HANDLED)
def sum(
    input: Tensor, dim: Ints | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The sum over `dim`, or over everything. Integers and bools are summed as int64."""


sum.derivative(input=lambda grad, input, dim: cpp.sum_backward(grad, input.shape, dim))


@native(function=False, meta=Meta.HANDLED)
def sum_to_size(input: Tensor, size: Shape) -> Tensor:
    """Sum over the dimensions along which `size` would broadcast to this tensor's shape."""

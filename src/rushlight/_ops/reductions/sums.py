"""Sums, products and counts."""

from __future__ import annotations

from .._declare import (
    Autocast,
    Dim,
    DType,
    Kind,
    ReducedDims,
    Shape,
    Tensor,
    native,
)
from .._symbols import cpp

HEADERS = ["ops/reductions/sums.h"]


@native(out="sets_dtype", kind=Kind.Along, linear=("input",))
def sum(
    input: Tensor,
    dim: ReducedDims | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """The sum over `dim`, or over everything. Integers and bools are summed as int64."""


sum.derivative(input=lambda grad, input, dim: cpp.sum_backward(grad, input.shape, dim))


@native(
    name="_nansum",
    cpp_name="sum_of_numbers",
    public=False,
    method=False,
    node_name="NansumBackward0",
    kind=Kind.Along,
)
def sum_of_numbers(input: Tensor, dim: ReducedDims | None = None, keepdim: bool = False) -> Tensor:
    """`nansum` of float32 or float64 elements."""


sum_of_numbers.derivative(input=lambda grad, input, dim: cpp.nansum_backward(grad, input, dim))


@native(out="sets_dtype", kind=Kind.Along, linear=("input",))
def mean(
    input: Tensor,
    dim: ReducedDims | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """The mean over `dim`, or over everything. The mean of no elements is NaN."""


mean.derivative(input=lambda grad, input, dim: cpp.mean_backward(grad, input.shape, dim))


@native(out="sets_dtype", kind=Kind.Along, autocast=Autocast.FLOAT32)
def prod(
    input: Tensor, dim: Dim | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The product over `dim`, or over everything. Integers and bools are multiplied as int64."""


prod.derivative(input=lambda grad, input, result, dim: cpp.prod_backward(grad, input, result, dim))


@native(function=False, kind=Kind.Opaque, linear=("input",))
def sum_to_size(input: Tensor, size: Shape) -> Tensor:
    """Sum over the dimensions along which `size` would broadcast to this tensor's shape."""


@native(out="truth", kind=Kind.Along)
def all(input: Tensor, dim: ReducedDims | None = None, keepdim: bool = False) -> Tensor:
    """Whether no element over `dim` is zero. The answer is bool, or uint8 for uint8."""


@native(out="truth", kind=Kind.Along)
def any(input: Tensor, dim: ReducedDims | None = None, keepdim: bool = False) -> Tensor:
    """Whether some element over `dim` is not zero. The answer is bool, or uint8 for uint8."""


@native(kind=Kind.Along)
def count_nonzero(input: Tensor, dim: ReducedDims | None = None) -> Tensor:
    """How many elements over `dim` are not zero."""

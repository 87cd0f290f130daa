"""Running sums, products and extremes."""

from __future__ import annotations

from .._declare import DType, Tensor, native
from .._symbols import cpp

HEADERS = ["ops/python_formula.h"]


@native(out="sets_dtype", inplace=True)
def cumsum(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    """The running sum along `dim`. Integers and bools are summed as int64."""


cumsum.derivative(input=lambda grad, dim: cpp.cumsum_from_end(grad, dim))


@native(public=False, method=False)
def cumsum_from_end(input: Tensor, dim: int) -> Tensor:
    """The sum of each element and those after it along `dim`."""


cumsum_from_end.derivative(input=lambda grad, dim: cpp.cumsum(grad, dim))


@native(name="_recur_from_end", cpp_name="recur_from_end", public=False, method=False)
def recur_from_end(terms: Tensor, factors: Tensor, dim: int) -> Tensor:
    """Solve `s[i] = terms[i] + factors[i + 1] * s[i + 1]` along `dim`, unknown to autograd."""


@native(out="sets_dtype", inplace=True)
def cumprod(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    """The running product along `dim`. Integers and bools are multiplied as int64."""


cumprod.derivative(
    input=lambda grad, input, result, dim: cpp.python_formula(
        "cumprod_backward", [grad, input, result, dim]
    )
)


@native(out="exact")
def logcumsumexp(input: Tensor, dim: int) -> Tensor:
    """`log(cumsum(exp(input), dim))`, without overflow."""


logcumsumexp.derivative(
    input=lambda grad, input, result, dim: cpp.python_formula(
        "logcumsumexp_backward", [grad, input, result, dim]
    )
)


@native(out="exact", fields="values indices")
def cummax(input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """The greatest element so far along `dim`, and its latest index. NaN is the greatest."""


@native(out="exact", fields="values indices")
def cummin(input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """The least element so far along `dim`, and its latest index. NaN is the least."""

"""Running sums, products and extremes."""

from __future__ import annotations

from .._declare import Dim, DType, Kind, Tensor, native
from .._symbols import cpp

HEADERS = ["ops/formulas.h"]


@native(out="sets_dtype", inplace=True, kind=Kind.Along, linear=("input",))
def cumsum(input: Tensor, dim: Dim, *, dtype: DType | None = None) -> Tensor:
    """The running sum along `dim`. Integers and bools are summed as int64."""


cumsum.derivative(input=lambda grad, dim: cpp.cumsum_from_end(grad, dim))


@native(public=False, method=False, kind=Kind.Along, linear=("input",))
def cumsum_from_end(input: Tensor, dim: Dim) -> Tensor:
    """The sum of each element and those after it along `dim`."""


cumsum_from_end.derivative(input=lambda grad, dim: cpp.cumsum(grad, dim))


@native(
    name="_recur_from_end", cpp_name="recur_from_end", public=False, method=False, kind=Kind.Along
)
def recur_from_end(terms: Tensor, factors: Tensor, dim: Dim) -> Tensor:
    """Solve `s[i] = terms[i] + factors[i + 1] * s[i + 1]` along `dim`, unknown to autograd."""


@native(out="sets_dtype", inplace=True, kind=Kind.Along)
def cumprod(input: Tensor, dim: Dim, *, dtype: DType | None = None) -> Tensor:
    """The running product along `dim`. Integers and bools are multiplied as int64."""


cumprod.derivative(
    input=lambda grad, input, result, dim: cpp.call_formula(
        "cumprod_backward", [grad, input, result, dim]
    )
)


@native(out="exact", kind=Kind.Along)
def logcumsumexp(input: Tensor, dim: Dim) -> Tensor:
    """`log(cumsum(exp(input), dim))`, without overflow."""


logcumsumexp.derivative(
    input=lambda grad, input, result, dim: cpp.call_formula(
        "logcumsumexp_backward", [grad, input, result, dim]
    )
)


@native(out="exact", fields="values indices", kind=Kind.Along)
def cummax(input: Tensor, dim: Dim) -> tuple[Tensor, Tensor]:
    """The greatest element so far along `dim`, and its latest index. NaN is the greatest."""


@native(out="exact", fields="values indices", kind=Kind.Along)
def cummin(input: Tensor, dim: Dim) -> tuple[Tensor, Tensor]:
    """The least element so far along `dim`, and its latest index. NaN is the least."""

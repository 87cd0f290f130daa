"""Variances and norms."""

from __future__ import annotations

from functools import partial

from .._declare import DType, Kind, ReducedDims, Tensor, native

reducing = partial(native, out="widens", kind=Kind.Along)


@reducing(name="var", cpp_name="var_of_all", kind=Kind.Opaque)
def var_of_all(input: Tensor, unbiased: bool) -> Tensor:
    """The variance over `dim`, or over everything.

    Squared deviations are divided by their number less `correction`, which defaults to 1.
    `unbiased` is the older way to choose between a correction of 1 and of 0.
    """


@reducing()
def var(
    input: Tensor, dim: ReducedDims | None = None, unbiased: bool = True, keepdim: bool = False
) -> Tensor: ...


@reducing(name="var", cpp_name="var_corrected")
def var_corrected(
    input: Tensor,
    dim: ReducedDims | None = None,
    *,
    correction: float | None,
    keepdim: bool = False,
) -> Tensor: ...


@reducing(name="std", cpp_name="std_of_all", kind=Kind.Opaque)
def std_of_all(input: Tensor, unbiased: bool) -> Tensor:
    """The standard deviation: the square root of `var` with the same arguments."""


@reducing(cpp_name="standard_deviation")
def std(
    input: Tensor, dim: ReducedDims | None = None, unbiased: bool = True, keepdim: bool = False
) -> Tensor: ...


@reducing(name="std", cpp_name="std_corrected")
def std_corrected(
    input: Tensor,
    dim: ReducedDims | None = None,
    *,
    correction: float | None,
    keepdim: bool = False,
) -> Tensor: ...


@reducing(public=False, method=False, out="exact")
def linalg_vector_norm(
    input: Tensor,
    ord: float = 2.0,
    dim: ReducedDims | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """`sum(abs(input) ** ord) ** (1 / ord)` over `dim`, or over everything.

    An `ord` of 0 counts the nonzero elements; inf and -inf give the greatest and least magnitude.
    """


@reducing(out="exact")
def norm(
    input: Tensor,
    p: float | None = None,
    dim: ReducedDims | None = None,
    keepdim: bool = False,
    dtype: DType | None = None,
) -> Tensor:
    """The `p`-norm of the elements over `dim`, by default the Euclidean one.

    `p` may also be "fro", which is the same, or "nuc" for the sum of a matrix's singular values.
    """


@reducing(name="norm", out="exact")
def norm_by_name(
    input: Tensor,
    p: str,
    dim: ReducedDims | None = None,
    keepdim: bool = False,
    dtype: DType | None = None,
) -> Tensor: ...

"""Factorisations and solvers. Each takes batches of matrices, which broadcast."""

from __future__ import annotations

from functools import partial

from .._declare import Autocast, Kind, Tensor, native

top_level = partial(native, out="exact", kind=Kind.Leading)
in_linalg = partial(top_level, public=False, method=False)


@in_linalg(kind=Kind.Opaque, autocast=Autocast.FLOAT32)
def linalg_solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """The `X` with `A @ X == B`, or with `X @ A == B`. A singular `A` raises LinAlgError.

    `B` is taken as vectors if it has one dimension, or the shape of `A` without the last.
    """


@in_linalg(fields="result info", kind=Kind.Opaque)
def linalg_solve_ex(
    A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False
) -> tuple[Tensor, Tensor]:
    """`solve`, and for each matrix the position of its first zero pivot, or 0."""


@in_linalg(rank=2, autocast=Autocast.FLOAT32)
def linalg_inv(A: Tensor) -> Tensor:
    """The inverse. A singular matrix raises LinAlgError."""


@in_linalg(fields="inverse info", rank=2, autocast=Autocast.FLOAT32)
def linalg_inv_ex(A: Tensor, *, check_errors: bool = False) -> tuple[Tensor, Tensor]:
    """`inv`, and for each matrix the position of its first zero pivot, or 0."""


@top_level(expression="rushlight::linalg_inv(input)", rank=2, autocast=Autocast.FLOAT32)
def inverse(input: Tensor) -> Tensor:
    """The same as `linalg.inv`."""


@in_linalg(rank=2)
def linalg_solve_triangular(
    A: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """`solve` with one triangle of `A`, whose diagonal is taken as ones if `unitriangular`."""


@in_linalg(rank=2, autocast=Autocast.FLOAT32)
def linalg_cholesky(input: Tensor, *, upper: bool = False) -> Tensor:
    """The lower triangular `L` with `L @ L.mH == input`, or its adjoint.

    Only that triangle is read. A matrix that is not positive-definite raises LinAlgError.
    """


@in_linalg(fields="L info", rank=2, autocast=Autocast.FLOAT32)
def linalg_cholesky_ex(
    input: Tensor, *, upper: bool = False, check_errors: bool = False
) -> tuple[Tensor, Tensor]:
    """`cholesky`, and the order of each matrix's first leading minor that fails, or 0."""


@top_level(
    expression="rushlight::linalg_cholesky(input, upper)",
    out=True,
    rank=2,
    autocast=Autocast.FLOAT32,
)
def cholesky(input: Tensor, upper: bool = False) -> Tensor:
    """The older spelling of `linalg.cholesky`."""


@top_level(out=True, rank=2, autocast=Autocast.FLOAT32)
def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """The `X` with `A @ X == input`, where `input2` is the Cholesky factor of `A`."""


@in_linalg(fields="LU pivots", rank=2)
def linalg_lu_factor(A: Tensor, *, pivot: bool = True) -> tuple[Tensor, Tensor]:
    """Both LU factors in one matrix, and the row, counted from 1, that each step swapped in."""


@in_linalg(fields="LU pivots info", rank=2)
def linalg_lu_factor_ex(
    A: Tensor, *, pivot: bool = True, check_errors: bool = False
) -> tuple[Tensor, Tensor, Tensor]:
    """`lu_factor`, and for each matrix the position of its first zero pivot, or 0."""


@in_linalg(fields="P L U", rank=2)
def linalg_lu(A: Tensor, *, pivot: bool = True) -> tuple[Tensor, Tensor, Tensor]:
    """A permutation, a unit lower triangle and an upper triangle whose product is `A`."""


@top_level(fields="P L U", method=False, kind=Kind.Opaque)
def lu_unpack(
    LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True
) -> tuple[Tensor, Tensor, Tensor]:
    """The results of `linalg.lu` from those of `linalg.lu_factor`. Unwanted ones are empty."""


@in_linalg(kind=Kind.Opaque)
def linalg_lu_solve(
    LU: Tensor, pivots: Tensor, B: Tensor, *, left: bool = True, adjoint: bool = False
) -> Tensor:
    """`solve` with the results of `lu_factor`, for the factored matrix or its adjoint."""


@top_level(
    expression="rushlight::linalg_lu_solve(LU_data, LU_pivots, input)",
    kind=Kind.Opaque,
    autocast=Autocast.FLOAT32,
)
def lu_solve(input: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    """The older spelling of `linalg.lu_solve`, with the right-hand side first."""


@in_linalg(rank=2)
def linalg_det(A: Tensor) -> Tensor:
    """The determinant."""


@top_level(out=False, expression="rushlight::linalg_det(input)", rank=2)
def det(input: Tensor) -> Tensor:
    """The same as `linalg.det`."""


@in_linalg(fields="sign logabsdet", rank=2)
def linalg_slogdet(A: Tensor) -> tuple[Tensor, Tensor]:
    """The determinant's sign, and the logarithm of its magnitude."""


@top_level(fields="sign logabsdet", expression="rushlight::linalg_slogdet(input)", rank=2)
def slogdet(input: Tensor) -> tuple[Tensor, Tensor]:
    """The same as `linalg.slogdet`."""


@top_level(out=False, rank=2)
def logdet(input: Tensor) -> Tensor:
    """The logarithm of the determinant, which is NaN where a real one is negative."""

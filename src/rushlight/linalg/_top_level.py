"""The top-level names that `linalg` has superseded."""

from __future__ import annotations

from collections.abc import Sequence

from .. import _C, linalg
from .._C import Tensor
from .._composite._shared import spread_or_listed
from .._core.define import exported
from .._dispatch.conditions import anywhere
from ..return_types import _define
from ._orthogonal import check_reflections, packed_qr, reflect
from ._support import check_matrices, diagonal_of, identity_like


@exported(out=True, autocast="parts")
def matrix_power(input: Tensor, n: int) -> Tensor:
    """The same as `linalg.matrix_power`."""
    return linalg.matrix_power(input, n)


@exported()
def matrix_exp(input: Tensor) -> Tensor:
    """The same as `linalg.matrix_exp`."""
    return linalg.matrix_exp(input)


@exported(out="exact", autocast="parts")
def chain_matmul(*matrices: Tensor | Sequence[Tensor]) -> Tensor:
    """`linalg.multi_dot` of one or more matrices."""
    chain = spread_or_listed(matrices)
    if not chain or any(matrix.dim() != 2 for matrix in chain):
        shapes = [list(matrix.shape) for matrix in chain]
        raise RuntimeError(f"chain_matmul: expected one or more matrices, but got shapes {shapes}")
    return linalg.multi_dot(chain) if len(chain) > 1 else chain[0].clone()


@exported(autocast="float32")
def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    """`linalg.pinv` with `rcond` as the relative tolerance."""
    return linalg.pinv(input, rtol=rcond)


@exported(out="exact", autocast="float32")
def svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> tuple[Tensor, ...]:
    """`linalg.svd`, reduced if `some`, with `V` for `Vh`. Vectors not computed are zeros."""
    if compute_uv:
        U, S, Vh = linalg.svd(input, not some)
        return tuple.__new__(_define("svd", "U S V"), (U, S, Vh.mH))
    S = linalg.svdvals(input)
    U, V = (input.new_zeros(*input.shape[:-2], side, side) for side in input.shape[-2:])
    return _define("svd", "U S V")([U, S, V])


@exported(out="exact", autocast="float32")
def qr(input: Tensor, some: bool = True) -> tuple[Tensor, ...]:
    """`linalg.qr`, reduced if `some` and otherwise complete."""
    return _define("qr", "Q R")(linalg.qr(input, "reduced" if some else "complete"))


@exported(out=True, autocast="float32")
def geqrf(input: Tensor) -> tuple[Tensor, ...]:
    """The QR factorisation as LAPACK packs it: `R` above the reflections, and their scales."""
    return _define("geqrf", "a tau")(packed_qr(input))


@exported(out=True, autocast="float32")
def orgqr(input: Tensor, input2: Tensor) -> Tensor:
    """The same as `linalg.householder_product`."""
    return linalg.householder_product(input, input2)


@exported(out="exact", autocast="float32")
def ormqr(
    input: Tensor, input2: Tensor, input3: Tensor, left: bool = True, transpose: bool = False
) -> Tensor:
    """`Q @ input3` or `input3 @ Q`, for the `Q` that `geqrf` has packed, or for its adjoint."""
    check_reflections("ormqr", input, input2)
    fits = input3.dim() == input.dim() and input3.shape[:-2] == input.shape[:-2]
    if not fits or input3.shape[-2 if left else -1] != input.shape[-2]:
        raise RuntimeError(
            f"ormqr: reflections of shape {list(input.shape)} cannot be applied from the "
            f"{'left' if left else 'right'} to shape {list(input3.shape)}"
        )
    if left:
        return reflect(input, input2, input3, adjoint=transpose)
    return reflect(input, input2, input3.mH, adjoint=not transpose).mH.resolve_conj()


@exported(out=True, autocast="float32")
def lu(A: Tensor, pivot: bool = True, get_infos: bool = False) -> tuple[Tensor, ...]:
    """The factors and pivots of `linalg.lu_factor_ex`, and its statuses if `get_infos`."""
    return tuple(_C.linalg_lu_factor_ex(A, pivot=pivot))[: 3 if get_infos else 2]


@exported(out=True, autocast="float32")
def cholesky_inverse(input: Tensor, upper: bool = False) -> Tensor:
    """The inverse of the matrix whose Cholesky factor is `input`."""
    check_matrices("cholesky_inverse", input, square=True)
    size = input.shape[-1]
    if anywhere(is_zero := diagonal_of(input) == 0):
        index, position = divmod(int(is_zero.flatten().int().argmax()), size)
        place = f" (Batch element {index}):" if input.dim() > 2 else ""
        raise _C._LinAlgError(
            f"cholesky_inverse:{place} The diagonal element {position + 1} is zero, so the input "
            "matrix is singular."
        )
    return _C.cholesky_solve(identity_like(input, size), input, upper)


@exported(out="exact", autocast="float32")
def triangular_solve(
    input: Tensor,
    A: Tensor,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
) -> tuple[Tensor, ...]:
    """`linalg.solve_triangular` with `A` or its transpose, and a broadcast copy of `A`."""
    X = _C.linalg_solve_triangular(
        A.mT if transpose else A, input, upper=upper != transpose, unitriangular=unitriangular
    )
    copy = A.expand(*X.shape[:-2], -1, -1).clone()
    return _define("triangular_solve", "solution cloned_coefficient")([X, copy])

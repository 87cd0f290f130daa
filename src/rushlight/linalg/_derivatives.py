"""The derivatives of the factorisations and solvers, made of differentiable operations."""

from __future__ import annotations

from math import inf
from typing import TypeAlias, TypeGuard

import rushlight as torch

from .._C import (
    Tensor,
    linalg_det,
    linalg_inv_ex,
    linalg_lu_solve,
    linalg_slogdet,
    linalg_solve_ex,
    linalg_solve_triangular,
    linalg_vector_norm,
)
from .._dispatch.conditions import anywhere
from .._dispatch.formulas import formula
from ._functions import matrix_exp
from ._least_squares import pinv
from ._spectral import svd
from ._support import diagonal_of, identity_like

Needs = tuple[bool, ...]
# The LU factors of a large matrix and their pivots, or None for both.
Factor: TypeAlias = Tensor | None
Gradients: TypeAlias = tuple[Tensor | None, ...]

# From this size, picking rows is quicker than a product with their permutation.
_SMALLEST_PICKED = 64
_LEAST_NORMAL = {dtype: torch.finfo(dtype).tiny for dtype in (torch.float32, torch.float64)}


def _or_zeros(grad: Tensor | None, like: Tensor) -> Tensor:
    return torch.zeros_like(like) if grad is None else grad


def _per_matrix(values: Tensor) -> Tensor:
    return values[..., None, None]


def _solve_matrices(A: Tensor, B: Tensor) -> Tensor:
    # With as many dimensions as A, B cannot be mistaken for a batch of vectors.
    return linalg_solve_ex(A, B[(None,) * (A.dim() - B.dim())])[0]


def _can_reuse(factor: Factor) -> TypeGuard[Tensor]:
    """The factors have no history, so they serve only a first derivative."""
    return factor is not None and not torch.is_grad_enabled()


def _adjoint_inverse(A: Tensor, LU: Factor, pivots: Factor) -> Tensor:
    if _can_reuse(LU) and _can_reuse(pivots):
        return linalg_lu_solve(LU, pivots, identity_like(A, A.shape[-1]), adjoint=True)
    return linalg_inv_ex(A)[0].mH


def _with_halved_diagonal(A: Tensor) -> Tensor:
    return A - torch.diag_embed(diagonal_of(A) / 2)


@formula("LinalgSolveExBackward0")
def _solve(
    needs: Needs, grad: Tensor, A: Tensor, X: Tensor, LU: Factor, pivots: Factor, is_vector: int
) -> Gradients:
    if is_vector:
        grad, X = grad.unsqueeze(-1), X.unsqueeze(-1)
    if _can_reuse(LU) and _can_reuse(pivots):
        grad_B = linalg_lu_solve(LU, pivots, grad, adjoint=True)
    else:
        grad_B = _solve_matrices(A.mH, grad)
    return -grad_B @ X.mH if needs[0] else None, grad_B.squeeze(-1) if is_vector else grad_B


@formula("LinalgInvExBackward0")
def _inverse(needs: Needs, grad: Tensor, inverse: Tensor) -> Gradients:
    return (-inverse.mH @ grad @ inverse.mH,)


@formula("LinalgSolveTriangularBackward0")
def _solve_triangular(
    needs: Needs, grad: Tensor, A: Tensor, X: Tensor, upper: int, is_unit: int
) -> Gradients:
    grad_B = linalg_solve_triangular(A.mH, grad, upper=not upper, unitriangular=bool(is_unit))
    if not needs[0]:
        return None, grad_B
    grad_A = -grad_B @ X.mH
    return grad_A.triu(is_unit) if upper else grad_A.tril(-is_unit), grad_B


@formula("CholeskySolveBackward0")
def _cholesky_solve(
    needs: Needs, grad: Tensor, factor: Tensor, X: Tensor, upper: int, _: int
) -> Gradients:
    grad_B = torch.cholesky_solve(grad, factor, bool(upper))
    if not needs[0]:
        return None, grad_B
    half = grad_B @ X.mH
    grad_matrix = -half - half.mH
    return factor @ grad_matrix if upper else grad_matrix @ factor, grad_B


@formula("LinalgCholeskyExBackward0")
def _cholesky(needs: Needs, grad: Tensor, factor: Tensor, upper: int) -> Gradients:
    L, grad = (factor.mH, grad.mH) if upper else (factor, grad)
    inner = (L.mH @ grad).tril()
    inner = linalg_solve_triangular(L.mH, (inner.mH + inner.tril(-1)).mul_(0.5), upper=True)
    return (linalg_solve_triangular(L.mH, inner.mH, upper=True),)


@formula("LuUnpackBackward0")
def _lu_unpack(
    needs: Needs, grad_L: Tensor | None, grad_U: Tensor | None, rows: int, columns: int
) -> Gradients:
    given = grad_U if grad_L is None else grad_L
    assert given is not None
    total = given.new_zeros(*given.shape[:-2], rows, columns)
    if grad_L is not None:
        total[..., :rows] += grad_L.tril(-1)
    if grad_U is not None:
        total[..., :columns, :] += grad_U.triu()
    return (total,)


@formula("LinalgLuFactorExBackward0")
def _lu_factor(needs: Needs, grad: Tensor, LU: Tensor, pivots: Tensor) -> Gradients:
    P, whole_L, whole_U = torch.lu_unpack(LU, pivots)
    size = whole_L.shape[-1]
    L, U = whole_L[..., :size, :], whole_U[..., :size]
    # What lies beside or below the leading square is a triangular solve with one of its factors.
    beside = linalg_solve_triangular(L.mH, grad[..., :size, size:], upper=True)
    below = linalg_solve_triangular(U.mH, grad[..., size:, :size], upper=False, left=False)
    grad_L = grad_U = grad[..., :size, :size]
    is_wide = LU.shape[-1] > size
    if is_wide:
        grad_L = grad_L - beside @ whole_U[..., size:].mH
    elif LU.shape[-2] > size:
        grad_U = grad_U - whole_L[..., size:, :].mH @ below
    square = (L.mH @ grad_L).tril(-1) + (grad_U @ U.mH).triu()
    square = linalg_solve_triangular(L.mH, square, upper=True)
    square = linalg_solve_triangular(U.mH, square, upper=False, left=False)
    whole = torch.cat([square, beside], -1) if is_wide else torch.cat([square, below], -2)
    if size < _SMALLEST_PICKED:
        return (P @ whole,)
    return (whole.gather(-2, P.real.argmax(-1, True).expand_as(whole)),)


@formula("LinalgDetBackward0")
def _determinant(needs: Needs, grad: Tensor, A: Tensor, det: Tensor, *factors: Factor) -> Gradients:
    magnitude, least = det.detach().abs(), _LEAST_NORMAL[det.dtype.to_real()]
    if A.is_meta or (magnitude.clamp(least, 1 / least) == magnitude).all():
        return (_per_matrix(grad * det.conj()) * _adjoint_inverse(A, *factors),)
    is_singular = _per_matrix(magnitude < least)
    if not is_singular.any():
        return (
            _scaled_by_determinant(_adjoint_inverse(A, *factors), A, det, *factors)
            * _per_matrix(grad),
        )
    identity = identity_like(A, A.shape[-1])
    invertible = torch.where(is_singular, identity, A)
    regular = _scaled_by_determinant(linalg_inv_ex(invertible)[0].mH, invertible, det, None, None)
    singular = _cofactors(torch.where(is_singular, A, identity)).conj()
    return (_per_matrix(grad) * torch.where(is_singular, singular, regular),)


def _scaled_by_determinant(
    inverse: Tensor, A: Tensor, det: Tensor, LU: Factor, pivots: Factor
) -> Tensor:
    """Times the conjugate of `det`. If that overflowed, the inverse's size joins its logarithm."""
    overflows = _per_matrix(det.isinf())
    largest = _per_matrix(inverse.detach().abs().amax((-2, -1)))
    unit = torch.where(overflows & (largest > 0), largest, 1)
    if _can_reuse(LU) and _can_reuse(pivots):
        diagonal = diagonal_of(LU)
        is_in_place = pivots == torch.arange(1, A.shape[-1] + 1, device=A.device)
        sign = torch.where(is_in_place, diagonal, -diagonal).sgn().prod(-1)
        logarithm = diagonal.abs().log().sum(-1)
    else:
        sign, logarithm = linalg_slogdet(A)
    grown = _per_matrix(sign) * (_per_matrix(logarithm) + unit.log()).exp()
    return torch.where(overflows, grown, _per_matrix(det)).conj() * (inverse / unit)


def _cofactors(A: Tensor) -> Tensor:
    """The matrix of signed minors, which needs no inverse."""
    size = A.shape[-1]
    identity = identity_like(A, size)
    on_diagonal = identity.bool()
    if A.requires_grad and torch.is_grad_enabled():
        # Singular vectors have no derivative where values repeat, but each minor has one.
        crossed = on_diagonal[:, None, :, None] | on_diagonal[None, :, None, :]
        units = identity[:, None, :, None] * identity[None, :, None, :]
        return linalg_det(torch.where(crossed, units, A[..., None, None, :, :]))
    U, S, Vh = svd(A)
    others = torch.where(on_diagonal, 1, S.unsqueeze(-1)).prod(-2, keepdim=True)
    return _per_matrix(linalg_det(U) * linalg_det(Vh)) * ((U * others) @ Vh).conj()


@formula("LogdetBackward0")
def _log_determinant(
    needs: Needs, grad: Tensor, A: Tensor, is_nan: Tensor, *factors: Factor
) -> Gradients:
    # The NaN that stands for a negative determinant is a constant.
    grad = grad.masked_fill(is_nan, 0)
    return (_per_matrix(grad) * _adjoint_inverse(A, *factors),)


@formula("LinalgSlogdetBackward0")
def _signed_log_determinant(
    needs: Needs,
    grad_sign: Tensor | None,
    grad_log: Tensor | None,
    A: Tensor,
    sign: Tensor,
    *factors: Factor,
) -> Gradients:
    if grad_log is None and not A.is_complex():
        return (A.new_zeros(()).expand(A.shape),)
    grad = _or_zeros(grad_log, sign)
    if A.is_complex() and grad_sign is not None:
        grad = grad + 1j * (grad_sign * sign.conj()).imag
    return (_per_matrix(grad) * _adjoint_inverse(A, *factors),)


def _gaps(values: Tensor) -> Tensor:
    """`values[j] - values[i]` at `i, j`. Dividing by the diagonal gives zero."""
    return _off_diagonal(values.unsqueeze(-2) - values.unsqueeze(-1), inf)


def _off_diagonal(matrices: Tensor, filler: float) -> Tensor:
    is_diagonal = torch.eye(matrices.size(-1), dtype=torch.bool, device=matrices.device)
    return torch.where(is_diagonal, filler, matrices)


def _unit_of(matrices: Tensor) -> Tensor:
    """A constant of the size of each matrix, to divide by before multiplying several together."""
    size = linalg_vector_norm(matrices.detach(), 2, (-2, -1), True)
    return torch.where(size == 0, 1, size)


def _check_phase_is_unused(name: str, rotation: Tensor, *turns: Tensor) -> None:
    if not rotation.is_complex() or rotation.numel() == 0:
        return
    scale = torch.stack([turn.detach().abs().max() for turn in turns]).max().clamp(min=1)
    if anywhere(rotation.imag.abs() > 1e-2 * scale):
        raise RuntimeError(
            f"{name}: complex vectors are defined only up to a phase, and the loss depends on "
            "that phase, so its gradient is ill-defined"
        )


@formula("LinalgSvdBackward0")
def _svd(
    needs: Needs,
    grad_U: Tensor | None,
    grad_S: Tensor | None,
    grad_Vh: Tensor | None,
    U: Tensor,
    S: Tensor,
    Vh: Tensor,
) -> Gradients:
    size = S.shape[-1]
    U, Vh = U[..., :size], Vh[..., :size, :]
    in_rows, in_columns = S.unsqueeze(-1), S.unsqueeze(-2)
    if grad_U is None and grad_Vh is None:
        return ((U * _or_zeros(grad_S, S).unsqueeze(-2)) @ Vh,)
    left = U.mH @ _or_zeros(grad_U, U)[..., :size]
    right = Vh @ _or_zeros(grad_Vh, Vh)[..., :size, :].mH
    _check_phase_is_unused("linalg.svd", diagonal_of(left + right), left, right)
    # The gaps between squares are factored, since the squares may be out of range.
    sums = _off_diagonal(in_rows + in_columns, inf)
    inner = (
        (left - left.mH) * (in_columns / sums) + (right - right.mH) * (in_rows / sums)
    ) / _gaps(S)
    diagonal = _or_zeros(grad_S, S)
    if U.is_complex():
        diagonal = diagonal + 1j * diagonal_of(left).imag / S
    total = U @ (inner + torch.diag_embed(diagonal)) @ Vh
    if grad_U is not None and U.shape[-2] > size:
        total = total + ((grad_U[..., :size] - U @ left) / in_columns) @ Vh
    if grad_Vh is not None and Vh.shape[-1] > size:
        total = total + U @ ((grad_Vh[..., :size, :] - right.mH @ Vh) / in_rows)
    return (total,)


@formula("LinalgEighBackward0")
def _hermitian_eigen(
    needs: Needs, grad_values: Tensor | None, grad_V: Tensor | None, values: Tensor, V: Tensor
) -> Gradients:
    inner = torch.diag_embed(_or_zeros(grad_values, values)).to(V.dtype)
    if grad_V is not None:
        turn = V.mH @ grad_V
        _check_phase_is_unused("linalg.eigh", diagonal_of(turn), turn)
        inner = inner + (turn - turn.mH) / (2 * _gaps(values))
    return (V @ inner @ V.mH,)


@formula("LinalgEigBackward0")
def _eigen(
    needs: Needs,
    grad_values: Tensor | None,
    grad_V: Tensor | None,
    values: Tensor,
    V: Tensor,
    is_complex: int,
) -> Gradients:
    inner = torch.diag_embed(_or_zeros(grad_values, values))
    if grad_V is not None:
        turn = V.mH @ grad_V
        _check_phase_is_unused("linalg.eig", diagonal_of(turn), turn)
        # The vectors keep unit length.
        turn = turn - V.mH @ (V * diagonal_of(turn).real.unsqueeze(-2))
        inner = inner + turn / _gaps(values).conj()
    total = _solve_matrices(V.mH, inner @ V.mH)
    return (total if is_complex else total.real,)


@formula("LinalgQrBackward0")
def _qr(
    needs: Needs, grad_Q: Tensor | None, grad_R: Tensor | None, Q: Tensor, R: Tensor
) -> Gradients:
    rows, columns = R.shape[-2:]
    if Q.dim() < 2 or rows > columns:
        raise RuntimeError(
            "linalg.qr has no derivative with mode='r', or with mode='complete' and more rows "
            "than columns; use mode='reduced'"
        )
    grad_Q, grad_R = _or_zeros(grad_Q, Q), _or_zeros(grad_R, R)
    inner = grad_R @ R.mH - Q.mH @ grad_Q
    if rows == columns:
        inner = _with_halved_diagonal(inner.triu() + inner.triu().mH)
        return (linalg_solve_triangular(R.mH, grad_Q + Q @ inner, upper=False, left=False),)
    inner = Q @ _with_halved_diagonal((inner.mH - inner).tril())
    leading = linalg_solve_triangular(R[..., :rows].mH, inner, upper=False, left=False)
    return (torch.cat([leading, torch.zeros_like(R[..., rows:])], -1) + Q @ grad_R,)


@formula("LinalgPinvBackward0")
def _pseudoinverse(needs: Needs, grad: Tensor, A: Tensor, P: Tensor) -> Gradients:
    unit = _unit_of(P)
    A, P = A * unit, P / unit
    if A.shape[-2] < A.shape[-1]:
        return (_tall_pseudoinverse(grad.mH, A.mH, P.mH).mH * unit * unit,)
    return (_tall_pseudoinverse(grad, A, P) * unit * unit,)


def _tall_pseudoinverse(grad: Tensor, A: Tensor, P: Tensor) -> Tensor:
    # Grouped so that no product is square in the longer side.
    outside_range = grad.mH @ (P @ P.mH)
    in_kernel = P.mH @ (P @ grad.mH)
    total = outside_range - A @ (P @ outside_range) + in_kernel - in_kernel @ (P @ A)
    return total - P.mH @ (grad @ P.mH)


@formula("LinalgLstsqBackward0")
def _least_squares(
    needs: Needs, grad: Tensor, A: Tensor, B: Tensor, X: Tensor, cutoff: Tensor
) -> Gradients:
    P = pinv(A, rtol=cutoff if cutoff.is_meta else float(cutoff))
    grad_B = P.mH @ grad
    if not needs[0]:
        return None, grad_B
    unit = _unit_of(P)
    grad_A = ((B - A @ X) * unit) @ (P @ (grad_B / unit)).mH - grad_B @ X.mH
    # The trace of `P @ A` is the rank. With no kernel, its term would be only magnified rounding.
    if A.is_meta or not ((P.mT * A).sum((-2, -1)).real > A.shape[-1] - 0.5).all():
        grad_A = grad_A + P.mH @ X @ (grad.mH - grad_B.mH @ A)
    return grad_A, grad_B


@formula("LinalgMatrixExpBackward0")
def _exponential(needs: Needs, grad: Tensor, A: Tensor) -> Gradients:
    # The corner of the exponential of this block is linear in `grad`, whose size should not count.
    size, unit = A.size(-1), _unit_of(grad)
    rows = torch.cat([A.mH, grad / unit], -1), torch.cat([torch.zeros_like(A), A.mH], -1)
    return (matrix_exp(torch.cat(rows, -2))[..., :size, size:] * unit,)


@formula("GeqrfBackward0")
def _packed_qr(needs: Needs, *grads: Tensor | None) -> Gradients:
    raise NotImplementedError("the derivative of geqrf is not implemented; use linalg.qr")


@formula("LinalgLdlBackward0")
def _indefinite(needs: Needs, grad: Tensor) -> Gradients:
    raise NotImplementedError(
        "the derivatives of linalg.ldl_factor and ldl_solve are not implemented; use linalg.solve"
    )

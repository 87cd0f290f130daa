"""Rank, the pseudoinverse and least squares, from singular values unless the rank is full."""

from __future__ import annotations

from typing import TypeAlias

import rushlight as torch

from .. import return_types
from .._C import Tensor, _small_least_squares
from .._core.define import submodule_composite
from .._dispatch.conditions import anywhere
from .._dispatch.formulas import with_derivative
from .._dispatch.primitives import primitive
from ._spectral import eigh, eigvalsh, svd, svdvals
from ._support import FULL_PRECISION, check_matrices, check_same_dtype, named

Operand: TypeAlias = float | Tensor
Tolerance: TypeAlias = Operand | None

_Lstsq = return_types._define("linalg_lstsq", "solution residuals rank singular_values")
_DRIVERS = ("gels", "gelsy", "gelsd", "gelss")
_EPSILONS = {dtype: torch.finfo(dtype).eps for dtype in FULL_PRECISION}
_PLAIN_TOLERANCES = (float, type(None))


def _rounding_level(A: Tensor) -> float:
    return _EPSILONS[A.dtype] * max(A.size(-2), A.size(-1))


def _per_matrix(A: Tensor, tolerance: Operand) -> Tensor:
    """In float64, with a last dimension to meet that of the singular values."""
    dtype = None if isinstance(tolerance, Tensor) else torch.float64
    given = torch.as_tensor(tolerance, dtype=dtype, device=A.device)
    if given.is_complex():
        raise RuntimeError(f"a tolerance must be real, but got one of dtype {given.dtype}")
    return given.detach().double().unsqueeze(-1)


def _above_tolerance(A: Tensor, values: Tensor, atol: Tolerance, rtol: Tolerance) -> Tensor:
    """Which singular values or eigenvalues of `A` count as other than zero."""
    sizes = values.abs().double()
    largest = sizes.amax(-1, True) if sizes.size(-1) else sizes
    if isinstance(atol, _PLAIN_TOLERANCES) and isinstance(rtol, _PLAIN_TOLERANCES):
        least = atol or 0.0
        share = (least <= 0) * _rounding_level(A) if rtol is None else rtol
        return sizes > (largest * share).clamp(least)

    absolute = _per_matrix(A, 0.0 if atol is None else atol)
    relative = (
        (absolute <= 0).double() * _rounding_level(A) if rtol is None else _per_matrix(A, rtol)
    )
    return sizes > torch.maximum(absolute, relative * largest)


def _reciprocals(values: Tensor, is_kept: Tensor) -> Tensor:
    return torch.where(is_kept, values.reciprocal(), 0).unsqueeze(-2)


def _inverse_within_rank(A: Tensor, hermitian: bool, atol: Tolerance, rtol: Tolerance) -> Tensor:
    if hermitian:
        values, U = eigh(A)
        Vh = U.mH
    else:
        U, values, Vh = svd(A, False)
    return (Vh.mH * _reciprocals(values, _above_tolerance(A, values, atol, rtol))) @ U.mH


@primitive("Leading", rank=2)
def _pinv(input: Tensor, hermitian: bool, atol: Operand | None, rtol: Operand | None) -> Tensor:
    """A tolerance that is a tensor holds a matrix of one element for each of the input's."""
    atol = atol[..., 0, 0] if isinstance(atol, Tensor) else atol
    rtol = rtol[..., 0, 0] if isinstance(rtol, Tensor) else rtol
    found: tuple[Tensor, ...] = ()
    if not (hermitian or isinstance(atol, Tensor) or isinstance(rtol, Tensor)):
        share = abs(rtol or 0.0) + _rounding_level(input)
        found = _small_least_squares(input, None, abs(atol or 0.0), share)
    inverse = found[0] if found else _inverse_within_rank(input.detach(), hermitian, atol, rtol)
    return with_derivative("LinalgPinvBackward0", [input], [inverse], [input, inverse])[0]


@primitive("Leading", rank=2)
def _lstsq(input: Tensor, targets: Tensor, cutoff: float, has_values: bool) -> tuple[Tensor, ...]:
    """The solution, and for each of its matrices the rank and any singular values."""
    share = cutoff + _rounding_level(input)
    if not has_values and (found := _small_least_squares(input, targets, 0.0, share)):
        (X,), batch = found, found[0].shape[:-2]
        rank = X.new_full(batch, min(input.size(-2), input.size(-1)), dtype=torch.int64)
        values = X.new_empty(*batch, 0)
    else:
        U, values, Vh = svd(input.detach(), False)
        is_kept = _above_tolerance(input, values, None, cutoff)
        X = (Vh.mH * _reciprocals(values, is_kept)) @ (U.mH @ targets.detach())
        rank, values = is_kept.sum(-1).expand(X.shape[:-2]), values.expand(*X.shape[:-2], -1)
    if input.requires_grad or targets.requires_grad:
        saved = [input, targets, X, input.new_full((), cutoff, dtype=torch.float64)]
        (X,) = with_derivative("LinalgLstsqBackward0", [input, targets], [X], saved)
    return X, rank, values


@submodule_composite(out=True, autocast="float32")
def matrix_rank(
    input: Tensor,
    tol: Tolerance = None,
    hermitian: bool = False,
    *,
    atol: Tolerance = None,
    rtol: Tolerance = None,
) -> Tensor:
    """How many singular values exceed both `atol` and `rtol` times the largest.

    Without either, `rtol` is the dtype's epsilon times the longer side. `tol` is an older
    spelling of `atol`.
    """
    check_matrices("linalg.matrix_rank", input, square=hermitian)
    if tol is not None:
        if atol is not None or rtol is not None:
            raise TypeError("linalg.matrix_rank: tol cannot be combined with atol or rtol")
        atol, rtol = tol, 0.0
    values = (eigvalsh if hermitian else svdvals)(input.detach())
    return _above_tolerance(input, values, atol, rtol).sum(-1)


@submodule_composite(out=True)
def pinv(
    input: Tensor,
    rcond: Tolerance = None,
    hermitian: bool = False,
    *,
    atol: Tolerance = None,
    rtol: Tolerance = None,
) -> Tensor:
    """The Moore-Penrose inverse, with the tolerances of `matrix_rank`. `rcond` means `rtol`."""
    check_matrices("linalg.pinv", input, square=hermitian)
    if rcond is not None:
        if atol is not None or rtol is not None:
            raise TypeError("linalg.pinv: rcond cannot be combined with atol or rtol")
        rtol = rcond
    if input.numel() == 0:
        return input.mT.clone()
    if not (isinstance(atol, _PLAIN_TOLERANCES) and isinstance(rtol, _PLAIN_TOLERANCES)):
        atol, rtol = (None if x is None else _per_matrix(input, x)[..., None] for x in (atol, rtol))
    return _pinv(input, hermitian, atol, rtol)


@submodule_composite(out=True, autocast="float32")
def lstsq(
    input: Tensor, b: Tensor, rcond: float | None = None, *, driver: str | None = None
) -> return_types.linalg_lstsq:
    """The smallest `X` that minimises `input @ X - b`, with residuals, rank and singular values.

    Singular values below `rcond` times the largest count as zero, except that the driver "gels"
    assumes full rank. The driver also says which results are filled in: the rank by all but
    "gels", residuals by all but "gelsy", the default, and singular values by "gelsd" and "gelss".
    """
    name = "linalg.lstsq"
    check_matrices(name, input)
    check_same_dtype(name, input, b)
    driver = "gelsy" if driver is None else driver.lower()
    if driver not in _DRIVERS:
        raise RuntimeError(f"{name}: driver should be one of {_DRIVERS}, but got {driver!r}")
    is_vector = b.dim() == input.dim() - 1
    targets = b.unsqueeze(-1) if is_vector else b
    if targets.dim() != input.dim() or targets.size(-2) != input.size(-2):
        raise RuntimeError(
            f"{name}: incompatible shapes of input and b ({list(input.shape)} and {list(b.shape)})"
        )
    rows, columns = input.size(-2), input.size(-1)
    if rcond is None:
        rcond = _rounding_level(input)
    elif rcond < 0:
        rcond = torch.finfo(input.dtype).eps / 2
    cutoff = 0.0 if driver == "gels" else float(rcond)

    has_values = driver in ("gelsd", "gelss")
    X, rank, values = _lstsq(input, targets, cutoff, has_values)
    has_residuals = rows > columns and driver != "gelsy"
    if has_residuals and driver != "gels":
        has_residuals = not anywhere(rank != columns)
    return named(_Lstsq, [
        X.squeeze(-1) if is_vector else X,
        (input @ X - targets).abs().square().sum(-2) if has_residuals else values.new_empty(0),
        rank.new_empty(0) if driver == "gels" else rank.contiguous(),
        values.contiguous() if has_values else values.new_empty(0),
    ])  # fmt: skip

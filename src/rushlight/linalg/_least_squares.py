"""Rank, the pseudoinverse and least squares, all from singular values."""

from __future__ import annotations

from typing import TypeAlias

import rushlight as torch

from .. import return_types
from .._C import Tensor
from .._composite._define import submodule_composite
from ._spectral import eigh, eigvalsh, svd, svdvals
from ._support import check_matrices, check_same_dtype, with_derivative

Tolerance: TypeAlias = float | Tensor | None

_Lstsq = return_types._define("linalg_lstsq", "solution residuals rank singular_values")
_DRIVERS = ("gels", "gelsy", "gelsd", "gelss")


def _rounding_level(A: Tensor) -> float:
    return float(torch.finfo(A.dtype).eps * max(A.shape[-2:]))


def _above_tolerance(A: Tensor, values: Tensor, atol: Tolerance, rtol: Tolerance) -> Tensor:
    """Which singular values or eigenvalues of `A` count as other than zero."""

    def per_matrix(tolerance: float | Tensor) -> Tensor:
        dtype = None if isinstance(tolerance, Tensor) else torch.float64
        given = torch.as_tensor(tolerance, dtype=dtype, device=A.device)
        if given.is_complex():
            raise RuntimeError(f"a tolerance must be real, but got one of dtype {given.dtype}")
        return given.detach().double().unsqueeze(-1)

    absolute = per_matrix(0.0 if atol is None else atol)
    relative = (absolute <= 0).double() * _rounding_level(A) if rtol is None else per_matrix(rtol)
    sizes = values.abs()
    largest = sizes.amax(-1, keepdim=True) if sizes.shape[-1] else sizes
    return sizes > torch.maximum(absolute, relative * largest)


def _reciprocals(values: Tensor, is_kept: Tensor) -> Tensor:
    return torch.where(is_kept, values.reciprocal(), 0).unsqueeze(-2)


@submodule_composite(out=True)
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
    if hermitian:
        values, U = eigh(input.detach())
        Vh = U.mH
    else:
        U, values, Vh = svd(input.detach(), full_matrices=False)
    inverse = (Vh.mH * _reciprocals(values, _above_tolerance(input, values, atol, rtol))) @ U.mH
    return with_derivative("LinalgPinvBackward0", [input], [inverse], [input, inverse])[0]


@submodule_composite(out=True)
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
    if targets.dim() != input.dim() or targets.shape[-2] != input.shape[-2]:
        raise RuntimeError(
            f"{name}: incompatible shapes of input and b ({list(input.shape)} and {list(b.shape)})"
        )
    rows, columns = input.shape[-2:]
    if rcond is None:
        rcond = _rounding_level(input)
    elif rcond < 0:
        rcond = torch.finfo(input.dtype).eps / 2
    cutoff = torch.tensor(
        0.0 if driver == "gels" else rcond, dtype=torch.float64, device=input.device
    )

    U, values, Vh = svd(input.detach(), full_matrices=False)
    is_kept = _above_tolerance(input, values, None, cutoff)
    X = (Vh.mH * _reciprocals(values, is_kept)) @ (U.mH @ targets.detach())
    (X,) = with_derivative(
        "LinalgLstsqBackward0", [input, targets], [X], [input, targets, X, cutoff]
    )

    batch, nothing = X.shape[:-2], values.new_empty(0)
    rank = is_kept.sum(-1).expand(batch).contiguous()
    has_residuals = rows > columns and driver != "gelsy"
    has_residuals = has_residuals and (driver == "gels" or input.is_meta or bool(is_kept.all()))
    return _Lstsq([
        X.squeeze(-1) if is_vector else X,
        (input @ X - targets).abs().square().sum(-2) if has_residuals else nothing,
        rank.new_empty(0) if driver == "gels" else rank,
        values.expand(*batch, -1).contiguous() if driver in ("gelsd", "gelss") else nothing.clone(),
    ])  # fmt: skip

"""The LDL factorisation of symmetric and Hermitian matrices, by SciPy's LAPACK."""

from __future__ import annotations

from typing import Any

import rushlight as torch

from .. import return_types
from .._C import Tensor, _LinAlgError
from .._core.define import submodule_composite
from .._dispatch.formulas import with_derivative
from .._dispatch.primitives import primitive
from ._support import check_matrices, check_same_dtype

_Factors = return_types._define("linalg_ldl_factor", "LD pivots")
_FactorsAndInfo = return_types._define("linalg_ldl_factor_ex", "LD pivots info")
_PREFIXES = {torch.float32: "s", torch.float64: "d", torch.complex64: "c", torch.complex128: "z"}


def _routine(name: str, suffix: str, A: Tensor, hermitian: bool) -> Any:
    family = "he" if hermitian and A.is_complex() else "sy"
    try:
        from scipy.linalg import lapack

        return getattr(lapack, _PREFIXES[A.dtype] + family + suffix)
    except (ImportError, AttributeError) as error:
        raise ImportError(f"{name} needs SciPy 1.15 or later: pip install -U scipy") from error


@primitive("Leading", rank=2)
def _ldl_factor(A: Tensor, name: str, hermitian: bool, check_errors: bool) -> tuple[Tensor, ...]:
    factor, size = _routine(name, "trf", A, hermitian), A.shape[-1]
    LD = A.new_zeros(A.shape)
    pivots = A.new_zeros(A.shape[:-1], dtype=torch.int32)
    info = A.new_zeros(A.shape[:-2], dtype=torch.int32)
    matrices = A.reshape(-1, size, size) if A.numel() and not A.is_meta else ()
    for index, matrix in enumerate(matrices):
        packed, order, status = factor(matrix.numpy(force=True), lower=1)
        if status and check_errors:
            place = f" (Batch element {index}):" if A.dim() > 2 else ""
            raise _LinAlgError(f"{name}:{place} The diagonal element {status} of D is zero.")
        LD.view(-1, size, size)[index] = torch.from_numpy(packed).tril()
        pivots.view(-1, size)[index] = torch.from_numpy(order)
        info.view(-1)[index] = status
    return *with_derivative("LinalgLdlBackward0", [A], [LD], []), pivots, info


def _factor(name: str, A: Tensor, hermitian: bool, check_errors: bool) -> Any:
    check_matrices(name, A, square=True)
    return _ldl_factor(A, name, hermitian, check_errors)


@submodule_composite(out="exact")
def ldl_factor(input: Tensor, *, hermitian: bool = False) -> return_types.linalg_ldl_factor:
    """The factors of `L @ D @ L.mT`, or `L.mH`, packed as by LAPACK's sytrf, and the pivots.

    Only the lower triangle is read.
    """
    return _Factors(_factor("linalg.ldl_factor", input, hermitian, True)[:2])


@submodule_composite(out="exact")
def ldl_factor_ex(
    input: Tensor, *, hermitian: bool = False, check_errors: bool = False
) -> return_types.linalg_ldl_factor_ex:
    """`ldl_factor`, and for each matrix the position of the first zero in `D`, or 0."""
    return _FactorsAndInfo(_factor("linalg.ldl_factor_ex", input, hermitian, check_errors))


def _check_pivots(pivots: list[int]) -> None:
    """LAPACK trusts them, and would reach outside the matrix."""
    remaining = iter(pivots)
    for pivot in remaining:
        # A block of two rows is marked by one negative number, twice.
        if not 1 <= abs(pivot) <= len(pivots) or (pivot < 0 and next(remaining, 0) != pivot):
            raise RuntimeError(f"linalg.ldl_solve: {pivots} are not pivots from ldl_factor")


@submodule_composite(out="exact")
def ldl_solve(LD: Tensor, pivots: Tensor, B: Tensor, *, hermitian: bool = False) -> Tensor:
    """`solve` with the results of `ldl_factor`."""
    name = "linalg.ldl_solve"
    check_matrices(name, LD, square=True)
    check_matrices(name, B)
    check_same_dtype(name, LD, B)
    if pivots.shape != LD.shape[:-1] or B.shape[-2] != LD.shape[-1]:
        shapes = ", ".join(str(list(tensor.shape)) for tensor in (LD, pivots, B))
        raise RuntimeError(f"{name}: incompatible shapes of LD, pivots and B: {shapes}")
    if pivots.is_floating_point() or pivots.is_complex():
        raise RuntimeError(f"{name}: expected integer pivots, but got {pivots.dtype}")
    return _ldl_solve(LD, pivots.unsqueeze(-1), B, hermitian)


@primitive("Leading", rank=2)
def _ldl_solve(LD: Tensor, pivots: Tensor, B: Tensor, hermitian: bool) -> Tensor:
    """The pivots are columns."""
    solve, pivots = _routine("linalg.ldl_solve", "trs", LD, hermitian), pivots.squeeze(-1)
    batch = torch.broadcast_shapes(LD.shape[:-2], pivots.shape[:-1], B.shape[:-2])
    X = B.new_zeros(*batch, *B.shape[-2:])

    def each(tensor: Tensor, rank: int) -> Tensor:
        shape = tensor.shape[-rank:]
        return tensor.expand(*batch, *shape).reshape(-1, *shape)

    if X.numel() and not X.is_meta:
        systems = zip(each(LD, 2), each(pivots, 1), each(B, 2), strict=True)
        for index, (factors, order, target) in enumerate(systems):
            _check_pivots(order.tolist())
            arrays = [tensor.numpy(force=True) for tensor in (factors, order.int(), target)]
            X.view(-1, *target.shape)[index] = torch.from_numpy(solve(*arrays, lower=1)[0])
    return with_derivative("LinalgLdlBackward0", [LD, B], [X], [])[0]

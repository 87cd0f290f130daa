"""Singular values and eigenproblems."""

from __future__ import annotations

from .. import return_types
from .._C import Tensor
from .._core.define import submodule_composite
from .._dispatch.formulas import with_derivative
from ._lapack import check_finite, run_lapack
from ._support import check_matrices, is_recorded, named

_Svd = return_types._define("linalg_svd", "U S Vh")
_Eig = return_types._define("linalg_eig", "eigenvalues eigenvectors")
_Eigh = return_types._define("linalg_eigh", "eigenvalues eigenvectors")


def _check_for_svd(name: str, A: Tensor, driver: str | None) -> None:
    check_matrices(name, A)
    if driver is not None:
        raise RuntimeError(f"{name}: driver={driver!r} chooses among routines that need CUDA")
    check_finite(name, A)


@submodule_composite(out="exact", autocast="float32")
def svd(
    A: Tensor, full_matrices: bool = True, *, driver: str | None = None
) -> return_types.linalg_svd:
    """`U`, `S` and `Vh` with `A == U @ diag(S) @ Vh` and `S` descending.

    With `full_matrices`, `U` and `Vh` are completed to squares, and gradients of the added
    vectors are not followed.
    """
    _check_for_svd("linalg.svd", A, driver)
    parts = run_lapack("linalg.svd", "svd", A, full_matrices, True)
    return named(_Svd, with_derivative("LinalgSvdBackward0", [A], parts, parts))


@submodule_composite(out="exact", autocast="float32")
def svdvals(A: Tensor, *, driver: str | None = None) -> Tensor:
    """The singular values, in descending order."""
    _check_for_svd("linalg.svdvals", A, driver)
    if is_recorded(A):
        return svd(A, full_matrices=False)[1]
    return run_lapack("linalg.svdvals", "svd", A, False, False)[0]


def _check_hermitian(name: str, A: Tensor, UPLO: str) -> None:
    check_matrices(name, A, square=True)
    if UPLO not in ("L", "U", "l", "u"):
        raise RuntimeError(f"{name}: expected UPLO to be 'L' or 'U', but got {UPLO!r}")
    check_finite(name, A, UPLO)


@submodule_composite(out="exact", autocast="float32")
def eigh(input: Tensor, UPLO: str = "L") -> return_types.linalg_eigh:
    """The ascending eigenvalues of a Hermitian matrix, and its eigenvectors as columns.

    Only the triangle that `UPLO` names is read.
    """
    _check_hermitian("linalg.eigh", input, UPLO)
    parts = run_lapack("linalg.eigh", "eigh", input, UPLO)
    return named(_Eigh, with_derivative("LinalgEighBackward0", [input], parts, parts))


@submodule_composite(out="exact", autocast="float32")
def eigvalsh(input: Tensor, UPLO: str = "L") -> Tensor:
    """The eigenvalues that `eigh` finds."""
    _check_hermitian("linalg.eigvalsh", input, UPLO)
    if is_recorded(input):
        return eigh(input, UPLO)[0]
    return run_lapack("linalg.eigvalsh", "eigvalsh", input, UPLO)[0]


def _solve_eigenproblem(routine: str, A: Tensor) -> list[Tensor]:
    name = f"linalg.{routine}"
    check_matrices(name, A, square=True)
    check_finite(name, A)
    parts = run_lapack(name, routine, A)
    # NumPy's results are real when all of the eigenvalues are.
    return parts if parts[0].is_complex() else [part.to(A.dtype.to_complex()) for part in parts]


@submodule_composite(out=True, autocast="float32")
def eig(input: Tensor) -> return_types.linalg_eig:
    """The eigenvalues, in no set order, and unit eigenvectors as columns. Both are complex."""
    parts = _solve_eigenproblem("eig", input)
    is_complex = int(input.is_complex())
    return named(_Eig, with_derivative("LinalgEigBackward0", [input], parts, parts, is_complex))


@submodule_composite(out=True, autocast="float32")
def eigvals(input: Tensor) -> Tensor:
    """The eigenvalues that `eig` finds."""
    return eig(input)[0] if is_recorded(input) else _solve_eigenproblem("eigvals", input)[0]

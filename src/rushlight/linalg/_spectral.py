"""Singular values and eigenproblems."""

from __future__ import annotations

from collections.abc import Sequence

from .. import return_types
from .._C import Tensor, _small_eig, _small_eigh, _small_svd, is_grad_enabled
from .._core.define import submodule_composite
from .._dispatch.formulas import with_derivative
from .._dispatch.primitives import primitive
from ._lapack import check_finite, run_lapack
from ._support import check_matrices, named

_Svd = return_types._define("linalg_svd", "U S Vh")
_Eig = return_types._define("linalg_eig", "eigenvalues eigenvectors")
_Eigh = return_types._define("linalg_eigh", "eigenvalues eigenvectors")


# Whether a derivative will be wanted is known only beneath the gate, so `vectors` may be overruled.


@primitive("Leading", rank=2)
def _svd(A: Tensor, name: str, vectors: bool, full_matrices: bool) -> Sequence[Tensor]:
    records = A.requires_grad and is_grad_enabled()
    parts = _small_svd(A, vectors or records, full_matrices)
    if not parts:
        check_finite(name, A)
        parts = tuple(run_lapack(name, "svd", A, full_matrices, vectors or records))
    if not records:
        return parts
    parts = with_derivative("LinalgSvdBackward0", [A], parts, parts)
    return parts if vectors else parts[1:2]


@primitive("Leading", rank=2)
def _eigh(A: Tensor, name: str, vectors: bool, UPLO: str) -> Sequence[Tensor]:
    records = A.requires_grad and is_grad_enabled()
    parts = _small_eigh(A, vectors or records, UPLO in "Uu")
    if not parts:
        check_finite(name, A, UPLO)
        parts = tuple(run_lapack(name, "eigh" if vectors or records else "eigvalsh", A, UPLO))
    if not records:
        return parts
    return with_derivative("LinalgEighBackward0", [A], parts, parts)[: 1 + vectors]


@primitive("Leading", rank=2)
def _eig(A: Tensor, name: str, vectors: bool) -> Sequence[Tensor]:
    records = A.requires_grad and is_grad_enabled()
    parts = _small_eig(A, vectors or records)
    if not parts:
        check_finite(name, A)
        found = run_lapack(name, "eig" if vectors or records else "eigvals", A)
        # NumPy's results are real when all of the eigenvalues are.
        parts = tuple(part.to(A.dtype.to_complex()) for part in found)
    if not records:
        return parts
    parts = with_derivative("LinalgEigBackward0", [A], parts, parts, int(A.is_complex()))
    return parts[: 1 + vectors]


def _check_for_svd(name: str, A: Tensor, driver: str | None) -> None:
    check_matrices(name, A)
    if driver is not None:
        raise RuntimeError(f"{name}: driver={driver!r} chooses among routines that need CUDA")


@submodule_composite(out="exact", autocast="float32")
def svd(
    A: Tensor, full_matrices: bool = True, *, driver: str | None = None
) -> return_types.linalg_svd:
    """`U`, `S` and `Vh` with `A == U @ diag(S) @ Vh` and `S` descending.

    With `full_matrices`, `U` and `Vh` are completed to squares, and gradients of the added
    vectors are not followed.
    """
    _check_for_svd("linalg.svd", A, driver)
    return named(_Svd, _svd(A, "linalg.svd", True, full_matrices))


@submodule_composite(out="exact", autocast="float32")
def svdvals(A: Tensor, *, driver: str | None = None) -> Tensor:
    """The singular values, in descending order."""
    _check_for_svd("linalg.svdvals", A, driver)
    return _svd(A, "linalg.svdvals", False, False)[0]


def _check_hermitian(name: str, A: Tensor, UPLO: str) -> None:
    check_matrices(name, A, square=True)
    if UPLO not in ("L", "U", "l", "u"):
        raise RuntimeError(f"{name}: expected UPLO to be 'L' or 'U', but got {UPLO!r}")


@submodule_composite(out="exact", autocast="float32")
def eigh(input: Tensor, UPLO: str = "L") -> return_types.linalg_eigh:
    """The ascending eigenvalues of a Hermitian matrix, and its eigenvectors as columns.

    Only the triangle that `UPLO` names is read.
    """
    _check_hermitian("linalg.eigh", input, UPLO)
    return named(_Eigh, _eigh(input, "linalg.eigh", True, UPLO))


@submodule_composite(out="exact", autocast="float32")
def eigvalsh(input: Tensor, UPLO: str = "L") -> Tensor:
    """The eigenvalues that `eigh` finds."""
    _check_hermitian("linalg.eigvalsh", input, UPLO)
    return _eigh(input, "linalg.eigvalsh", False, UPLO)[0]


@submodule_composite(out=True, autocast="float32")
def eig(input: Tensor) -> return_types.linalg_eig:
    """The eigenvalues, in no set order, and unit eigenvectors as columns. Both are complex."""
    check_matrices("linalg.eig", input, square=True)
    return named(_Eig, _eig(input, "linalg.eig", True))


@submodule_composite(out=True, autocast="float32")
def eigvals(input: Tensor) -> Tensor:
    """The eigenvalues that `eig` finds."""
    check_matrices("linalg.eigvals", input, square=True)
    return _eig(input, "linalg.eigvals", False)[0]

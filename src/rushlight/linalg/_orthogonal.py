"""The QR factorisation and Householder reflections."""

from __future__ import annotations

from .. import return_types
from .._C import Tensor, _small_qr, linalg_solve_triangular
from .._core.define import submodule_composite
from .._dispatch.formulas import with_derivative
from .._dispatch.primitives import primitive
from ._lapack import run_lapack
from ._support import check_matrices, check_same_dtype, identity_like, named

_Qr = return_types._define("linalg_qr", "Q R")
# Applying several reflections at once takes the products of all pairs of their vectors.
_REFLECTIONS_AT_A_TIME = 32


@primitive("Leading", rank=2)
def _qr(A: Tensor, mode: str) -> tuple[Tensor, ...]:
    """`Q` and `R`, only `R` for the mode "r", or the results of `geqrf` for "raw"."""
    if mode == "r" and (parts := _small_qr(A, mode)):
        return parts[1:]
    found = run_lapack("geqrf" if mode == "raw" else "linalg.qr", "qr", A, mode)
    if mode == "raw":
        return with_derivative("GeqrfBackward0", [A], [found[0].mT.contiguous(), found[1]], [])
    if mode == "r":
        found.insert(0, A.new_empty(0))
    return with_derivative("LinalgQrBackward0", [A], found, found)[mode == "r" :]


@submodule_composite(out="exact", autocast="float32")
def qr(A: Tensor, mode: str = "reduced") -> return_types.linalg_qr:
    """`Q` with orthonormal columns and an upper triangular `R`, whose product is `A`.

    `mode` is "reduced", "complete" for a square `Q`, or "r" for an empty one.
    """
    if mode in ("reduced", "complete") and isinstance(A, Tensor) and (small := _small_qr(A, mode)):
        return named(_Qr, small)
    check_matrices("linalg.qr", A)
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(
            f"linalg.qr: expected mode to be 'reduced', 'complete' or 'r', but got {mode!r}"
        )
    return named(_Qr, (A.new_empty(0), *_qr(A, mode)) if mode == "r" else _qr(A, mode))


def packed_qr(A: Tensor) -> tuple[Tensor, ...]:
    """`R` with the reflections' vectors below it, and their scales."""
    check_matrices("geqrf", A)
    return _small_qr(A, "raw") or _qr(A, "raw")


def check_reflections(name: str, vectors: Tensor, tau: Tensor) -> None:
    """Raise unless `tau` has a scale for some of the columns of each matrix of `vectors`."""
    check_matrices(name, vectors)
    check_same_dtype(name, vectors, tau)
    *batch, rows, columns = vectors.shape
    sizes = [*tau.shape]
    if not sizes or sizes.pop() > min(rows, columns) or sizes != batch:
        raise RuntimeError(
            f"{name}: tau of shape {list(tau.shape)} does not fit reflections of shape "
            f"{list(vectors.shape)}"
        )


def reflect(packed: Tensor, tau: Tensor, target: Tensor, *, adjoint: bool = False) -> Tensor:
    """The product of the reflections, or its adjoint, times `target`."""
    count = tau.size(-1)
    vectors = packed.tril(-1) + identity_like(packed, packed.size(-2), packed.size(-1))
    scales = (tau.conj() if adjoint else tau).unsqueeze(-1)
    if count == 0 or target.numel() == 0:
        # The product of no columns is zero, and ties the result to every input.
        return target + vectors[..., :0] @ (scales[..., :0, :] * target[..., :0, :])
    starts = range(0, count, _REFLECTIONS_AT_A_TIME)
    for start in starts if adjoint else reversed(starts):
        width = min(count - start, _REFLECTIONS_AT_A_TIME)
        block = vectors.narrow(-1, start, width)
        scaled = scales.narrow(-2, start, width) * block.mH
        # How much of a vector is taken out depends on how much was of those applied before it.
        amounts = linalg_solve_triangular(
            scaled @ block, scaled @ target, upper=not adjoint, unitriangular=True
        )
        target = target - block @ amounts
    return target


@submodule_composite(out=True, autocast="float32")
def householder_product(input: Tensor, tau: Tensor) -> Tensor:
    """The first columns of the product of the reflections that `geqrf` returns."""
    check_reflections("linalg.householder_product", input, tau)
    rows, columns = input.size(-2), input.size(-1)
    if rows < columns:
        raise RuntimeError(
            "linalg.householder_product: the input must have at least as many rows as columns, "
            f"but has shape {list(input.shape)}"
        )
    return reflect(input, tau, identity_like(input, rows, columns))

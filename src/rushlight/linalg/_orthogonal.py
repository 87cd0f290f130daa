"""The QR factorisation and Householder reflections."""

from __future__ import annotations

from .. import return_types
from .._C import Tensor
from .._composite._define import submodule_composite
from ._lapack import run_lapack
from ._support import check_matrices, check_same_dtype, identity_like, with_derivative

_Qr = return_types._define("linalg_qr", "Q R")


@submodule_composite(out=True)
def qr(A: Tensor, mode: str = "reduced") -> return_types.linalg_qr:
    """`Q` with orthonormal columns and an upper triangular `R`, whose product is `A`.

    `mode` is "reduced", "complete" for a square `Q`, or "r" for an empty one.
    """
    check_matrices("linalg.qr", A)
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(
            f"linalg.qr: expected mode to be 'reduced', 'complete' or 'r', but got {mode!r}"
        )
    parts = run_lapack("linalg.qr", "qr", A, mode=mode)
    if mode == "r":
        parts.insert(0, A.new_empty(0))
    return _Qr(with_derivative("LinalgQrBackward0", [A], parts, parts))


def packed_qr(A: Tensor) -> tuple[Tensor, ...]:
    """`R` with the reflections' vectors below it, and their scales."""
    check_matrices("geqrf", A)
    packed, scales = run_lapack("geqrf", "qr", A, mode="raw")
    return with_derivative("GeqrfBackward0", [A], [packed.mT.contiguous(), scales], [])


def check_reflections(name: str, vectors: Tensor, tau: Tensor) -> None:
    """Raise unless `tau` has a scale for some of the columns of each matrix of `vectors`."""
    check_matrices(name, vectors)
    check_same_dtype(name, vectors, tau)
    if (
        tau.dim() == 0
        or tau.shape[:-1] != vectors.shape[:-2]
        or tau.shape[-1] > min(vectors.shape[-2:])
    ):
        raise RuntimeError(
            f"{name}: tau of shape {list(tau.shape)} does not fit reflections of shape "
            f"{list(vectors.shape)}"
        )


def reflect(packed: Tensor, tau: Tensor, target: Tensor, *, adjoint: bool = False) -> Tensor:
    """The product of the reflections, or its adjoint, times `target`."""
    count = tau.shape[-1]
    vectors = packed.tril(-1) + identity_like(packed, *packed.shape[-2:])
    scaled = vectors[..., :count] * (tau.conj() if adjoint else tau).unsqueeze(-2)
    # The product of no columns is zero, and ties the result to every input even with no steps.
    target = target + scaled[..., :0] @ target[..., :0, :]
    steps = range(count if target.numel() else 0)
    for i in steps if adjoint else reversed(steps):
        target = target - scaled[..., i : i + 1] * (vectors[..., i : i + 1].mH @ target)
    return target


@submodule_composite(out=True)
def householder_product(input: Tensor, tau: Tensor) -> Tensor:
    """The first columns of the product of the reflections that `geqrf` returns."""
    check_reflections("linalg.householder_product", input, tau)
    if input.shape[-2] < input.shape[-1]:
        raise RuntimeError(
            "linalg.householder_product: the input must have at least as many rows as columns, "
            f"but has shape {list(input.shape)}"
        )
    return reflect(input, tau, identity_like(input, *input.shape[-2:]))

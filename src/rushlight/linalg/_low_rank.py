"""Randomised approximations of low rank (Halko, Martinsson and Tropp, 2011)."""

from __future__ import annotations

from .. import _C
from .._C import Tensor
from .._core.define import exported
from ._orthogonal import qr
from ._spectral import svd


@exported(autocast="parts")
def svd_lowrank(
    A: Tensor, q: int | None = 6, niter: int | None = 2, M: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """`U`, `S` and `V` of rank `q`, with `U @ diag(S) @ V.mH` close to `A - M`.

    A random subspace is refined by `niter` steps of power iteration.
    """
    if A.dim() < 2:
        raise RuntimeError(f"svd_lowrank: expected matrices, but got shape {list(A.shape)}")
    matrix = A if M is None else A - M.expand(A.shape)
    is_wide = A.shape[-2] < A.shape[-1]
    tall = matrix.mH if is_wide else matrix
    probes = _C.randn(tall.shape[-1], 6 if q is None else q, dtype=A.dtype, device=A.device)
    basis = qr(tall @ probes)[0]
    steps = 2 if niter is None else niter
    for _ in range(steps if A.numel() else 0):
        basis = qr(tall @ qr(tall.mH @ basis)[0])[0]
    U, S, Vh = svd(basis.mH @ tall, full_matrices=False)
    return (Vh.mH, S, basis @ U) if is_wide else (basis @ U, S, Vh.mH)


@exported(autocast="parts")
def pca_lowrank(
    A: Tensor, q: int | None = None, center: bool = True, niter: int = 2
) -> tuple[Tensor, Tensor, Tensor]:
    """`svd_lowrank` of samples in rows, less their mean. `V` holds the principal directions."""
    most = min(A.shape[-2:], default=0)
    if q is not None and not 0 <= q <= most:
        raise ValueError(f"pca_lowrank: q={q} must be between 0 and the shorter side, {most}")
    if niter < 0:
        raise ValueError(f"pca_lowrank: niter={niter} must not be negative")
    mean = A.mean(-2, keepdim=True) if center else None
    return svd_lowrank(A, min(6, most) if q is None else q, niter, mean)

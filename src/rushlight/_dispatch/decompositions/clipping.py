"""Limits on the size of gradients."""

from __future__ import annotations

from collections.abc import Sequence

from ... import _C
from ..._C import Tensor
from ._shared import have_fused_dtype


def clip_gradient_norm(grads: Sequence[Tensor], max_norm: float) -> Tensor | None:
    if not (grads and have_fused_dtype(*grads)):
        return None
    with _C.no_grad():
        # In units of the largest element, since the squares, and even the norm, may overflow.
        peaks = [grad.abs().amax() if grad.numel() else grad.new_zeros(()) for grad in grads]
        peak = _C.stack(peaks).amax().double()
        unit = _C.where(peak.isfinite() & (peak > 0), peak, 1.0)
        multiple = _C.stack([(grad.double() / unit).norm() for grad in grads]).norm()
        scale = (max_norm / unit / (multiple + 1e-6 / unit)).clamp(max=1)
        for grad in grads:
            grad.copy_(grad.double() * scale)
    return (unit * multiple).to(grads[0].dtype)


def clip_gradient_value(grads: Sequence[Tensor], limit: float) -> bool:
    if not (grads and have_fused_dtype(*grads)):
        return False
    with _C.no_grad():
        for grad in grads:
            grad.clamp_(-limit, limit)
    return True

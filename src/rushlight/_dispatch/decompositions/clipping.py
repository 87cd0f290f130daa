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
        total = _C.stack([grad.norm() for grad in grads]).norm()
        scale = (max_norm / (total + 1e-6)).clamp(max=1)
        for grad in grads:
            grad.mul_(scale)
    return total


def clip_gradient_value(grads: Sequence[Tensor], limit: float) -> bool:
    if not (grads and have_fused_dtype(*grads)):
        return False
    with _C.no_grad():
        for grad in grads:
            grad.clamp_(-limit, limit)
    return True

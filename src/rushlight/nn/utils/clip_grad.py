"""Limits on the size of gradients.

`foreach` chooses between PyTorch's two ways to the same result. Here there is one.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from types import GeneratorType
from typing import Any, TypeAlias

import rushlight as torch

from ... import _C
from ..._C import Tensor
from ..functional._precision import widened as _widened

_Tensors: TypeAlias = Tensor | Iterable[Tensor]


def _listed(tensors: Any) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _joint_norm(tensors: list[Tensor], order: float, error_if_nonfinite: bool) -> Tensor:
    """In at least float32, where the norm of half-precision tensors has room."""
    with torch.no_grad():
        norms = [
            tensor.norm(order, dtype=torch.float32)
            if tensor.dtype is torch.float16
            else tensor.norm(order)
            for tensor in tensors
            if tensor.numel()
        ]
        # Norms of order zero are counts, which add up.
        total = torch.stack(norms).norm(order or 1) if norms else torch.tensor(0.0)
    if error_if_nonfinite and not total.isfinite():
        raise RuntimeError(
            f"The total norm of order {order} is non-finite ({total.item()}), so it "
            "cannot be clipped"
        )
    return total


def _in_dtype_of(tensors: list[Tensor], total: Tensor) -> Tensor:
    is_half = bool(tensors) and all(tensor.dtype is torch.float16 for tensor in tensors)
    return total.half() if is_half else total


def get_total_norm(
    tensors: _Tensors,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """The norm of all the tensors' elements as one vector."""
    listed = _listed(tensors)
    return _in_dtype_of(listed, _joint_norm(listed, float(norm_type), error_if_nonfinite))


def clip_grads_with_norm_(
    parameters: _Tensors, max_norm: float, total_norm: Tensor, foreach: bool | None = None
) -> None:
    """Scale gradients whose norm is `total_norm` down to at most `max_norm`."""
    with torch.no_grad():
        scale = (float(max_norm) / (_widened(total_norm) + 1e-6)).clamp(max=1.0)
        for grad in _C._gradients(_listed(parameters)):
            grad.mul_(scale)


def clip_grad_norm_(
    parameters: _Tensors,
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale the gradients down to a joint norm of at most `max_norm`. Returns the norm before."""
    listed = _listed(parameters)
    if not listed and isinstance(parameters, GeneratorType):
        warnings.warn("`parameters` is an empty generator, so nothing is clipped", stacklevel=2)
    grads = _C._gradients(listed)
    if (
        norm_type == 2
        and not error_if_nonfinite
        and (total := _C._clip_gradient_norm(grads, float(max_norm))) is not None
    ):
        return total
    total = _joint_norm(grads, float(norm_type), error_if_nonfinite)
    clip_grads_with_norm_(listed, max_norm, total)
    return _in_dtype_of(grads, total)


clip_grad_norm = clip_grad_norm_


def clip_grad_value_(parameters: _Tensors, clip_value: float, foreach: bool | None = None) -> None:
    """Clamp every element of the gradients to within `clip_value` of zero."""
    grads, limit = _C._gradients(_listed(parameters)), float(clip_value)
    if not _C._clip_gradient_value(grads, limit):
        with torch.no_grad():
            for grad in grads:
                grad.clamp_(-limit, limit)


# Where pickles can find them in PyTorch too.
get_total_norm.__module__ = clip_grads_with_norm_.__module__ = "rushlight.nn.utils"

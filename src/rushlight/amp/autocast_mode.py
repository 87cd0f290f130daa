"""Autocast, and the decorators that adapt an `autograd.Function` to it."""

from __future__ import annotations

import functools
from typing import Any

from .._C import Tensor
from .._core import constants as _constants
from .._dispatch.autocast import as_now as _as_now
from .._dispatch.autocast import autocast, is_autocast_enabled
from .._dispatch.casting import is_castable as _is_castable
from .._dispatch.primitives import map_tensors as _map_tensors

__all__ = ["autocast", "custom_bwd", "custom_fwd", "is_autocast_available"]


def is_autocast_available(device_type: str) -> bool:
    """Whether operations on this kind of device can be autocast, as only the CPU's can."""
    return _constants.device(device_type).type == "cpu"


def _cast(value: Any, device_type: str, dtype: _constants.dtype) -> Any:
    """`value`, with the tensors in it that autocast would narrow on that device cast to `dtype`."""

    def cast(tensor: Tensor) -> Tensor:
        is_there = tensor.device.type == device_type
        return tensor.to(dtype) if is_there and _is_castable(tensor) else tensor

    return _map_tensors(cast, value)


def custom_fwd(
    fwd: Any = None, *, device_type: str, cast_inputs: _constants.dtype | None = None
) -> Any:
    """Decorate a `forward`, so that `custom_bwd` can run its `backward` with the same autocast.

    With `cast_inputs`, autocast casts the arguments to that dtype and is off in both.
    """
    _constants.device(device_type)
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    @functools.wraps(fwd)
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        region = _as_now(device_type)
        if cast_inputs is not None and is_autocast_enabled(device_type):
            args, kwargs = _cast((args, kwargs), device_type, cast_inputs)
            region = autocast(device_type, enabled=False)
        ctx._autocast = region
        with region:
            return fwd(ctx, *args, **kwargs)

    return forward


def custom_bwd(bwd: Any = None, *, device_type: str) -> Any:
    """Decorate a `backward`, to run with the autocast that its `custom_fwd` forward had."""
    _constants.device(device_type)
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def backward(ctx: Any, *grads: Any) -> Any:
        with ctx._autocast:
            return bwd(ctx, *grads)

    return backward

"""Autocast, and the decorators that adapt an `autograd.Function` to it."""

from __future__ import annotations

from typing import Any

from .._compat.autocast import autocast
from .._core import constants as _constants

__all__ = ["autocast", "custom_bwd", "custom_fwd", "is_autocast_available"]


def is_autocast_available(device_type: str) -> bool:
    """False, on every device."""
    _constants.device(device_type)
    return False


def custom_fwd(
    fwd: Any = None, *, device_type: str, cast_inputs: _constants.dtype | None = None
) -> Any:
    """`fwd` itself: inputs are cast only where autocast is on."""
    _constants.device(device_type)
    return fwd or (lambda function: function)


def custom_bwd(bwd: Any = None, *, device_type: str) -> Any:
    """`bwd` itself: autocast is off in backward as it was in forward."""
    return custom_fwd(bwd, device_type=device_type)

"""The contexts that turn recording on and off."""

from __future__ import annotations

from _thread import _local

from .._C import enable_grad, inference_mode, no_grad, set_grad_enabled
from ..utils._contextlib import _DecoratorContextManager

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__all__ = [
    "enable_grad",
    "inference_mode",
    "no_grad",
    "set_grad_enabled",
    "set_multithreading_enabled",
]


class _Multithreading(_local):
    enabled = True


_multithreading = _Multithreading()


def is_multithreading_enabled() -> bool:
    """What `set_multithreading_enabled` last set on this thread."""
    return _multithreading.enabled


class set_multithreading_enabled(_DecoratorContextManager):
    """Allow or forbid a thread for each device in backward. CPU graphs never use one."""

    def __init__(self, mode: bool) -> None:
        if not isinstance(mode, bool):
            raise TypeError(f"mode must be a bool, not {type(mode).__name__}")
        self.mode, self.prev = mode, _multithreading.enabled
        _multithreading.enabled = mode

    def __call__(self, function: Any) -> Any:
        # A decorator applies during each call, and not from where it is written.
        _multithreading.enabled = self.prev
        return super().__call__(function)

    def __enter__(self) -> None:
        _multithreading.enabled = self.mode

    def __exit__(self, *exception: object) -> None:
        _multithreading.enabled = self.prev

    def clone(self) -> set_multithreading_enabled:
        return type(self)(self.mode)

"""The contexts that turn recording on and off."""

from __future__ import annotations

from .._C import enable_grad, inference_mode, no_grad, set_grad_enabled
from ..utils._contextlib import _DecoratorContextManager

__all__ = [
    "enable_grad",
    "inference_mode",
    "no_grad",
    "set_grad_enabled",
    "set_multithreading_enabled",
]


class set_multithreading_enabled(_DecoratorContextManager):
    """Allow or forbid a thread for each device in backward. CPU graphs never use one."""

    def __init__(self, mode: bool) -> None:
        self.mode = mode

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        pass

    def clone(self) -> set_multithreading_enabled:
        return type(self)(self.mode)

"""Modes and subclasses that are shown every operation as one of `torch.ops`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, Self

from .. import _C
from .._C import Tensor
from .._dispatch.torch_dispatch import TAGS
from .._operators.modes import ModeHandler


class TorchDispatchMode:
    """A context whose `__torch_dispatch__` is given this thread's operations, as ATen's operators.

    The mode is off while that runs, so it can call `func`. Of a backward pass it sees the matrix
    products and convolutions, and what is written in Python.
    """

    supports_higher_order_operators = False
    _handler_type = ModeHandler

    def __init__(self, _dispatch_key: None = None) -> None:
        if _dispatch_key is not None:
            raise NotImplementedError("a mode cannot choose a dispatch key: there are none")

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __torch_dispatch__")

    def __enter__(self) -> Self:
        _push_mode(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _pop_mode()

    @classmethod
    def is_infra_mode(cls) -> bool:
        """False: there are no modes of a compiler."""
        return False


class BaseTorchDispatchMode(TorchDispatchMode):
    """A mode that changes nothing."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return func(*args, **(kwargs or {}))


def _mode_handlers() -> list[ModeHandler]:
    return [handler for handler in _C._handlers() if isinstance(handler, ModeHandler)]


def _push_mode(mode: TorchDispatchMode) -> None:
    mode._handler_type(mode).__enter__()


def _pop_mode() -> Any:
    if not (handlers := _mode_handlers()):
        raise RuntimeError("there is no TorchDispatchMode to leave")
    handlers[-1].__exit__()
    return handlers[-1].mode


def _get_current_dispatch_mode_stack() -> list[TorchDispatchMode]:
    return [handler.mode for handler in _mode_handlers()]


def _get_current_dispatch_mode() -> TorchDispatchMode | None:
    return [None, *_get_current_dispatch_mode_stack()][-1]


def is_in_torch_dispatch_mode(include_infra_modes: bool = True) -> bool:
    """Whether this thread's operations go to a mode. None is a compiler's, to include or not."""
    return bool(_mode_handlers())


@contextlib.contextmanager
def _pop_mode_temporarily() -> Iterator[TorchDispatchMode]:
    mode = _pop_mode()
    try:
        yield mode
    finally:
        _push_mode(mode)


@contextlib.contextmanager
def _disable_current_modes() -> Iterator[list[TorchDispatchMode]]:
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(_pop_mode_temporarily()) for _ in _mode_handlers()]


def is_traceable_wrapper_subclass_type(t: type) -> bool:
    """Whether it is a subclass of Tensor that can be taken apart and put together again."""
    names = "__tensor_flatten__", "__tensor_unflatten__"
    return t is not Tensor and issubclass(t, Tensor) and all(hasattr(t, name) for name in names)


def is_traceable_wrapper_subclass(t: object) -> bool:
    """The same for the class of `t`."""
    return is_traceable_wrapper_subclass_type(type(t))


def transform_subclass(
    t: Any, callback: Any, outer_size: Any = None, outer_stride: Any = None
) -> Any:
    """A wrapper like `t`, of `callback(name, tensor)` for each tensor inside it."""
    names, context = t.__tensor_flatten__()
    inner = {name: callback(name, getattr(t, name)) for name in names}
    size, stride = outer_size or t.size(), outer_stride or t.stride()
    return type(t).__tensor_unflatten__(inner, context, size, stride)


def return_and_correct_aliasing(func: Any, args: Any, kwargs: Any, out: Any) -> Any:
    """What `__torch_dispatch__` should return for `out`: for a write, the argument written to.

    An operator that changes a wrapper's shape in place gives it that of `out`.
    """
    schema = func._schema
    if not any(result.is_write for result in schema.returns):
        return out
    written = func.written(schema.bind(tuple(args), kwargs or {}))
    if TAGS["inplace_view"] in func.tags and written[0]._payload is not None:
        _C._share_storage(out, written[0])
        _C._primitive("set_data").run(written[0], out)
    return written[0] if len(schema.returns) == 1 else tuple(written)

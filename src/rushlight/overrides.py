"""Overriding operations through `__torch_function__`, and offering that in your own functions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Self

import rushlight as torch

from . import _C
from ._C import Tensor
from ._dispatch.torch_function import handle_torch_function, is_tensor_like

__all__ = [
    "get_overridable_functions",
    "handle_torch_function",
    "has_torch_function",
    "is_tensor_like",
    "is_tensor_method_or_property",
    "resolve_name",
    "wrap_torch_function",
]

_Function = Callable[..., Any]


has_torch_function = _C._has_torch_function
has_torch_function_variadic = has_torch_function_unary = _C._has_torch_function_variadic
_push_mode, _pop_mode = _C._push_on_torch_function_stack, _C._pop_torch_function_stack
_get_current_function_mode_stack = _C._function_modes


def wrap_torch_function(dispatcher: _Function) -> Callable[[_Function], _Function]:
    """Make a function overridable by the values that `dispatcher` picks from its arguments."""

    def decorate(function: _Function) -> _Function:
        @functools.wraps(function)
        def overridable(*args: Any, **kwargs: Any) -> Any:
            relevant = tuple(dispatcher(*args, **kwargs))
            if has_torch_function(relevant):
                return handle_torch_function(overridable, relevant, *args, **kwargs)
            return function(*args, **kwargs)

        return overridable

    return decorate


@functools.cache
def _names() -> dict[Any, dict[_Function, str]]:
    from . import fft, linalg, special
    from .nn import functional

    kinds = (type(_C.add), type(Tensor.add), type(Tensor.__add__), _C._Composite)
    spaces = {
        "torch": torch, "torch.Tensor": Tensor, "torch.nn.functional": functional,
        "torch.linalg": linalg, "torch.special": special, "torch.fft": fft,
    }  # fmt: skip
    names: dict[Any, dict[_Function, str]] = {}
    for prefix, space in spaces.items():
        table = names[space] = {}
        for name, value in vars(space).items():
            is_public = not name.startswith("_") or name.endswith("__")
            if (
                is_public
                and type(value) in kinds
                and (value not in table or value.__name__ == name)
            ):
                table[value] = f"{prefix}.{name}"
    return names


def get_overridable_functions() -> dict[Any, list[_Function]]:
    """The operations that `__torch_function__` is offered, by the module or class they are in."""
    return {space: list(table) for space, table in _names().items()}


def resolve_name(f: _Function) -> str | None:
    """The dotted name of an operation that `__torch_function__` was given."""
    if getattr(f, "__name__", None) == "__get__":
        return f"torch.Tensor.{f.__self__.__name__}.__get__"  # type: ignore[attr-defined]
    return next((table[f] for table in _names().values() if f in table), None)


def is_tensor_method_or_property(func: _Function) -> bool:
    """Whether `func`, as given to `__torch_function__`, is an attribute of `Tensor`."""
    return func in _names()[Tensor] or func.__name__ == "__get__"


def get_default_nowrap_functions() -> set[_Function]:
    """The attributes whose values a subclass leaves as they are."""
    return {vars(Tensor)[name].__get__ for name in ("_base", "grad", "_grad")}


class TorchFunctionMode:
    """A context whose `__torch_function__` is offered every operation of this thread.

    The mode is off while its handler runs, so the handler can call `func`.
    """

    def __torch_function__(
        self, func: _Function, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __torch_function__")

    def __enter__(self) -> Self:
        _push_mode(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _pop_mode()


class BaseTorchFunctionMode(TorchFunctionMode):
    """A mode that changes nothing."""

    def __torch_function__(
        self, func: _Function, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return func(*args, **(kwargs or {}))

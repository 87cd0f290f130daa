"""Checks and bookkeeping for registering a parameter, buffer or child of a module."""

from __future__ import annotations

import functools
from types import MethodType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Iterable

    from .module import Module

REGISTRIES = ("_parameters", "_buffers", "_modules")


class _CallSignature:
    """What `inspect` cannot work out for an instance whose `__call__` is native."""

    def __get__(self, module: Module | None, owner: type) -> Any:
        if module is None:
            raise AttributeError("__signature__")
        return _signature_of_call(owner.__call__)


# Libraries ask on every call of a model, and a native signature is parsed from text.
@functools.lru_cache(maxsize=32)
def _signature_of_call(call: Any) -> Any:
    import inspect

    return inspect.signature(MethodType(call, object()))


def _is_marked(tensor: object) -> bool:
    """Whether a plain tensor passes for a `Parameter` or a `Buffer`."""
    return hasattr(tensor, "_is_buffer") or hasattr(tensor, "_is_param")


def _registry(module: Module, registry: str, kind: str) -> dict[str, Any]:
    if registry not in module.__dict__:
        raise AttributeError(f"cannot assign {kind} before Module.__init__() call")
    members: dict[str, Any] = module.__dict__[registry]
    return members


def _own_parameters(module: Module) -> Iterable[tuple[str, Any]]:
    return module._parameters.items()


def _own_buffers(module: Module) -> Iterable[tuple[str, Any]]:
    return module._buffers.items()


def _check_name(module: Module, members: dict[str, Any], kind: str, name: str) -> None:
    if not isinstance(name, str):
        raise TypeError(f"{kind} name should be a string. Got {type(name).__name__}")
    if not name or "." in name:
        raise KeyError(f'{kind} name can\'t be empty or contain ".", got: {name!r}')
    if name not in members and hasattr(module, name):
        raise KeyError(f"attribute '{name}' already exists")


def _check_member(value: object, expected: type, kind: str, name: str) -> None:
    if value is not None and not isinstance(value, expected):
        raise TypeError(
            f"cannot assign '{type(value).__name__}' as {kind} '{name}' "
            f"({expected.__name__} or None expected)"
        )


def _vacate(module: Module, name: str, keep: dict[str, Any]) -> None:
    """Forget whatever else goes by `name`, before it becomes one of the members in `keep`."""
    for registry in REGISTRIES:
        if (members := module.__dict__[registry]) is not keep:
            members.pop(name, None)
    module.__dict__.pop(name, None)
    if keep is not module._buffers:
        module._non_persistent_buffers_set.discard(name)

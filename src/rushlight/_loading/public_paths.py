"""Gives each public function and class the module that exports it, which pickles then name."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_IMMUTABLE_TYPE = 1 << 8


def movable_module_of(value: Any) -> str:
    """The `__module__` of a function or class, if that is its own and can be set. Otherwise ""."""
    if not callable(value):
        return ""
    module = getattr(value, "__module__", None)
    if isinstance(value, type):
        is_own = not value.__flags__ & _IMMUTABLE_TYPE
    else:
        # An instance only inherits `__module__`, and a bound method only passes it on.
        is_own = module is not type(value).__module__ and not hasattr(value, "__func__")
    return module if is_own and isinstance(module, str) else ""


def publish(module: str, namespace: dict[str, Any]) -> None:
    """Claim for a public module what it exports from private ones, under its own name.

    A package exports all its public names, and another module those in its `__all__`.
    """
    if "._" in module:
        return
    for name in list(namespace if "__path__" in namespace else namespace.get("__all__", ())):
        value = namespace.get(name)
        # Reading an attribute of a placeholder would load it.
        owner = callable(value) and getattr(value, "__module__", None)
        if type(owner) is not str or "._" not in owner or name[0] == "_":
            continue
        is_ours = movable_module_of(value).startswith(("rushlight.", "torch."))
        if is_ours and getattr(value, "__qualname__", None) == name:
            value.__module__ = module

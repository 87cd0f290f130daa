"""Making a module without drawing its weights."""

from __future__ import annotations

from typing import Any

from ..modules.module import Module


def skip_init(module_cls: type[Module], *args: Any, **kwargs: Any) -> Module:
    """An instance with unset elements, made on the meta device through its `device` argument."""
    import inspect  # slow to import, and nothing else in `nn` needs it

    if (
        not issubclass(module_cls, Module)
        or "device" not in inspect.signature(module_cls).parameters
    ):
        raise RuntimeError(f"skip_init needs a Module with a 'device' argument, got {module_cls}")
    device = kwargs.pop("device", "cpu")
    return module_cls(*args, device="meta", **kwargs).to_empty(device=device)

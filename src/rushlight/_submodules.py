"""Submodules that load on first use, without a `__getattr__` on their package."""

from __future__ import annotations

import sys

_ModuleType = type(sys)


class _Placeholder(_ModuleType):  # type: ignore[valid-type,misc]
    """Stands for a submodule as an attribute of its package, until the import replaces it."""

    def __getattribute__(self, name: str) -> object:
        module_name = super().__getattribute__("__name__")
        __import__(module_name)
        return getattr(sys.modules[module_name], name)


def add_placeholders(namespace: dict[str, object], names: list[str]) -> None:
    """Give the package whose globals are `namespace` these submodules."""
    for name in names:
        namespace.setdefault(name, _Placeholder(f"{namespace['__name__']}.{name}"))

"""Submodules that load on first use, without a `__getattr__` on their package.

A placeholder is the module object itself: the import fills it in and makes it a plain module, so
a reference taken early, as by `from torch import nn`, is as good as any.
"""

from __future__ import annotations

import sys
from _thread import get_ident
from importlib.machinery import PathFinder, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
else:
    ModuleType = type(sys)

_placeholders: dict[str, ModuleType] = {}
_loading_threads: dict[str, int] = {}
# Called with each submodule once it has run.
after_loading: list[Callable[[ModuleType], None]] = []


def _load(module: ModuleType, attribute: str) -> None:
    name = ModuleType.__getattribute__(module, "__name__")
    loader = _loading_threads.get(name)
    # The import system reads `__spec__` to learn that it has to wait for the loading thread.
    if loader != get_ident() and not (loader and attribute == "__spec__"):
        __import__(name)


class _Placeholder(ModuleType):
    def __getattribute__(self, attribute: str) -> object:
        # isinstance() reads `__class__`, and is no reason to load anything.
        if attribute != "__class__":
            _load(self, attribute)
        return ModuleType.__getattribute__(self, attribute)

    def __setattr__(self, attribute: str, value: object) -> None:
        _load(self, attribute)
        ModuleType.__setattr__(self, attribute, value)


class _Loader(SourceFileLoader):
    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        if spec.name in _placeholders:
            _loading_threads[spec.name] = get_ident()
        return _placeholders.get(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        try:
            exec(self.get_code(self.name), vars(module))  # type: ignore[arg-type]
            if _placeholders.pop(self.name, None) is not None:
                module.__class__ = ModuleType
        finally:
            _loading_threads.pop(self.name, None)
        for callback in after_loading:
            callback(module)


def find_source(name: str, path: Sequence[str] | None) -> ModuleSpec | None:
    """The spec of one of the package's Python modules."""
    spec = PathFinder.find_spec(name, path)
    if spec is None or not isinstance(spec.loader, SourceFileLoader):
        return None
    spec.loader = _Loader(name, spec.loader.path)
    return spec


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        return find_source(name, path) if name.startswith("rushlight.") else None


sys.meta_path.insert(0, _Finder)


def placeholder(name: str) -> ModuleType:
    """The module of this full name, which need not have been loaded."""
    if name in sys.modules:
        return sys.modules[name]
    return _placeholders.setdefault(name, _Placeholder(name))


def add_placeholders(namespace: dict[str, object], names: list[str]) -> None:
    """Give the package whose globals are `namespace` these submodules."""
    for name in names:
        namespace[name] = placeholder(f"{namespace['__package__']}.{name}")

"""Makes `multiprocessing` share the tensors that it sends, whenever it is imported.

Importing it here would take longer than all the rest of `import rushlight`.
"""

from __future__ import annotations

import sys
from importlib.machinery import PathFinder

from .._C import Tensor
from .._loading import callbacks
from ..storage import TypedStorage, UntypedStorage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_PICKLER_MODULE = "multiprocessing.reduction"


def _reduce(value: Tensor | TypedStorage | UntypedStorage) -> Any:
    if isinstance(value, Tensor):
        return callbacks.reduce_tensor(value)
    if isinstance(value, TypedStorage):
        return callbacks.reduce_typed_storage(value)
    return callbacks.reduce_storage(value)


def _register(module: ModuleType) -> None:
    for kind in Tensor, TypedStorage, UntypedStorage:
        module.ForkingPickler.register(kind, _reduce)


class _RegisteringLoader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec, self._loader = spec, spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert self._loader is not None
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        _register(module)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == _PICKLER_MODULE else None
        if spec is not None:
            spec.loader = _RegisteringLoader(spec)  # type: ignore[assignment]
        return spec


sys.meta_path.insert(0, _Finder)
if _PICKLER_MODULE in sys.modules:
    # Another thread may still be running it, which an import waits for.
    __import__(_PICKLER_MODULE)
    _register(sys.modules[_PICKLER_MODULE])

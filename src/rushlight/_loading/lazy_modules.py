"""Loads the package's modules on first use, from any thread, around a fork and at exit.

A placeholder is the module object itself. Its first use runs its code and makes it a plain module,
so a reference taken early, as by `from torch import nn`, is as good as any.

Our code runs under one lock, so no thread sees half of a module and a fork can wait for it. An
import statement holds Python's own lock for its module, and so must never wait for ours: if that
is taken, the statement gives the placeholder, whose first use waits.
"""

from __future__ import annotations

import atexit
import os
import sys
from _thread import RLock
from importlib import _bootstrap, import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader, SourcelessFileLoader

from . import name_table
from .moved_names import FormerModules, serve_moved_names
from .public_paths import publish

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from types import CodeType, ModuleType
    from typing import Any
else:
    ModuleType = type(sys)

# Import statements read and write these while they hold Python's lock.
_OF_THE_IMPORT_SYSTEM = frozenset(
    {"__name__", "__spec__", "__loader__", "__package__", "__path__", "__file__", "__cached__"}
)
_IMPORT_SETTINGS = ("meta_path", "path", "path_hooks", "path_importer_cache")

_lock = RLock()
# Neither our modules nor NumPy's can run twice, so they outlive their entries in `sys.modules`.
_kept: dict[str, ModuleType] = {}
_running: set[str] = set()
_settings_at_exit: dict[str, Any] = {}
# Called with each submodule once it has run.
after_loading: list[Callable[[ModuleType], None]] = []


def _namespace(module: ModuleType) -> dict[str, Any]:
    return ModuleType.__getattribute__(module, "__dict__")


class _Placeholder(ModuleType):
    def __getattribute__(self, attribute: str) -> object:
        is_known = attribute in _OF_THE_IMPORT_SYSTEM and _namespace(self)["__spec__"]
        # isinstance() reads `__class__`, and is no reason to load anything.
        if not is_known and attribute != "__class__":
            load(_namespace(self)["__name__"])
        return ModuleType.__getattribute__(self, attribute)

    def __setattr__(self, attribute: str, value: object) -> None:
        if attribute not in _OF_THE_IMPORT_SYSTEM and not isinstance(value, ModuleType):
            load(_namespace(self)["__name__"])
        ModuleType.__setattr__(self, attribute, value)

    def __delattr__(self, attribute: str) -> None:
        load(_namespace(self)["__name__"])
        ModuleType.__delattr__(self, attribute)


def _run(name: str) -> None:
    """Run a module that has been found, after its package. The caller has the lock."""
    if type(module := _kept.get(name)) is not _Placeholder or name in _running:
        return
    _run(name.rpartition(".")[0])
    if type(module) is not _Placeholder:
        return
    namespace = _namespace(module)
    _running.add(name)
    try:
        exec(namespace["__loader__"].get_code(name), namespace)
        serve_moved_names(name, namespace)
        publish(name, namespace)
        for callback in after_loading:
            callback(module)
        ModuleType.__setattr__(module, "__class__", ModuleType)
    finally:
        _running.remove(name)


def load(name: str) -> ModuleType:
    """One of our modules, or of a library that we use, once it has run."""
    if sys.meta_path is None:
        _restore_imports()
    with _lock:
        if name in _running or name.startswith("torch."):
            # The alias renames a module just before it stops being a placeholder.
            return _kept["rushlight" + name[name.index(".") :]]
        had_numpy = "numpy" in sys.modules
        module = import_module(name)
        _run(name)
        if not had_numpy and "numpy" in sys.modules:
            keep("numpy")
        return module


def keep(*packages: str) -> None:
    """Go on giving the modules that these packages have now, whatever befalls `sys.modules`."""
    for name, module in sys.modules.copy().items():
        if name.partition(".")[0] in packages:
            _kept.setdefault(name, module)


class _Loading:
    """What our two loaders add to Python's, for sources and for bytecode alone."""

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        module = placeholder(spec.name)
        _namespace(module)["__spec__"] = spec
        # Where one file of ours stands for a package, that package's modules import too.
        # There are no callbacks during start-up, which does not read the table.
        if after_loading and name_table.is_package(spec.name):
            _namespace(module)["__path__"] = spec.submodule_search_locations or []
        return module

    def exec_module(self, module: ModuleType) -> None:
        if type(module) is not _Placeholder:
            super().exec_module(module)  # type: ignore[misc]
        elif _lock.acquire(blocking=False):
            try:
                _run(module.__name__)
            finally:
                _lock.release()


class _SourceLoader(_Loading, SourceFileLoader):  # type: ignore[misc]
    pass


class _BytecodeLoader(_Loading, SourcelessFileLoader):
    pass


class TableLoader(_Loading):
    """Loads a module that only PyTorch has. It starts empty, and finds its names in the table."""

    def get_code(self, name: str) -> CodeType:
        return compile(repr("A module of PyTorch's, for libraries that import it."), name, "exec")

    def exec_module(self, module: ModuleType) -> None:
        if type(module) is _Placeholder:
            super().exec_module(module)


_LOADERS: dict[type, Any] = {SourceFileLoader: _SourceLoader, SourcelessFileLoader: _BytecodeLoader}


class Substitute:
    """A loader that gives the module that its spec's `loader_state` names."""

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        # Loaded before a stand-in enters sys.modules, where another thread would find it.
        if spec.loader_state != spec.name:
            spec.loader_state = load(spec.loader_state)
        else:
            spec.loader_state = _kept[spec.name]

    @staticmethod
    def exec_module(stand_in: ModuleType) -> None:
        assert stand_in.__spec__ is not None
        sys.modules[stand_in.__name__] = stand_in.__spec__.loader_state


class Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        # `importlib.reload` passes a target.
        if name in _kept and type(_kept[name]) is not _Placeholder and target is None:
            return ModuleSpec(name, Substitute, loader_state=name)  # type: ignore[arg-type]
        if not name.startswith("rushlight."):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None and name_table.has_module(name):
            return ModuleSpec(name, TableLoader(), is_package=name_table.is_package(name))  # type: ignore[arg-type]
        spec = spec or FormerModules.find_spec(name)
        if spec and (loader := _LOADERS.get(type(spec.loader))):
            spec.loader = loader(name, spec.origin)
        return spec


def placeholder(name: str) -> ModuleType:
    """The module of this full name, which need not have been loaded."""
    return _kept.setdefault(name, _Placeholder(name))


def add_placeholders(namespace: dict[str, object], names: list[str]) -> None:
    """Give the package whose globals are `namespace` these submodules."""
    for name in names:
        namespace[name] = placeholder(f"{namespace['__package__']}.{name}")


def _after_fork_in_child() -> None:
    # Threads that were waiting for our lock are gone, and would hold theirs for ever.
    locks = _bootstrap._module_locks  # type: ignore[attr-defined]
    for name in [name for name in locks if name.partition(".")[0] in ("torch", "rushlight")]:
        locks.pop(name, None)
    _lock.release()


def _remember_imports() -> None:
    _settings_at_exit.update({name: getattr(sys, name) for name in _IMPORT_SETTINGS})
    keep("rushlight", "numpy", "_frozen_importlib", *sys.stdlib_module_names)


def _restore_imports() -> None:
    """Python takes its import system apart before it runs the last finalisers."""
    global _lock
    _lock = RLock()  # a daemon thread may have been stopped with the old one
    vars(sys).update(_settings_at_exit)
    sys.modules.update({name: kept for name, kept in _kept.items() if _namespace(kept)["__spec__"]})


sys.meta_path.insert(0, Finder)
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_after_fork_in_child
)
atexit.register(_remember_imports)

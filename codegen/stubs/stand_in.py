"""Imports the package over an imitation of the core, to see what its Python code defines.

The real core is not built yet, or is built for another machine. While it is being imported, the
package may name anything in the core and call it, but can make no use of what a call returns.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from ..model import PACKAGE_DIRECTORY
from .scope import Origin, Scope, names_defined_by
from .stub import Stub


class _Constant:
    __slots__ = ()

    def __new__(cls, kind: int, code: int) -> _Constant:
        return super().__new__(cls)


class Composite:
    """Like `_C._Composite`, it holds a definition and is given a name and a docstring."""

    def __init__(self, definition: Callable[..., Any], is_factory: bool) -> None:
        self.__wrapped__ = definition

    def _define(self, definition: Callable[..., Any]) -> None:
        self.__wrapped__ = definition

    def __call__(self, *args: object, **kwargs: object) -> None:
        """Like a native function, it computes nothing here."""


def _native() -> Callable[..., None]:
    return lambda *args, **kwargs: None


def is_native(value: object) -> bool:
    """Whether `value` stands for a function, a method or a property of the core."""
    return getattr(value, "__code__", None) is _native().__code__


def _imitate(core: Stub) -> ModuleType:
    module = ModuleType(core.module)
    for name, member in core.members.items():
        if isinstance(member.statements[0], ast.FunctionDef | ast.AnnAssign):
            setattr(module, name, _native())
    for name, members in core.classes.items():
        namespace = {
            member: _native() for member in members if member not in ("__new__", "__qualname__")
        }
        setattr(module, name, type(name, (), namespace | {"__module__": core.module}))
    vars(module).update(__all__=core.all, _Constant=_Constant, _Composite=Composite)
    return module


class Modules:
    """The modules that `import rushlight` loads, and the scopes of their sources."""

    def __init__(self) -> None:
        self.signature_of = import_module("rushlight._core.signature").signature_of
        self.namespaces = {
            name: vars(module)
            for name, module in sys.modules.items()
            if name.partition(".")[0] == "rushlight"
        }
        self.scopes = {
            name: Scope(name, Path(namespace["__file__"]))
            for name, namespace in self.namespaces.items()
            if "__file__" in namespace
        }
        # Where each lazily exported function is defined.
        self.lazy_functions: dict[str, Origin] = {}
        for module, kind, _, name in import_module("rushlight._loading.exports").exports():
            if kind == "functions":
                self.lazy_functions[name] = Origin(module, name)
            else:
                self._define_from_source(module, name)

    def _define_from_source(self, module: str, name: str) -> None:
        """Run the `def` of a lazily exported operation, and nothing else of its module."""
        path = PACKAGE_DIRECTORY.joinpath(*module.split(".")[1:]).with_suffix(".py")
        if module not in self.scopes:
            self.scopes[module], self.namespaces[module] = Scope(module, path), {}
        found = [each for each in self.scopes[module].body if names_defined_by(each) == [name]]
        exported = self.namespaces["rushlight._core.define"]["exported"]
        # This inherits our `from __future__ import annotations`.
        exec(
            compile(ast.Module(found, []), path, "exec"), {"__name__": module, "exported": exported}
        )


def import_over_stand_in(core: Stub) -> Modules:
    """Import the package from its source, with a core that has only the names in `core`."""
    # A process that the launcher started has the real package loaded already.
    for name in [name for name in sys.modules if name.partition(".")[0] == "rushlight"]:
        del sys.modules[name]
    sys.meta_path[:] = [each for each in sys.meta_path if "rushlight" not in repr(each)]
    spec = spec_from_file_location("rushlight", PACKAGE_DIRECTORY / "__init__.py")
    assert spec and spec.loader
    sys.modules[core.module] = _imitate(core)
    sys.modules["rushlight"] = package = module_from_spec(spec)
    spec.loader.exec_module(package)
    return Modules()

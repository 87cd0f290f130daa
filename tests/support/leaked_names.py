"""Finds the names of our own that a public module shows by accident."""

import ast
import functools
import importlib
from pathlib import Path
from types import ModuleType

import pytest
from support.public_modules import importable_public_modules

# What the manual adds to PyTorch's names.
OUR_OWN = {
    "rushlight": {"TensorOptions", "get_include", "install"},
    "rushlight.compiler": {"explain"},
}


def _counterpart(name):
    pytest.importorskip("torch")
    try:
        return importlib.import_module("torch" + name.removeprefix("rushlight"))
    except ImportError:
        return None


@functools.cache
def _public_objects():
    """The name and identity of everything that some module has in common with PyTorch's."""
    pairs = [
        (importlib.import_module(name), _counterpart(name)) for name in importable_public_modules()
    ]
    return {
        (name, id(value))
        for ours, theirs in pairs
        for name, value in vars(ours).items()
        if hasattr(theirs, name)
    }


def _imported_from_outside(module):
    for node in ast.walk(ast.parse(Path(module.__file__).read_bytes())):
        if isinstance(node, ast.ImportFrom) and not node.level and "rushlight" not in node.module:
            yield from (alias.asname or alias.name for alias in node.names)


def leaks(name):
    """The module's names that are neither PyTorch's nor ordinary imports of public things."""
    module, theirs = importlib.import_module(name), _counterpart(name)
    allowed = {"TYPE_CHECKING", *_imported_from_outside(module), *OUR_OWN.get(name, ())}

    def is_public(attribute, value):
        if issubclass(type(value), ModuleType):
            return not (value.__name__.startswith("rushlight") and "._" in value.__name__)
        # An export of the top module is no ordinary import.
        return name != "rushlight" and (attribute, id(value)) in _public_objects()

    return sorted(
        attribute
        for attribute, value in vars(module).items()
        if attribute[0] != "_"
        and attribute not in allowed
        and not hasattr(theirs, attribute)
        and not is_public(attribute, value)
    )

"""Every public function, class and method has a signature and a docstring in `help()`."""

import importlib
import inspect
import pydoc

import pytest
from support.public_modules import importable_public_modules

import rushlight


def is_ours(value):
    return str(getattr(value, "__module__", "")).partition(".")[0] == "rushlight"


def public_callables(module):
    """Each function and class of a module, and each method of those classes, with its name."""
    for name in getattr(module, "__all__", None) or dir(module):
        value = getattr(module, name)
        if name.startswith("_") or not (inspect.isroutine(value) or inspect.isclass(value)):
            continue
        if not is_ours(value):
            continue
        yield name, value
        for base in filter(is_ours, getattr(value, "__mro__", ())):
            for member in vars(base):
                if not member.startswith("_") and inspect.isroutine(getattr(value, member, None)):
                    yield f"{name}.{member}", getattr(value, member)


def gaps(module):
    found = set()
    for name, value in public_callables(module):
        if not pydoc.getdoc(value):
            found.add(f"{name}: no docstring")
        # CPython's own exceptions have no signature to inherit.
        if not (inspect.isclass(value) and issubclass(value, BaseException)):
            try:
                inspect.signature(value)
            except ValueError:
                found.add(f"{name}: no signature")
    return sorted(found)


@pytest.mark.parametrize("name", list(importable_public_modules()))
def test_help_is_complete(name):
    module = importlib.import_module(name)
    assert module.__doc__
    assert gaps(module) == []


def test_the_walk_finds_gaps():
    class Table(dict):
        def lookup(self):
            pass

    Table.__module__ = "rushlight.example"
    module = type(rushlight)("rushlight.example")
    module.Table = Table
    assert gaps(module) == [
        "Table.lookup: no docstring",
        "Table: no docstring",
        "Table: no signature",
    ]


def test_the_walk_reaches_every_kind_of_definition():
    reached = dict(public_callables(rushlight))
    assert {"zeros", "einsum", "save", "Tensor.add_", "Tensor.diff", "Generator.seed"} < set(
        reached
    )

"""Every operation that the package has, for finding those that the table lacks."""

import inspect
import sys
from pathlib import Path

import rushlight as torch

from .sample import find

sys.path.append(str(Path(__file__).parents[3]))
from codegen.model import load_families

NAMESPACES = ["", "Tensor.", "fft.", "linalg.", "nn.functional.", "signal.windows.", "special."]


def native_operations():
    """By name: the function or method of each declaration, and of its in-place form."""
    return {
        name: find(name)
        for family in load_families()
        for owner, method in (("_C", False), ("Tensor", True))
        for name in (f"{owner}.{each.name}" for each in family.operations(method=method))
    }


def composite_operations():
    """By name, under every spelling."""
    return {
        namespace + name: value
        for namespace in NAMESPACES
        for name, value in vars(find(namespace[:-1]) if namespace else torch).items()
        if isinstance(value, torch._C._Composite)
    }


def takes_out(operation):
    if isinstance(operation, torch._C._Composite):
        return "out" in inspect.signature(operation).parameters
    if not inspect.isbuiltin(operation):
        return False
    # An operation with overloads lists them at the top of its docstring.
    signatures = operation.__text_signature__ + (operation.__doc__ or "").partition("\n\n")[0]
    return " out=None" in signatures or " out," in signatures

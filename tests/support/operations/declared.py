"""Every operation that the package has, for finding those that the table lacks."""

import inspect
import sys
from functools import cache
from pathlib import Path

import rushlight as torch
from rushlight._loading.exports import exports

from .sample import find

sys.path.append(str(Path(__file__).parents[3]))
from codegen.model import load_families

NAMESPACES = ["", "Tensor.", "fft.", "linalg.", "nn.functional.", "signal.windows.", "special."]
_OF_SPARSE_TENSORS = {name for module, _, name, _ in exports() if ".sparse." in module}


def _declarations():
    for family in load_families():
        for owner, method in (("_C", False), ("Tensor", True)):
            for operation in family.operations(method=method):
                yield f"{owner}.{operation.name}", operation


def native_operations():
    """By name: the function or method of each declaration, and of its in-place form."""
    return {name: find(name) for name, _ in _declarations()}


def composite_operations():
    """By name, under every spelling. Those of sparse tensors have their table in tests/sparse."""
    return {
        namespace + name: value
        for namespace in NAMESPACES
        for name, value in vars(find(namespace[:-1]) if namespace else torch).items()
        if isinstance(value, torch._C._Composite) and name not in _OF_SPARSE_TENSORS
    }


@cache
def operations_with_out():
    """By name: the functions of either kind that take `out=`."""
    natives = {
        name: find(name)
        for name, operation in _declarations()
        if not operation.is_method and not name.startswith("_C._deliver")
        for overload in operation.overloads
        if any(parameter.name == "out" for parameter in overload.python_parameters)
    }
    return natives | {
        name: operation
        for name, operation in composite_operations().items()
        if not name.startswith("Tensor.") and "out" in inspect.signature(operation).parameters
    }


def takes_out(sample):
    # Only one overload of these names has `out`, and these calls are of another.
    is_other_overload = sample.label in {"median-0", "nanmedian-0", "where-3", "bernoulli-1"}
    if is_other_overload or sample.name.startswith("Tensor.") or sample.around:
        return False
    return sample.operation in operations_with_out().values()

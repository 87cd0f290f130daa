"""The same samples, as calls of PyTorch."""

from functools import reduce
from inspect import isdatadescriptor

import pytest

import rushlight

CONSTANTS = ("dtype", "layout", "memory_format")


def pytorch():
    return pytest.importorskip("torch")


def translated(value, source, target):
    """A copy of arguments or results, for the other library. Tensors become leaves."""
    if isinstance(value, source.Tensor):
        plain = value.detach().resolve_conj().resolve_neg()
        is_brain = value.dtype is source.bfloat16
        array = (plain.float() if is_brain else plain).numpy().copy("K")
        copy = target.from_numpy(array).to(translated(value.dtype, source, target))
        return copy.requires_grad_(value.requires_grad)
    if isinstance(value, tuple(getattr(source, name) for name in CONSTANTS)):
        return getattr(target, str(value).rpartition(".")[2])
    if isinstance(value, source.device):
        return target.device(str(value))
    if isinstance(value, source.Generator):
        return target.Generator().manual_seed(value.initial_seed())
    if type(value) is dict:
        return {key: translated(item, source, target) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [translated(item, source, target) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value


def to_pytorch(value):
    return translated(value, rushlight, pytorch())


def from_pytorch(value):
    return translated(value, pytorch(), rushlight)


def has_counterpart(sample):
    """Whether PyTorch has a public operation of this name, and it computes something."""
    return not (sample.bookkeeping or sample.name.startswith("_C."))


def counterpart(sample):
    """PyTorch's function for a sample."""
    operation = reduce(getattr, sample.name.split("."), pytorch())
    if sample.around:
        return lambda *args, **kwargs: sample.around(operation, *args, **kwargs)
    return operation.__get__ if isdatadescriptor(operation) else operation

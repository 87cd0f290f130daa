"""Every operation with random arguments, and a few against NumPy in every spelling."""

import contextlib

import numpy
from fuzz.calls import RECIPES, native_makers, python_makers
from fuzz.checks import attempt, log
from fuzz.reader import Reader
from support.meddlers import Index

import rushlight as torch

# Loading SciPy in the middle of a call would exceed the caps on memory and time.
with contextlib.suppress(ImportError):
    import scipy.linalg
    import scipy.special  # noqa: F401

torch.set_num_threads(1)
NATIVE, PYTHON = list(native_makers()), list(python_makers())
KEYWORDS = ["input", "other", "dim", "axis", "keepdims", "out", "dtype", "size", "x1", "", "\ud800"]
KINDS = "Tensor | Scalar | int | Ints | list[Tensor] | bool | str | DType | Device | None"
# An operation's parameters after the tensor, and NumPy's function of them in that order.
SHARED_WITH_NUMPY = [
    ("sum", {"dim": list, "keepdim": bool}, lambda x, d, k: x.sum(d or None, keepdims=k)),
    ("reshape", {"shape": list}, numpy.reshape),
    ("permute", {"dims": list}, numpy.transpose),
    ("flip", {"dims": list}, numpy.flip),
    ("tile", {"dims": list}, numpy.tile),
    ("transpose", {"dim0": int, "dim1": int}, numpy.swapaxes),
    ("diagonal", {"offset": int, "dim1": int, "dim2": int}, numpy.diagonal),
    ("cumsum", {"dim": int}, numpy.cumsum),
]  # fmt: skip


def scrambled(v):
    """A native call whose arguments have been moved, dropped, repeated or renamed."""
    function, args, kwargs = v.pick(NATIVE)(v)
    for _ in range(v.pick([1, 1, 2, 40])):
        source = v.reader.below(3)
        if source == 1 and args:
            value = args.pop(v.reader.below(len(args)))
        elif source == 2 and kwargs:
            value = kwargs.popitem()[1]
        else:
            value = v.of_type(KINDS, "size")
        if v.chance(0.4):
            kwargs[v.pick(KEYWORDS)] = value
        elif v.chance(0.8):
            args.insert(v.reader.between(0, len(args)), value)
    return function, args, kwargs


def respell(value, reader):
    if isinstance(value, bool):
        return reader.pick([bool, numpy.bool_])(value)
    if isinstance(value, int):
        return reader.pick([int, numpy.int8, torch.tensor, lambda n: Index(n, list)])(value)
    return reader.pick([tuple, list, torch.Size])([respell(item, reader) for item in value])


def compare_with_numpy(reader):
    name, parameters, reference = reader.pick(SHARED_WITH_NUMPY)
    shape = [reader.between(1, 3) for _ in range(reader.between(1, 3))]
    array = numpy.arange(numpy.prod(shape)).reshape(shape)
    makers = {
        bool: lambda: reader.chance(0.5),
        int: lambda: reader.pick([0, 1, -1, 2, -2, 3]),
        list: lambda: tuple(makers[int]() for _ in range(reader.between(0, 3))),
    }
    values = [makers[kind]() for kind in parameters.values()]
    spelled, positional = [respell(v, reader) for v in values], reader.between(0, len(values))
    # Joining makes each keyword a new string, which is not interned.
    named = [("".join(key), value) for key, value in zip(parameters, spelled, strict=True)]
    args, kwargs = (
        spelled[:positional],
        dict(reader.sample(named[positional:], len(named) - positional)),
    )
    log(name, [shape, args, kwargs])
    try:
        expected = reference(array, *values)
    except ValueError:
        return False
    owner = reader.pick([torch, torch.Tensor])
    try:
        result = getattr(owner, name)(torch.tensor(array), *args, **kwargs)
    except RuntimeError:
        # NumPy takes any negative size for -1.
        assert name in ("reshape", "tile") and min(values[0]) < 0
        return False
    numpy.testing.assert_array_equal(result.numpy(), expected, strict=True)
    return True


def is_accepted(data):
    reader = Reader(data)
    makers = reader.pick([NATIVE, NATIVE, NATIVE, PYTHON, RECIPES, RECIPES, [scrambled], None])
    return attempt(reader.pick(makers), reader) if makers else compare_with_numpy(reader)


def exercise(data):
    is_accepted(data)

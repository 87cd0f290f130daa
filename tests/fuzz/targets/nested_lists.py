"""Tensors from nested sequences, against NumPy and with sequences that change as they are read."""

import collections
import warnings

import numpy
from fuzz.calls import call
from fuzz.checks import attempt, log
from fuzz.reader import Reader
from fuzz.values import DTYPES, HUGE, ODD_FLOATS, STORAGE_DTYPES
from support.meddlers import Float, Index, Sequence

import rushlight as torch

torch.set_num_threads(1)
NUMBERS = [0, 1, True, False, -1, 7, 300, 0.5, -2.75, 2j, *HUGE, 2**63, 2**64, *ODD_FLOATS]
NUMPY_TYPES = [numpy.bool_, numpy.uint8, numpy.int16, numpy.int64, numpy.float16, numpy.float64]
NUMPY_DTYPES = [dtype for dtype in DTYPES if dtype is not torch.bfloat16]
CATEGORIES = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}


def hostile(v):
    rows = []

    def meddle():
        row, kind = v.pick(rows or [[]]), v.reader.below(6)
        if kind == 0:
            row.clear()
        elif kind == 1:
            row += [1j] * v.pick([1, 100])
        elif kind == 2 and row:
            row[v.reader.below(len(row))] = v.pick([v.junk, v.number, lambda: v.pick(rows)])()
        elif kind == 3:
            v.disturb()

    def build(sizes):
        if v.strays():
            sizes = v.shape_near(sizes)[:3]
        if v.chance(0.15):
            block = v.tensor([min(size, 3) for size in sizes])
            is_plain = block.dtype in NUMPY_DTYPES and not block.is_meta
            return block.numpy(force=True) if is_plain and v.chance(0.5) else block
        if not sizes:
            return v.pick([Index, Float])(1, meddle) if v.chance(0.2) else v.nested([])
        rows.append(row := [])
        row += [build(sizes[1:]) if len(rows) < 50 else row for _ in range(min(sizes[0], 3))]
        return Sequence(row, meddle) if v.chance(0.2) else row

    data = build(v.sizes[:4])
    if v.chance(0.2):
        return call(v.pick([torch.Tensor, torch.LongTensor, torch.Size]), data)
    dtype = v.pick(DTYPES + STORAGE_DTYPES) if v.chance(0.6) else None
    return call(v.pick([torch.tensor, torch.as_tensor, torch.asarray]), data, dtype=dtype)


def tame(shape, numbers, reader):
    """Data of about this shape, in containers that NumPy reads as we do."""
    if not shape:
        if reader.chance(0.8):
            return reader.pick(numbers)
        return reader.pick([*NUMPY_TYPES, torch.tensor, numpy.array])(reader.below(3))
    length = shape[0] + reader.chance(0.02)
    if reader.chance(0.1):
        sizes = [length, *shape[1:]]
        block = numpy.arange(numpy.prod(sizes)).astype(reader.pick(NUMPY_TYPES)).reshape(sizes)
        return block if reader.chance(0.5) else block.T.copy().T
    items = [tame(shape[1:], numbers, reader) for _ in range(length)]
    return reader.pick([list, list, tuple, collections.deque, lambda x: Sequence(x, list)])(items)


def as_numpy(data, dtype=None):
    """None if NumPy refuses."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return numpy.array(data, dtype)
    except (ValueError, TypeError, OverflowError):
        return None


def compare_with_numpy(reader):
    shape = [reader.pick([2, 1, 3, 2, 3, 0]) for _ in range(reader.between(0, 4))]
    data = tame(shape, NUMBERS[: reader.pick([4, 7, 9, 10, len(NUMBERS)])], reader)
    dtype = reader.pick(NUMPY_DTYPES) if reader.chance(0.5) else None
    log("data", [ascii(data), dtype])
    inferred = as_numpy(data)
    try:
        result = torch.tensor(data, dtype=dtype).numpy()
    except (ValueError, TypeError, OverflowError, RuntimeError):
        # Small whole numbers in a regular shape fit every dtype.
        assert inferred is None or inferred.size == 0 or not numpy.isin(inferred, [0, 1]).all()
        return False
    if inferred is None:
        # An empty list fits any shape that starts with 0.
        assert result.size == 0, "ragged data was accepted"
        return False
    assert result.shape == inferred.shape
    # NumPy has floats or objects for ints past int64.
    if dtype is None and inferred.size and abs(inferred.astype(complex)).max() < 2**62:
        assert CATEGORIES[result.dtype.kind] == CATEGORIES[inferred.dtype.kind]
    if (expected := as_numpy(data, result.dtype)) is not None:
        numpy.testing.assert_array_equal(result, expected, strict=True)
    return True


def is_accepted(data):
    reader = Reader(data)
    return attempt(hostile, reader) if reader.chance(0.5) else compare_with_numpy(reader)


def exercise(data):
    is_accepted(data)

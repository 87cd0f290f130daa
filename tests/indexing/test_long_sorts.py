"""Lines that are sorted as words, by digits and on several threads, beside NumPy's stable sort."""

import numpy as np
import pytest
from support.reduction_checks import with_threads

import rushlight as torch

LENGTH = 30_011


def lines_of(dtype):
    random = np.random.default_rng(0)
    yield np.full(LENGTH, 1).astype(dtype)
    yield random.integers(0, 3, LENGTH).astype(dtype)
    yield np.arange(LENGTH)[::-1].astype(dtype)
    if dtype == "bool":
        return
    # Any bits: both zeros, infinities, NaNs of either sign, and the ends of the integers.
    anything = np.frombuffer(random.bytes(8 * LENGTH), dtype)[:LENGTH].copy()
    yield anything
    # Neighbours that differ only in bits that a word has no room for.
    close = (
        (np.full(LENGTH, 100, dtype).view(f"i{anything.itemsize}") + random.integers(0, 20, LENGTH))
        .astype(f"i{anything.itemsize}")
        .view(dtype)
    )
    close[:40] = anything[:40]
    yield close
    if anything.dtype.kind == "f":
        yield random.choice([0.0, -0.0, np.nan, np.inf, -np.inf, 1], LENGTH).astype(dtype)


def stable_order(line, descending):
    if not descending:
        return np.argsort(line, kind="stable")
    return len(line) - 1 - np.argsort(line[::-1], kind="stable")[::-1]


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "int16", "int32", "int64", "float16", "float32", "float64"]
)
def test_a_long_line_is_sorted_stably(dtype, descending):
    for line in lines_of(dtype):
        order, tensor = stable_order(line, descending), torch.tensor(line)
        for threads in (1, 2, 5):
            values, indices = with_threads(threads, lambda t=tensor: t.sort(0, descending))
            np.testing.assert_array_equal(indices, order)
            assert values.numpy().tobytes() == line[order].tobytes()


@pytest.mark.parametrize("threads", [1, 3, 8])
@pytest.mark.parametrize("shape", [(2, 17_000), (7, 2048), (2, 3, 2500, 1)])
def test_each_of_several_long_rows_is_sorted(shape, threads):
    rows = np.random.default_rng(0).normal(size=shape)
    dim = shape.index(max(shape))
    values, indices = with_threads(threads, lambda: torch.tensor(rows).sort(dim))
    np.testing.assert_array_equal(indices, rows.argsort(dim))
    np.testing.assert_array_equal(values, np.sort(rows, dim))

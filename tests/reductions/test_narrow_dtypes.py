"""Large reductions of narrow dtypes, which cast a piece at a time."""

import resource
from pathlib import Path

import numpy as np
import pytest
from support.isolation import SANITIZER, isolated
from support.reduction_checks import assert_same_bits_on_any_threads

import rushlight as torch

# One long line, many short ones, long columns, more columns than a tile, and separate runs.
CASES = [
    ((70_001,), (0,)),
    ((9_000, 9), (1,)),
    ((3, 25_000, 3), (1,)),
    ((130, 4_099), (0,)),
    ((2, 40_000), (0,)),
    ((70, 40, 30), (0, 2)),
    ((300, 90, 3), (0, 2)),
]
NARROW = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.half, torch.bfloat16]
every_case = pytest.mark.parametrize(("shape", "dims"), CASES)
every_dtype = pytest.mark.parametrize("dtype", NARROW)


def values(shape, dtype):
    drawn = torch.tensor(np.random.default_rng(0).normal(size=shape) * 40)
    if dtype == torch.bool:
        return drawn > 0
    return (drawn if dtype.is_floating_point else drawn.long()).to(dtype)


@every_case
@every_dtype
def test_sums_are_those_of_a_wide_copy(shape, dims, dtype):
    x = values(shape, dtype)
    wide = torch.float32 if dtype.is_floating_point else torch.int64
    exact = x.double().numpy().sum(dims)
    np.testing.assert_allclose(x.sum(dims, dtype=wide).numpy(), exact, atol=0.02, rtol=1e-6)
    np.testing.assert_allclose(x.sum(dims, dtype=torch.float64).numpy(), exact, atol=1e-8)
    if len(dims) == 1:
        assert torch.equal(x.mean(dims, dtype=torch.float32), x.float().mean(dims))
    assert_same_bits_on_any_threads(lambda: x.mean(dims, dtype=torch.float32))


@every_case
@pytest.mark.parametrize("dtype", [torch.bool, torch.int8, torch.int32, torch.bfloat16])
def test_elements_are_rounded_to_dtype_before_they_are_added(shape, dims, dtype):
    x = values(shape, torch.float64)
    # bfloat16 rounds many of these whole numbers, which then add up exactly in any order.
    x = (x * 16).round() if dtype.is_floating_point else x.clamp(-99, 99)
    assert torch.equal(x.sum(dims, dtype=dtype), x.to(dtype).long().sum(dims).to(dtype))


@pytest.mark.parametrize(("shape", "dims"), [case for case in CASES if len(case[1]) == 1])
@pytest.mark.parametrize("dtype", NARROW[2:])
def test_extremes_and_their_first_places(shape, dims, dtype):
    x, (dim,) = values(shape, dtype), dims
    if dtype.is_floating_point:
        x.view(-1)[[40_000, 69_000]] = torch.nan
    array = x.double().numpy()
    for ours, pick in ((x.max(dim), np.argmax), (x.min(dim), np.argmin)):
        places = pick(array, dim, keepdims=True)
        np.testing.assert_array_equal(ours.indices, places.squeeze(dim))
        expected = np.take_along_axis(array, places, dim).squeeze(dim)
        np.testing.assert_array_equal(ours.values.double(), expected)
    np.testing.assert_array_equal(x.amax(dim).double(), array.max(dim))
    assert x.argmin() == array.argmin()


def test_a_product_of_bytes():
    x = torch.ones(100_000, dtype=torch.uint8)
    x[::5_000] = 3
    assert x.prod().item() == 3**20


@pytest.mark.skipif(bool(SANITIZER), reason="a sanitizer cannot run under a limit on address space")
@isolated
def test_no_reduction_takes_a_wide_copy():
    torch.set_num_threads(1)
    count = 1 << 25
    inputs = [torch.ones(count, dtype=dtype) for dtype in (torch.bool, torch.int8, torch.bfloat16)]
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    # Room for one more copy as they are, but for none that is wider.
    resource.setrlimit(resource.RLIMIT_AS, (mapped + 3 * count,) * 2)
    for x in inputs:
        rows = x.view(1 << 12, -1)
        assert x.sum().item() == x.sum(dtype=torch.int32).item() == count
        assert rows.sum(0)[0].item() == 1 << 12 and rows.sum(1)[0].item() == 1 << 13
        assert x.view(-1, 8, 2).sum((0, 2))[0].item() == count // 8
        assert x.mean(dtype=torch.float64).item() == x.prod().item() == x.max().item() == 1
        assert rows.min(0).indices.sum().item() == 0

"""Paths that only long inputs take agree with those for short ones, or with NumPy."""

import numpy as np
import pytest

import rushlight
from rushlight import tensor
from rushlight.nn import functional as F

FLOATS = ["float32", "float64"]


@pytest.fixture
def random():
    rushlight.manual_seed(0)
    return np.random.default_rng(0)


@pytest.mark.parametrize("narrow", [rushlight.float16, rushlight.bfloat16])
def test_half_precision_casts_match_those_through_float64(narrow, random):
    halves = tensor(np.arange(2**16).astype(np.int16)).view(narrow)
    exact = halves.float()
    np.testing.assert_array_equal(exact.numpy(), halves.double().numpy())
    assert exact.signbit().equal(halves.view(rushlight.int16) < 0)
    offsets = [0, 1, -1, 0xFFF, 0x1000, 0x1001, 0x7FFF, 0x8000, 0x8001]
    near = exact.numpy().view(np.int32)[:, None] + np.array(offsets, np.int32)
    anywhere = random.integers(-(2**31), 2**31, 50_000, np.int32)
    values = tensor(np.concatenate([near.ravel(), anywhere])).view(rushlight.float32)
    bits = [source.to(narrow).view(rushlight.int16) for source in (values, values.double())]
    assert bits[0].equal(bits[1])


@pytest.mark.parametrize("dtype", FLOATS)
def test_log10_of_a_power_of_ten_is_exact(dtype):
    powers = tensor(np.array([float(10**n) for n in range(38)], dtype))
    assert powers.log10().tolist() == list(range(38))


@pytest.mark.parametrize("dtype", FLOATS)
def test_nextafter_frexp_and_ldexp_of_any_bits(dtype, random):
    x, y = (np.frombuffer(random.bytes(40_000), dtype).copy() for _ in range(2))
    shifts = random.integers(-1200, 1200, len(x), np.int32)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(tensor(x).nextafter(tensor(y)), np.nextafter(x, y))
        np.testing.assert_array_equal(tensor(x).ldexp(tensor(shifts)), np.ldexp(x, shifts))
        for got, expected in zip(tensor(x).frexp(), np.frexp(x), strict=True):
            np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize("dtype", [rushlight.float32, rushlight.float64])
@pytest.mark.parametrize(
    ("size", "kernel", "stride", "padding", "dilation"),
    [
        ((20, 16), (3, 3), (1, 1), (1, 1), (1, 1)),
        ((37, 131), (2, 4), (1, 1), (0, 5), (1, 2)),
        ((50, 61), (5, 3), (2, 2), (6, 1), (1, 1)),
        ((9, 30), (4, 1), (1, 1), (2, 0), (1, 1)),
    ],
)
def test_wide_conv2d_matches_conv3d(dtype, size, kernel, stride, padding, dilation, random):
    shapes = [(3, 6, *size), (10, 3, *kernel), (10,)]
    x, weight, bias = (tensor(random.integers(-4, 5, shape), dtype=dtype) for shape in shapes)
    deep = F.conv3d(
        x[:, :, None], weight[:, :, None], bias, (1, *stride), (0, *padding), (1, *dilation), 2
    )
    assert F.conv2d(x, weight, bias, stride, padding, dilation, 2).equal(deep[:, :, 0])


@pytest.mark.parametrize("length", [33, 700, 40_000])
@pytest.mark.parametrize("dtype", [*FLOATS, "int64", "int8"])
def test_selection_matches_a_stable_sort(length, dtype, random):
    for scale in (0, 2, 40):
        values = (random.normal(size=length).clip(-3, 3) * scale).astype(dtype)
        if dtype in FLOATS:
            values[::11], values[5::13] = np.nan, -np.inf
        order = np.argsort(values, kind="stable")
        np.testing.assert_array_equal(tensor(values).argsort(), order)
        for rank in (17, length // 2, length - 1):
            assert tensor(values).kthvalue(rank + 1).indices == order[rank]


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("length", [0, 1, 37])
def test_searches_in_step(side, length, random):
    lines = np.sort(random.integers(0, 9, (3, length))).astype(float)
    values = random.integers(-1, 10, (3, 21)).astype(float)
    expected = [np.searchsorted(a, b, side) for a, b in zip(lines, values, strict=True)]
    got = rushlight.searchsorted(tensor(lines), tensor(values), side=side)
    np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize("place", [(0, 0, 0), (0, 1, 2), (39, 29, 6)])
def test_equal_finds_a_difference_anywhere(place, random):
    a = tensor(random.normal(size=(7, 30, 41))).permute(2, 1, 0)[1:]
    b = a.contiguous()
    assert a.equal(b)
    b[place] += 1
    assert not a.equal(b)


@pytest.mark.parametrize("name", ["cummax", "cummin"])
def test_running_extremes_along_rows_match_those_down_columns(name, random):
    x = tensor(random.integers(0, 30, (4, 90)).astype(float))
    x[1, 40] = x[1, 60] = x[2, 0] = np.nan
    for along, down in zip(getattr(x, name)(1), getattr(x.T, name)(0), strict=True):
        np.testing.assert_array_equal(along, down.T)


def test_a_large_window_gives_its_first_maximum_or_last_nan(random):
    x = tensor(random.integers(0, 9, (3, 12, 12)).astype(float))
    x[1], x[2, 3, 3], x[2, 5, 1] = -np.inf, np.nan, np.nan
    values, indices = F.adaptive_max_pool2d(x, 1, return_indices=True)
    np.testing.assert_array_equal(values.flatten(), [8, -np.inf, np.nan])
    assert indices.flatten().tolist() == [x[0].numpy().argmax(), 0, 61]


@pytest.mark.parametrize("name", ["cumprod", "logcumsumexp"])
@pytest.mark.parametrize("dim", [0, 1])
def test_scan_gradients_do_not_depend_on_create_graph(name, dim, random):
    x, seed = (tensor(random.normal(size=(19, 23))) for _ in range(2))
    x[3, 4] = x[3, 9] = x[7, 4] = 0
    result = getattr(x.requires_grad_(), name)(dim)
    grads = [rushlight.autograd.grad(result, x, seed, True, graph)[0] for graph in (False, True)]
    np.testing.assert_allclose(grads[0], grads[1].detach(), 1e-10, 1e-13)


@pytest.mark.parametrize("dim", [None, 0, 2, (0, 2)])
def test_nansum_and_its_gradient(dim, random):
    values = random.integers(0, 9, (30, 50, 70)).astype(float)
    values[values == 3] = np.nan
    x = tensor(values, requires_grad=True)
    total = x.nansum(dim)
    total.sum().backward()
    np.testing.assert_array_equal(total.detach(), np.nansum(values, dim))
    np.testing.assert_array_equal(x.grad, ~np.isnan(values))


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32", "float64", "complex128"])
def test_long_rows_are_flipped_and_selected(dtype, random):
    values, order = random.integers(0, 99, (3, 77)).astype(dtype), random.integers(0, 77, 45)
    np.testing.assert_array_equal(tensor(values).flip(1), values[:, ::-1])
    np.testing.assert_array_equal(tensor(values).index_select(1, tensor(order)), values[:, order])

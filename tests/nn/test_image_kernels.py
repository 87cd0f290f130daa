"""The vector kernels for images agree with simpler paths, in every layout and on any threads."""

import itertools
import math

import pytest
from support.instruction_sets import assert_tests_pass_on, every_narrower_set

import rushlight as rl
from rushlight import _C
from rushlight._dispatch.decompositions.warping import sample_at_points
from rushlight.nn import functional as F
from rushlight.testing import assert_close

FLOATS = pytest.mark.parametrize("dtype", [rl.float32, rl.float64], ids=str)
FILTERS = [
    {"mode": "nearest"}, {"mode": "bilinear"}, {"mode": "bicubic", "align_corners": True},
    *({"mode": mode, "antialias": True} for mode in ("bilinear", "bicubic", "lanczos")),
]  # fmt: skip
POOLS = {
    "max": lambda x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
    "indices": lambda x: F.max_pool2d(x, (2, 3), 1, 1, 2, return_indices=True)[1],
    "adaptive max": lambda x: F.adaptive_max_pool2d(x, (4, 20)),
    "mean": lambda x: F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
    "divided": lambda x: F.avg_pool2d(x, 2, divisor_override=3),
    "adaptive mean": lambda x: F.adaptive_avg_pool2d(x, (3, 5)),
}
NORMS = {
    "batch": lambda x, w: F.batch_norm(x, None, None, w, w, True),
    "fixed": lambda x, w: F.batch_norm(x, w.detach(), w.detach() + 1, w, w),
    "group": lambda x, w: F.group_norm(x, 3, w, w),
    "instance": lambda x, w: F.instance_norm(x, weight=w, bias=w),
}


@pytest.fixture(autouse=True)
def seeded():
    rl.manual_seed(0)


def channels_last(x):
    return x.movedim(1, -1).contiguous().movedim(-1, 1)


def with_gradients(function, *inputs):
    if not inputs[0].is_floating_point():
        return [function(*inputs)]
    inputs = [x.detach().requires_grad_() for x in inputs]
    result = function(*inputs)
    if not result.requires_grad:
        return [result]
    seed = rl.arange(result.numel(), dtype=result.dtype).sin().view(result.shape)
    return [result, *rl.autograd.grad(result, inputs, seed)]


def assert_same(actual, expected):
    assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def by_plane(function):
    """One plane is too little to fill the lanes."""
    return lambda x: rl.cat([rl.cat([function(p) for p in y.split(1, 1)], 1) for y in x.split(1)])


@FLOATS
@pytest.mark.parametrize("rank", [2, 3])
def test_grid_sample_agrees_with_its_decomposition(dtype, rank):
    image = rl.randn(2, 3, *(5, 1, 7)[-rank:], dtype=dtype)
    for source in (image, rl.randn(2, 3, *(3, 4, 6)[-rank:], dtype=dtype)):
        grid = 2 * rl.randn(2, *(2, 3, 7)[-rank:], rank, dtype=dtype)
        for options in itertools.product(range(5 - rank), range(3), [False, True]):
            native, plain = (
                with_gradients(lambda x, g, f=f, o=options: f(x, g, *o), source, grid)
                for f in (_C._sample_at_points, sample_at_points)
            )
            assert_close(native, plain, rtol=0, atol=1000 * rl.finfo(dtype).eps)


@FLOATS
@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
def test_wild_points_read_nothing_outside_the_image(dtype, mode):
    wild = rl.tensor([math.nan, math.inf, -math.inf, 1e30, -1e30, 2.0**31, 0], dtype=dtype)
    image, grid = rl.ones(1, 1, 3, 4, dtype=dtype), rl.cartesian_prod(wild, wild)[None, None]
    for padding, number in [("zeros", 0), ("border", 1), ("reflection", 2)]:
        result, spread, _ = with_gradients(
            lambda x, g, p=padding: F.grid_sample(x, g, mode, p, False), image, grid
        )
        modes = ["bilinear", "nearest", "bicubic"].index(mode), number
        assert_close(result, sample_at_points(image, grid, *modes, False), equal_nan=True)
        assert padding != "zeros" or spread.isfinite().all()


@pytest.mark.parametrize("dtype", [rl.float32, rl.float64, rl.uint8], ids=str)
@pytest.mark.parametrize("options", FILTERS, ids=str)
def test_resizing_is_the_same_in_every_layout(dtype, options):
    for channels, size in itertools.product([3, 4, 41], [(2, 3), (19, 45), (3, 50)]):
        image = (rl.rand(2, channels, 3, 21) * 255).to(dtype)

        def resize(x, size=size):
            return F.interpolate(x, size, **options)

        expected = with_gradients(by_plane(resize), image)
        assert_same(with_gradients(resize, image), expected)
        assert_same(with_gradients(resize, channels_last(image)), expected)


@FLOATS
@pytest.mark.parametrize("pool", POOLS.values(), ids=POOLS)
def test_pooling_is_the_same_in_every_layout(dtype, pool):
    for channels in (3, 8, 37):
        image = rl.randn(2, channels, 7, 9, dtype=dtype).round(decimals=1)
        image.view(-1)[::53], image[0, 1] = math.nan, -math.inf
        expected = with_gradients(by_plane(pool), image)
        assert_same(with_gradients(pool, image), expected)
        assert_same(with_gradients(pool, channels_last(image)), expected)


@pytest.mark.parametrize("norm", NORMS.values(), ids=NORMS)
@pytest.mark.parametrize("shape", [(2, 6, 3, 5), (1, 15, 2, 3, 4), (2, 21, 40, 41)])
@pytest.mark.parametrize("scale", [1, 1e200])
def test_norms_of_channels_last(norm, shape, scale):
    image, weight = scale * rl.randn(shape).double(), rl.rand(shape[1]).double()
    results = with_gradients(norm, channels_last(image), weight)
    assert_close(results, with_gradients(norm, image, weight))
    assert norm is NORMS["instance"] or results[0].stride() == channels_last(image).stride()


def test_threads_change_no_result():
    image, grid, weight = rl.randn(3, 21, 45, 47), rl.randn(3, 37, 41, 2), rl.rand(21)
    layers = [
        *POOLS.values(),
        *(lambda x, norm=norm: norm(x, weight) for norm in NORMS.values()),
        lambda x: F.interpolate(x, (61, 23), mode="bicubic", antialias=True),
        lambda x: rl.view_as_real(rl.fft.rfft2(x)),
    ]

    def results(threads):
        rl.set_num_threads(threads)
        found = [with_gradients(f, x) for f in layers for x in (image, channels_last(image))]
        return found, with_gradients(lambda *a: F.grid_sample(*a, align_corners=True), image, grid)

    before = rl.get_num_threads()
    try:
        assert_same(results(1), results(5))
    finally:
        rl.set_num_threads(before)


@every_narrower_set
def test_other_instruction_sets(instruction_set):
    assert_tests_pass_on(instruction_set, [__file__], "not other_instruction_sets")

"""Pooling, against NumPy's windows and, where it is installed, PyTorch."""

import random

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from support.reduction_checks import (
    assert_close,
    assert_derivatives,
    assert_same_bits_on_any_threads,
    normal,
)

import rushlight as torch
from rushlight.nn import functional as F


def windows(a, rank, kernel, stride, padding, filler):
    """With each window's elements along a new last axis."""
    padded = np.pad(a, [(0, 0)] * 2 + [(padding, padding)] * rank, constant_values=filler)
    view = sliding_window_view(padded, (kernel,) * rank, tuple(range(2, 2 + rank)))
    view = view[(slice(None),) * 2 + (slice(None, None, stride),) * rank]
    return view.reshape(*view.shape[: 2 + rank], -1)


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("geometry", [(2, 2, 0), (3, 2, 1), (4, 1, 2)])
def test_sliding_windows(rank, geometry):
    a = normal(2, 3, *(7, 5, 6)[:rank])
    x = torch.tensor(a)
    greatest, average = getattr(F, f"max_pool{rank}d"), getattr(F, f"avg_pool{rank}d")
    values, indices = greatest(x, *geometry, return_indices=True)
    assert_close(values, windows(a, rank, *geometry, -np.inf).max(-1))
    assert_close(x.flatten(2).gather(2, indices.flatten(2)), values.flatten(2))
    assert_close(average(x, *geometry), windows(a, rank, *geometry, 0).mean(-1))
    assert_close(
        average(x, *geometry, False, False), np.nanmean(windows(a, rank, *geometry, np.nan), -1)
    )
    assert_close(
        getattr(F, f"lp_pool{rank}d")(x, 2, *geometry[:2]),
        np.linalg.norm(windows(a, rank, *geometry[:2], 0, 0), axis=-1),
    )


def test_adaptive_windows_overlap():
    x = torch.arange(5.0).view(1, 1, 5)
    assert F.adaptive_avg_pool2d(x, (None, 3)).tolist() == [[[0.5, 2, 3.5]]]
    assert F.adaptive_max_pool1d(x, 3).tolist() == [[[1, 3, 4]]]
    assert F.adaptive_avg_pool1d(x[:, :0], 3).shape == (1, 0, 3)


def test_nan_wins_and_ties_go_to_the_first():
    x = torch.tensor([[np.nan, 1, -np.inf, -np.inf, 1, 1]])
    values, indices = F.max_pool1d_with_indices(x, 2)
    assert_close([values, indices], [[[np.nan, -np.inf, 1]], [[0, 2, 4]]])


def test_a_window_wholly_in_the_padding_has_no_gradient():
    x = torch.ones(1, 2, requires_grad=True)
    result = F.max_pool1d(x, 2, 1, 1, 3)
    result.sum().backward()
    assert (result.tolist(), x.grad.tolist()) == ([[-np.inf]], [[0, 0]])


def test_unpooling():
    pooled = F.max_pool1d(torch.tensor([[1.0, 3, 4, 2, 9]]), 2, return_indices=True)
    assert F.max_unpool1d(*pooled, 2, output_size=[5]).tolist() == [[0, 3, 4, 0, 0]]


POOLS = [
    lambda x: F.max_pool2d(x, 3, 2, 1, 2, True),
    lambda x: F.avg_pool2d(x, (3, 2), 2, 1, True, False),
    lambda x: F.avg_pool3d(x[:, None], 2, divisor_override=3),
    lambda x: F.adaptive_avg_pool2d(x, (3, 9)),
    lambda x: F.adaptive_max_pool2d(x, 4),
    lambda x: F.lp_pool2d(x, 2, 3),
    lambda x: F.max_unpool2d(*F.max_pool2d_with_indices(x, 2), 2),
    lambda x: F.fractional_max_pool2d(x, 2, 4, _random_samples=x.new_full((*x.shape[:2], 2), 0.3)),
]


@pytest.mark.parametrize("pool", POOLS)
def test_derivatives_layouts_and_threads(pool):
    assert_derivatives(pool, normal(2, 3, 7, 6))
    x = torch.tensor(normal(6, 8, 21, 20), requires_grad=True)
    assert_close(pool(x.contiguous(memory_format=torch.channels_last)), pool(x))
    assert_same_bits_on_any_threads(lambda: (pool(x), *torch.autograd.grad(pool(x).sum(), x)))
    assert len(pool(x[:0])) == 0


def test_random_geometries_agree_with_pytorch():
    oracle, rng = pytest.importorskip("torch"), random.Random(0)
    for _ in range(150):
        rank = rng.randint(1, 3)
        a = normal(2, 2, *(rng.randint(7, 11) for _ in range(rank)))
        kernel, stride = ([rng.randint(1, 4) for _ in range(rank)] for _ in range(2))
        sliding = kernel, stride, [rng.randint(0, size // 2) for size in kernel]
        ceil_mode = rng.random() < 0.5
        calls = {
            f"max_pool{rank}d": (*sliding, rng.randint(1, 2), ceil_mode, True),
            f"avg_pool{rank}d": (*sliding, ceil_mode, rng.random() < 0.5),
            f"adaptive_max_pool{rank}d": (kernel, True),
            f"adaptive_avg_pool{rank}d": (kernel,),
            f"lp_pool{rank}d": (rng.choice([2, np.inf]), kernel[0], stride[0], ceil_mode),
        }
        if rank > 1:
            calls[f"fractional_max_pool{rank}d"] = (2, stride, None, True)
        for name, arguments in calls.items():
            results = []
            for library in (torch, oracle):
                library.manual_seed(rank)
                results.append(getattr(library.nn.functional, name)(library.tensor(a), *arguments))
            assert_close(*results)


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (RuntimeError, lambda x: F.max_pool2d(x, 5)),
        (RuntimeError, lambda x: F.max_pool2d(x, 2, 0)),
        (RuntimeError, lambda x: F.max_pool2d(x, 2, padding=2)),
        (RuntimeError, lambda x: F.max_pool2d(x, (2, 2, 2))),
        (RuntimeError, lambda x: F.max_pool2d(x, 2**62)),
        (RuntimeError, lambda x: F.max_pool3d(x, 1)),
        (RuntimeError, lambda x: F.avg_pool2d(x, 2, divisor_override=0)),
        (RuntimeError, lambda x: F.adaptive_avg_pool2d(x, -1)),
        (RuntimeError, lambda x: F.max_unpool2d(x, x.long() * 64, 2)),
        (ValueError, lambda x: F.max_unpool2d(x, x.long(), 2, output_size=(8, 10))),
        (RuntimeError, lambda x: F.fractional_max_pool2d(x, 2, 4)),
    ],
)
def test_bad_input(error, call):
    with pytest.raises(error):
        call(torch.ones(1, 4, 4))

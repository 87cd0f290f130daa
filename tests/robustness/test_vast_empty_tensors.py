"""An empty tensor may have other sizes that no loop could count through."""

from itertools import permutations

import pytest
from support.isolation import isolated, memory_cap

import rushlight as torch
from rushlight.nn import functional

VAST = 2**40
SPARE_BYTES = 256 << 20


def check_shape_and_gradient(function, shape, expected):
    x = torch.empty(shape, requires_grad=True)
    result = function(x)
    assert result.shape == expected
    if result.requires_grad:
        assert torch.autograd.grad(result, x, torch.ones_like(result))[0].shape == shape


@isolated
def test_reductions():
    reductions = [
        torch.sum, torch.mean, torch.prod, torch.nansum, torch.amax, torch.amin, torch.argmax,
        torch.var, torch.logsumexp, torch.all, torch.count_nonzero,
        lambda x, dim: x.norm(dim=dim),
        lambda x, dim: x.max(dim).values,
        lambda x, dim: x.median(dim).values,
    ]  # fmt: skip
    with memory_cap(SPARE_BYTES):
        for shape in permutations((VAST, 3, 0)):
            for dim in (shape.index(VAST), shape.index(3)):
                left = shape[:dim] + shape[dim + 1 :]
                for reduction in reductions:
                    check_shape_and_gradient(lambda x, f=reduction, d=dim: f(x, d), shape, left)
            x = torch.empty(shape)
            assert x.sum((shape.index(VAST), shape.index(0))).tolist() == [0, 0, 0]
            assert torch.dist(x, x) == 0


@isolated
def test_operations_that_keep_the_shape():
    operations = [
        torch.cumsum, torch.cumprod, torch.logcumsumexp, torch.softmax, torch.log_softmax,
        lambda x, dim: x.sort(dim).values,
        lambda x, dim: x.cummax(dim).values,
        lambda x, dim: x.flip(dim),
        lambda x, dim: functional.layer_norm(x, x.shape[dim:]),
    ]  # fmt: skip
    with memory_cap(SPARE_BYTES):
        for shape in permutations((VAST, 3, 0)):
            for dim in range(3):
                for operation in operations:
                    check_shape_and_gradient(lambda x, f=operation, d=dim: f(x, d), shape, shape)


@isolated
def test_operations_that_grow_a_dimension():
    with memory_cap(SPARE_BYTES):
        check_shape_and_gradient(lambda x: x.tile(2, 2), (VAST, 0), (2 * VAST, 0))
        for mode in ("reflect", "replicate", "circular"):
            check_shape_and_gradient(
                lambda x, mode=mode: functional.pad(x, (1, 2), mode), (0, 1, VAST), (0, 1, VAST + 3)
            )
        for mode in ("nearest", "linear"):
            check_shape_and_gradient(
                lambda x, mode=mode: functional.interpolate(x, VAST, mode=mode),
                (0, 1, 4),
                (0, 1, VAST),
            )


@isolated
def test_layers():
    with memory_cap(SPARE_BYTES):
        for layer in (torch.nn.RNN, torch.nn.GRU, torch.nn.LSTM):
            check_shape_and_gradient(lambda x, f=layer: f(2, 3)(x)[0], (VAST, 0, 2), (VAST, 0, 3))
        no_channels = torch.empty(1, 0, 2**30, 2**30)
        assert functional.conv2d(no_channels, no_channels, torch.tensor([5.0])).item() == 5


@isolated
def test_solvers():
    with memory_cap(SPARE_BYTES):
        targets = torch.empty(VAST, 2, 0)
        assert torch.linalg.solve(torch.eye(2), targets).shape == targets.shape
        with pytest.raises(torch.linalg.LinAlgError, match="singular"):
            torch.linalg.solve(torch.ones(2, 2), targets)
        no_pivots = torch.empty(VAST, 0, dtype=torch.int32)
        for part in torch.lu_unpack(torch.empty(VAST, 0, 0), no_pivots):
            assert part.shape == (VAST, 0, 0)
        _, lower, _ = torch.lu_unpack(torch.empty(VAST, 0), no_pivots[0], unpack_pivots=False)
        assert lower.shape == (VAST, 0)

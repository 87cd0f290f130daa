"""The normalisation layers, against their formulas."""

import numpy as np
import pytest
from support.reduction_checks import (
    assert_close,
    assert_derivatives,
    assert_same_bits_on_any_threads,
    normal,
)

import rushlight as torch
from rushlight.nn import functional as F


def standard(a, dims):
    return (a - a.mean(dims, keepdims=True)) / np.sqrt(a.var(dims, keepdims=True) + 1e-5)


def by_channel(values, a):
    return values.reshape((-1,) + (1,) * (a.ndim - 2))


def fixed_statistics(x):
    return x.new_full(x.shape[1:2], 0.5), x.new_full(x.shape[1:2], 4)


# The call, the standardised values, and whether the parameters are for channels.
LAYERS = {
    "layer": (
        lambda x, w, b: F.layer_norm(x, x.shape[-1:], w, b),
        lambda a: standard(a, -1),
        False,
    ),
    "rms": (
        lambda x, w, b: F.rms_norm(x, x.shape[-1:], w, 1e-5) + b,
        lambda a: a / np.sqrt((a * a).mean(-1, keepdims=True) + 1e-5),
        False,
    ),
    "group": (
        lambda x, w, b: F.group_norm(x, 2, w, b),
        lambda a: standard(a.reshape(len(a), 2, -1), -1).reshape(a.shape),
        True,
    ),
    "batch": (
        lambda x, w, b: F.batch_norm(x, None, None, w, b, True),
        lambda a: standard(a, (0, *range(2, a.ndim))),
        True,
    ),
    "fixed": (
        lambda x, w, b: F.batch_norm(x, *fixed_statistics(x), w, b),
        lambda a: (a - 0.5) / np.sqrt(4 + 1e-5),
        True,
    ),
    "instance": (
        lambda x, w, b: F.instance_norm(x, None, None, w, b),
        lambda a: standard(a, tuple(range(2, a.ndim))),
        True,
    ),
}


def arguments(name, shape, dtype=np.float64):
    size = shape[1 if LAYERS[name][2] else -1]
    return [normal(*sizes, dtype=dtype, seed=i) for i, sizes in enumerate([shape, [size], [size]])]


@pytest.mark.parametrize("name", LAYERS)
def test_fused_values_and_derivatives(name):
    layer, reference, has_channels = LAYERS[name]
    for shape in [(3, 4, 11), (2, 6, 3, 2), (300, 2, 3)] + [(5, 10)] * (name != "instance"):
        a, w, b = arrays = arguments(name, shape)
        if has_channels:
            w, b = by_channel(w, a), by_channel(b, a)
        assert_close(layer(*map(torch.tensor, arrays)), reference(a) * w + b)
        assert_close(layer(*(torch.tensor(x).float() for x in arrays)), reference(a) * w + b, 1e-5)
        assert_derivatives(layer, *arrays)


@pytest.mark.parametrize("name", LAYERS)
def test_threads_change_nothing(name):
    leaves = [
        torch.tensor(a, requires_grad=True) for a in arguments(name, (50, 20, 99), np.float32)
    ]

    def both_passes():
        result = LAYERS[name][0](*leaves)
        return result, *torch.autograd.grad(result, leaves, leaves[0].detach().cos())

    assert_same_bits_on_any_threads(both_passes)


@pytest.mark.parametrize("name", LAYERS)
def test_an_empty_batch_gives_zero_gradients(name):
    leaves = [torch.tensor(a, requires_grad=True) for a in arguments(name, (0, 4, 4))]
    grads = torch.autograd.grad(LAYERS[name][0](*leaves).sum(), leaves)
    assert [grad.tolist() for grad in grads] == [[], [0] * 4, [0] * 4]


def test_an_empty_vector_is_an_empty_batch():
    assert F.batch_norm(torch.ones(0), torch.ones(3), torch.ones(3)).shape == (0,)


def test_running_statistics():
    a = normal(5, 3, 4)
    for layer, dims in [(F.batch_norm, (0, 2)), (F.instance_norm, 2)]:
        means, variances = torch.ones(3, 2, dtype=torch.float64).unbind(1)
        layer(torch.tensor(a), means, variances, None, None, True, 0.25)
        assert_close(means, 0.75 + a.mean((0, 2)) / 4)
        assert_close(variances, 0.75 + a.var(dims, ddof=1).reshape(-1, 3).mean(0) / 4)


def test_a_large_mean_does_not_swamp_the_spread():
    a = (normal(4, 2, 3000) + 1e4).astype(np.float32)
    assert_close(F.layer_norm(torch.tensor(a), 3000), standard(a.astype(float), -1), 1e-3)
    assert not F.layer_norm(torch.full((7,), 1e6 / 3), 7).any()


def test_channels_last_is_kept():
    x = torch.tensor(normal(2, 4, 3, 3))
    result = F.group_norm(x.contiguous(memory_format=torch.channels_last), 2)
    assert result.is_contiguous(memory_format=torch.channels_last)
    assert_close(result, F.group_norm(x, 2))


@pytest.mark.parametrize("size", [1, 2, 3, 6])
def test_local_response_norm(size):
    a = normal(2, 4, 3)
    sums = [(a[:, max(c - size // 2, 0) : c + (size + 1) // 2] ** 2).sum(1) for c in range(4)]
    expected = a / (2 + 0.5 * np.stack(sums, 1) / size) ** 0.75
    assert_close(F.local_response_norm(torch.tensor(a), size, 0.5, k=2), expected)


def test_normalize():
    assert F.normalize(torch.tensor([[1.0, -3], [0, 0]]), 1).tolist() == [[0.25, -0.75], [0, 0]]


def test_a_weight_that_shrank_is_refused():
    weight = torch.ones(8, requires_grad=True)
    result = F.layer_norm(torch.ones(2, 8), 8, weight)
    weight.data = torch.ones(2)
    with pytest.raises(RuntimeError):
        result.sum().backward()


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (RuntimeError, lambda x: F.layer_norm(x, (2,))),
        (RuntimeError, lambda x: F.layer_norm(x, (3,), torch.ones(2))),
        (RuntimeError, lambda x: F.layer_norm(x, (3,), x[0].double())),
        (NotImplementedError, lambda x: F.layer_norm(x.long(), (3,))),
        (RuntimeError, lambda x: F.group_norm(x, 2)),
        (RuntimeError, lambda x: F.group_norm(x, 0)),
        (RuntimeError, lambda x: F.batch_norm(x, None, None)),
        (RuntimeError, lambda x: F.batch_norm(x, torch.ones(2), torch.ones(2))),
        (ValueError, lambda x: F.batch_norm(x[:1], None, None, training=True)),
        (ValueError, lambda x: F.batch_norm(x, None, None, training=True, eps=0)),
        (ValueError, lambda x: F.instance_norm(x[..., None])),
        (ValueError, lambda x: F.instance_norm(x[:0])),
    ],
)
def test_bad_input(error, call):
    with pytest.raises(error):
        call(torch.ones(2, 3))

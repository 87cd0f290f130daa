"""Each shortcut for long inputs agrees with the general path behind it."""

import math

import pytest

import rushlight as torch
from rushlight.nn import functional


def random(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(0))


def recorded(function, input):
    """A call that autograd follows takes the general path."""
    return function(input.clone().requires_grad_()).detach()


@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
@pytest.mark.parametrize("amounts", [(1, 2, 3, 4), (0, 5, 6, 0), (-1, 2, 3, -4)])
def test_padding(mode, amounts):
    image = random(2, 2, 90, 110)
    padded = functional.pad(image, amounts, mode)
    assert padded.is_contiguous()
    assert torch.equal(padded, recorded(lambda x: functional.pad(x, amounts, mode), image))


@pytest.mark.parametrize("narrow", [torch.float16, torch.bfloat16])
def test_casts_between_float64_and_half_precision(narrow):
    wide = random(700, dtype=torch.float64) * torch.logspace(-12, 8, 700, dtype=torch.float64)
    wide[:4] = torch.tensor([math.inf, -0.0, 1e300, 1 + 2**-11 + 2**-40], dtype=torch.float64)
    for source, dtype in [(wide, narrow), (wide.to(narrow), torch.float64)]:
        one_by_one = torch.cat([piece.to(dtype) for piece in source.split(1)])
        assert torch.equal(source.to(dtype).view(torch.uint8), one_by_one.view(torch.uint8))


def test_the_gradient_of_wide_averages():
    # The windows overlap, and are too narrow for the shortcut once transposed.
    image = random(1, 2, 5, 43, dtype=torch.float64).requires_grad_()
    weights = random(1, 2, 2, 3, dtype=torch.float64)
    (wide,) = torch.autograd.grad(functional.adaptive_avg_pool2d(image, (2, 3)), image, weights)
    (tall,) = torch.autograd.grad(
        functional.adaptive_avg_pool2d(image.mT, (3, 2)), image, weights.mT
    )
    torch.testing.assert_close(wide, tall, rtol=0, atol=1e-16)


def test_batch_norm_of_a_long_batch():
    x, weights = random(2, 403, 101, dtype=torch.float64)
    x.requires_grad_()
    fused = functional.batch_norm(x, None, None, training=True)
    composed = (x - x.mean(0)) / (x.var(0, correction=0) + 1e-5).sqrt()
    torch.testing.assert_close(fused, composed)
    torch.testing.assert_close(*(torch.autograd.grad(y, x, weights) for y in (fused, composed)))


def test_elu_does_not_depend_on_whether_its_neighbours_are_positive():
    x = torch.tensor([2.0] * 8 + [0.0] * 8 + [-0.0] * 8 + [-1.5] * 8)
    mixed = functional.elu(x.view(4, 8).T.contiguous()).T.flatten()
    assert torch.equal(functional.elu(x).view(torch.int32), mixed.view(torch.int32))


@pytest.mark.parametrize("function", [torch.abs, torch.sgn])
def test_magnitudes_in_complex64(function):
    parts = torch.tensor([0, 1e-45, 1e-30, -0.3, 7, 2e38, math.inf, math.nan])
    z = torch.view_as_complex(torch.cartesian_prod(parts, parts))
    result = function(z)
    expected = function(z.to(torch.complex128)).to(result.dtype)
    torch.testing.assert_close(result, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.int64])
@pytest.mark.parametrize("largest", [False, True])
def test_topk_is_the_start_of_a_stable_sort(dtype, largest):
    rising = torch.arange(2001.0)
    lines = torch.stack([(random(2001) * 300).round(), rising, -rising, rising * 0, -(rising % 7)])
    if dtype.is_floating_point:
        lines[0, ::97], lines[0, 1::211], lines[3, 20:] = torch.nan, -torch.inf, torch.nan
    for x, dim in [(lines.to(dtype), 1), (lines.T.to(dtype), 0)]:
        order = x.argsort(dim=dim, descending=largest, stable=True)
        for k in (1, 2, 16, 32, 33, 125, 126):
            assert torch.equal(x.topk(k, dim, largest).indices, order.narrow(dim, 0, k))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int64, torch.float16])
@pytest.mark.parametrize("dim", [0, 1, 2])
def test_an_expanded_index_acts_as_its_copy(dtype, dim):
    table, source = ((random(6, 7, 19) * scale).to(dtype) for scale in (5, 3))
    picks = torch.randint(6, (6, 7, 19), generator=torch.Generator().manual_seed(0))
    for part in (picks[:, :1, :1], picks[:1], picks[:, :, :1].int(), picks[0, 0, 0]):
        index = part.expand(6, 7, 19)
        for call in [
            lambda i: table.gather(dim, i),
            lambda i: table.scatter(dim, i, source),
            lambda i: table.scatter(dim, i, 2),
            lambda i: table.scatter_add(dim, i, source),
            lambda i: table.scatter_reduce(dim, i, source, "amax", include_self=False),
            lambda i: table.scatter_reduce(dim, i, source, "mean"),
        ]:
            assert torch.equal(call(index), call(index.contiguous()))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("shape", [(300, 301), (2, 3, 70_001)])
def test_reductions_of_evenly_spaced_elements(dtype, shape):
    spaced = random(*shape, 3, dtype=dtype)[..., 1]
    for reduce in (torch.sum, torch.mean, torch.amax):
        for dim in (0, 1, -1, (-2, -1), ()):
            assert torch.equal(reduce(spaced, dim), reduce(spaced.contiguous(), dim))


@pytest.mark.parametrize("wrong", [-1, 300, -(2**63), 2**63 - 1])
def test_an_index_within_rows(wrong):
    table, source = random(250, 300), random(250, 280)
    index = torch.randint(300, (250, 280), generator=torch.Generator().manual_seed(0))
    for call in [
        lambda i: table.gather(1, i),
        lambda i: table.scatter(1, i, source),
        lambda i: table.scatter_add(1, i, source),
        lambda i: table[0][i],
    ]:
        assert torch.equal(call(index), call(index.int()))
    index[-1, -1], before = wrong, table.clone()
    for call in (lambda: table.gather(1, index), lambda: table.scatter_add_(1, index, source)):
        with pytest.raises(RuntimeError, match="out of bounds"):
            call()
    assert torch.equal(table, before)


@pytest.mark.parametrize("dim", [(), (0,), (1,)])
def test_the_gradient_of_a_product_with_zeros(dim):
    x = torch.tensor([[2.0, 0, 3], [0, 5, 0], [1, 7, 4]])
    x = (x if dim else x[::2]).requires_grad_()
    product = x.prod(*dim)
    seed = random(*product.shape) if dim else torch.tensor(3.0)
    composed, direct = (torch.autograd.grad(product, x, seed, True, c)[0] for c in (True, False))
    torch.testing.assert_close(direct, composed)
    assert direct.any()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16, torch.int32])
@pytest.mark.parametrize("length", [100, 9000])
def test_a_radix_sort_is_stable(dtype, length):
    line = ((random(length) - 0.5) * 300).round(decimals=1).to(dtype)
    if dtype.is_floating_point:
        line[::3], line[1::11], line[2::13] = torch.nan, torch.inf, -torch.inf
    keys = [(value != value, 0 if value != value else value) for value in line.tolist()]
    for descending in (False, True):
        expected = sorted(range(length), key=keys.__getitem__, reverse=descending)
        assert line.argsort(descending=descending).tolist() == expected
    assert not line.mode().values.isnan()

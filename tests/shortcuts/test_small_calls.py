"""Each shortcut for small tensors gives what the general path behind it gives."""

import itertools

import numpy as np
import pytest

import rushlight as torch

FLOATS = [torch.float32, torch.float64]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def tracked(tensor):
    """The same values, which a graph keeps off the shortcuts."""
    return tensor.detach().requires_grad_()


def assert_same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(actual.detach().numpy(), expected.detach().numpy())


@pytest.mark.parametrize("dtype", FLOATS)
def test_kron_of_matrices(dtype):
    shapes = [(1, 1), (2, 3), (4, 4), (3, 9), (5, 1)]
    for left, right in itertools.product(shapes, shapes):
        a, b = torch.randn(left, dtype=dtype), torch.randn(right, dtype=dtype)
        for x, y in [(a, b), (a.T, b), (a, b.T)]:
            assert_same(torch.kron(x, y), torch.kron(tracked(x), y))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (16, 16), (17, 20), (0, 3)])
def test_trace(shape, dtype):
    matrix = torch.randint(-99, 99, shape).to(dtype)
    for x in (matrix, matrix.T, matrix[::2, 1:]):
        assert_same(x.trace(), tracked(x).trace())


@pytest.mark.parametrize("operation", [torch.unique, torch.unique_consecutive])
@pytest.mark.parametrize("dtype", [*FLOATS, torch.float16])
@pytest.mark.parametrize("shape", [(), (0,), (7,), (4, 5), (300, 3)])
def test_distinct_elements(operation, dtype, shape):
    pool = torch.tensor([0.0, -0.0, 1.5, -2.0, torch.nan, torch.inf], dtype=dtype)
    values = pool[torch.randint(len(pool), shape)].t()
    for inverse, counts in [(True, False), (False, True), (True, True)]:
        wanted = {"return_inverse": inverse, "return_counts": counts}
        general = operation(tracked(values), **wanted)
        for actual, expected in zip(operation(values, **wanted), general, strict=True):
            assert_same(actual, expected)
    assert_same(operation(values), general[0])


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int32, torch.int64])
@pytest.mark.parametrize("minlength", [0, 3, 40])
def test_bincount(dtype, minlength):
    values, weights = torch.randint(20, (60,), dtype=dtype)[::2], torch.rand(30).double()
    counts = np.bincount(values.numpy(), minlength=minlength)
    np.testing.assert_array_equal(values.bincount(minlength=minlength).numpy(), counts)
    sums = np.bincount(values.numpy(), weights.numpy(), minlength)
    np.testing.assert_allclose(values.bincount(weights, minlength).numpy(), sums, rtol=1e-14)


@pytest.mark.parametrize("values", [[-1], [2**63 - 1], [2**62], [[1]]])
def test_bincount_refuses(values):
    with pytest.raises(RuntimeError):
        torch.tensor(values).bincount()


def test_sinc_has_smooth_derivatives_at_zero():
    points = [0.0, 1e-9, 0.0397, 0.0399, -0.5, 3.0]
    x = torch.tensor(points, dtype=torch.float64, requires_grad=True)
    np.testing.assert_allclose(x.sinc().detach().numpy(), np.sinc(points), atol=1e-15)
    assert torch.autograd.gradcheck(torch.sinc, x)
    assert torch.autograd.gradgradcheck(torch.sinc, x)


@pytest.mark.parametrize("join", [torch.cat, torch.stack])
@pytest.mark.parametrize("shape", [(1,), (5,), (1, 3), (2, 1), (2, 3, 4), (0, 2), (700,)])
def test_joins_along_the_first_dimension(join, shape):
    parts = [torch.randn(shape) for _ in range(3)]
    general = join([tracked(part) for part in parts])
    # The first result, once freed, is the memory that the shortcut takes.
    for _ in range(2):
        assert_same(join(parts), general)
        assert join(parts).stride() == general.stride()


@pytest.mark.parametrize("shape", [(24,), (-1,), (2, -1), (1, 4, 1, 6, 1), (2, 1, -1, 1, 2, 1, 3)])
def test_view_of_a_contiguous_tensor(shape):
    spaced = torch.arange(48).view(24, 2)[:, 0]
    direct, general = spaced.contiguous().view(shape), spaced.view(shape)
    assert_same(direct, general)
    assert [2 * stride for stride in direct.stride()] == list(general.stride())
    assert direct.is_contiguous()


@pytest.mark.parametrize("shape", [(5, -1), (-1, -1), (25,), (48, -1), (-2, -12), (2**62, 4, 6)])
def test_view_refuses(shape):
    with pytest.raises(RuntimeError):
        torch.arange(24).view(shape)


def test_few_float_normals_are_the_doubles_rounded():
    counts = [4, 5, 8, 3, 15, 9, 14] * 300
    torch.manual_seed(1)
    singles = torch.cat([torch.randn(count) for count in counts])
    state = torch.get_rng_state()
    torch.manual_seed(1)
    doubles = torch.cat([torch.randn(count, dtype=torch.float64) for count in counts])
    assert_same(singles, doubles.float())
    assert_same(state, torch.get_rng_state())


@pytest.mark.parametrize("dtype", [*FLOATS, torch.int64, torch.int16])
def test_tolist(dtype):
    values = (torch.randn(3, 4, 5) * 1000).to(dtype)
    for x in (values, values.mT, values[0, :, 1], values[:, :, :0], values[0, 0, 0]):
        assert x.tolist() == x.numpy().tolist()


@pytest.mark.parametrize("dtype", [*FLOATS, torch.int64, torch.uint8])
@pytest.mark.parametrize("shape", [(1, 1), (8, 8), (7, 3), (5, 2, 16), (3, 1, 5), (64, 8), (0, 2)])
def test_broadcast_over_leading_dimensions(shape, dtype):
    whole = torch.randint(99, shape).to(dtype)
    for first in range(1, len(shape)):
        part = torch.randint(99, shape[first:]).to(dtype)
        full = part.expand(shape).contiguous()
        assert_same(whole - part, whole - full)
        assert_same(part - whole, full - whole)
        assert_same(part < whole, full < whole)


@pytest.mark.parametrize("operation", [torch.softmax, torch.log_softmax])
@pytest.mark.parametrize("shape", [(1,), (9,), (8, 8), (2, 5, 3), (4, 1)])
def test_softmax_of_rows(operation, shape):
    x = torch.randn(shape)
    assert_same(operation(x, -1), operation(tracked(x), -1))


def test_where():
    mask, a, b = torch.rand(3, 5) < 0.5, torch.randn(3, 5), torch.randn(3, 5)
    for x, y in [(a, b), (a, 2), (0.5, b), (a, b[0, 0]), (a[0, 0], b)]:
        assert_same(torch.where(mask, x, y), torch.where(mask, x, y, out=torch.empty(3, 5)))


@pytest.mark.parametrize("shape", [(), (4,), (2, 3), (1, 3), (0, 3)])
def test_numpy_keeps_strides_and_memory(shape):
    x = torch.zeros(shape)
    array = x.numpy()
    assert array.strides == tuple(4 * stride for stride in x.stride())
    array += 1
    assert x.sum().item() == x.numel()

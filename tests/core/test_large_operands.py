"""Large operands are read in pieces, in either direction, and where they lie if they have gaps."""

import numpy as np
import pytest
from support.reduction_checks import with_threads

import rushlight as torch
from rushlight.nn import functional as F

SHAPE = (301, 517)
ROUNDED = {"rtol": 1e-12, "atol": 1e-12}


def draw(seed=0, shape=SHAPE):
    return np.random.default_rng(seed).uniform(0.1, 0.9, shape)


def spaced(array, step):
    """A tensor whose elements are `step` apart, with other values between them."""
    wide = np.full((*array.shape, step), 99, array.dtype)
    wide[..., 0] = array
    return torch.tensor(wide)[..., 0]


def in_every_order(function):
    """Passes take turns in direction, so each count of threads runs twice."""
    return [with_threads(threads, function) for threads in (1, 1, 3, 3)]


@pytest.mark.parametrize("step", [1, 2, 5])
@pytest.mark.parametrize(
    ("ours", "numpy"),
    [
        (lambda x, y: x * y[0] + y, lambda x, y: x * y[0] + y),
        (lambda x, y: x[:, :301] - y[:, :301].T, lambda x, y: x[:, :301] - y[:, :301].T),
        (lambda x, y: (9 * x).long(), lambda x, y: (9 * x).astype("int64")),
        (lambda x, y: x.flip(1), lambda x, y: x[:, ::-1]),
        (lambda x, y: x.tril(40), lambda x, y: np.tril(x, 40)),
        (lambda x, y: x.view(7, 43, -1).triu(-3), lambda x, y: np.triu(x.reshape(7, 43, -1), -3)),
        (lambda x, y: x.cumsum(1), lambda x, y: x.cumsum(1)),
        (
            lambda x, y: (x / x).cumsum(0) + x.cumprod(0),
            lambda x, y: (x / x).cumsum(0) + x.cumprod(0),
        ),
        (lambda x, y: x.cummax(1).values, lambda x, y: np.maximum.accumulate(x, 1)),
        (lambda x, y: x.cummin(0).values, lambda x, y: np.minimum.accumulate(x, 0)),
        (lambda x, y: x.norm(dim=1), lambda x, y: np.linalg.norm(x, axis=1)),
        (lambda x, y: x.norm(1), lambda x, y: abs(x).sum()),
        (F.mse_loss, lambda x, y: ((x - y) ** 2).mean()),
        (lambda x, y: F.l1_loss(x, y.contiguous(), reduction="none"), lambda x, y: abs(x - y)),
        (
            lambda x, y: F.nll_loss(x, torch.arange(301), reduction="none"),
            lambda x, y: -x.diagonal(),
        ),
        (
            lambda x, y: x.gather(1, (y * 517).long()),
            lambda x, y: np.take_along_axis(x, (y * 517).astype("int64"), 1),
        ),
        (
            lambda x, y: F.interpolate(x.view(1, 7, 43, -1), scale_factor=(3, 2))[0],
            lambda x, y: x.reshape(7, 43, -1).repeat(3, 1).repeat(2, 2),
        ),
        (
            lambda x, y: F.interpolate(x[None, None], scale_factor=0.25)[0, 0],
            lambda x, y: x[:300:4, :516:4],
        ),
        (
            lambda x, y: F.pad(x, (2, -1, 0, 3), value=7),
            lambda x, y: np.pad(x[:, :-1], [(0, 3), (2, 0)], constant_values=7),
        ),
    ],
)
def test_results_match_numpy_and_have_one_set_of_bits(ours, numpy, step):
    x, y = draw(), draw(1)
    first, *others = in_every_order(lambda: ours(spaced(x, step), spaced(y, step)))
    np.testing.assert_allclose(first, numpy(x, y), **ROUNDED)
    assert all(first.equal(other) for other in others)


@pytest.mark.parametrize("step", [1, 3])
@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64", "float16", "float32", "float64"])
@pytest.mark.parametrize("shape", [SHAPE, (2, 70_001), (70_001, 3), (9, 40, 200)])
def test_the_first_extreme_is_found(shape, dtype, step):
    values = (draw(0, shape) * 200).astype(dtype)
    values.flat[-50] = 250
    if values.dtype.kind == "f":
        values.flat[[values.size // 3, -7]] = np.nan
    x = spaced(values, step)
    assert (x.argmax(), x.argmin()) == (values.argmax(), values.argmin())
    for dim in range(len(shape)):
        for found in in_every_order(lambda dim=dim: x.max(dim)):
            np.testing.assert_array_equal(found.indices, values.argmax(dim))
            np.testing.assert_array_equal(found.values, values.max(dim))
        np.testing.assert_array_equal(x.argmin(dim), values.argmin(dim))


def test_the_first_true_is_found_in_long_lines():
    flags = torch.zeros(70_000, 2, dtype=torch.bool)
    flags[[69_000, 69_500], 1] = True
    assert (
        flags.max(0).indices.tolist() == flags.T.contiguous().max(1).indices.tolist() == [0, 69_000]
    )


@pytest.mark.parametrize("step", [1, 2])
def test_gradients_of_losses_and_of_products_that_underflow(step):
    a, b = draw(), draw(1)
    x, y = spaced(a, step).requires_grad_(), spaced(b, step).requires_grad_()
    grads = torch.autograd.grad(F.mse_loss(x, y, reduction="none"), (x, y), torch.tensor(b))
    np.testing.assert_allclose(grads, [2 * (a - b) * b, 2 * (b - a) * b], **ROUNDED)
    for length in (516, 517):
        rows = a[:, :length] + 0.5
        rows[np.arange(301), np.arange(301) + 200] = 0
        x = spaced(rows, step).requires_grad_()
        expected = np.where(rows == 0, np.where(rows == 0, 1, rows).prod(1, keepdims=True), 0)
        np.testing.assert_allclose(torch.autograd.grad(x.prod(1).sum(), x)[0], expected, 1e-12)


def test_a_probability_out_of_range_is_found_in_any_piece():
    values = draw()
    values[200, 300] = 1.5
    with pytest.raises(RuntimeError, match=r"target should be between 0 and 1, but one is 1\.5"):
        F.binary_cross_entropy(spaced(draw(1), 2), spaced(values, 2))


@pytest.mark.parametrize("step", [1, 2])
def test_scatters_add_in_order_and_a_bad_index_changes_nothing(step):
    table, values = draw(), draw(1)
    index = np.random.default_rng(2).integers(0, 517, SHAPE)
    expected = table.copy()
    np.add.at(expected, (np.arange(301)[:, None], index), values)
    x, source, places = torch.tensor(table), spaced(values, step), torch.tensor(index)
    for result in in_every_order(lambda: x.scatter_add(1, places, source)):
        np.testing.assert_array_equal(result, expected)
    for bad in (517, -1):
        places[150, 3] = bad
        for scatter in (x.scatter, x.scatter_, x.scatter_add, x.scatter_add_):
            with pytest.raises(RuntimeError, match=f"index {bad} is out of bounds"):
                scatter(1, places, source)
    np.testing.assert_array_equal(x, table)


def test_negative_indices_count_from_the_end_forwards_and_backwards():
    index = np.random.default_rng(2).integers(-517, 517, SHAPE)
    x = torch.tensor(draw(), requires_grad=True)
    taken = x.take_along_dim(torch.tensor(index), 1)
    np.testing.assert_array_equal(taken.detach(), np.take_along_axis(draw(), index, 1))
    counts = [np.bincount(row % 517, minlength=517) for row in index]
    np.testing.assert_array_equal(torch.autograd.grad(taken, x, torch.ones_like(x))[0], counts)


@pytest.mark.parametrize(
    ("mode", "numpy"), [("reflect", "reflect"), ("replicate", "edge"), ("circular", "wrap")]
)
@pytest.mark.parametrize("pad", [(2, 3), (0, 4, 5, 1), (39, 39, 1, 0, 2, 2)])
def test_padding_and_its_two_derivatives(pad, mode, numpy):
    shape = {2: (3, 50, 40), 4: (3, 50, 40), 6: (2, 2, 5, 9, 40)}[len(pad)]
    amounts = [(0, 0)] * (len(shape) - len(pad) // 2) + [*np.reshape(pad, (-1, 2))[::-1]]
    sources = np.pad(np.arange(np.prod(shape)).reshape(shape), amounts, numpy)
    values, weights, direction = draw(0, shape), draw(1, sources.shape), draw(2, shape)
    x, grad = spaced(values, 2).requires_grad_(), torch.tensor(weights, requires_grad=True)
    padded = F.pad(x, pad, mode)
    np.testing.assert_array_equal(padded.detach(), values.flat[sources])
    (slope,) = torch.autograd.grad(padded, x, grad, create_graph=True)
    expected = np.bincount(sources.ravel(), weights.ravel()).reshape(shape)
    np.testing.assert_allclose(slope.detach(), expected, **ROUNDED)
    (second,) = torch.autograd.grad(slope, grad, torch.tensor(direction))
    np.testing.assert_array_equal(second, direction.flat[sources])


@pytest.mark.parametrize("shape", [(1, 301, 517), (2, 70, 1100)])
def test_softmax_down_tall_columns_has_the_gradient_of_one_along_rows(shape):
    scores, grad = draw(0, shape), torch.tensor(draw(1, shape))
    scores[:, 5, ::3] = 40
    x = torch.tensor(scores, requires_grad=True)
    (expected,) = torch.autograd.grad(x.mT.contiguous().softmax(2).mT, x, grad)
    first, *others = in_every_order(lambda: torch.autograd.grad(x.softmax(1), x, grad)[0])
    np.testing.assert_allclose(first, expected, rtol=1e-8)
    assert all(first.equal(other) for other in others)


def test_the_gradient_of_sgn_is_zeros_that_can_be_accumulated():
    x = torch.tensor(draw() - 0.5, requires_grad=True)
    assert x.sgn().equal(x.sign())
    x.sgn().sum().backward()
    assert not x.grad.any()
    (x.sgn() + x).sum().backward()
    assert x.grad.equal(torch.ones_like(x))


@pytest.mark.parametrize("count", [1, 2, 17, 100_001])
def test_linspace_is_symmetric_and_ends_exactly(count):
    points = torch.linspace(-0.3, 0.3, count, dtype=torch.float64)
    np.testing.assert_allclose(points, np.linspace(-0.3, 0.3, count), atol=1e-16)
    assert points[0] == -0.3
    assert count == 1 or points[: count // 2].equal(-points.flip(0)[: count // 2])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.bool])
@pytest.mark.parametrize("p", [0, 2**-40, 0.3, 1])
@pytest.mark.parametrize("words_used", [0, 1, 623])
def test_many_trials_are_those_of_single_draws(words_used, p, dtype):
    def outcomes(trials):
        torch.manual_seed(0)
        torch.rand(words_used)
        return trials().tolist(), torch.rand(1).item()

    expected = outcomes(lambda: torch.rand(1501, dtype=torch.float64) < p)
    assert outcomes(lambda: torch.empty(1501, dtype=dtype).bernoulli_(p)) == expected


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64", "complex128"])
@pytest.mark.parametrize("width", [2, 3, 5, 8, 15, 32, 33, 131])
def test_rows_of_every_width_are_read_written_and_added(width, dtype):
    table, rows = ((draw(seed, (20, width)) * 9).astype(dtype) for seed in (0, 1))
    order, repeated = np.arange(20)[::-1].copy(), np.arange(20) % 7
    x, source = torch.tensor(table), torch.tensor(rows)
    np.testing.assert_array_equal(x[None].index_select(1, torch.tensor(order))[0], table[order])
    np.testing.assert_array_equal(x.index_copy(0, torch.tensor(order), source), rows[order])
    np.add.at(table, repeated, rows)
    np.testing.assert_array_equal(x.index_add_(0, torch.tensor(repeated), source), table)
    table[:7] = 4
    np.testing.assert_array_equal(x.index_fill_(0, torch.tensor(repeated), 4), table)


@pytest.mark.parametrize("mode", ["sum", "mean"])
@pytest.mark.parametrize("width", [16, 21, 130])
def test_bags_have_the_same_bits_with_and_without_a_gradient(width, mode):
    weight, random = torch.tensor(draw(0, (50, width))).float(), np.random.default_rng(0)
    indices, offsets = torch.tensor(random.integers(0, 50, 400)), torch.tensor([0, 0, 7, 300, 390])
    for arguments in (
        {"input": indices.view(20, 20).int()},
        {"input": indices, "offsets": offsets},
        {"input": indices, "offsets": offsets, "include_last_offset": True},
    ):
        recorded = F.embedding_bag(weight=weight.clone().requires_grad_(), mode=mode, **arguments)
        assert F.embedding_bag(weight=weight, mode=mode, **arguments).equal(recorded)
    indices[9] = 50
    with pytest.raises(RuntimeError, match="embedding_bag"):
        F.embedding_bag(indices, weight, offsets, mode=mode)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("classes", [1, 2, 9, 21, 63])
def test_cross_entropy_of_many_short_rows_is_that_of_each_alone(classes, dtype):
    scores, labels = torch.tensor(draw(0, (45, classes)) * 9).to(dtype), torch.arange(45) % classes
    scores[3, labels[3]], scores[5, 0], labels[5] = 50, torch.nan, -100
    scores[6, labels[6] - 1] = -torch.inf if classes > 1 else 0
    scores.requires_grad_()
    together = F.cross_entropy(scores, labels, reduction="none")
    alone = torch.stack(
        [F.cross_entropy(x, y, reduction="sum") for x, y in zip(scores, labels, strict=True)]
    )
    close = {"rtol": 16 * torch.finfo(dtype).eps, "atol": 0}
    torch.testing.assert_close(together, alone, **close)
    torch.testing.assert_close(
        *(torch.autograd.grad(x.sum(), scores) for x in (together, alone)), **close
    )


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_arithmetic_rounds_as_its_real_parts_do(dtype):
    a, b, c, d = (draw(seed, (11,)).astype(np.finfo(dtype).dtype) for seed in range(4))
    x, y = torch.complex(*map(torch.tensor, (a, b))), torch.complex(*map(torch.tensor, (c, d)))
    for got, real, imaginary in [
        (x * y, a * c - b * d, a * d + b * c),
        (x * y[0], a * c[0] - b * d[0], a * d[0] + b * c[0]),
        (x - 2j, a, b - 2),
        (-x.conj_physical() + y, c - a, b + d),
    ]:
        np.testing.assert_array_equal([got.real, got.imag], [real, imaginary])


@pytest.mark.parametrize("size", [(13, 30), (4, 3)])
def test_nearest_pixels_are_the_same_with_channels_last(size):
    images = torch.tensor(draw(0, (2, 5, 9, 11)))
    resized = F.interpolate(images.to(memory_format=torch.channels_last), size)
    assert resized.is_contiguous(memory_format=torch.channels_last)
    assert resized.equal(F.interpolate(images, size))

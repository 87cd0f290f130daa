"""Accuracy, special values, subgradients and bad input."""

import math

import numpy as np
import pytest
from support.reduction_checks import (
    assert_close,
    assert_derivatives,
    assert_same_bits_on_any_threads,
    normal,
)

import rushlight as torch
from rushlight import inf, nan, tensor


@pytest.mark.parametrize("shape", [(1_000_000, 3), (2, 1_000_000), (300, 5000), (3, 9000, 20)])
def test_long_float32_sums_stay_accurate(shape):
    x = torch.full(shape, 0.1)
    for dim in range(len(shape)):
        np.testing.assert_allclose(x.sum(dim).numpy(), 0.1 * shape[dim], rtol=1e-6)
        assert_same_bits_on_any_threads(lambda dim=dim: x.mean(dim))


def test_long_masks_are_counted_exactly():
    assert torch.ones(100_003, dtype=torch.bool).sum().item() == 100_003


def test_half_precision_is_accumulated_in_float32():
    x = torch.ones(100_000, dtype=torch.float16)
    assert (x.mean().item(), x.nanmean().item(), x[:5000].sum().item()) == (1, 1, 5000)


def test_dtype_casts_before_reducing():
    assert tensor([1.5, 1.5]).sum(dtype=torch.int32).item() == 2
    assert tensor([1.5, 1.5]).cumsum(0, dtype=torch.int64).tolist() == [1, 2]
    assert tensor(3, dtype=torch.int8).sum_to_size(()).dtype == torch.int64


def test_variance_of_a_small_spread():
    assert (tensor([0.0, 1, 2, 3]) + 1e7).var().item() == pytest.approx(5 / 3)
    assert all(torch.full((n,), 0.1, dtype=torch.float64).var() == 0 for n in range(2, 50))
    with pytest.warns(UserWarning, match="degrees of freedom"):
        assert torch.ones(1).std().isnan()


@pytest.mark.parametrize("length", [1, 3, 8, 13, 70])
def test_nan_wins_from_any_position(length):
    x = torch.where(torch.eye(length) == 1, nan, 1.0)
    for dim in (0, 1):
        for values, indices in (x.max(dim), x.min(dim), x.median(dim)):
            assert values.isnan().all() and indices.tolist() == list(range(length))
        assert x.softmax(dim).isnan().all() and x.logsumexp(dim).isnan().all()


@pytest.mark.parametrize("length", range(1, 11))
def test_a_row_gives_the_same_bits_at_any_position(length):
    x = tensor(normal(19, length, dtype=np.float32))
    for reduce in (torch.sum, torch.softmax, torch.log_softmax, torch.logsumexp):
        assert reduce(x, 1).tolist() == [reduce(row, 0).tolist() for row in x]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("repeats", [1, 10, 100])
def test_special_values_sort_stably(dtype, repeats):
    values = np.array([nan, 0.0, -inf, -nan, -0.0, inf, -1, 1] * repeats)
    x = tensor(values).to(dtype)
    assert x.argsort().tolist() == values.argsort(kind="stable").tolist()
    assert x.argsort(descending=True)[:2].tolist() == [0, 3]


def test_extreme_integers_sort():
    values = [2**63 - 1, -(2**63), 0, 2**63 - 1, -1]
    assert tensor(values).sort().values.tolist() == sorted(values)
    assert (tensor(values).median().item(), tensor(values).mode().values.item()) == (0, 2**63 - 1)


def test_exponentials_of_extreme_values():
    assert tensor([1000.0, 0, -inf]).log_softmax(0).tolist() == [0, -1000, -inf]
    rows = tensor([[-inf, -inf], [inf, 1], [1000, -inf]]).repeat(4, 1)
    assert rows.logsumexp(1).tolist() == [-inf, inf, 1000] * 4
    assert tensor([-inf, -inf, 1000, inf, inf]).logcumsumexp(0).tolist() == [
        -inf,
        -inf,
        1000,
        inf,
        inf,
    ]


def test_empty_lines_give_identities():
    x = torch.empty(0, 2)
    for reduce, identity in [(x.sum, 0), (x.prod, 1), (x.all, 1), (x.any, 0), (x.logsumexp, -inf)]:
        assert reduce(0).tolist() == [identity] * 2 and reduce(1).shape == (0,)
    assert x.mean().isnan() and x.median().isnan() and x.norm() == 0
    assert x.sort(0).indices.shape == x.softmax(0).shape == x.cummax(0).values.shape == (0, 2)


@pytest.mark.parametrize(
    ("function", "values", "slopes"),
    [
        (torch.max, [5, 5, 1], [0.5, 0.5, 0]),
        (torch.min, [nan, 5, nan], [0.5, 0, 0.5]),
        (torch.median, [2, 2, 1], [0.5, 0.5, 0]),
        (lambda x: x.max(0).values, [5, 5, 1], [1, 0, 0]),
        (torch.prod, [2, 0, 3], [0, 6, 0]),
        (torch.prod, [0, 0, 3], [0, 0, 0]),
        (torch.norm, [0, 0], [0, 0]),
        (lambda x: x.norm(0.5), [0, 4], [0, 1]),
        (torch.std, [3, 3], [0, 0]),
        (lambda x: x.logcumsumexp(0)[1:], [-inf, 0, -1000], [0, 2, 0]),
    ],
)
def test_subgradients(function, values, slopes):
    x = tensor(values, dtype=torch.float32, requires_grad=True)
    function(x).sum().backward()
    assert x.grad.tolist() == slopes


def test_products_differentiate_through_zeros():
    array = normal(3, 6)
    array[0, 2] = array[1, 0] = array[1, 4] = 0
    assert_derivatives(lambda x: x.prod(1), array)
    assert_derivatives(lambda x: x.cumprod(1), array)


def test_large_gradients():
    for function in (lambda x: x.mean(0), lambda x: x.softmax(0), lambda x: x.log_softmax(0)):
        assert_derivatives(function, normal(260, 260))


def test_unique():
    array = np.random.default_rng(0).integers(0, 3, (40, 3))
    for dim in (None, 0, 1):
        values, inverse, counts = np.unique(array, False, True, True, dim)
        expected = values, inverse.reshape(array.shape if dim is None else -1), counts
        assert_close(tensor(array).unique(True, True, True, dim), expected, 0)
    runs = tensor([1, 1, 2, 1]).unique_consecutive(True, True)
    assert [part.tolist() for part in runs] == [[1, 2, 1], [0, 0, 1, 2], [2, 1, 1]]
    assert len(tensor([nan, nan]).unique()) == 2


@pytest.mark.parametrize("length", [0, 1, 2, 7, 64])
def test_searches(length):
    known = np.sort(np.append(normal(length).round(1), [nan] * (length == 7)))
    wanted = np.append(normal(50, seed=1).round(1), [inf, -inf])
    shuffled = np.random.default_rng(0).permutation(known)
    for side in ("left", "right"):
        expected = np.searchsorted(known, wanted, side)
        assert_close(
            torch.bucketize(tensor(wanted), tensor(known), right=side == "right"), expected
        )
        batch, sorter = tensor(shuffled).repeat(2, 1), tensor(shuffled.argsort()).repeat(2, 1)
        found = torch.searchsorted(batch, tensor(wanted).repeat(2, 1), side=side, sorter=sorter)
        assert_close(found[1], expected)
    assert_close(torch.isin(tensor(wanted), tensor(shuffled)), np.isin(wanted, known))


def test_histograms():
    points, weights = normal(200, 2), normal(200, seed=1) ** 2
    x, w = tensor(points), tensor(weights)
    assert_close(x.histc(7, -1, 2), np.histogram(points, 7, (-1, 2))[0])
    assert_close(x.histc(7), np.histogram(points, 7)[0])
    edges = np.array([-1, 0, 0.1, 2])
    assert_close(
        x[:, 0].histogram(tensor(edges), weight=w, density=True),
        np.histogram(points[:, 0], edges, weights=weights, density=True),
    )
    counts, all_edges = torch.histogramdd(x, [3, 4], weight=w, density=True)
    expected = np.histogramdd(points, [3, 4], weights=weights, density=True)
    assert_close([counts, *all_edges], [expected[0], *expected[1]])
    labels = (weights * 2).astype(int)
    assert_close(tensor(labels).bincount(w, 40), np.bincount(labels, weights, 40))


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_covariance(dtype):
    array, counts, weights = normal(3, 6, dtype=dtype), np.arange(6), normal(6) ** 2
    assert_close(
        tensor(array).cov(correction=2, fweights=tensor(counts), aweights=tensor(weights)),
        np.cov(array, ddof=2, fweights=counts, aweights=weights),
    )
    assert_close(tensor(array).corrcoef(), np.corrcoef(array))
    assert_derivatives(torch.cov, array)


@pytest.mark.parametrize("edge_order", [1, 2])
def test_unevenly_spaced_samples(edge_order):
    y, x = normal(5, 3), np.cumsum(normal(5) ** 2 + 0.1)
    slopes = torch.gradient(tensor(y), spacing=[tensor(x)], dim=0, edge_order=edge_order)
    assert_close(slopes, np.gradient(y, x, axis=0, edge_order=edge_order))
    assert_close(
        torch.gradient(tensor(y), edge_order=edge_order), np.gradient(y, edge_order=edge_order)
    )
    assert_close(torch.trapezoid(tensor(y), tensor(x), dim=0), np.trapezoid(y, x, axis=0))


def test_quantiles_with_nan():
    x = tensor([[1.0, nan, 3], [nan, nan, nan]])
    assert x.quantile(0, 1).isnan().all()
    first, second = x.nanquantile(0.25, 1).tolist()
    assert first == 1.5 and math.isnan(second)


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (RuntimeError, lambda x: x.sum((0, -2))),
        (RuntimeError, lambda x: x.long().mean()),
        (RuntimeError, lambda x: x.long().var()),
        (RuntimeError, lambda x: x.long().norm()),
        (RuntimeError, lambda x: x.double().norm(dtype=torch.float32)),
        (RuntimeError, lambda x: x.norm("other")),
        (RuntimeError, lambda x: x[:0].max()),
        (RuntimeError, lambda x: x[:0].norm(inf)),
        (IndexError, lambda x: x[:0].max(0)),
        (IndexError, lambda x: x[:0].argmax()),
        (IndexError, lambda x: x[:0].median(0)),
        (IndexError, lambda x: x[:0].mode(0)),
        (NotImplementedError, lambda x: x.long().softmax(0)),
        (RuntimeError, lambda x: x.cfloat().amax()),
        (RuntimeError, lambda x: x.cfloat().sort()),
        (NotImplementedError, lambda x: x.cfloat().unique()),
        (RuntimeError, lambda x: x.topk(4)),
        (RuntimeError, lambda x: x.kthvalue(0)),
        (RuntimeError, lambda x: x.quantile(1.5)),
        (RuntimeError, lambda x: x.histc(0)),
        (RuntimeError, lambda x: (x * inf).histogram(2)),
        (RuntimeError, lambda x: (-x[0].long()).bincount()),
        (RuntimeError, lambda x: torch.searchsorted(x, x[0])),
        (RuntimeError, lambda x: torch.searchsorted(x, x, sorter=x.long() * 3)),
        (RuntimeError, lambda x: torch.searchsorted(x, x, side="left", right=True)),
        (RuntimeError, lambda x: torch.trapezoid(x, x[:, 0])),
    ],
)
def test_bad_input(error, call):
    with pytest.raises(error):
        call(torch.ones(2, 3))

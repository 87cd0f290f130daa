"""Reductions whose squares or exponentials leave the range, though their results do not.

Multiplying by a power of two is exact, so the answer at any scale follows from that at 1.
"""

import math
from math import inf

import mpmath as mp
import numpy as np
import pytest
from scipy.spatial import distance

import rushlight as torch
from rushlight.nn import functional as F
from rushlight.testing import assert_close

at_every_scale = pytest.mark.parametrize(
    ("dtype", "scale"),
    [(torch.float32, 2.0**n) for n in (-100, -70, 70, 100)]
    + [(torch.float64, 2.0**n) for n in (-900, -530, 530, 900)],
    ids=str,
)


def draw(*shape, dtype=torch.float64, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def value_and_gradient(function, x, create_graph=False):
    x = x.clone().requires_grad_()
    result = function(x)
    weights = draw(*result.shape, dtype=result.dtype, seed=1)
    return result, torch.autograd.grad(result, x, weights, create_graph=create_graph)[0]


def check_homogeneous(function, degree, x, scale):
    expected = value_and_gradient(function, x.double())
    for create_graph in (False, True):
        value, gradient = value_and_gradient(function, x * scale, create_graph)
        got = value.double() / scale**degree, gradient.double() / scale ** (degree - 1)
        tolerance = 200 * torch.finfo(x.dtype).eps
        assert_close(got, expected, rtol=tolerance, atol=tolerance)


# Doubling the input doubles these.
LENGTHS = {
    "norm": lambda x: x.norm(),
    "norm_of_rows": lambda x: x.norm(dim=-1),
    "norm_of_columns": lambda x: x.norm(dim=0),
    "norm_of_a_view": lambda x: x.mT[:, ::2].norm(dim=(0, 2)),
    "norm_3": lambda x: x.norm(3, 1),
    "norm_negative": lambda x: torch.linalg.vector_norm(x, -2, 1),
    "norm_complex": lambda x: torch.complex(x, x.flip(0)).norm(dim=1),
    "matrix_norm": torch.linalg.matrix_norm,
    "dist": lambda x: torch.dist(x[0], x[1]),
    "std": lambda x: x.std(-1),
    "std_of_columns": lambda x: x.std(0),
    "cdist": lambda x: torch.cdist(x[0], x[1]),
    "cdist_3": lambda x: torch.cdist(x[0], x[1], 3),
    "cdist_of_many": lambda x: torch.cdist(x[0].mT, x[1].mT[:3]),
    "pdist": lambda x: torch.pdist(x[0]),
    "pdist_of_many": lambda x: torch.pdist(x[0].mT),
    "pairwise_distance": lambda x: torch.pairwise_distance(x[0], x[1], eps=0),
    "quantile": lambda x: x.quantile(0.3, -1),
}
# Doubling the input leaves these as they are.
SHAPES = {
    "layer_norm": lambda x: F.layer_norm(x, x.shape[-1:], eps=0),
    "rms_norm": lambda x: F.rms_norm(x, x.shape[-1:], eps=0),
    "group_norm": lambda x: F.group_norm(x, 2, eps=0),
    "instance_norm": lambda x: F.instance_norm(x, eps=0),
    "batch_norm": lambda x: torch.batch_norm(x, *[None] * 4, True, 0.1, 0, False),
    "batch_norm_of_rows": lambda x: torch.batch_norm(x[0].mT, *[None] * 4, True, 0.1, 0, False),
    "normalize": lambda x: F.normalize(x, eps=0),
    "cosine_similarity": lambda x: F.cosine_similarity(x[0], x[1], eps=0),
    "corrcoef": lambda x: x[0].corrcoef(),
}


@at_every_scale
@pytest.mark.parametrize("name", LENGTHS)
def test_a_length_follows_the_scale(name, dtype, scale):
    check_homogeneous(LENGTHS[name], 1, draw(3, 4, 70, dtype=dtype), scale)


@at_every_scale
@pytest.mark.parametrize("name", SHAPES)
def test_a_standardised_value_ignores_the_scale(name, dtype, scale):
    check_homogeneous(SHAPES[name], 0, draw(3, 4, 70, dtype=dtype), scale)


@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize("length", [3, 100])
def test_each_line_of_a_norm_has_its_own_scale(length, dim):
    sizes = torch.tensor([0, 1e-30, 1, 1e30, inf, math.nan] * 4)
    lines = sizes.expand(length, -1).movedim(0, dim).contiguous()
    assert_close(lines.norm(dim=dim), sizes * length**0.5, rtol=1e-6, atol=0, equal_nan=True)


def test_a_large_mean_does_not_swamp_the_gradient_of_a_spread():
    x = torch.tensor([0.0, 1, 3]) + 2**22
    assert_close(
        value_and_gradient(torch.std, x),
        value_and_gradient(torch.std, x - 2**22),
        rtol=1e-6,
        atol=0,
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize(
    ("rows", "columns", "width"), [(1, 1, 1), (7, 33, 3), (130, 5, 9), (6, 1100, 2), (11, 17, 600)]
)
def test_distances_between_close_points_far_from_the_origin(rows, columns, width, dtype):
    x1, x2 = (draw(2, count, width, dtype=dtype, seed=count) + 4096 for count in (rows, columns))
    expected = np.stack(
        [distance.cdist(*pair) for pair in zip(x1.numpy(), x2.numpy(), strict=True)]
    )
    np.testing.assert_allclose(torch.cdist(x1, x2).numpy(), expected, 16 * torch.finfo(dtype).eps)
    assert not torch.cdist(x2, x2).diagonal(0, 1, 2).any()
    got = value_and_gradient(lambda x: torch.cdist(x, x2), x1)[1]
    by_norms = value_and_gradient(lambda x: (x[:, :, None] - x2[:, None]).norm(dim=-1), x1)[1]
    assert_close(got, by_norms, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x + 4096,
        lambda x: x * 1e-30,
        lambda x: x * 1e30,
        lambda x: x[0],
        lambda x: x + 100 * (torch.arange(256) % 2).unsqueeze(1),
        lambda x: x.index_fill(1, torch.tensor([7]), inf),
    ],
    ids=["offset", "tiny", "huge", "unbatched", "clusters", "infinite"],
)
def test_a_product_of_many_wide_points_agrees_with_their_differences(change):
    points = draw(2, 256, 256, dtype=torch.float32)
    points[:, 1] = points[:, 0] + 2**-10
    points = change(points)

    def distances(mode):
        return value_and_gradient(lambda x: torch.cdist(x, x.view(-1, 256)[:256], 2, mode), points)

    got = distances("use_mm_for_euclid_dist_if_necessary")
    expected = distances("donot_use_mm_for_euclid_dist")
    assert_close(got[0], expected[0], rtol=1e-5, atol=0, equal_nan=True)
    assert_close(got[1], expected[1], rtol=1e-5, atol=1e-4, equal_nan=True)


def test_distances_have_two_derivatives():
    points = draw(2, 3, 2).requires_grad_(), draw(4, 2, seed=1).requires_grad_()
    assert torch.autograd.gradcheck(torch.cdist, points)
    assert torch.autograd.gradgradcheck(torch.cdist, points)


def test_quantiles_among_infinite_and_distant_values():
    levels = torch.tensor([0, 0.1, 0.25, 0.5, 0.75, 0.9, 1])
    x = torch.tensor([-inf, -1, 0, inf, inf])
    assert x.quantile(levels).tolist() == [-inf, -inf, -1, 0, inf, inf, inf]
    assert torch.tensor([-3e38, 3e38]).quantile(0.75).item() == pytest.approx(1.5e38)


def exact_weights(logits):
    with mp.workprec(400):
        powers = [mp.exp(x) for x in logits]
        return [power / mp.fsum(powers) for power in powers]


# Short rows, long rows and columns each have a kernel.
@pytest.mark.parametrize(("lines", "length", "dim"), [(1, 3, 1), (16, 3, 1), (2, 40, 1), (9, 3, 0)])
@pytest.mark.parametrize("margin", [6, 20, 60])
@pytest.mark.parametrize("create_graph", [False, True])
def test_a_near_certainty_keeps_its_distance_from_one(lines, length, dim, margin, create_graph):
    logits = [margin + 0.0] + [0.0] * (length - 1)
    doubt = float(exact_weights(logits)[1] * (length - 1))
    x = torch.tensor([logits] * lines).movedim(1, dim).contiguous().requires_grad_()
    logs = x.log_softmax(dim).select(dim, 0)
    assert logs.tolist() == pytest.approx([math.log1p(-doubt)] * lines, rel=1e-5, abs=0)
    for first, slope in (logs, doubt), (x.softmax(dim).select(dim, 0), doubt * (1 - doubt)):
        (grad,) = torch.autograd.grad(first.sum(), x, create_graph=create_graph)
        assert grad.select(dim, 0).tolist() == pytest.approx([slope] * lines, rel=1e-5, abs=0)


LOG_SUMS = {
    "logsumexp": lambda x: x.logsumexp(-1),
    "logcumsumexp": lambda x: x.logcumsumexp(-1)[..., -1],
}


@pytest.mark.parametrize("name", LOG_SUMS)
@pytest.mark.parametrize("offset", [0, 2.0**20, -(2.0**20)])
def test_a_log_sum_shares_its_gradient_among_what_can_happen(name, offset):
    logits = [-inf, 0, 1, -inf, 3]
    x = (torch.tensor([logits, [-inf] * 5]) + offset).requires_grad_()
    weights = torch.tensor([float(weight) for weight in exact_weights(logits)])
    for create_graph in (False, True):
        (grad,) = torch.autograd.grad(LOG_SUMS[name](x).sum(), x, create_graph=create_graph)
        assert_close(grad, torch.stack([weights, weights * 0]))
    hessian = torch.autograd.functional.hessian(lambda x: LOG_SUMS[name](x).sum(), x)
    assert_close(hessian[0, :, 0], weights.diag() - weights.outer(weights))
    assert not hessian[1].any()


def test_a_log_sum_of_no_terms():
    x = torch.zeros(2, 0, requires_grad=True)
    assert x.logsumexp(1).tolist() == [-inf, -inf]
    assert torch.autograd.grad(x.logsumexp(1).sum(), x)[0].shape == (2, 0)

"""Validation, and the native shortcuts that must agree with it and yield to overrides."""

import itertools
from math import inf, nan

import numpy as np
import pytest

import rushlight
from rushlight import _C, tensor
from rushlight import distributions as dist
from rushlight.distributions import constraints, utils


class Holder(dist.Distribution):
    arg_constraints = None

    def __init__(self, constraint, value, validate_args=None):
        self.arg_constraints = {"value": constraint}
        self.value = value
        super().__init__(validate_args=validate_args)


@pytest.mark.parametrize("dtype", [rushlight.float32, rushlight.float64, rushlight.int64])
def test_native_checks_agree_with_the_constraints(dtype):
    numbers = [-1, 0, 1, 2, 3] + [0.1, 0.5, inf, -inf, nan] * dtype.is_floating_point
    bound = tensor([0, 1], dtype=dtype)
    regions = [
        constraints.real, constraints.boolean, constraints.simplex, constraints.real_vector,
        constraints.nonnegative_integer, constraints.integer_interval(0, 2),
        constraints.greater_than(bound), constraints.greater_than_eq(1), constraints.less_than(2),
        constraints.interval(bound, bound[1]), constraints.half_open_interval(0, bound + 1),
        *[constraints.positive, constraints.less_than(0.1)] * dtype.is_floating_point,
    ]  # fmt: skip
    for region, pair in itertools.product(regions, itertools.product(numbers, repeat=2)):
        value = tensor([[pair[0], 9], [pair[1], 9]], dtype=dtype)[:, 0]
        assert _C._parameters_hold(Holder(region, value, False)) == bool(region.check(value).all())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dist.Normal(0, -1), "parameter scale"),
        (lambda: dist.Normal(nan, 1), "parameter loc"),
        (lambda: dist.Normal("0", 1), "got str"),
        (lambda: dist.Normal(0, 1).log_prob(0.5), "must be a Tensor"),
        (
            lambda: dist.Normal(tensor([0.0, 1.0]), 1).log_prob(rushlight.ones(3)),
            "not broadcastable",
        ),
        (lambda: dist.Dirichlet(rushlight.ones(3)).log_prob(rushlight.ones(1)), "event_shape"),
        (lambda: dist.Categorical(rushlight.ones(2)).log_prob(tensor(2)), "within the support"),
        (lambda: dist.Categorical(rushlight.ones(2)).log_prob(tensor(0.5)), "within the support"),
        (lambda: dist.Categorical(logits=tensor([1.0, nan])), "parameter logits"),
        (lambda: dist.Categorical(tensor([-1.0, 2.0])), "parameter probs"),
        (lambda: dist.Bernoulli(), "Either"),
        (lambda: dist.Uniform(1, 1), "parameter low"),
        (lambda: dist.Geometric(0.0), "positive"),
        (lambda: dist.HalfCauchy(0.0), "parameter scale"),
        (lambda: dist.MultivariateNormal(rushlight.ones(2), -rushlight.eye(2)), "PositiveDefinite"),
        (
            lambda: dist.LowRankMultivariateNormal(tensor([0.0]), tensor([[1.0]]), tensor([-0.5])),
            "cov_diag",
        ),
        (lambda: dist.Wishart(0.5, rushlight.eye(2)), "df"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_validation_can_be_turned_off(monkeypatch):
    assert dist.Normal(0, -1, validate_args=False).log_prob(0.5).isnan()
    assert dist.HalfNormal(1.0, validate_args=False).log_prob(tensor(-1.0)) == -inf
    monkeypatch.setattr(dist.Distribution, "_validate_args", True)
    dist.Distribution.set_default_validate_args(False)
    assert dist.VonMises(0.0, nan).sample().isnan()


def test_a_patched_check_is_used(monkeypatch):
    monkeypatch.setattr(type(constraints.real), "check", lambda self, value: value > 5)
    with pytest.raises(ValueError, match="parameter loc"):
        dist.Normal(0, 1)


def test_a_subclass_is_validated_by_its_own_support_and_hooks():
    class Truncated(dist.Normal):
        support = constraints.interval(-1, 1)

        def _extended_shape(self, sample_shape=()):
            return rushlight.Size([7])

    with pytest.raises(ValueError, match="Interval"):
        Truncated(0, 1).log_prob(tensor(2.0))
    assert Truncated(0, 1).sample().shape == Truncated(0, 1).rsample().shape == (7,)


def test_expand_needs_help_from_a_subclass_with_its_own_constructor():
    class Standard(dist.Normal):
        def __init__(self):
            super().__init__(0, 1)

    with pytest.raises(NotImplementedError, match="custom __init__"):
        Standard().expand((2,))


def test_a_distribution_without_constraints_warns():
    with pytest.warns(UserWarning, match="arg_constraints"):
        dist.Distribution()


def test_broadcast_all():
    row, column = rushlight.ones(3, dtype=rushlight.float64), rushlight.ones(2, 1)
    assert utils.broadcast_all(row, row)[1] is row
    for number in (2, 2.0, np.float32(2)):
        two, _, last = utils.broadcast_all(number, row, column)
        assert (two.tolist(), two.dtype, last.dtype) == ([[2] * 3] * 2, row.dtype, column.dtype)
    assert utils.broadcast_all(tensor(0), 1.5)[1].item() == 1.5
    with pytest.raises(RuntimeError):
        utils.broadcast_all(row, rushlight.ones(2))


def test_a_lazy_parameter_has_a_gradient_even_if_first_read_without_one():
    policy = dist.Categorical(logits=rushlight.zeros(3, requires_grad=True))
    with rushlight.no_grad():
        policy.sample()
    assert policy.probs.requires_grad and policy.probs is policy.probs


@pytest.mark.parametrize("diag", [-2, -1, 0, 1, 2])
def test_triangles_survive_a_round_trip(diag):
    matrix = rushlight.arange(32.0).view(2, 4, 4)
    packed = utils.tril_matrix_to_vec(matrix, diag)
    assert utils.vec_to_tril_matrix(packed, diag).tolist() == np.tril(matrix.numpy(), diag).tolist()


def test_the_most_specific_divergence_wins(monkeypatch):
    monkeypatch.setattr(dist.kl, "_KL_REGISTRY", dict(dist.kl._KL_REGISTRY))

    class Special(dist.Normal):
        pass

    assert dist.kl_divergence(Special(0, 1), Special(1, 1)) == 0.5
    dist.register_kl(Special, dist.Normal)(lambda p, q: "first")
    dist.register_kl(dist.Normal, Special)(lambda p, q: "second")
    assert dist.kl_divergence(dist.Normal(0, 1), Special(0, 1)) == "second"
    with pytest.warns(RuntimeWarning, match="Ambiguous"):
        assert dist.kl_divergence(Special(0, 1), Special(0, 1)) == "first"
    with pytest.raises(NotImplementedError, match="Normal and q type Cauchy"):
        dist.kl_divergence(dist.Normal(0, 1), dist.Cauchy(0, 1))


def test_impossible_outcomes_give_limits():
    assert dist.Categorical(logits=tensor([0.0, -inf])).entropy() == 0
    assert dist.Bernoulli(logits=tensor([inf, inf])).log_prob(tensor([1.0, 0.0])).tolist() == [
        0,
        -inf,
    ]
    assert dist.Geometric(1.0).log_prob(tensor(0.0)) == 0
    sure, even = dist.Categorical(tensor([1.0, 0.0])), dist.Categorical(tensor([1.0, 1.0]))
    assert dist.kl_divergence(even, sure) == inf
    assert dist.kl_divergence(sure, even).item() == pytest.approx(np.log(2))


@pytest.mark.parametrize("distribution", [dist.Kumaraswamy(2.0, 3.0), dist.Weibull(1.0, 0.5)])
def test_the_mode_is_where_the_density_peaks(distribution):
    grid = rushlight.linspace(0.001, 0.999, 999)
    peak = grid[distribution.log_prob(grid).argmax()]
    assert distribution.mode.item() == pytest.approx(peak.item(), abs=0.002)


def test_an_affine_log_determinant_counts_every_element_of_the_event():
    stretch = dist.AffineTransform(0, tensor([2.0, 3.0]), event_dim=2)
    x = rushlight.ones(5, 2)
    assert stretch.log_abs_det_jacobian(x, stretch(x)).item() == pytest.approx(5 * np.log(6))


def test_a_mixture_with_shared_weights_picks_for_each_member():
    rushlight.manual_seed(0)
    components = dist.Normal(tensor([-9.0, 9.0]).expand(200, 2), 1)
    draws = dist.MixtureSameFamily(dist.Categorical(rushlight.ones(2)), components).sample()
    assert 70 < (draws > 0).sum() < 130

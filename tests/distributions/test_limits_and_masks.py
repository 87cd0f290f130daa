"""Masked classes, certain and impossible outcomes, the ends of supports, and vector families."""

import math
from math import inf, log

import mpmath as mp
import pytest
from pytest import approx

import rushlight as torch
from rushlight import _C
from rushlight import distributions as dist
from rushlight.autograd import gradcheck, gradgradcheck
from rushlight.distributions import kl_divergence
from rushlight.distributions.transforms import AffineTransform


def leaf(values, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype, requires_grad=True)


def value_and_slopes(function, values):
    x = leaf(values)
    result = function(x)
    (slopes,) = torch.autograd.grad(50 * result.sum(), x)
    return result.tolist(), (slopes / 50).tolist()


def padded(values, like):
    """`values`, and zeros for the classes that `like` has beyond them."""
    return torch.tensor(values + [0.0] * (len(like) - len(values)))


def others(x):
    return torch.tensor([0.4, -1.0, -inf])[: len(x)]


OF_LOGITS = {
    "entropy": lambda x: dist.Categorical(logits=x).entropy(),
    "log_prob": lambda x: dist.Categorical(logits=x).log_prob(torch.tensor(1)),
    "one-hot entropy": lambda x: dist.OneHotCategorical(logits=x).entropy(),
    "through probs": lambda x: dist.Categorical(x.softmax(0)).entropy(),
    "KL from": lambda x: kl_divergence(*(dist.Categorical(logits=y) for y in (x, 2 * x))),
    "KL to": lambda x: kl_divergence(*(dist.Categorical(logits=y) for y in (others(x), x))),
    "counts": lambda x: dist.Multinomial(5, logits=x).log_prob(padded([2.0, 3.0], x)),
    "entropy of counts": lambda x: dist.Multinomial(5, logits=x).entropy(),
    "mixture": lambda x: dist.MixtureSameFamily(
        dist.Categorical(logits=x), dist.Normal(padded([9.0, 8.0], x), 1.0)
    ).log_prob(torch.tensor(0.0)),
}


@pytest.mark.parametrize("mask", [-inf, torch.finfo(torch.float32).min, -1e9])
@pytest.mark.parametrize("name", OF_LOGITS)
def test_a_masked_class_might_as_well_not_be_there(name, mask):
    if name == "KL from" and -inf < mask < -1e38:
        mask /= 2  # which the expression doubles
    value, slopes = value_and_slopes(OF_LOGITS[name], [0.3, 1.0])
    masked_value, masked_slopes = value_and_slopes(OF_LOGITS[name], [0.3, 1.0, mask])
    assert masked_value == approx(value, rel=1e-5)
    assert masked_slopes == approx([*slopes, 0], abs=1e-5)


def test_the_fisher_information_of_a_masked_policy():
    logits = torch.tensor([0.0, log(3), -inf], dtype=torch.float64)
    fixed = dist.Categorical(logits=logits)
    hessian = torch.autograd.functional.hessian(
        lambda x: kl_divergence(fixed, dist.Categorical(logits=x)), logits
    )
    assert (16 / 3 * hessian).flatten().tolist() == approx([1, -1, 0, -1, 1, 0, 0, 0, 0])


def test_a_divergence_is_infinite_only_where_an_outcome_is_ruled_out():
    fair = dist.Categorical(logits=torch.zeros(2))
    rare, never = (dist.Categorical(logits=torch.tensor([0.0, x])) for x in (-300.0, -inf))
    assert kl_divergence(fair, rare).item() == approx(150 - log(2))
    assert kl_divergence(never, fair).item() == approx(log(2))
    assert [kl_divergence(p, never).item() for p in (fair, rare, never)] == [inf, inf, 0]


def test_the_divergence_of_close_policies_keeps_its_digits():
    logits, step = torch.tensor([0.5, -1.0, 2.0]), torch.tensor([2.0**-11, 0, 0])
    chance = logits.softmax(0)[0].item()
    found = kl_divergence(dist.Categorical(logits=logits), dist.Categorical(logits=logits + step))
    assert found.item() == approx(chance * (1 - chance) * 2**-23, rel=1e-2)


def test_small_probabilities_are_not_rounded_up():
    policy = dist.Categorical(torch.tensor([1.0, 1e-20, 0.0]))
    for each in (policy, policy.expand(())):
        assert each.log_prob(torch.arange(3)).tolist() == approx([0, log(1e-20), -inf])
    assert policy.logits[1].item() == approx(log(1e-20))
    assert policy.logits[1] > policy.logits[2] > -inf


def test_a_confident_choice_keeps_its_variance_and_its_mode():
    variances = dist.OneHotCategorical(logits=torch.tensor([20.0, 0.0])).variance
    assert (variances * math.exp(20)).tolist() == approx([1, 1], rel=1e-5)
    assert dist.Bernoulli(logits=torch.tensor([1e-9, -1e-9])).mode.tolist() == [1, 0]
    lopsided = dist.Dirichlet(torch.tensor([1e8, 1.0])).variance
    assert (lopsided * 1e16).tolist() == approx([1, 1], rel=1e-5)


def at(value):
    return torch.tensor(float(value))


@pytest.mark.parametrize(
    ("function", "parameter", "value", "slope"),
    [
        (lambda p: dist.Bernoulli(p).log_prob(at(0)), 0.0, 0, -1),
        (lambda p: dist.Bernoulli(p).log_prob(at(1)), 1.0, 0, 1),
        (lambda p: dist.Bernoulli(p).log_prob(at(1)), 0.0, -inf, 0),
        (lambda p: dist.Bernoulli(p).entropy(), 1.0, 0, 0),
        (lambda x: dist.Bernoulli(logits=x).entropy(), -inf, 0, 0),
        (lambda x: dist.Bernoulli(logits=x).log_prob(at(1)), inf, 0, 0),
        (lambda x: kl_divergence(dist.Bernoulli(logits=x), dist.Bernoulli(0.25)), inf, log(4), 0),
        (lambda p: kl_divergence(dist.Bernoulli(0.0), dist.Bernoulli(p)), 0.5, log(2), 2),
        (lambda p: dist.Binomial(2**22, p).log_prob(at(0)), 0.0, 0, -(2**22)),
        (lambda p: dist.Binomial(7, p).log_prob(at(7)), 1.0, 0, 7),
        (lambda x: dist.Binomial(7, logits=x).log_prob(at(7)), inf, 0, 0),
        (lambda x: dist.Binomial(7, logits=x).log_prob(at(1)), -inf, -inf, 1),
        (lambda x: dist.Binomial(7, logits=x).entropy(), -inf, 0, 0),
        (lambda p: kl_divergence(dist.Binomial(3, 1.0), dist.Binomial(3, p)), 0.5, log(8), -6),
        (lambda p: dist.NegativeBinomial(3, p).log_prob(at(0)), 0.0, 0, -3),
        (lambda n: dist.NegativeBinomial(n, 0.5).log_prob(at(0)), 0.0, 0, -log(2)),
        (lambda p: dist.Geometric(p).log_prob(at(0)), 1.0, 0, 1),
        (lambda x: dist.Geometric(logits=x).entropy(), inf, 0, 0),
        (lambda p: kl_divergence(dist.Geometric(1.0), dist.Geometric(p)), 1.0, 0, -1),
        (lambda r: dist.Poisson(r).log_prob(at(0)), 0.0, 0, -1),
        (lambda r: kl_divergence(dist.Poisson(0.0), dist.Poisson(r)), 0.0, 0, 1),
        (lambda r: kl_divergence(dist.Bernoulli(0.0), dist.Poisson(r)), 0.0, 0, 1),
        (lambda x: dist.Gamma(1.0, 2.0).log_prob(x), 0.0, log(2), -2),
        (lambda r: dist.Gamma(1.0, r).log_prob(at(0)), 2.0, log(2), 0.5),
        (lambda x: dist.Beta(1.0, 3.0).log_prob(x), 0.0, log(3), -2),
        (lambda a: dist.Beta(a, 1.0).log_prob(at(1)), 4.0, log(4), 0.25),
        (lambda b: dist.Kumaraswamy(1.0, b).log_prob(at(0)), 4.0, log(4), 0.25),
        (lambda a: dist.Kumaraswamy(a, 1.0).log_prob(at(1)), 4.0, log(4), 0.25),
        (lambda a: dist.Kumaraswamy(a, 2.0).cdf(at(0)), 4.0, 0, 0),
        (lambda a: dist.Kumaraswamy(a, 2.0).cdf(at(1)), 4.0, 1, 0),
        (lambda k: dist.Weibull(1.0, k).cdf(at(0)), 2.0, 0, 0),
        (lambda k: dist.Weibull(1.0, k).cdf(at(1e3)), 50.0, 1, 0),
        (lambda x: dist.Gumbel(0.0, 1.0).cdf(x), -200.0, 0, 0),
        (lambda x: dist.Laplace(0.0, 2.0).cdf(x), 0.0, 0.5, 0.25),
        (lambda p: dist.Laplace(0.0, 2.0).icdf(p), 0.5, 0, 4),
        (lambda c: dist.GeneralizedPareto(0.0, 1.0, c).icdf(at(1)), -0.5, 2, 4),
        (lambda x: dist.ContinuousBernoulli(logits=x).icdf(at(1)), -200.0, 1, 0),
        (lambda x: dist.ContinuousBernoulli(logits=x).icdf(at(0)), 200.0, 0, 0),
        (
            lambda p: dist.Multinomial(4, torch.stack([p, at(1)])).log_prob(torch.tensor([0.0, 4])),
            0.0, 0, -4,
        ),
        (
            lambda a: dist.Dirichlet(torch.stack([at(1), a])).log_prob(torch.tensor([0.0, 1])),
            4.0, log(4), 0.25,
        ),
    ],
)  # fmt: skip
def test_the_limit_is_taken_at_an_edge(function, parameter, value, slope):
    assert value_and_slopes(function, parameter) == approx((value, slope), rel=1e-6, abs=1e-6)


def test_unbounded_quantiles_and_moments_are_infinite():
    ends = torch.tensor([0.0, 1.0])
    for family in (dist.Normal, dist.Cauchy, dist.Laplace, dist.Gumbel):
        assert family(0.0, 1.0).icdf(ends).tolist() == [-inf, inf]
    for each in (
        dist.HalfCauchy(1.0),
        dist.Weibull(1.0, 2.0),
        dist.GeneralizedPareto(0.0, 1.0, 0.0),
    ):
        assert each.icdf(ends).tolist() == [0, inf]
    heavy = dist.Pareto(1.0, torch.tensor([0.5, 1.0, 2.0]))
    assert heavy.mean.tolist() == [inf, inf, 2] and heavy.variance.tolist() == [inf] * 3


@pytest.mark.parametrize("scale", [-1.0, torch.tensor(-1.0)])
@pytest.mark.parametrize(
    ("base", "far", "chance"),
    [
        (dist.Exponential(2.0), 20.0, math.exp(-40)),
        (dist.Normal(1.0, 2.0), 17.0, math.erfc(8 / math.sqrt(2)) / 2),
        (dist.Laplace(1.0, 2.0), 61.0, math.exp(-30) / 2),
        (dist.Cauchy(0.0, 2.0), 2e12, 1e-12 / math.pi),
    ],
)
def test_a_mirror_image_has_an_accurate_lower_tail(base, far, chance, scale):
    mirrored = dist.TransformedDistribution(base, AffineTransform(0, scale))
    assert mirrored.cdf(at(-far)).item() / chance == approx(1, rel=1e-5)
    assert mirrored.icdf(at(chance)).item() == approx(-far, rel=1e-5)


def test_the_lower_tail_of_an_inverse_gamma():
    assert dist.InverseGamma(1.0, 2.0).cdf(at(2**-4)).item() * math.exp(32) == approx(1, rel=1e-5)


@pytest.mark.parametrize("form", ["probs", "logits"])
@pytest.mark.parametrize("total", [16, 2**22])
def test_many_trials_over_several_classes(form, total):
    probs, counts = [0.25, 0.25, 0.5], [total // 4 + 3, total // 4 - 1, total // 2 - 2]
    given = torch.tensor(probs) if form == "probs" else torch.tensor(probs).log()
    terms = (k * log(p) - math.lgamma(k + 1) for k, p in zip(counts, probs, strict=True))
    found = dist.Multinomial(total, **{form: given}).log_prob(torch.tensor(counts))
    assert found.item() == approx(math.lgamma(total + 1) + sum(terms), abs=2e-5)


def test_the_entropy_of_many_trials_nears_the_normal_one():
    expected = log(2 * math.pi * math.e * 20_000 / 4) / 2
    assert dist.Binomial(20_000, 0.5).entropy().item() == approx(expected, rel=1e-5)
    assert dist.Multinomial(20_000, torch.ones(2)).entropy().item() == approx(expected, rel=1e-5)


@pytest.mark.parametrize("total", [4, 2**22, 2**40])
def test_a_concentrated_dirichlet(total):
    point = [0.25, 0.25, 0.5]
    alpha = [total * x for x in point]
    with mp.workdps(50):
        normalizer = mp.loggamma(total) - sum(map(mp.loggamma, alpha))
        peak = normalizer + sum((a - 1) * mp.log(a / total) for a in alpha)
        entropy = -normalizer - sum((a - 1) * (mp.digamma(a) - mp.digamma(total)) for a in alpha)
    found = dist.Dirichlet(torch.tensor(alpha))
    assert found.log_prob(torch.tensor(point)).item() == approx(float(peak), abs=2e-5)
    assert found.entropy().item() == approx(float(entropy), abs=2e-5)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(("values", "rows"), [((), ()), ((5,), ()), ((2, 3), (2, 3))])
def test_the_small_dirichlet_shortcut_agrees_with_the_general_path(values, rows, dtype):
    torch.manual_seed(0)
    alpha = (3 * torch.rand(*rows, 4, dtype=dtype) + 0.1).requires_grad_()
    value = torch.rand(*values, 4, dtype=dtype).softmax(-1).requires_grad_()
    found = []
    for log_prob in (
        _C._small_dirichlet_log_prob,
        _C._primitive("small_dirichlet_log_prob").decomposition,
    ):
        result = log_prob(value, alpha)
        found.append([result, *torch.autograd.grad(result.square().sum(), (value, alpha))])
    close = 500 * torch.finfo(dtype).eps
    torch.testing.assert_close(*found, rtol=close, atol=close)
    assert _C._small_dirichlet_log_prob(value, 1e6 * alpha) is None


@pytest.mark.parametrize(
    ("function", "values"),
    [
        (lambda n, s: dist.Wishart(n, s).log_prob(n * s), (2.0**22, [[4.0, 2], [2, 2]])),
        (lambda n, s: dist.Wishart(n, s).entropy(), (2.0**22, [[4.0, 2], [2, 2]])),
        (lambda c, x: dist.LKJCholesky(2, c).log_prob(x), (2.0**22, [[1.0, 0], [0, 1]])),
        (lambda n, x: dist.FisherSnedecor(n, n).log_prob(x), (1e7, 1.0005)),
        (lambda a, b: kl_divergence(dist.Beta(a, b), dist.Gamma(a, b)), (1e6, 1e9)),
        (lambda a, w: kl_divergence(dist.Uniform(1 - w, 1 + w), dist.Gamma(a, a)), (1e6, 2**-10)),
        (lambda a, w: kl_divergence(dist.Uniform(0.5 - w, 0.5), dist.Beta(a, a)), (1e6, 2**-10)),
        (lambda a, s: kl_divergence(dist.Gamma(a, a), dist.Normal(1, s)), (1e6, 2**-9)),
        (lambda s: kl_divergence(dist.Laplace(0, s), dist.Normal(s, s)), (1e-25,)),
    ],
)
def test_float32_keeps_up_with_float64_at_large_counts(function, values):
    narrow, wide = (
        function(*(torch.tensor(x).to(d) for x in values)).item()
        for d in (torch.float32, torch.float64)
    )
    assert narrow == approx(wide, abs=5e-4)


SMOOTH = {
    "normal_divergence": ([0.0, -1.0], [1.0, 0.4], [1.0, 2.0]),
    "laplace_divergence": ([0.2, -1.0], [1.0, 0.4], [1.0, 2.0]),
    "log1p_square": ([0.0, -3.0], [1.0, 0.4]),
    "student_log_prob": ([0.0, -3.0], [2.0, 0.4], [1.0, 0.5], [0.1, 0.2]),
    "laplace_log_prob": ([0.5, -3.0], [1.0, 0.4]),
    "gumbel_log_prob": ([0.0, -1.0], [1.0, 0.4]),
    "exponential_log_prob": ([0.5, 3.0], [1.0, 0.4]),
    "von_mises_log_prob": ([0.0, 2.0], [1.0, 0.4], [0.1, 0.2]),
    "continuous_bernoulli_log_prob": ([0.2, 0.5, 0.9], [0.0, -3.0, 2.0]),
    "bernoulli_log_prob_of_probs": ([1.0, 0.0, 0.3], [0.2, 0.5, 0.9]),
    "bernoulli_entropy": ([0.0, -3.0, 2.0],),
    "bernoulli_entropy_of_probs": ([0.5, 0.1],),
    "geometric_entropy": ([0.0, -3.0, 2.0],),
    "trial_variance": ([0.0, -3.0, 2.0],),
    "poisson_log_prob": ([0.0, 3.0, 40.0], [0.5, 3.0, 30.0]),
    "multinomial_term": ([1.0, 3.0, 40.0], [5.0, 5.0, 70.0], [-2.0, -0.1, -0.5]),
    "binomial_log_prob": ([1.0, 30.0], [5.0, 70.0], [0.0, -0.4]),
    "binomial_log_prob_of_probs": ([1.0, 30.0], [5.0, 70.0], [0.5, 0.4]),
    "negative_binomial_log_prob": ([1.0, 30.0], [0.5, 70.0], [0.0, -0.4]),
    "negative_binomial_log_prob_of_probs": ([1.0, 30.0], [0.5, 70.0], [0.5, 0.4]),
    "weighted_log": ([0.0, 2.0], [-1.0, 3.0]),
    "log1mexp": ([-0.1, -3.0],),
    "log_ratio": ([1.0, 3.0], [1.0, 0.4]),
    "share_of": ([1.0, 3.0], [1.0, 0.4]),
    "ratio_excess": ([1.0, 3.0, 0.2], [1.0, 0.4, 0.22]),
    "deviance": ([1.0, 3.0], [1.0, 0.4]),
    "relative_entropy": ([0.2, 1.0], [-1.0, 0.0]),
    "relative_entropy_of_logs": ([-1.0, -0.2], [-1.0, -3.0]),
    "deviance_of_logs": ([-1.0, -0.2], [-1.0, -3.0]),
    "log_beta": ([0.3, 30.0], [2.0, 12.0]),
    "digamma_gap": ([0.3, 30.0], [2.0, 0.0]),
    "gamma_entropy": ([0.3, 11.0, 30.0],),
    "shape_divergence": ([0.3, 30.0], [2.0, 30.0]),
    "cauchy_quantile": ([0.1, 0.5, 0.8],),
    "half_cauchy_quantile": ([0.1, 0.8],),
    "laplace_cdf": ([-1.0, 0.8],),
    "laplace_quantile": ([0.1, 0.8],),
    "extreme_value_cdf": ([-1.0, 0.0],),
    "hazard_cdf": ([-1.0, 0.0],),
    "small_dirichlet_log_prob": ([[0.2, 0.7], [0.5, 0.6]], [1.0, 0.4]),
}


@pytest.mark.parametrize("name", SMOOTH)
def test_each_fused_formula_has_two_derivatives(name):
    function, leaves = getattr(_C, f"_{name}"), [leaf(x, torch.float64) for x in SMOOTH[name]]
    assert gradcheck(function, leaves) and gradgradcheck(function, leaves)


@pytest.mark.parametrize("family", [dist.Gamma, dist.InverseGamma, dist.Beta, dist.FisherSnedecor])
def test_densities_of_several_nodes_have_two_derivatives(family):
    def log_prob(a, b, x):
        return family(a, b).log_prob(x)

    leaves = [leaf(x, torch.float64) for x in ([1, 0.3, 20], [1, 2.5, 30], [0.5, 0.9, 0.45])]
    assert gradcheck(log_prob, leaves) and gradgradcheck(log_prob, leaves)


@pytest.mark.parametrize("order", range(6))
def test_higher_derivatives_of_the_two_series(order):
    functions = {
        _C._gamma_remainder: (lambda x: mp.loggamma(x) - x * mp.log(x) + x, [0.01, 9, 16, 1e6]),
        _C._log_exprel: (lambda x: mp.log(mp.expm1(x) / x), [-30, -1.01, -0.5, 1e-3, 0.99, 4]),
    }
    for ours, (exact, points) in functions.items():
        with mp.workdps(60):
            expected = [float(mp.diff(exact, mp.mpf(x), order)) for x in points]
        found = ours(torch.tensor(points, dtype=torch.float64), order).tolist()
        assert found == approx(expected, rel=1e-9, abs=0)


def test_relaxed_draws_keep_finite_logits_and_ignore_masked_ones():
    draws = []
    for logit in (0.0, 40.0):
        torch.manual_seed(0)
        draws.append(dist.RelaxedBernoulli(at(2), logits=at(logit)).base_dist.rsample().item())
    assert draws[1] - draws[0] == approx(20)
    temperature, logits = leaf(0.5), leaf([0.0, 1.0, -inf])
    draw = dist.RelaxedOneHotCategorical(temperature, logits=logits).rsample()
    draw[0].backward()
    assert draw[2] == 0 and logits.grad[2] == 0
    share = draw[0].item()
    expected = -share * (1 - share) * log(share / (1 - share)) / 0.5
    assert temperature.grad.item() == approx(expected, rel=1e-3)


def test_a_nearly_uniform_draw_has_a_gradient():
    logits = leaf([0.0] * 4, torch.float64)
    torch.manual_seed(0)
    draws = dist.ContinuousBernoulli(logits=logits).rsample()
    draws.sum().backward()
    assert logits.grad.tolist() == approx((draws * (1 - draws) / 2).tolist())


def test_angles_follow_parameters_that_were_written_to():
    loc = torch.zeros(3)
    angles = dist.VonMises(loc, 1e6)
    angles.sample()
    loc += 1
    assert angles.sample().tolist() == approx([1] * 3, abs=0.01)


def test_very_concentrated_angles_keep_their_spread():
    torch.manual_seed(0)
    angles = dist.VonMises(torch.zeros((), dtype=torch.float64), 1e20).sample((2000,))
    assert angles.std().item() * 1e10 == approx(1, abs=0.06)


@pytest.mark.parametrize(
    ("function", "degree"),
    [
        (dist.Normal(0, 2).log_prob, 2),
        (dist.HalfNormal(2).log_prob, 2),
        (dist.Laplace(0, 2).log_prob, 1),
        (lambda x: kl_divergence(dist.Normal(x, 1), dist.Normal(0, 2)), 2),
        (lambda x: torch.nn.functional.gaussian_nll_loss(x, torch.zeros(2), torch.ones(2)), 2),
    ],
)
def test_the_derivative_past_the_degree_of_a_log_density_is_zero(function, degree):
    x = torch.tensor([0.5, 1.5], requires_grad=True)
    result = function(x)
    for _ in range(degree + 1):
        (result,) = torch.autograd.grad(result.sum(), x, create_graph=True)
    assert result.tolist() == [0, 0]

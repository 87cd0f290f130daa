"""Implicit gradients of gamma and beta draws, and the fused log-densities' derivatives."""

import numpy as np
import pytest
from scipy import special, stats

import rushlight
from rushlight import _C
from rushlight.distributions import Beta, Dirichlet, Gamma

QUANTILES = np.array([0.001, 0.1, 0.45, 0.5, 0.7, 0.99, 0.9999])


def slope(function, at):
    step = 1e-4 * at
    near, far = (function(at + k * step) - function(at - k * step) for k in (1, 2))
    return (8 * near - far) / (12 * step)


@pytest.mark.parametrize("concentration", [0.05, 0.5, 1, 2, 7.3, 100, 1e5, 1e8])
def test_gamma_draws_move_as_their_quantiles_do(concentration):
    draws = special.gammaincinv(concentration, QUANTILES)
    expected = slope(lambda a: special.gammaincinv(a, QUANTILES), concentration)
    found = rushlight._standard_gamma_grad(
        rushlight.tensor(np.float64(concentration)), rushlight.tensor(draws)
    )
    np.testing.assert_allclose(found.numpy(), expected, rtol=1e-6)


@pytest.mark.parametrize("a", [0.3, 1, 4, 500])
@pytest.mark.parametrize("b", [0.7, 1, 3, 2000])
def test_beta_draws_move_as_their_quantiles_do(a, b):
    draws = stats.beta.ppf(QUANTILES[:-1], a, b)
    expected = slope(lambda a: stats.beta.ppf(QUANTILES[:-1], a, b), a) / (1 - draws)
    found = rushlight._dirichlet_grad(
        *map(rushlight.tensor, (draws, np.float64(a), np.float64(a + b)))
    )
    np.testing.assert_allclose(found.numpy(), expected, rtol=1e-5)


@pytest.mark.parametrize("make", [lambda c: Gamma(c, 2.0), lambda c: Beta(c[0], c[1]), Dirichlet])
def test_the_mean_gradient_is_the_gradient_of_the_mean(make):
    rushlight.manual_seed(0)
    concentration = rushlight.tensor([0.6, 2.0, 5.0], dtype=rushlight.float64, requires_grad=True)
    distribution = make(concentration)
    estimate, exact = (
        rushlight.autograd.grad(mean.reshape(-1)[0], concentration, retain_graph=True)[0].numpy()
        for mean in (distribution.rsample((20000,)).mean(0), distribution.mean)
    )
    np.testing.assert_allclose(estimate, exact, rtol=0.03)


def test_a_second_derivative_of_a_gamma_draw_is_refused():
    concentration = rushlight.tensor(2.0, requires_grad=True)
    (first,) = rushlight.autograd.grad(
        Gamma(concentration, 1.0).rsample(), concentration, create_graph=True
    )
    with pytest.raises(NotImplementedError, match="_standard_gamma_grad"):
        first.backward()


@pytest.mark.parametrize(
    ("density", "inputs"),
    [
        (_C._normal_log_prob, ([0.3, -2.0], [1.5, 0.4])),
        (_C._cauchy_log_prob, ([0.3, -2.0], [1.5, 0.4])),
        (_C._uniform_log_prob, ([0.3, 0.1], -0.5, [1.5, 0.4])),
        (_C._bernoulli_log_prob, ([1.0, 0.0, 0.3], [0.0, 2.0, -1.0])),
        (_C._folded_log_prob, ([0.3, -2.0], [1.0, 2.0])),
    ],
)
def test_fused_densities_have_two_derivatives(density, inputs):
    leaves = [rushlight.tensor(x, dtype=rushlight.float64, requires_grad=True) for x in inputs]
    assert rushlight.autograd.gradcheck(density, leaves)
    assert rushlight.autograd.gradgradcheck(density, leaves)


@pytest.mark.parametrize("concentration", [1e17, 1e30, 1e100])
def test_a_very_concentrated_angle_is_its_location(concentration):
    loc = rushlight.tensor(1.0, dtype=rushlight.float64)
    rushlight.manual_seed(0)
    draws = rushlight.distributions.VonMises(loc, concentration).sample((50,))
    assert (draws - loc).abs().max() < 1e-6

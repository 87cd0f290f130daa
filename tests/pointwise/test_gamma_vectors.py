"""The vector forms of the gamma family, beside their zeros and where their methods change."""

import numpy as np
import pytest
from scipy import special

import rushlight as rl

NEAR = np.geomspace(1e-7, 0.9, 300)
POINTS = np.concatenate(
    [np.geomspace(1e-35, 1e35, 2000), np.linspace(0.01, 25, 2001), [-2.25, -0.75]]
    + [centre + side * NEAR for centre in (1, 2, 10) for side in (-1, 1)]
)


def slope_of_digamma(x):
    return rl.autograd.grad(x.requires_grad_().digamma().sum(), x)[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("function", "reference"),
    [
        (rl.lgamma, special.gammaln),
        (rl.digamma, special.digamma),
        (slope_of_digamma, lambda x: special.polygamma(1, x)),
    ],
)
def test_accuracy(dtype, function, reference):
    x = POINTS.astype(dtype)
    with np.errstate(over="ignore"):
        expected = reference(x.astype(np.float64)).astype(dtype)
    tolerances = (1.2e-7, 0) if dtype is np.float32 else (3e-15, 3e-15)
    np.testing.assert_allclose(function(rl.tensor(x)).numpy(), expected, *tolerances)

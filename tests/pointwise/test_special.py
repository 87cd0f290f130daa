"""Special functions far from the ordinary arguments of the table."""

import sys
from math import inf, nan

import mpmath
import numpy as np
import pytest
import scipy.special

import rushlight
from rushlight import special


def doubles(values):
    return rushlight.tensor(np.asarray(values, np.float64))


def exactly(function, *arrays):
    with mpmath.workprec(120):
        return [float(function(*map(mpmath.mpf, point))) for point in zip(*arrays, strict=True)]


@pytest.mark.parametrize("order", [0, 1, 2, 5, 30, 200])
def test_polygamma(order):
    x = [-20.3, -2.25, -0.7, 0.9, 3.0, 9.99, 10.0, 77.0, 1e3, 1e6]
    expected = exactly(lambda x: mpmath.psi(order, x), x)
    np.testing.assert_allclose(special.polygamma(order, doubles(x)).numpy(), expected, 1e-12)


def test_gamma_functions_at_poles_and_far_below_zero():
    x = doubles([0.0, -0.0, -3, inf, -inf, nan])
    np.testing.assert_array_equal(x.digamma().numpy(), [-inf, inf, nan, inf, nan, nan])
    np.testing.assert_array_equal(x[[0, 1, 3, 4, 5]].polygamma(1).numpy(), [inf, inf, 0, nan, nan])
    assert x[2].polygamma(3).item() == inf


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-6), ("float64", 1e-14)])
def test_trigamma_below_zero(dtype, tolerance):
    x = np.array([-1e-3, -2.999, -77.0001, -5000.25, -1e5 + 0.5], dtype)
    expected = exactly(
        lambda x: (mpmath.pi / mpmath.sinpi(x)) ** 2 - mpmath.psi(1, 1 - x), x.tolist()
    )
    np.testing.assert_allclose(rushlight.tensor(x).polygamma(1).numpy(), expected, tolerance)
    assert rushlight.tensor(np.array([-1, -3, -1e30], dtype)).polygamma(1).tolist() == [inf] * 3


def test_zeta():
    s, q = [1.001, 2, 2, 3, 40, 300, 7.5], [1, 1e-3, 1e9, -4.5, 2, 1.5, 30]
    got = special.zeta(doubles(s), doubles(q)).numpy()
    np.testing.assert_allclose(got, exactly(mpmath.zeta, s, q), 1e-13)
    edges = special.zeta(doubles([1, 0.5, 2, 2.5, 1e300]), doubles([3, 3, -2, -0.5, 1e200]))
    np.testing.assert_array_equal(edges.numpy(), [inf, nan, inf, nan, 0])


@pytest.mark.parametrize("shape", [1e-12, 0.009, 0.011, 0.5, 9.9, 10, 300, 9e4, 2e5])
def test_incomplete_gammas_in_both_tails(shape):
    x = [shape * np.exp(z / np.sqrt(shape + 4)) for z in (-9, -2, 0, 0.5, 6)] + [
        shape + 0.9,
        shape + 9,
    ]
    upper = exactly(lambda x: mpmath.gammainc(shape, x, regularized=True), x)
    lower = exactly(lambda x: 1 - mpmath.gammainc(shape, x, regularized=True), x)
    np.testing.assert_allclose(special.gammaincc(doubles(shape), doubles(x)).numpy(), upper, 1e-11)
    np.testing.assert_allclose(special.gammainc(doubles(shape), doubles(x)).numpy(), lower, 1e-11)


def test_incomplete_gamma_at_the_edges():
    shape = doubles([0, 0, 1, 1, inf, inf, -1, nan, 1e300, 1e300])
    x = doubles([0, 1, 0, inf, 1, inf, 1, 1, 1e300, 1e-300])
    np.testing.assert_array_equal(shape.igamma(x).numpy(), [nan, 1, 0, 1, 0, nan, nan, nan, 0.5, 0])


@pytest.mark.parametrize("name", ["i0", "i0e", "i1", "i1e"])
def test_modified_bessel_functions(name):
    x = np.array([0, 1e-300, 1e-5, -3, 19.99, 20, -50, 700])
    got = getattr(special, name)(doubles(x)).numpy()
    np.testing.assert_allclose(got, getattr(scipy.special, name)(x), 1e-14)


@pytest.mark.parametrize("name", ["i0", "i0e", "i1", "i1e"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2**-23), (np.float64, 4e-15)])
def test_modified_bessel_functions_on_both_sides_of_the_series(name, dtype, tolerance):
    x = np.linspace(-25, 25, 1001, dtype=dtype)
    got = getattr(special, name)(rushlight.from_numpy(x)).numpy()
    np.testing.assert_allclose(got, getattr(scipy.special, name)(x.astype(np.float64)), tolerance)


def test_gradients_in_tails_and_at_removable_points():
    def slope(function, values):
        x = doubles(values).requires_grad_()
        return rushlight.autograd.grad(function(x).sum(), x)[0].tolist()

    assert slope(special.log_ndtr, [-1e8, 50]) == pytest.approx([1e8, 0])
    assert slope(special.i1, [0]) == slope(special.i1e, [0]) == [0.5]
    assert slope(special.sinc, [0, 1e-9]) == pytest.approx([0, -(np.pi**2) / 3e9], abs=0)
    assert slope(lambda x: special.xlogy(x, 0), [0]) == [0]


def test_polynomials_of_odd_degrees():
    assert special.chebyshev_polynomial_t(0.5, doubles([-1, 0, 2.7, nan])).tolist() == [
        0,
        1,
        -0.5,
        0,
    ]
    assert special.chebyshev_polynomial_v(doubles([-1, 1]), 101).tolist() == [-203, 1]
    with pytest.raises(RuntimeError, match="degree"):
        special.legendre_polynomial_p(doubles(0.5), 10**15)


def test_airy_function_underflows_to_zero():
    assert special.airy_ai(doubles([150, 1e20])).tolist() == [0, 0]


def test_a_missing_scipy_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.special", None)
    special._bessel._scipy_function.cache_clear()
    with pytest.raises(ImportError, match=r"bessel_j0.*pip install scipy"):
        special.bessel_j0(doubles(1))

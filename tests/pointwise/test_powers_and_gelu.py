"""The error of `pow` and `gelu`, whose methods differ between instruction sets."""

import mpmath
import numpy as np
import pytest
from scipy import special
from support.instruction_sets import assert_tests_pass_on, every_narrower_set

import rushlight as torch


def power(base, exponent):
    return torch.tensor(base).pow(torch.tensor(exponent)).numpy()


def test_float64_powers_are_within_an_ulp_up_to_the_ends_of_the_range():
    random = np.random.default_rng(0)
    logarithms = np.concatenate(
        [random.uniform(-reach, reach, 800) for reach in (1e-9, 0.4, 3, 709)]
    )
    base = np.exp(logarithms)
    exponent = random.uniform(-740, 709, len(base)) / np.log(base)
    exponent[::2] /= 100
    with mpmath.workprec(130):
        exact = [mpmath.mpf(x) ** mpmath.mpf(y) for x, y in zip(base, exponent, strict=True)]
        errors = [
            abs(got - want) / np.spacing(float(want))
            for got, want in zip(power(base, exponent).tolist(), exact, strict=True)
        ]
    assert max(errors) < 1


@pytest.mark.parametrize(("dtype", "digits"), [("float32", 24), ("float64", 53)])
def test_whole_powers_that_fit_are_exact(dtype, digits):
    pairs = [(x, n) for x in range(-300, 301) for n in range(54) if abs(x**n) <= 2**digits]
    base, exponent = np.array(pairs, dtype).T
    assert power(base, exponent).tolist() == [x**n for x, n in pairs]
    roots = np.arange(1, 200, dtype=dtype)
    np.testing.assert_array_equal(power(roots * roots, np.full_like(roots, 1.5)), roots**3)
    assert np.isnan(power(-roots, np.full_like(roots, 2.5))).all()


def test_gelu_keeps_its_digits_far_into_the_left_tail():
    x = np.concatenate([np.linspace(-12.9, 8, 200_001), np.logspace(-30, 0, 999)]).astype("float32")
    exact = x * special.ndtr(x.astype("float64"))
    got = torch.nn.functional.gelu(torch.tensor(x)).numpy()
    # Rounding `x` itself would move the left tail by x^2 ulps.
    allowed = (8 + 2 * np.minimum(x, 0) ** 2) * np.spacing(abs(exact).astype("float32"))
    assert (abs(got - exact) <= allowed).all()


@every_narrower_set
def test_other_instruction_sets(instruction_set):
    assert_tests_pass_on(instruction_set, [__file__], "not instruction_sets")

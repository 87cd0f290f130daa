"""The error of the vector maths in units of the last place, and its special values.

Run as a script, this prints the errors, on as many times more points as its argument says.
"""

import json
import os
import subprocess
import sys

import mpmath
import numpy as np
import pytest
from scipy import special

import rushlight

DTYPES = ["float32", "float64"]
WHOLE = (-np.inf, np.inf)


def exact_erfcx(x):
    if x < 100:
        return mpmath.erfc(x) * mpmath.exp(x * x)
    return mpmath.hyperu(0.5, 0.5, x * x) / mpmath.sqrt(mpmath.pi)


def exact_ndtri(p):
    x = mpmath.mpf(special.ndtri(float(p)))
    return x - (mpmath.ncdf(x) - p) / mpmath.npdf(x)


def exact_erfinv(y):
    x = mpmath.mpf(special.erfinv(float(y)))
    return x - (mpmath.erf(x) - y) * mpmath.exp(x * x) * mpmath.sqrt(mpmath.pi) / 2


# The float64 function that judges float32 and special values, the exact one, the interval to
# sample, and the bound in ulps, which holds for both dtypes and every instruction set.
FUNCTIONS = {
    "exp": (np.exp, mpmath.exp, (-746, 710), 1.5),
    "exp2": (np.exp2, lambda x: 2**x, (-1076, 1024), 1.5),
    "expm1": (np.expm1, mpmath.expm1, (-60, 710), 2),
    "log": (np.log, mpmath.log, (0, np.inf), 1.5),
    "log2": (np.log2, lambda x: mpmath.log(x, 2), (0, np.inf), 2),
    "log10": (np.log10, mpmath.log10, (0, np.inf), 1.5),
    "log1p": (np.log1p, mpmath.log1p, (-1, np.inf), 1.5),
    "tanh": (np.tanh, mpmath.tanh, (-30, 30), 3),
    "sinh": (np.sinh, mpmath.sinh, (-712, 712), 2.5),
    "cosh": (np.cosh, mpmath.cosh, (-712, 712), 2),
    "asinh": (np.asinh, mpmath.asinh, WHOLE, 2.5),
    "acosh": (np.acosh, mpmath.acosh, (1, np.inf), 2.5),
    "atanh": (np.atanh, mpmath.atanh, (-1, 1), 2.5),
    "sigmoid": (lambda x: np.exp(special.log_expit(x)), mpmath.sigmoid, (-746, 50), 3),
    "rsqrt": (lambda x: 1 / np.sqrt(x), lambda x: x**-0.5, (0, np.inf), 1.5),
    "sin": (np.sin, mpmath.sin, WHOLE, 2.5),
    "cos": (np.cos, mpmath.cos, WHOLE, 2.5),
    "tan": (np.tan, mpmath.tan, WHOLE, 4.5),
    "atan": (np.atan, mpmath.atan, WHOLE, 2),
    "asin": (np.asin, mpmath.asin, (-1, 1), 3),
    "acos": (np.acos, mpmath.acos, (-1, 1), 3),
    "erf": (special.erf, mpmath.erf, (-7, 7), 1.5),
    "erfc": (special.erfc, mpmath.erfc, (-7, 28), 6),
    "erfcx": (special.erfcx, exact_erfcx, (-27, 1e30), 6),
    "ndtr": (special.ndtr, mpmath.ncdf, (-39, 9), 7),
    "log_ndtr": (
        special.log_ndtr,
        lambda x: mpmath.log(mpmath.ncdf(x)) if x < 0 else mpmath.log1p(-mpmath.ncdf(-x)),
        (-1e4, 38),
        7,
    ),
    "erfinv": (lambda y: np.copysign(special.erfinv(y), y), exact_erfinv, (-1, 1), 4),
    "ndtri": (special.ndtri, exact_ndtri, (0, 1), 5),
    "logit": (special.logit, lambda p: mpmath.log(p / (1 - p)), (0, 1), 2.5),
}


def evaluate(name, *arrays):
    function = getattr(rushlight, name, None) or getattr(rushlight.special, name)
    return function(*map(rushlight.tensor, arrays)).numpy()


def sample(interval, dtype, count):
    """Points of every magnitude, points spread evenly, and points by the ends and by k pi / 2."""
    random, limits = np.random.default_rng(11), np.finfo(dtype)
    low, high = np.clip(interval, -1000, 1000)
    signs = random.choice([-1, 1], count)
    small = 2 ** random.uniform(-limits.nmant, 0, count)
    parts = [
        signs * 2 ** random.uniform(limits.minexp - limits.nmant, limits.maxexp - 0.01, count),
        signs * 2 ** random.uniform(-10, 22, count),
        random.uniform(low, high, count),
        random.uniform(max(low, -4), min(high, 4), 2 * count),
        np.where(signs < 0, low + small, high - small),
        np.round(2 ** random.uniform(0, 21, count // 2)) * np.pi / 2,
    ]
    points = np.concatenate(parts).astype(dtype)
    return points[(points > interval[0]) & (points < interval[1])]


def worst_error(name, dtype, density=1):
    in_float64, exact, interval, _ = FUNCTIONS[name]
    points = sample(interval, dtype, density * (8000 if dtype == "float32" else 100))
    got = evaluate(name, points)
    with np.errstate(all="ignore"), mpmath.workprec(130):
        if dtype == "float32":
            expected = in_float64(points.astype(np.float64))
        else:
            expected = np.array([exact(mpmath.mpf(x)) for x in points.tolist()])
        rounded = expected.astype(dtype)
        finite = np.isfinite(rounded)
        np.testing.assert_array_equal(got[~finite], rounded[~finite], err_msg=name)
        ulps = np.spacing(abs(rounded[finite])).astype(np.float64)
        errors = abs(got[finite].astype(np.float64) - expected[finite]) / ulps
        return float(errors.astype(np.float64).max())


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_error_is_within_its_bound(name, dtype):
    assert worst_error(name, dtype) <= FUNCTIONS[name][-1]


@pytest.mark.parametrize("instruction_set", ["baseline", "avx2"])
def test_bounds_hold_on_other_instruction_sets(instruction_set):
    if instruction_set == "avx2" and rushlight._C._instruction_set() != "avx512":
        pytest.skip("AVX2 is either missing or already in use")
    environment = os.environ | {"RUSHLIGHT_ISA": instruction_set}
    printed = subprocess.check_output([sys.executable, __file__, "1"], env=environment)
    errors = json.loads(printed)
    assert errors.keys() == FUNCTIONS.keys()
    assert {name: e for name, e in errors.items() if not max(e) <= FUNCTIONS[name][-1]} == {}


def special_values(dtype):
    limits = np.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.tiny, 0.5, 1, 2, 3, limits.max, np.inf]
    return np.array([*sizes, *(-float(size) for size in sizes), np.nan], dtype)


def assert_same_special_values(got, expected):
    with np.errstate(over="ignore"):
        expected = expected.astype(got.dtype)
    limits = np.finfo(got.dtype)
    np.testing.assert_allclose(got, expected, 8 * limits.eps, limits.smallest_subnormal)
    is_number = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(got[is_number]), np.signbit(expected[is_number]))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", [*FUNCTIONS, "floor", "ceil", "trunc", "round", "sqrt"])
def test_special_values(name, dtype):
    reference = FUNCTIONS[name][0] if name in FUNCTIONS else getattr(np, name)
    points = special_values(dtype)
    with np.errstate(all="ignore"):
        expected = reference(points.astype(np.float64))
    assert_same_special_values(evaluate(name, points), expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["atan2", "hypot", "fmod", "pow", "copysign", "nextafter"])
def test_pairs_of_special_and_ordinary_values(name, dtype):
    points = np.concatenate([special_values(dtype), sample(WHOLE, dtype, 30)])
    a, b = (grid.ravel() for grid in np.meshgrid(points, points))
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(a, b)
    assert_same_special_values(evaluate(name, a, b), expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["fmod", "remainder", "floor_divide"])
def test_remainders_are_exact_next_to_multiples(name, dtype):
    random = np.random.default_rng(2)
    b = random.normal(size=4000).astype(dtype)
    a = (b * np.round(random.normal(size=4000) * 2 ** random.uniform(0, 60, 4000))).astype(dtype)
    np.testing.assert_array_equal(evaluate(name, a, b), getattr(np, name)(a, b))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_value_does_not_depend_on_its_neighbours(name, dtype):
    points = np.concatenate([special_values(dtype), sample(FUNCTIONS[name][2], dtype, 20)])
    points = np.random.default_rng(1).permutation(points)
    alone = [evaluate(name, np.full(8, point))[0] for point in points]
    np.testing.assert_array_equal(evaluate(name, points), alone)


if __name__ == "__main__":
    errors = {n: [worst_error(n, dtype, int(sys.argv[1])) for dtype in DTYPES] for n in FUNCTIONS}
    print(json.dumps(errors))

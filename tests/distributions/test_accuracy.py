"""Values and gradients against mpmath, for ordinary parameters and for extreme ones.

A result may be off by what a few roundings of its inputs would do to it, and no more.
"""

import itertools
from functools import cache

import mpmath as mp
import pytest
from distributions import exact_formulas

import rushlight as torch
from rushlight import distributions as dist

ROUNDINGS = 32
LEVELS = [1e-30, 2.0**-30, 0.01, 0.5, 0.75, 1 - 2.0**-20]
# Logarithms are sums of terms of order one, so theirs is an absolute accuracy near zero.
LOGARITHMS = {"log_prob", "entropy", "kl"}
DISCRETE = {"Bernoulli", "Binomial", "Geometric", "NegativeBinomial", "Poisson"}
# These widen to float64 to take a difference, and so have fewer digits than that when it is narrow.
SUBTRACTED_IN_FLOAT64 = {
    ("Weibull", "variance"): 1e-12, ("Kumaraswamy", "variance"): 1e-10,
    ("VonMises", "variance"): 1e-8, ("VonMises", "log_prob"): 1e-10,
}  # fmt: skip
CHANCES = [{"logits": x} for x in (-120, -20, 0, 0.7, 20, 120)]
CHANCES += [{"probs": p} for p in (1e-30, 1e-9, 0.3, 1 - 2.0**-23)]


def named(names, *rows):
    return [dict(zip(names.split(), row, strict=True)) for row in rows]


def with_counts(*counts):
    return [{"total_count": n} | chance for n in counts for chance in CHANCES]


# A family, parameters, and the values at which to take the density and the distribution function.
LOCATED = ("Normal", "Cauchy", "Laplace", "Gumbel")
SHAPE_RATE, TWO_SHAPES = "concentration rate", "concentration1 concentration0"
TABLE = [
    ("Bernoulli", CHANCES, [0, 1]),
    ("Geometric", CHANCES, [0, 2, 1e6]),
    ("Binomial", with_counts(5, 40, 2**22), [0, 1, 5]),
    ("Binomial", named("total_count probs", (255, 0.5), (256, 0.5), (257, 0.4)), [128]),
    ("Binomial", named("total_count probs", (2**22, 2**-10), (2**40, 2**-28)), [4000, 4096]),
    ("Binomial", named("total_count logits", (2**22, 0), (2**22, 0.001)), [2**21, 2**21 + 900]),
    ("NegativeBinomial", with_counts(1e-3, 2.5, 1e8), [0, 1, 50]),
    ("NegativeBinomial", named("total_count probs", (2**22, 0.5), (3, 1 - 2**-20)), [2**22 + 70]),
    ("Poisson", named("rate", [1e-30], [0.4], [31.5], [1e4]), [0, 1, 31, 32, 255, 256, 9900]),
    ("Poisson", named("rate", [2**22], [2**40]), [2**22 - 3000, 2**40]),
    ("Gamma", named(SHAPE_RATE, (1e-3, 1e-3), (1, 2), (2.5, 3), (10, 9)), [1e-37, 0.9, 1e9]),
    ("Gamma", named(SHAPE_RATE, (2**22, 2**22), (2**40, 2**40)), [1, 1.001, 2]),
    ("Gamma", named(SHAPE_RATE, (3, 1e25), (3, 1e-25)), [2e-25, 1e-3]),
    ("InverseGamma", named(SHAPE_RATE, (0.5, 2), (1, 1), (2**22, 2**22)), [1e-9, 1, 1e25]),
    ("Exponential", named("rate", [1e-25], [2], [1e25]), [1e-30, 1]),
    ("Beta", named(TWO_SHAPES, (1e-3, 1e-2), (1, 1), (2, 3.5), (2, 1e12), (1e8, 1),
                   (2**22, 2**22), (2**40, 2**40)), [1e-30, 1e-12, 0.5, 0.5002, 1 - 2**-23]),
    ("FisherSnedecor", named("df1 df2", (1, 2.5), (3, 1e9), (1e7, 1e7)), [1e-20, 1, 1.1, 1e9]),
    *((f, named("loc scale", (0, 1), (0.5, 2)), [-12, -3, 0.25, 30]) for f in LOCATED),
    *((f, named("loc scale", (0, 1e-25), (0, 1e25)), [3e-25]) for f in LOCATED),
    ("Cauchy", named("loc scale", (0, 1), (0, 1e-20)), [-1e25, -1e9, 1e25]),
    ("StudentT", named("df loc scale", (0.1, 0, 1), (3, 1, 2), (1e7, 0, 1), (1e15, 0, 1)),
     [0, -2, 1e21]),
    ("HalfNormal", named("scale", [1], [1e25]), [1e-9, 0.5, 5]),
    ("HalfCauchy", named("scale", [1], [1e-9]), [1e-20, 0.5, 1e25]),
    ("LogNormal", named("loc scale", (0, 1), (0.3, 1e-3), (-100, 10)), [1e-30, 1e-5, 1.35, 1e30]),
    ("Weibull", named("scale concentration", (1, 2), (3, 0.3), (2, 1)), [1e-30, 1e-4, 2, 1e4]),
    ("Weibull", named("scale concentration", (1, 1e3), (1.5, 30)), [0.5, 1, 1.002]),
    ("Pareto", named("scale alpha", (1, 3), (1e-25, 2.5), (1, 1e4)), [1 + 2**-20, 2, 1e25]),
    ("Kumaraswamy", named(TWO_SHAPES, (2, 3), (0.2, 0.5), (1, 1), (2, 1e7), (300, 2)),
     [1e-20, 1e-4, 0.5, 1 - 2**-20]),
    ("GeneralizedPareto",
     named("loc scale concentration", *((0, 2, c) for c in (-0.01, 0, 1e-6, 0.5))),
     [1e-12, 1, 100]),
    ("VonMises", named("loc concentration", (0, 1e-6), (1, 2), (0, 2e3), (0, 9e4), (0, 1e7)),
     [0, 1e-3, 3]),
    ("ContinuousBernoulli",
     named("logits", [-400], [-25], [-0.99], [0], [1e-3], [0.01], [1.01], [400])
     + named("probs", [1e-20], [0.5005], [0.502], [0.9]), [1e-9, 0.3, 0.999]),
]  # fmt: skip
CASES = [(family, given, values) for family, rows, values in TABLE for given in rows]


def compare(family, method, ours, exact, numbers, dtype, constants):
    """Both functions take `numbers`. Those whose index is in `constants` get no gradient."""
    limits = torch.finfo(dtype)
    rounding = max(ROUNDINGS * limits.eps, SUBTRACTED_IN_FLOAT64.get((family, method), 0))
    leaves = [torch.tensor(float(x), dtype=dtype) for x in numbers]
    point = [mp.mpf(leaf.item()) for leaf in leaves]
    free = [i for i in range(len(point)) if i not in constants]
    result = ours(*(leaf.requires_grad_(i in free) for i, leaf in enumerate(leaves)))
    step, unit, exact = mp.mpf(10) ** -25, min(1, *(abs(x) or 1 for x in point)), cache(exact)

    def slope(function, at, i):
        reach = step * (abs(at[i]) or unit)
        high, low = (function(*at[:i], at[i] + h, *at[i + 1 :]) for h in (reach, -reach))
        return (high - low) / (2 * reach)

    def check(label, found, function, floor):
        expected = function(*point)
        if abs(expected) > limits.max / 1e3:
            return False
        allowed = rounding * (abs(expected) + floor) + limits.tiny
        if abs(found - expected) > allowed:
            shifts = (x * slope(function, point, i) for i, x in enumerate(point) if x)
            allowed += rounding * sum(map(abs, shifts))
        assert abs(found - expected) <= allowed, (method, label, numbers, found, float(expected))
        return abs(expected) > limits.tiny * 1e3 or method in LOGARITHMS

    assert result.dtype == dtype
    is_logarithm = method in LOGARITHMS
    if not check("value", result.item(), exact, is_logarithm):
        return
    size = abs(exact(*point)) + is_logarithm
    wanted = [leaves[i] for i in free]
    for create_graph in (False, True):
        grads = torch.autograd.grad(
            result, wanted, retain_graph=True, create_graph=create_graph, materialize_grads=True
        )
        for i, grad in zip(free, grads, strict=True):
            # An error in a slope matters by what it does to the value, over the input's own scale.
            floor = size / (abs(point[i]) or 1)
            check(f"slope {i}", grad.item(), lambda *at, i=i: slope(exact, at, i), floor)


@pytest.fixture(autouse=True)
def _working_precision():
    with mp.workdps(150):
        yield


def builders(family, given):
    """Functions from parameters, in the order of `given`, to our distribution and the exact one."""
    return [
        lambda numbers, kind=kind: kind(**dict(zip(given, numbers, strict=True)))
        for kind in (getattr(dist, family), getattr(exact_formulas, family))
    ]


def whole_numbers(family, given, offset=0):
    is_whole = family == "Binomial"
    return [offset + i for i, name in enumerate(given) if is_whole and name == "total_count"]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize(("family", "given", "values"), CASES, ids=str)
def test_methods(family, given, values, dtype):
    ours, exact = builders(family, given)
    numbers, constants = list(given.values()), whole_numbers(family, given)
    kind = getattr(exact_formulas, family)
    offered = [name for name in dir(kind) if getattr(kind, name)]
    for method in {"mean", "variance", "stddev", "entropy"}.intersection(offered):

        def read(*numbers, method=method):
            found = getattr(ours(numbers), method)
            return found() if callable(found) else found

        compare(
            family,
            method,
            read,
            lambda *x, m=method: getattr(exact(x), m)(),
            numbers,
            dtype,
            constants,
        )
    constants += [len(numbers)] * (family in DISCRETE)
    for method in {"log_prob", "cdf", "log_cdf", "icdf"}.intersection(offered):
        functions = [
            lambda *x, make=make, method=method: getattr(make(x[:-1]), method)(x[-1])
            for make in (ours, exact)
        ]
        for value in LEVELS if method == "icdf" else values:
            compare(family, method, *functions, [*numbers, value], dtype, constants)


DIVERGENCES = [
    ("Bernoulli", CHANCES),
    ("Binomial", with_counts(1000)[1::2]),
    ("Geometric", CHANCES[1:-1:2]),
    ("Poisson", named("rate", [1e-30], [2], [2**22], [2**22 + 2000])),
    ("Exponential", named("rate", [1e-25], [2], [2.001], [1e10])),
    ("Gamma", named("concentration rate", (0.01, 1), (2, 3), (2**22, 2**22), (2**22 + 999, 2**22))),
    (
        "Beta",
        named("concentration1 concentration0", (0.1, 2), (2**22, 2**22), (2**22 + 999, 2**22)),
    ),
    *(
        (family, named("loc scale", (0, 1e-25), (1e-25, 2e-25), (1, 2), (1.5, 2.001), (3, 1e12)))
        for family in ("Normal", "Cauchy", "Laplace")
    ),
    ("ContinuousBernoulli", named("logits", [-400], [0], [0.004], [3], [25])),
]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize(("family", "rows"), DIVERGENCES, ids=[row[0] for row in DIVERGENCES])
def test_divergences(family, rows, dtype):
    for p, q in itertools.permutations(rows, 2):
        (our_p, exact_p), (our_q, exact_q) = builders(family, p), builders(family, q)
        compare(
            family,
            "kl",
            lambda *x, a=our_p, b=our_q, n=len(p): dist.kl_divergence(a(x[:n]), b(x[n:])),  # noqa: B008
            lambda *x, a=exact_p, b=exact_q, n=len(p): a(x[:n]).kl(b(x[n:])),  # noqa: B008
            [*p.values(), *q.values()],
            dtype,
            whole_numbers(family, p) + whole_numbers(family, q, len(p)),
        )

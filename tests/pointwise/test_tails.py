"""Values and derivatives against mpmath, at zero, near poles and far out in the tails.

A result may be off by what a few roundings of its input would do to it, and no more.
"""

import math
from functools import cache
from math import inf

import mpmath as mp
import pytest

import rushlight as torch
from rushlight import special
from rushlight.nn import functional as F

ROUNDINGS = 64
both_dtypes = pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)


def mirrored(*points):
    return [*points, *(-x for x in points if x)]


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def softplus(x):
    return mp.log1p(mp.exp(x))


def estimated_gelu(x):
    return x * sigmoid(mp.sqrt(8 / mp.pi) * (x + mp.mpf("0.044715") * x**3))


LOGISTIC, NORMAL = mirrored(0, 0.75, 6, 20, 60, 300), mirrored(0, 0.75, 3, 6, 12, 30)
HUGE, NEAR_ONE = mirrored(0, 1e-12, 3, 1e10, 1e17, 1e30), mirrored(0, 1e-12, 0.5, 1 - 2**-20)
SCALES, BESSEL = [1e-30, 1e-15, 1e-9, 3, 1e9, 1e15, 1e30], mirrored(1e-35, 1e-3, 3, 25, 80)
# The function, the same in mpmath, and where to compare them.
UNARY = {
    "sigmoid": (torch.sigmoid, sigmoid, LOGISTIC),
    "tanh": (torch.tanh, mp.tanh, LOGISTIC),
    "expm1": (torch.expm1, mp.expm1, LOGISTIC),
    "logsigmoid": (F.logsigmoid, lambda x: -softplus(-x), LOGISTIC),
    "softplus": (F.softplus, softplus, [-300, -60, -6, 0, 6, 19]),
    "silu": (F.silu, lambda x: x * sigmoid(x), LOGISTIC),
    "mish": (F.mish, lambda x: x * mp.tanh(softplus(x)), LOGISTIC),
    "gelu": (F.gelu, lambda x: x * mp.ncdf(x), NORMAL),
    "estimated_gelu": (lambda x: F.gelu(x, approximate="tanh"), estimated_gelu, NORMAL),
    "softsign": (F.softsign, lambda x: x / (1 + abs(x)), mirrored(1e-12, 3, 1e10, 1e30)),
    "tanhshrink": (F.tanhshrink, lambda x: x - mp.tanh(x), mirrored(0, 1e-9, 0.2, 0.3, 3, 30)),
    "erf": (torch.erf, mp.erf, NORMAL),
    "erfc": (torch.erfc, mp.erfc, NORMAL),
    "erfcx": (special.erfcx, lambda x: mp.exp(x * x) * mp.erfc(x), [-5, 0, 1, 5, 30, 1e4, 1e9]),
    "ndtr": (special.ndtr, mp.ncdf, NORMAL),
    "log_ndtr": (special.log_ndtr, lambda x: mp.log(mp.ncdf(x)), [*NORMAL, -1e4, -1e9]),
    "logit": (torch.logit, lambda x: mp.log(x / (1 - x)), [1e-30, 1e-9, 0.3, 0.5, 1 - 2**-20]),
    "asin": (torch.asin, mp.asin, NEAR_ONE),
    "acos": (torch.acos, mp.acos, NEAR_ONE),
    "atanh": (torch.atanh, mp.atanh, NEAR_ONE),
    "atan": (torch.atan, mp.atan, HUGE),
    "asinh": (torch.asinh, mp.asinh, HUGE),
    "acosh": (torch.acosh, mp.acosh, [1 + 2**-20, 3, 1e10, 1e17, 1e30]),
    "sinc": (torch.sinc, mp.sincpi, mirrored(0, 1e-12, 0.1, 0.2, 2.25, 1000.25)),
    "reciprocal": (torch.reciprocal, lambda x: 1 / x, SCALES),
    "number_over": (lambda x: 3 / x, lambda x: 3 / x, SCALES),
    "rsqrt": (torch.rsqrt, lambda x: 1 / mp.sqrt(x), SCALES),
    "sqrt": (torch.sqrt, mp.sqrt, SCALES),
    "log": (torch.log, mp.log, SCALES),
    "inverse_square": (lambda x: x**-2, lambda x: x**-2, SCALES),
    "power": (lambda x: x**2.5, lambda x: x**2.5, SCALES),
    "i0": (special.i0, lambda x: mp.besseli(0, x), [0, *BESSEL]),
    "i1": (special.i1, lambda x: mp.besseli(1, x), [0, *BESSEL]),
    "i0e": (special.i0e, lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), [*BESSEL, 1e6]),
    "i1e": (special.i1e, lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), [*BESSEL, 1e6]),
}
ORDERS = 3


@cache
def exact_derivatives(name, x):
    """Of orders 0 to one past those that are checked."""
    with mp.workprec(1500):
        step = mp.ldexp(min(abs(x), 1) or 1, -80)
        values = [UNARY[name][1](x + k * step) for k in range(-2, 3)]
        weights = [(0, 0, 2, 0, 0), (0, -1, 0, 1, 0), (0, 2, -4, 2, 0), (-1, 2, 0, -2, 1)]
        weights.append((2, -8, 12, -8, 2))
        return [mp.fdot(row, values) / (2 * step**order) for order, row in enumerate(weights)]


def derivative(function, x, order, *, create_graph):
    """The last step runs a fused kernel, or with `create_graph` its formula."""
    x = x.detach().requires_grad_()
    result = function(x)
    for left in reversed(range(order)):
        (result,) = torch.autograd.grad(result.sum(), x, create_graph=create_graph or left > 0)
    return result


@both_dtypes
@pytest.mark.parametrize("name", UNARY)
def test_derivatives_keep_their_digits(name, dtype):
    function, _, points = UNARY[name]
    x, limits, wrong = torch.tensor(points, dtype=torch.float32).to(dtype), torch.finfo(dtype), []
    for order in range(ORDERS + 1):
        for create_graph in (False, True):
            got = derivative(function, x, order, create_graph=create_graph)
            for point, value in zip(x.tolist(), got.tolist(), strict=True):
                exact, slope = exact_derivatives(name, point)[order : order + 2]
                allowed = ROUNDINGS * (limits.eps * (abs(exact) + abs(point * slope)) + limits.tiny)
                if abs(exact) > limits.max:
                    is_right = value == math.copysign(inf, exact)
                else:
                    # Differences leave this much of a derivative that is zero.
                    is_right = abs(value - exact) <= allowed + (1e-40 if point == 0 else 0)
                if not is_right:
                    wrong.append((order, create_graph, point, value, float(exact)))
    assert not wrong


POWERS = {
    "number": lambda x, degree: x**degree,
    "float": lambda x, degree: x ** float(degree),
    "tensor": lambda x, degree: x ** torch.full_like(x, degree),
}


@both_dtypes
@pytest.mark.parametrize("form", POWERS)
@pytest.mark.parametrize("degree", range(1, 7))
def test_a_whole_power_is_smooth_at_zero(degree, form, dtype):
    x = torch.tensor([0.0, -0.0, 2, -1], dtype=dtype)
    for order in range(1, degree + 2):
        expected = [math.perm(degree, order) * p ** max(degree - order, 0) for p in x.tolist()]
        for create_graph in (False, True):
            got = derivative(lambda x: POWERS[form](x, degree), x, order, create_graph=create_graph)
            assert got.tolist() == pytest.approx(expected)


def test_a_fractional_power_keeps_its_pole_at_zero():
    slopes = [derivative(lambda x: x**2.5, torch.zeros(()), n, create_graph=True) for n in (2, 3)]
    assert [slope.item() for slope in slopes] == [0, inf]


def test_the_mixed_derivatives_of_a_power_at_a_base_of_zero():
    hessian = torch.autograd.functional.hessian(lambda x: x[0] ** x[1], torch.tensor([0.0, 3.0]))
    assert hessian.tolist() == [[0, 0], [0, 0]]


@both_dtypes
@pytest.mark.parametrize("radius", [1e-30, 1e-18, 1, 1e18, 1e30])
def test_polar_coordinates_at_any_radius(radius, dtype):
    point = (torch.tensor([3, 4], dtype=dtype) * radius).requires_grad_()
    (of_angle,) = torch.autograd.grad(torch.atan2(*point), point)
    assert (of_angle * radius).tolist() == pytest.approx([4 / 25, -3 / 25], rel=1e-6)
    curvature = torch.autograd.functional.hessian(lambda p: torch.hypot(*p), point) * radius
    assert (curvature * 125).flatten().tolist() == pytest.approx([16, -12, -12, 9], rel=1e-5)


@pytest.mark.parametrize("function", [torch.atan2, torch.hypot, torch.xlogy])
def test_the_origin_has_a_gradient_of_zero(function):
    point = torch.zeros(2, requires_grad=True)
    assert torch.autograd.grad(function(*point), point)[0].tolist() == [0, 0]


@pytest.mark.parametrize("function", [torch.logaddexp, torch.logaddexp2])
def test_a_log_sum_of_nothing_passes_no_gradient(function):
    first = torch.tensor([-inf, -inf, 2, 1e30], requires_grad=True)
    second = torch.tensor([-inf, 2, -inf, 1e30], requires_grad=True)
    grads = torch.autograd.grad(function(first, second).sum(), (first, second), create_graph=True)
    assert [grad.tolist() for grad in grads] == [[0, 0, 1, 0.5], [0, 1, 0, 0.5]]
    assert torch.autograd.grad(grads[0][:3].sum(), first)[0].tolist() == [0] * 4


def test_a_complex_sigmoid_saturates():
    values = torch.tensor([-800 + 1j, 800 + 1j], dtype=torch.complex128).sigmoid()
    assert values.tolist() == [0, 1]


def test_a_logit_is_bounded_by_an_eps_that_rounds_away_beside_one():
    bound = -math.log(1e-12)
    assert torch.tensor([0.0, 1.0]).logit(1e-12).tolist() == pytest.approx([-bound, bound])


def in_saved_copies():
    return torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, lambda saved: saved)


@pytest.mark.parametrize("scope", [torch.enable_grad, in_saved_copies])
@pytest.mark.parametrize(
    ("function", "written"),
    [
        (torch.sigmoid, "input"), (torch.tanh, "input"), (torch.expm1, "input"),
        (torch.erfinv, "result"), (lambda x: 2 / x, "input"), (lambda x: 2 / x, "result"),
        (F.tanhshrink, "input"),
    ],
)  # fmt: skip
def test_a_slope_outlives_a_write_that_pytorch_allows(function, written, scope):
    leaf = torch.tensor([0.25, -0.5], requires_grad=True)
    (expected,) = torch.autograd.grad(function(leaf).sum(), leaf)
    input = leaf.clone()
    with scope():
        result = function(input)
    {"input": input, "result": result}[written].add_(3)
    torch.testing.assert_close(torch.autograd.grad(result.sum(), leaf)[0], expected)

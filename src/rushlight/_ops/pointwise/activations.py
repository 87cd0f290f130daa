"""The activation functions of `nn.functional`."""

from __future__ import annotations

from functools import partial
from math import inf, pi, sqrt

from .._declare import (
    FLOATING,
    INEXACT,
    Scalar,
    Tensor,
    pointwise,
)
from .._symbols import declared, pick, seldom, vector
from ._pointwise_kinds import ORDERED, choosing, internal, real_slope, slope

KERNEL_HEADERS = ["simd/complex_math.h", "simd/error_function.h"]
WIDE_KERNELS = True

# In `_C` only, with an in-place function beside it.
activation = partial(
    pointwise, categories=FLOATING, public=False, method=False, inplace_function=True
)
where = vector.where

# Beyond these, the logistic and the normal distribution functions are flat in float64. Bounding
# the input there keeps infinities and overflowing powers from multiplying a zero.
_LOGISTIC_REACH, _NORMAL_REACH = 800, 40


def _within(input: Tensor, reach: int) -> Tensor:
    return pick(declared.bounded(input, -reach, reach), complex=input)


# A slope that is constant in pieces has a derivative of zero, rather than none. Otherwise the
# Laplacian of a ReLU network would be refused, as a gradient that does not depend on its input.
@internal(categories=INEXACT)
def tied_to(gradient: Tensor, anchor: Tensor) -> Tensor:
    return gradient.tied_to(anchor)


tied_to.derivative(gradient=lambda grad: grad, anchor=lambda: 0)


@pointwise(categories=ORDERED, inplace_function=True, out=False)
def relu(input: Tensor) -> Tensor:
    """`max(input, 0)`."""
    return where(input < 0, 0, input)


relu.derivative(input=lambda grad, result: where(result <= 0, 0, grad).tied_to(result))


@activation(inplace=False, out="exact")
def softplus(input: Tensor, beta: Scalar = 1.0, threshold: Scalar = 20.0) -> Tensor:
    """`log(1 + exp(beta * input)) / beta`, or `input` once `beta * input` passes `threshold`."""
    scaled = input * beta
    smooth = where(scaled < 0, 0, scaled) + (-scaled.abs()).exp().log1p()
    return where(scaled > threshold, input, smooth / beta)


softplus.derivative(
    input=lambda grad, input, beta, threshold: where(
        input * beta > threshold, grad, grad * (input * beta).sigmoid()
    )
)


@activation(categories=INEXACT)
def silu(input: Tensor) -> Tensor:
    """`input * sigmoid(input)`."""
    return pick(input.at_least(-_LOGISTIC_REACH), complex=input) * input.sigmoid()


@slope()
def silu_slope(input: Tensor) -> Tensor:
    x, gate = _within(input, _LOGISTIC_REACH), input.sigmoid()
    return gate * (1 + x * (1 - gate))


def _silu_curvature(input: Tensor) -> Tensor:
    x = _within(input, _LOGISTIC_REACH)
    return x.sigmoid() * (-x).sigmoid() * (2 - x * (x * 0.5).tanh())


silu_slope.derivative(input=lambda grad, input: grad * _silu_curvature(input).conj())
silu.derivative(input=lambda grad, input: grad * declared.silu_slope(input).conj())


@choosing(public=False, method=False, inplace_function=True, out="exact")
def gelu(input: Tensor, *, approximate: str = "none") -> Tensor:
    """`input` times the normal distribution function of it, or with "tanh" an estimate of that."""


@internal(name="gelu", cpp_name="exact_gelu", categories=FLOATING)
def exact_gelu(input: Tensor) -> Tensor:
    return input.at_least(-_NORMAL_REACH) * input.quick_ndtr()


def _normal_density(input: Tensor) -> Tensor:
    return declared.gaussian(input, -0.5) * (1 / sqrt(2 * pi))


@real_slope()
def exact_gelu_slope(input: Tensor) -> Tensor:
    return input.quick_ndtr() + _within(input, _NORMAL_REACH) * _normal_density(input)


exact_gelu_slope.derivative(
    input=lambda grad, input: (
        grad * (2 - declared.squared(_within(input, _NORMAL_REACH))) * _normal_density(input)
    )
)
exact_gelu.derivative(input=lambda grad, input: grad * declared.exact_gelu_slope(input))

_LINEAR, _CUBIC = sqrt(8 / pi), 0.044715 * sqrt(8 / pi)


def _estimated_log_odds(input: Tensor) -> Tensor:
    # (1 + tanh(x)) / 2 is sigmoid(2x), which does not cancel in the left tail.
    return input * (_LINEAR + _CUBIC * (input * input))


@internal(name="gelu", cpp_name="estimated_gelu", categories=FLOATING)
def estimated_gelu(input: Tensor) -> Tensor:
    return input.at_least(-_NORMAL_REACH) * _estimated_log_odds(input).sigmoid()


@real_slope()
def estimated_gelu_slope(input: Tensor) -> Tensor:
    x = input.at_least(-_NORMAL_REACH).at_most(_NORMAL_REACH)
    gate = _estimated_log_odds(input).sigmoid()
    return gate + gate * (1 - gate) * x * (_LINEAR + 3 * _CUBIC * (x * x))


def _estimated_gelu_curvature(input: Tensor) -> Tensor:
    x = _within(input, _NORMAL_REACH)
    odds, rate = _estimated_log_odds(x), _LINEAR + 3 * _CUBIC * (x * x)
    bend = 4 * rate - 2 * _LINEAR - x * rate * rate * (odds * 0.5).tanh()
    return odds.sigmoid() * (-odds).sigmoid() * bend


estimated_gelu_slope.derivative(input=lambda grad, input: grad * _estimated_gelu_curvature(input))
estimated_gelu.derivative(input=lambda grad, input: grad * declared.estimated_gelu_slope(input))


@choosing(public=False, method=False, inplace=False, out="exact")
def log_sigmoid(input: Tensor) -> Tensor:
    """`log(sigmoid(input))`, accurate in both tails."""


@internal(name="log_sigmoid", cpp_name="log_of_sigmoid", categories=FLOATING)
def log_of_sigmoid(input: Tensor) -> Tensor:
    return where(input > 0, 0, input) - (-input.abs()).exp().log1p()


log_of_sigmoid.derivative(input=lambda grad, input: grad * (-input).sigmoid())


def _mish_gate(input: Tensor) -> Tensor:
    # tanh(log(1 + e)) is a rational function of e, and is 1 long before that overflows.
    growth = where(input > 20, 20, input).exp()
    product = growth * (growth + 2)
    return product / (product + 2)


@activation()
def mish(input: Tensor) -> Tensor:
    """`input * tanh(softplus(input))`."""
    return input.at_least(-_LOGISTIC_REACH) * _mish_gate(input)


@real_slope()
def mish_slope(input: Tensor) -> Tensor:
    gate = _mish_gate(input)
    return gate + _within(input, _LOGISTIC_REACH) * input.sigmoid() * (1 - gate * gate)


def _mish_curvature(input: Tensor) -> Tensor:
    x = _within(input, _LOGISTIC_REACH)
    rising, falling = x.sigmoid(), (-x).sigmoid()
    share = 1 / (1 + falling * falling)
    gate, secant = rising * (1 + falling) * share, 2 * falling * share
    return rising * secant * secant * (2 + x * (falling - 2 * gate * rising))


mish_slope.derivative(input=lambda grad, input: grad * _mish_curvature(input))
mish.derivative(input=lambda grad, input: grad * declared.mish_slope(input))


@activation(name="_softsign", inplace=False)
def softsign(input: Tensor) -> Tensor:
    """`input / (1 + abs(input))`."""
    return where(input.abs() == inf, input.sign(), input / (1 + input.abs()))


softsign.derivative(input=lambda grad, input: grad * declared.inverse_square(1 + input.abs()))

# The Taylor series of `x - tanh(x)`, in x ** 3, x ** 5 and so on.
_TANH_SHORTFALL = [
    1 / 3, -2 / 15, 17 / 315, -62 / 2835, 1382 / 155925, -21844 / 6081075, 929569 / 638512875,
    -6404582 / 10854718875, 443861162 / 1856156927625, -18888466084 / 194896477400625,
]  # fmt: skip


@activation(name="_tanhshrink", inplace=False)
def tanhshrink(input: Tensor) -> Tensor:
    """`input - tanh(input)`, accurate near zero."""
    square, series = input * input, _TANH_SHORTFALL[-1]
    for coefficient in _TANH_SHORTFALL[-2::-1]:
        series = vector.multiply_add(square, series, coefficient)
    return where(input.abs() < 0.25, input * square * series, input - input.tanh())


tanhshrink.derivative(input=lambda grad, input: grad * declared.squared(input.tanh()))


@activation()
def elu(input: Tensor, alpha: Scalar = 1.0, scale: Scalar = 1, input_scale: Scalar = 1) -> Tensor:
    """`scale * input` above zero, and `scale * alpha * expm1(input_scale * input)` elsewhere."""
    exponent = where(input > 0, 0, input) * input_scale
    # A vector of positive numbers needs no exponential (benchmarks/sweep.py).
    curve = seldom(exponent != 0, exponent.expm1(), exponent)
    return where(input > 0, input * scale, curve * (alpha * scale))


def _elu_slope(input: Tensor, alpha: Scalar, scale: Scalar, input_scale: Scalar) -> Tensor:
    curve = (where(input <= 0, input, 0) * input_scale).exp() * (alpha * scale * input_scale)
    return where(input <= 0, curve, scale)


elu.derivative(
    input=lambda grad, input, alpha, scale, input_scale: (
        grad * _elu_slope(input, alpha, scale, input_scale)
    )
)


@activation()
def leaky_relu(input: Tensor, negative_slope: Scalar = 0.01) -> Tensor:
    """`input` above zero, and `negative_slope * input` elsewhere."""
    return where(input > 0, input, input * negative_slope)


leaky_relu.derivative(
    input=lambda grad, input, negative_slope: where(input > 0, grad, grad * negative_slope).tied_to(
        input
    )
)


@activation(name="_prelu", inplace=False, node_name="PreluKernelBackward0")
def leaky_relu_by_weight(input: Tensor, weight: Tensor) -> Tensor:
    """`leaky_relu` with a tensor of slopes, which broadcasts."""
    return where(input > 0, input, input * weight)


leaky_relu_by_weight.derivative(
    input=lambda grad, input, weight: where(input > 0, grad, grad * weight).tied_to(input),
    weight=lambda grad, input: where(input > 0, 0, grad * input),
)


@activation(name="_threshold", categories=ORDERED, node_name="ThresholdBackward0")
def thresholded(input: Tensor, threshold: Scalar, value: Scalar) -> Tensor:
    """`value` where `input` is at most `threshold`, and `input` elsewhere."""
    return where(input <= threshold, value, input)


thresholded.derivative(
    input=lambda grad, input, threshold: where(input <= threshold, 0, grad).tied_to(input)
)


@activation(categories=ORDERED)
def hardtanh(input: Tensor, min_val: Scalar = -1, max_val: Scalar = 1) -> Tensor:
    """`clamp`, but with no gradient at the bounds themselves."""
    return input.maximum(min_val).minimum(max_val)


hardtanh.derivative(
    input=lambda grad, input, min_val, max_val: where(
        (input <= min_val) | (input >= max_val), 0, grad
    ).tied_to(input)
)


def _ramp(input: Tensor) -> Tensor:
    return (input + 3).maximum(0).minimum(6)


@activation()
def hardsigmoid(input: Tensor) -> Tensor:
    """A straight line from 0 at -3 to 1 at 3, and flat beyond."""
    return _ramp(input) / 6


hardsigmoid.derivative(input=lambda grad, input: where(input.abs() < 3, grad / 6, 0))


@activation()
def hardswish(input: Tensor) -> Tensor:
    """`input * hardsigmoid(input)`."""
    return input.at_least(-3) * (_ramp(input) / 6)


hardswish.derivative(
    input=lambda grad, input: where(
        input <= -3, 0, where(input < 3, grad * (input / 3 + 0.5), grad)
    )
)


@pointwise(
    categories=FLOATING, inplace=False, rounds_numbers=True, slopes_round_numbers=True, out="exact"
)
def hardshrink(input: Tensor, lambd: Scalar = 0.5) -> Tensor:
    """Zero within `lambd` of zero, and `input` elsewhere."""
    return where(input.abs() <= lambd, 0, input)


@activation(inplace=False, slopes_round_numbers=True, out="exact")
def softshrink(input: Tensor, lambd: Scalar = 0.5) -> Tensor:
    """`input` moved towards zero by at most `lambd`."""
    return where(input.abs() <= lambd, 0, input - vector.copysign(lambd, input))


def _beyond_lambd(grad: Tensor, input: Tensor, lambd: Scalar) -> Tensor:
    return where(input.abs() <= lambd, 0, grad).tied_to(input)


hardshrink.derivative(input=_beyond_lambd)
softshrink.derivative(input=_beyond_lambd)

"""The log-densities that inner loops evaluate most, each as one kernel and one node."""

from __future__ import annotations

import math
from functools import partial

from ._declare import FLOATING, Operand, Tensor, pointwise
from ._symbols import vector

KERNEL_HEADERS = ["simd/math.h"]

density = partial(
    pointwise,
    categories=FLOATING,
    integers_to_float=True,
    public=False,
    method=False,
    inplace=False,
    out=False,
)


@density(name="_normal_log_prob", cpp_name="normal_log_prob")
def normal_log_prob(value: Operand, loc: Operand, scale: Operand) -> Tensor:
    """The log-density of a normal distribution."""
    z = (value - loc) / scale
    return z * z * -0.5 - vector.log(scale) - 0.5 * math.log(2 * math.pi)


normal_log_prob.derivative(
    value=lambda grad, value, loc, scale: grad * ((loc - value) / scale / scale),
    loc=lambda grad, value, loc, scale: grad * ((value - loc) / scale / scale),
    scale=lambda grad, value, loc, scale: grad * (_squared_z(value, loc, scale) - 1) / scale,
)


def _squared_z(value: Tensor, loc: Tensor, scale: Tensor) -> Tensor:
    z = (value - loc) / scale
    return z * z


def _cauchy_pull(value: Tensor, loc: Tensor, scale: Tensor) -> Tensor:
    return (value - loc) / scale * 2 / (_squared_z(value, loc, scale) + 1) / scale


@density(name="_cauchy_log_prob", cpp_name="cauchy_log_prob")
def cauchy_log_prob(value: Operand, loc: Operand, scale: Operand) -> Tensor:
    """The log-density of a Cauchy distribution."""
    return -math.log(math.pi) - vector.log(scale) - vector.log1p(_squared_z(value, loc, scale))


cauchy_log_prob.derivative(
    value=lambda grad, value, loc, scale: -grad * _cauchy_pull(value, loc, scale),
    loc=lambda grad, value, loc, scale: grad * _cauchy_pull(value, loc, scale),
    scale=lambda grad, value, loc, scale: (
        grad * (1 - 2 / (_squared_z(value, loc, scale) + 1)) / scale
    ),
)


@density(name="_folded_log_prob", cpp_name="folded_log_prob")
def folded_log_prob(unfolded: Operand, value: Operand) -> Tensor:
    """The log-density of `abs(x)` at `value`, from that of a symmetric `x`."""
    return vector.where(value >= 0, unfolded + math.log(2), -math.inf)


folded_log_prob.derivative(
    unfolded=lambda grad, value: vector.where(value >= 0, grad, 0), value=lambda: 0
)


@density(name="_uniform_log_prob", cpp_name="uniform_log_prob")
def uniform_log_prob(value: Operand, low: Operand, high: Operand) -> Tensor:
    """The log-density of a uniform distribution on [low, high)."""
    return vector.where((low <= value) & (value < high), -vector.log(high - low), -math.inf)


uniform_log_prob.derivative(
    value=lambda: 0,
    low=lambda grad, low, high: grad / (high - low),
    high=lambda grad, low, high: grad / (low - high),
)


@density(name="_bernoulli_log_prob", cpp_name="bernoulli_log_prob")
def bernoulli_log_prob(value: Operand, logits: Operand) -> Tensor:
    """`value * log(p) + (1 - value) * log(1 - p)`, where `p` is the sigmoid of `logits`."""
    surprise = vector.where(logits > 0, value - 1, value)
    # An outcome that is certain has an infinite logit, and must give 0 and not NaN.
    linear = vector.where(surprise == 0, 0, surprise * logits)
    return linear - vector.log1p(vector.exp(-vector.abs(logits)))


bernoulli_log_prob.derivative(
    value=lambda grad, logits: grad * logits,
    logits=lambda grad, value, logits: grad * (value - vector.sigmoid(logits)),
)

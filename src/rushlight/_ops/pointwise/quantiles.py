"""Distribution functions and their inverses, at location 0 and scale 1, accurate in the tails."""

from __future__ import annotations

from math import pi

from .._declare import Tensor
from ._statistical import formula, minus_size, where

KERNEL_HEADERS = ["simd/math.h", "simd/trigonometry.h"]


def _nearer_tail(level: Tensor) -> Tensor:
    return where(level < 0.5, level, 1 - level)


@formula
def cauchy_quantile(level: Tensor) -> Tensor:
    """`tan(pi * (level - 1 / 2))`, with the cosine measured from the nearer pole."""
    return ((level - 0.5) * pi).sin() / (_nearer_tail(level) * pi).sin()


def _cauchy_spread(grad: Tensor, quantile: Tensor) -> Tensor:
    return pi * (grad + grad * quantile * quantile)


@formula
def half_cauchy_quantile(level: Tensor) -> Tensor:
    """`tan(pi * level / 2)`."""
    return (level * (pi / 2)).sin() / ((1 - level) * (pi / 2)).sin()


cauchy_quantile.derivative(level=lambda grad, result: _cauchy_spread(grad, result))
half_cauchy_quantile.derivative(level=lambda grad, result: 0.5 * _cauchy_spread(grad, result))


@formula
def laplace_cdf(value: Tensor) -> Tensor:
    """The distribution function of the Laplace distribution."""
    tail = 0.5 * minus_size(value).exp()
    return where(value > 0, 1 - tail, tail)


laplace_cdf.derivative(value=lambda grad, value: grad * 0.5 * minus_size(value).exp())


@formula
def laplace_quantile(level: Tensor) -> Tensor:
    """The inverse of `laplace_cdf`."""
    depth = (2 * _nearer_tail(level)).log()
    return where(level < 0.5, depth, 0 - depth)


laplace_quantile.derivative(level=lambda grad, level: grad / _nearer_tail(level))


@formula
def extreme_value_cdf(value: Tensor) -> Tensor:
    """`exp(-exp(-value))`, the distribution function of the Gumbel distribution."""
    return (-(-value).exp()).exp()


def _extreme_value_density(value: Tensor) -> Tensor:
    # The density underflows from -7 down, well before the inner exponential overflows.
    below = where(value < -7, 7, -value)
    return (below - below.exp()).exp()


extreme_value_cdf.derivative(value=lambda grad, value: grad * _extreme_value_density(value))


@formula
def hazard_cdf(log_hazard: Tensor) -> Tensor:
    """`1 - exp(-exp(log_hazard))`: the chance of an event, given its cumulative hazard's log."""
    return -(-log_hazard.exp()).expm1()


hazard_cdf.derivative(
    log_hazard=lambda grad, log_hazard: grad * _extreme_value_density(-log_hazard)
)

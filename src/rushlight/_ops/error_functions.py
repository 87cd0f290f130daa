"""The error function, and the normal distribution function."""

from __future__ import annotations

from math import pi, sqrt

from ._declare import Tensor
from ._pointwise_kinds import private, real_valued
from ._symbols import vector

KERNEL_HEADERS = ["simd/error_function.h"]

_SLOPE_AT_ZERO = 2 / sqrt(pi)


@real_valued()
def erf(input: Tensor) -> Tensor:
    """The error function."""
    return input.erf()


erf.derivative(input=lambda grad, input: grad * _SLOPE_AT_ZERO * (-input * input).exp())


@real_valued()
def erfc(input: Tensor) -> Tensor:
    """`1 - erf(input)`, accurate in the tail."""
    return input.erfc()


erfc.derivative(input=lambda grad, input: grad * -_SLOPE_AT_ZERO * (-input * input).exp())


@private()
def erfcx(input: Tensor) -> Tensor:
    """`exp(input ** 2) * erfc(input)`, without overflow or underflow on the way."""
    return input.erfcx()


erfcx.derivative(input=lambda grad, input, result: grad * (2 * input * result - _SLOPE_AT_ZERO))


@private()
def ndtr(input: Tensor) -> Tensor:
    """The distribution function of the standard normal."""
    return input.ndtr()


ndtr.derivative(input=lambda grad, input: grad * (-0.5 * input * input).exp() * (1 / sqrt(2 * pi)))


@private()
def log_ndtr(input: Tensor) -> Tensor:
    """`log(ndtr(input))`, accurate in both tails."""
    left = (0.5 * (input * -sqrt(0.5)).erfcx()).log() - 0.5 * input * input
    return vector.where(input < -1, left, (-(-input).ndtr()).log1p())


def _hazard(input: Tensor) -> Tensor:
    # Each side sees only its own half, so that the other's overflow cannot reach a gradient.
    is_left = input < 0
    left, right = vector.where(is_left, input, 0), vector.where(is_left, 0, input)
    density = (-0.5 * right * right).exp() * (1 / sqrt(2 * pi))
    return vector.where(is_left, sqrt(2 / pi) / (left * -sqrt(0.5)).erfcx(), density / right.ndtr())


log_ndtr.derivative(input=lambda grad, input: grad * _hazard(input))


@real_valued(inplace_function=False)
def erfinv(input: Tensor) -> Tensor:
    """The inverse of `erf`."""
    return input.erfinv()


erfinv.derivative(input=lambda grad, result: grad * (result * result).exp() / _SLOPE_AT_ZERO)


@private()
def ndtri(input: Tensor) -> Tensor:
    """The inverse of `ndtr`: the quantiles of the standard normal."""
    return input.ndtri()


ndtri.derivative(input=lambda grad, result: grad * (0.5 * result * result).exp() * sqrt(2 * pi))

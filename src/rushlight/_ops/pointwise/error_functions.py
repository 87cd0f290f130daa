"""The error function, and the normal distribution function."""

from __future__ import annotations

from math import pi, sqrt

from .._declare import Scalar, Tensor
from .._symbols import declared, vector
from ._pointwise_kinds import private, real_slope, real_valued
from .higher_derivatives import ERFCX, LOG_NDTR

KERNEL_HEADERS = ["simd/error_function.h", "simd/higher_derivatives.h"]
WIDE_KERNELS = True

_SLOPE_AT_ZERO = 2 / sqrt(pi)


@real_slope()
def gaussian(input: Tensor, rate: Scalar) -> Tensor:
    return (rate * input * input).exp()


# The result is zero long before the bound, which keeps infinity from multiplying it.
gaussian.derivative(
    input=lambda grad, input, rate, result: (
        grad * (2 * rate * declared.bounded(input, -64, 64) * result)
    )
)


@real_valued()
def erf(input: Tensor) -> Tensor:
    """The error function."""
    return input.erf()


erf.derivative(input=lambda grad, input: grad * _SLOPE_AT_ZERO * declared.gaussian(input, -1))


@real_valued()
def erfc(input: Tensor) -> Tensor:
    """`1 - erf(input)`, accurate in the tail."""
    return input.erfc()


erfc.derivative(input=lambda grad, input: grad * -_SLOPE_AT_ZERO * declared.gaussian(input, -1))


@private()
def erfcx(input: Tensor) -> Tensor:
    """`exp(input ** 2) * erfc(input)`, without overflow or underflow on the way."""
    return input.erfcx()


def _erfcx_slope(input: Tensor, result: Tensor) -> Tensor:
    estimate = 2 * input * result - _SLOPE_AT_ZERO
    return declared.estimated_derivative(input, ERFCX, 1, estimate, input > 4)


erfcx.derivative(input=lambda grad, input, result: grad * _erfcx_slope(input, result))


@private()
def ndtr(input: Tensor) -> Tensor:
    """The distribution function of the standard normal."""
    return input.ndtr()


ndtr.derivative(
    input=lambda grad, input: grad * declared.gaussian(input, -0.5) * (1 / sqrt(2 * pi))
)


@private()
def log_ndtr(input: Tensor) -> Tensor:
    """`log(ndtr(input))`, accurate in both tails."""
    left = (0.5 * (input * -sqrt(0.5)).erfcx()).log() - 0.5 * input * input
    return vector.where(input < -1, left, (-(-input).ndtr()).log1p())


@real_slope()
def hazard(input: Tensor) -> Tensor:
    left = sqrt(2 / pi) / (input.abs() * sqrt(0.5)).erfcx()
    density = declared.gaussian(input, -0.5) * (1 / sqrt(2 * pi))
    return vector.where(input < 0, left, density / input.ndtr())


def _hazard_slope(input: Tensor, result: Tensor) -> Tensor:
    is_unsound = (input < -4) | (result == 0)
    return declared.estimated_derivative(input, LOG_NDTR, 2, -result * (input + result), is_unsound)


hazard.derivative(input=lambda grad, input, result: grad * _hazard_slope(input, result))
log_ndtr.derivative(input=lambda grad, input: grad * declared.hazard(input))


@real_valued(inplace_function=False)
def erfinv(input: Tensor) -> Tensor:
    """The inverse of `erf`."""
    return input.erfinv()


def _by_quantile(grad: Tensor, result: Tensor) -> Tensor:
    return grad * (result * result).exp() / _SLOPE_AT_ZERO


erfinv.derivative(input=_by_quantile)
erfinv.fallback(input=lambda grad, input: _by_quantile(grad, input.erfinv()))


@private()
def ndtri(input: Tensor) -> Tensor:
    """The inverse of `ndtr`: the quantiles of the standard normal."""
    return input.ndtri()


ndtri.derivative(input=lambda grad, result: grad * (0.5 * result * result).exp() * sqrt(2 * pi))

"""The gamma function's family, modified Bessel functions and orthogonal polynomials."""

from __future__ import annotations

from math import inf

from .._declare import Operand, Scalar, Tensor
from .._symbols import declared, lanewise, vector
from ._pointwise_kinds import EITHER, private, real_slope, real_valued
from .higher_derivatives import I0E, I1, I1E

KERNEL_HEADERS = ["simd/bessel.h", "simd/gamma.h", "simd/higher_derivatives.h"]
WIDE_KERNELS = True


@real_valued(inplace_function=False)
def lgamma(input: Tensor) -> Tensor:
    """The logarithm of the absolute value of the gamma function."""
    return vector.lgamma(input)


lgamma.derivative(input=lambda grad, input: grad * vector.digamma(input))


@real_valued(inplace_function=False)
def digamma(input: Tensor) -> Tensor:
    """The derivative of `lgamma`."""
    return vector.digamma(input)


@real_slope()
def trigamma(input: Tensor) -> Tensor:
    return vector.trigamma(input)


digamma.derivative(input=lambda grad, input: grad * declared.trigamma(input))
trigamma.derivative(input=lambda grad, input: grad * lanewise.digamma_derivative(input, 2))


@private(name="_polygamma", node_name="PolygammaBackward0")
def digamma_derivative(input: Tensor, order: Scalar) -> Tensor:
    """The derivative of `digamma` of this order, which is not negative."""
    return lanewise.digamma_derivative(input, order)


digamma_derivative.derivative(
    input=lambda grad, input, order: grad * lanewise.digamma_derivative(input, order + 1)
)


@private(needs_tensor=EITHER)
def zeta(input: Operand, other: Operand) -> Tensor:
    """Hurwitz's zeta function: the sum of `(k + other) ** -input` over k from 0."""
    return lanewise.zeta(input, other)


zeta.derivative(other=lambda grad, input, other: -grad * input * lanewise.zeta(input + 1, other))


@real_valued(integers_to_float=False, inplace_function=False)
def igamma(input: Tensor, other: Tensor) -> Tensor:
    """The regularised lower incomplete gamma function, of shape `input`, up to `other`."""
    return lanewise.igamma(input, other)


@real_valued(integers_to_float=False, inplace_function=False)
def igammac(input: Tensor, other: Tensor) -> Tensor:
    """`1 - igamma(input, other)`, accurate in the tail."""
    return lanewise.igammac(input, other)


@real_slope()
def gamma_density(shape: Tensor, x: Tensor) -> Tensor:
    return lanewise.gamma_density(shape, x)


def _density_by_x(grad: Tensor, shape: Tensor, x: Tensor, result: Tensor) -> Tensor:
    # The difference has no pole at zero, and the product does not cancel for a large shape.
    is_near = x < 1
    near, far = vector.where(is_near, x, 1), vector.where(is_near | (x == inf), 1, x)
    difference = lanewise.gamma_density(shape - 1, near) - result
    return grad * vector.where(is_near, difference, result * ((shape - 1 - far) / far))


gamma_density.derivative(
    shape=lambda grad, shape, x, result: (
        grad * result * (vector.where(result == 0, 1, x).log() - lanewise.digamma(shape))
    ),
    x=_density_by_x,
)
igamma.derivative(other=lambda grad, input, other: grad * lanewise.gamma_density(input, other))
igammac.derivative(other=lambda grad, input, other: -grad * lanewise.gamma_density(input, other))


@real_valued()
def i0(input: Tensor) -> Tensor:
    """The modified Bessel function of the first kind and order 0."""
    return vector.i0(input)


i0.derivative(input=lambda grad, input: grad * vector.i1(input))


@private()
def i0e(input: Tensor) -> Tensor:
    """`exp(-abs(input)) * i0(input)`, without overflow on the way."""
    return vector.i0e(input)


def _by_bessel(grad: Tensor, input: Tensor, function: int, estimate: Tensor) -> Tensor:
    # Far out the terms of a recurrence cancel or overflow, and near zero its quotient underflows.
    is_unsound = (input.abs() >= 20) | ((input.abs() < 1e-30) & (input != 0))
    return grad * declared.estimated_derivative(input, function, 1, estimate, is_unsound)


i0e.derivative(
    input=lambda grad, input, result: _by_bessel(
        grad, input, I0E, vector.i1e(input) - input.sign() * result
    )
)


@private()
def i1(input: Tensor) -> Tensor:
    """The modified Bessel function of the first kind and order 1."""
    return vector.i1(input)


@private()
def i1e(input: Tensor) -> Tensor:
    """`exp(-abs(input)) * i1(input)`, without overflow on the way."""
    return vector.i1e(input)


def _over_input(result: Tensor, input: Tensor) -> Tensor:
    """The ratio, with its limit at zero."""
    return vector.where(input == 0, 0.5, result / input)


i1.derivative(
    input=lambda grad, input, result: _by_bessel(
        grad, input, I1, vector.i0(input) - _over_input(result, input)
    )
)
i1e.derivative(
    input=lambda grad, input, result: _by_bessel(
        grad, input, I1E, vector.i0e(input) - input.sign() * result - _over_input(result, input)
    )
)


@private(name="_orthogonal_polynomial", needs_tensor=("x", "n"))
def orthogonal_polynomial(x: Operand, n: Operand, family: Scalar) -> Tensor:
    """The polynomial of degree `n` of a family, numbered as in csrc/simd/polynomials.cpp."""
    return lanewise.orthogonal_polynomial(x, n, family)

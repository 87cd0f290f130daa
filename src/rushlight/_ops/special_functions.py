"""The gamma function's family, modified Bessel functions and orthogonal polynomials."""

from __future__ import annotations

from ._declare import Operand, Scalar, Tensor
from ._pointwise_kinds import EITHER, private, real_valued
from ._symbols import lanewise, vector

KERNEL_HEADERS = ["simd/bessel.h", "simd/special_functions.h"]


@real_valued(inplace_function=False)
def lgamma(input: Tensor) -> Tensor:
    """The logarithm of the absolute value of the gamma function."""
    return lanewise.lgamma(input)


lgamma.derivative(input=lambda grad, input: grad * lanewise.digamma(input))


@real_valued(inplace_function=False)
def digamma(input: Tensor) -> Tensor:
    """The derivative of `lgamma`."""
    return lanewise.digamma(input)


digamma.derivative(input=lambda grad, input: grad * lanewise.digamma_derivative(input, 1))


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


def _gamma_density(shape: Tensor, x: Tensor) -> Tensor:
    return ((shape - 1) * x.log() - x - lanewise.lgamma(shape)).exp()


igamma.derivative(other=lambda grad, input, other: grad * _gamma_density(input, other))
igammac.derivative(other=lambda grad, input, other: -grad * _gamma_density(input, other))


@real_valued()
def i0(input: Tensor) -> Tensor:
    """The modified Bessel function of the first kind and order 0."""
    return vector.i0(input)


i0.derivative(input=lambda grad, input: grad * vector.i1(input))


@private()
def i0e(input: Tensor) -> Tensor:
    """`exp(-abs(input)) * i0(input)`, without overflow on the way."""
    return vector.i0e(input)


i0e.derivative(input=lambda grad, input, result: grad * (vector.i1e(input) - input.sign() * result))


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
    return vector.where(input == 0, 0.5, result / vector.where(input == 0, 1, input))


i1.derivative(
    input=lambda grad, input, result: grad * (vector.i0(input) - _over_input(result, input))
)
i1e.derivative(
    input=lambda grad, input, result: (
        grad * (vector.i0e(input) - input.sign() * result - _over_input(result, input))
    )
)


@private(name="_orthogonal_polynomial", needs_tensor=("x", "n"))
def orthogonal_polynomial(x: Operand, n: Operand, family: Scalar) -> Tensor:
    """The polynomial of degree `n` of a family, numbered as in csrc/simd/polynomials.cpp."""
    return lanewise.orthogonal_polynomial(x, n, family)

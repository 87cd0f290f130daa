"""The circular and hyperbolic functions beyond `sin`, `cos` and `tanh`."""

from __future__ import annotations

from ._declare import FLOATING, Tensor, pointwise
from ._pointwise_kinds import analytic, real_valued
from ._symbols import pick, vector

KERNEL_HEADERS = ["simd/complex_math.h", "simd/hyperbolic.h", "simd/trigonometry.h"]


@analytic()
def tan(input: Tensor) -> Tensor:
    """The tangent of an angle in radians."""
    return input.tan()


tan.derivative(input=lambda grad, result: grad * (1 + result * result).conj())


@analytic(aliases=("arcsin",))
def asin(input: Tensor) -> Tensor:
    """The inverse sine."""
    return input.asin()


asin.derivative(input=lambda grad, input: grad * (1 - input * input).rsqrt().conj())


@analytic(aliases=("arccos",))
def acos(input: Tensor) -> Tensor:
    """The inverse cosine."""
    return input.acos()


acos.derivative(input=lambda grad, input: -grad * (1 - input * input).rsqrt().conj())


@analytic(aliases=("arctan",))
def atan(input: Tensor) -> Tensor:
    """The inverse tangent."""
    return input.atan()


atan.derivative(input=lambda grad, input: grad / (1 + input * input).conj())


@real_valued(aliases=("arctan2",), inplace_function=False)
def atan2(input: Tensor, other: Tensor) -> Tensor:
    """The angle of the point (`other`, `input`), from -pi to pi."""
    return input.atan2(other)


def _over_squared_length(input: Tensor, other: Tensor) -> Tensor:
    squares = input * input + other * other
    return vector.where(squares == 0, 0, 1 / squares)


atan2.derivative(
    input=lambda grad, input, other: grad * other * _over_squared_length(input, other),
    other=lambda grad, input, other: -grad * input * _over_squared_length(input, other),
)


@pointwise(categories=FLOATING)
def hypot(input: Tensor, other: Tensor) -> Tensor:
    """`sqrt(input ** 2 + other ** 2)`, without overflow or underflow on the way."""
    return input.hypot(other)


hypot.derivative(
    input=lambda grad, input, result: grad * (input / result),
    other=lambda grad, other, result: grad * (other / result),
)


@analytic()
def sinh(input: Tensor) -> Tensor:
    """The hyperbolic sine."""
    return input.sinh()


sinh.derivative(input=lambda grad, input: grad * input.cosh().conj())


@analytic()
def cosh(input: Tensor) -> Tensor:
    """The hyperbolic cosine."""
    return input.cosh()


cosh.derivative(input=lambda grad, input: grad * input.sinh().conj())


@analytic(aliases=("arcsinh",))
def asinh(input: Tensor) -> Tensor:
    """The inverse hyperbolic sine."""
    return input.asinh()


asinh.derivative(input=lambda grad, input: grad * (input * input + 1).rsqrt().conj())


@analytic(aliases=("arccosh",))
def acosh(input: Tensor) -> Tensor:
    """The inverse hyperbolic cosine."""
    return input.acosh()


def _acosh_slope(input: Tensor) -> Tensor:
    # Separate roots keep the complex slope on the branch of the function.
    return pick((input * input - 1).rsqrt(), complex=(input + 1).rsqrt() * (input - 1).rsqrt())


acosh.derivative(input=lambda grad, input: grad * _acosh_slope(input).conj())


@analytic(aliases=("arctanh",))
def atanh(input: Tensor) -> Tensor:
    """The inverse hyperbolic tangent."""
    return input.atanh()


atanh.derivative(input=lambda grad, input: grad / (1 - input * input).conj())

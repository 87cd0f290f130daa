"""The circular and hyperbolic functions beyond `sin`, `cos` and `tanh`."""

from __future__ import annotations

from math import inf

from .._declare import FLOATING, Tensor, pointwise
from .._symbols import declared, pick, seldom, vector
from ._pointwise_kinds import analytic, real_slope, real_valued, slope

KERNEL_HEADERS = ["simd/complex_math.h", "simd/hyperbolic.h", "simd/trigonometry.h"]
WIDE_KERNELS = True

# Beyond this, 1 is nothing beside the square in float64, which is still in range in float32.
_LARGE = 1e15
where = vector.where


def _is_large(input: Tensor) -> Tensor:
    return vector.lt(_LARGE, input.abs())


def _one_less_square(input: Tensor) -> Tensor:
    # The complex form keeps the sign of zero that says which side of a branch cut is meant.
    return pick((1 - input) * (1 + input), complex=1 - input * input)


def _times_cube(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    return grad * (input * result * result * result).conj()


@analytic()
def tan(input: Tensor) -> Tensor:
    """The tangent of an angle in radians."""
    return input.tan()


tan.derivative(input=lambda grad, result: grad * (1 + result * result).conj())


@analytic(aliases=("arcsin",))
def asin(input: Tensor) -> Tensor:
    """The inverse sine."""
    return input.asin()


@slope()
def asin_slope(input: Tensor) -> Tensor:
    usual = _one_less_square(input).rsqrt()
    return pick(
        usual, complex=seldom(_is_large(input), (1 - input).rsqrt() * (1 + input).rsqrt(), usual)
    )


asin_slope.derivative(input=_times_cube)
asin.derivative(input=lambda grad, input: grad * declared.asin_slope(input).conj())


@analytic(aliases=("arccos",))
def acos(input: Tensor) -> Tensor:
    """The inverse cosine."""
    return input.acos()


acos.derivative(input=lambda grad, input: -grad * declared.asin_slope(input).conj())


@analytic(aliases=("arctan",))
def atan(input: Tensor) -> Tensor:
    """The inverse tangent."""
    return input.atan()


@slope()
def atan_slope(input: Tensor) -> Tensor:
    usual = 1 / (1 + input * input)
    return pick(usual, complex=seldom(_is_large(input), 1 / input / input, usual))


atan_slope.derivative(
    input=lambda grad, input, result: -2 * grad * (input * result * result).conj()
)
atan.derivative(input=lambda grad, input: grad * declared.atan_slope(input).conj())


@real_valued(aliases=("arctan2",), inplace_function=False)
def atan2(input: Tensor, other: Tensor) -> Tensor:
    """The angle of the point (`other`, `input`), from -pi to pi."""
    return input.atan2(other)


@real_slope()
def over_squared_length(input: Tensor, other: Tensor) -> Tensor:
    squares, length = input * input + other * other, input.hypot(other)
    careful = where((length == 0) | (length == inf), 0, input / length / length)
    return seldom((squares < _LARGE**-2) | (squares > _LARGE**2), careful, input / squares)


def _by_own_side(grad: Tensor, input: Tensor, other: Tensor, result: Tensor) -> Tensor:
    across = declared.over_squared_length(other, input)
    return grad * (across - result) * (across + result)


over_squared_length.derivative(
    input=_by_own_side,
    other=lambda grad, input, other, result: (
        -2 * grad * result * declared.over_squared_length(other, input)
    ),
)
atan2.derivative(
    input=lambda grad, input, other: grad * declared.over_squared_length(other, input),
    other=lambda grad, input, other: -grad * declared.over_squared_length(input, other),
)


@pointwise(categories=FLOATING)
def hypot(input: Tensor, other: Tensor) -> Tensor:
    """`sqrt(input ** 2 + other ** 2)`, without overflow or underflow on the way."""
    return input.hypot(other)


# As with a norm, the subgradient at the origin is zero.
@real_slope()
def direction_cosine(input: Tensor, other: Tensor, length: Tensor) -> Tensor:
    return input / where(length == 0, 1, length)


def _turning_rate(input: Tensor, other: Tensor, length: Tensor) -> Tensor:
    return declared.direction_cosine(other, input, length) / where(length == 0, 1, length)


direction_cosine.derivative(
    input=lambda grad, input, other, length: (
        grad * declared.direction_cosine(other, input, length) * _turning_rate(input, other, length)
    ),
    other=lambda grad, input, other, length, result: (
        -grad * result * _turning_rate(input, other, length)
    ),
    length=lambda: None,
)
hypot.derivative(
    input=lambda grad, input, other, result: grad * declared.direction_cosine(input, other, result),
    other=lambda grad, input, other, result: grad * declared.direction_cosine(other, input, result),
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


@slope()
def asinh_slope(input: Tensor) -> Tensor:
    size = where(input < 0, -input, input)
    return seldom(_is_large(input), 1 / size, (input * input + 1).rsqrt())


asinh_slope.derivative(input=lambda grad, input, result: _times_cube(-grad, input, result))
asinh.derivative(input=lambda grad, input: grad * declared.asinh_slope(input).conj())


@analytic(aliases=("arccosh",))
def acosh(input: Tensor) -> Tensor:
    """The inverse hyperbolic cosine."""
    return input.acosh()


@slope()
def acosh_slope(input: Tensor) -> Tensor:
    of_reals = seldom(_is_large(input), 1 / input.abs(), ((input - 1) * (input + 1)).rsqrt())
    # Separate roots keep the complex slope on the branch of the function.
    return pick(of_reals, complex=(input + 1).rsqrt() * (input - 1).rsqrt())


acosh_slope.derivative(input=lambda grad, input, result: _times_cube(-grad, input, result))
acosh.derivative(input=lambda grad, input: grad * declared.acosh_slope(input).conj())


@analytic(aliases=("arctanh",))
def atanh(input: Tensor) -> Tensor:
    """The inverse hyperbolic tangent."""
    return input.atanh()


@slope()
def atanh_slope(input: Tensor) -> Tensor:
    usual = 1 / ((1 - input) * (1 + input))
    return pick(usual, complex=seldom(_is_large(input), -1 / input / input, usual))


atanh_slope.derivative(
    input=lambda grad, input, result: 2 * grad * (input * result * result).conj()
)
atanh.derivative(input=lambda grad, input: grad * declared.atanh_slope(input).conj())

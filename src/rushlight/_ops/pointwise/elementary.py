"""The functions that other operations are most often built from."""

from __future__ import annotations

from .._declare import (
    NUMERIC,
    REAL,
    Operand,
    Tensor,
    pointwise,
)
from .._symbols import declared, pick, seldom, vector
from ._pointwise_kinds import analytic, choosing, internal, slope

KERNEL_HEADERS = ["simd/complex_math.h", "simd/trigonometry.h"]
WIDE_KERNELS = True

# Within this of its limit, a result has lost too many digits to give the slope. The input gives it
# then, unless the caller has overwritten the input, as PyTorch lets it.
_SATURATED = 2.0**-7


@analytic()
def exp(input: Tensor) -> Tensor:
    """`e ** input`."""
    return input.exp()


exp.derivative(input=lambda grad, result: grad * result.conj())


@analytic()
def expm1(input: Tensor) -> Tensor:
    """`exp(input) - 1`, accurate near zero."""
    return input.expm1()


@slope()
def expm1_slope(value: Tensor, input: Tensor) -> Tensor:
    return seldom((value + 1).abs() < _SATURATED, input.exp(), value + 1)


expm1_slope.derivative(value=lambda grad: grad, input=lambda: None)
expm1.derivative(
    input=lambda grad, input, result: grad * declared.expm1_slope(result, input).conj()
)
expm1.fallback(input=lambda grad, result: grad * (result.conj() + 1))


@analytic()
def log(input: Tensor) -> Tensor:
    """The natural logarithm."""
    return input.log()


log.derivative(input=lambda grad, input: grad / input.conj())


@analytic()
def log1p(input: Tensor) -> Tensor:
    """`log(1 + input)`, accurate near zero."""
    return input.log1p()


log1p.derivative(input=lambda grad, input: grad / (input.conj() + 1))


@analytic()
def sqrt(input: Tensor) -> Tensor:
    """The square root."""
    return input.sqrt()


sqrt.derivative(input=lambda grad, result: grad / (2 * result.conj()))


@analytic()
def rsqrt(input: Tensor) -> Tensor:
    """`1 / sqrt(input)`."""
    return input.rsqrt()


rsqrt.derivative(
    input=lambda grad, result: -0.5 * grad * result.conj() * result.conj() * result.conj()
)


@analytic()
def reciprocal(input: Tensor) -> Tensor:
    """`1 / input`."""
    return 1 / input


reciprocal.derivative(input=lambda grad, result: -grad * result.conj() * result.conj())


@analytic()
def sin(input: Tensor) -> Tensor:
    """The sine of an angle in radians."""
    return input.sin()


sin.derivative(input=lambda grad, input: grad * input.cos().conj())


@analytic()
def cos(input: Tensor) -> Tensor:
    """The cosine of an angle in radians."""
    return input.cos()


cos.derivative(input=lambda grad, input: -grad * input.sin().conj())


@analytic()
def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent."""
    return input.tanh()


@slope()
def tanh_slope(value: Tensor, input: Tensor) -> Tensor:
    usual = 1 - value * value
    # On the side of 1, `1 - value` is `exp(-2 * input) * (1 + value)`.
    is_left = input < 0
    complement = 1 + pick(value.abs(), complex=vector.where(is_left, -value, value))
    size = pick(input.abs(), complex=vector.where(is_left, -input, input))
    return seldom(usual.abs() < _SATURATED, (-2 * size).exp() * complement * complement, usual)


tanh_slope.derivative(value=lambda grad, value: grad * (-2 * value.conj()), input=lambda: None)
tanh.derivative(input=lambda grad, input, result: grad * declared.tanh_slope(result, input).conj())
tanh.fallback(input=lambda grad, result: grad * (1 - result * result).conj())


@analytic()
def sigmoid(input: Tensor) -> Tensor:
    """The logistic function, `1 / (1 + exp(-input))`."""
    return input.sigmoid()


@slope()
def sigmoid_slope(value: Tensor, input: Tensor) -> Tensor:
    return seldom((1 - value).abs() < _SATURATED, (-input).exp() * value, 1 - value) * value


sigmoid_slope.derivative(
    value=lambda grad, value: grad * (1 - 2 * value.conj()), input=lambda: None
)
sigmoid.derivative(
    input=lambda grad, input, result: grad * declared.sigmoid_slope(result, input).conj()
)
sigmoid.fallback(input=lambda grad, result: grad * ((1 - result) * result).conj())


@pointwise(categories=NUMERIC, returns_real=True, aliases=("absolute",), inplace_function=True)
def abs(input: Tensor) -> Tensor:
    """The absolute value, which is real for a complex number too."""
    return input.abs()


abs.derivative(input=lambda grad, input: grad * declared.direction(input))


@pointwise(categories=REAL, out="exact")
def sign(input: Tensor) -> Tensor:
    """-1, 0 or 1. NaN gives 0."""
    return input.sign()


sign.derivative(input=lambda: 0)


@choosing(out="exact")
def sgn(input: Tensor) -> Tensor:
    """`sign`, extended to complex numbers as `input / abs(input)`."""


@internal(name="sgn", cpp_name="direction")
def direction(input: Tensor) -> Tensor:
    return input.sgn()


def _tangential_part(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    part = (grad - grad.conj() * result * result) / (2 * input.abs())
    return pick(vector.where(input == input, 0, 0), complex=vector.where(input == 0, 0, part))


direction.derivative(input=_tangential_part)


def _share(grad: Tensor, loses: Tensor, ties: Tensor) -> Tensor:
    return vector.where(loses, 0, vector.where(ties, grad * 0.5, grad))


@pointwise(categories=REAL, inplace=False, needs_tensor=("other",))
def maximum(input: Tensor, other: Operand) -> Tensor:
    """The larger of each pair, or NaN if either is. Equal elements share the gradient."""
    return input.maximum(other)


maximum.derivative(
    input=lambda grad, input, other: _share(grad, input < other, input == other),
    other=lambda grad, input, other: _share(grad, input > other, input == other),
)


@pointwise(categories=REAL, inplace=False, needs_tensor=("other",))
def minimum(input: Tensor, other: Operand) -> Tensor:
    """The smaller of each pair, or NaN if either is. Equal elements share the gradient."""
    return input.minimum(other)


minimum.derivative(
    input=lambda grad, input, other: _share(grad, input > other, input == other),
    other=lambda grad, input, other: _share(grad, input < other, input == other),
)

"""Operations on the parts that floating-point and complex numbers are made of."""

from __future__ import annotations

from math import inf

from ._declare import Operand, Scalar, Tensor
from ._pointwise_kinds import private, real_valued
from ._symbols import lanewise, vector

KERNEL_HEADERS = ["simd/complex_math.h", "simd/library_math.h", "simd/rounding.h"]

where = vector.where


@real_valued(inplace_function=False)
def copysign(input: Tensor, other: Operand) -> Tensor:
    """The magnitude of `input` with the sign of `other`."""
    return input.copysign(other)


copysign.derivative(
    input=lambda grad, input, result: grad * (input.sign() * result.sign()), other=lambda: 0
)


@private(name="_nextafter", integers_to_float=False, node_name="NextafterBackward0")
def next_after(input: Tensor, other: Tensor) -> Tensor:
    """`nextafter`, for float32 and float64."""
    return lanewise.nextafter(input, other)


next_after.derivative(
    input=lambda grad, input, other: where(input != other, grad, 0), other=lambda: 0
)


@private(name="_binary_exponent")
def binary_exponent(input: Tensor) -> Tensor:
    """The exponent that `frexp` gives, in the dtype of `input`."""
    return lanewise.binary_exponent(input)


@private(name="_ldexp", node_name="LdexpBackward0")
def times_power_of_two(input: Tensor, exponent: Tensor) -> Tensor:
    """`input * 2 ** exponent` for whole exponents, with one rounding."""
    return lanewise.times_power_of_two(input, exponent)


times_power_of_two.derivative(
    input=lambda grad, exponent: lanewise.times_power_of_two(grad, exponent)
)


@private(name="_nan_to_num", node_name="NanToNumBackward0")
def made_finite(input: Tensor, nan: Scalar, posinf: Scalar, neginf: Scalar) -> Tensor:
    """`nan_to_num` of a floating-point tensor, with every replacement given."""
    return where(
        input != input, nan, where(input == inf, posinf, where(input == -inf, neginf, input))
    )


made_finite.derivative(input=lambda grad, input: where(input.abs() < inf, grad, 0))


@private(name="_complex", categories=("complex",), node_name="ComplexBackward0")
def from_parts(real: Tensor, imag: Tensor, unit: Operand) -> Tensor:
    """`real + imag * unit` with no arithmetic. `unit` is 1j, which promotes the parts."""
    return vector.from_parts(real, imag)


from_parts.derivative(real=lambda grad: grad, imag=lambda grad, unit: grad * unit.conj())

"""Operations on the parts that floating-point and complex numbers are made of, and on NaN."""

from __future__ import annotations

from functools import partial
from math import inf, pi

from .._declare import (
    FLOATING,
    REAL,
    Kind,
    Operand,
    Scalar,
    Tensor,
    native,
    pointwise,
)
from .._symbols import cpp, vector
from ._pointwise_kinds import choosing, internal, private, real_valued

HEADERS = ["generated/ops/views.h"]
KERNEL_HEADERS = ["simd/representation.h"]

where = vector.where


@real_valued(inplace_function=False)
def copysign(input: Tensor, other: Operand) -> Tensor:
    """The magnitude of `input` with the sign of `other`."""
    return input.copysign(other)


copysign.derivative(
    input=lambda grad, input, result: grad * (input.sign() * result.sign()), other=lambda: 0
)


@choosing()
def nextafter(input: Tensor, other: Tensor) -> Tensor:
    """The nearest value to `input` that its dtype has in the direction of `other`."""


stepping = partial(internal, name="nextafter", categories=FLOATING)


@stepping(cpp_name="next_after")
def next_after(input: Tensor, other: Tensor) -> Tensor:
    return vector.next_after(input, other)


@stepping(cpp_name="next_after_rounding")
def next_after_rounding(
    input: Tensor, other: Tensor, ratio: Scalar, smallest: Scalar, largest: Scalar
) -> Tensor:
    # Over half a place of a narrower dtype, so that rounding to it completes the step.
    step = (input.abs() * ratio).maximum(smallest)
    moved = where(input.abs() == inf, largest, input + step.copysign(other - input))
    moved = moved.copysign(where(input == 0, other, input))
    return where(
        (input < other) | (input > other), moved, where(input == other, other, input + other)
    )


def _where_moved(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return where(input != other, grad, 0)


next_after.derivative(input=_where_moved, other=lambda: 0)
next_after_rounding.derivative(input=_where_moved, other=lambda: 0)


@private(name="_binary_exponent")
def binary_exponent(input: Tensor) -> Tensor:
    """The exponent that `frexp` gives, in the dtype of `input`."""
    return vector.binary_exponent(input)


binary_exponent.derivative(input=lambda: None)


@private(name="_ldexp", node_name="LdexpBackward0")
def times_power_of_two(input: Tensor, exponent: Tensor) -> Tensor:
    """`input * 2 ** exponent` for whole exponents, with one rounding."""
    return vector.times_power_of_two(input, exponent)


times_power_of_two.derivative(
    input=lambda grad, exponent: vector.times_power_of_two(grad, exponent), exponent=lambda: None
)


@private(name="_mantissa", node_name="FrexpBackward0")
def mantissa(input: Tensor) -> Tensor:
    """The mantissa that `frexp` gives."""
    return vector.times_power_of_two(input, -vector.binary_exponent(input))


mantissa.derivative(
    input=lambda grad, input: vector.times_power_of_two(grad, -vector.binary_exponent(input))
)


@choosing(inplace_function=True, out="exact")
def nan_to_num(
    input: Tensor, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """Replace NaN and the infinities, by default with 0 and the dtype's extremes."""


@internal(name="nan_to_num", cpp_name="made_finite", categories=FLOATING)
def made_finite(input: Tensor, nan: Scalar, posinf: Scalar, neginf: Scalar) -> Tensor:
    return where(
        input != input, nan, where(input == inf, posinf, where(input == -inf, neginf, input))
    )


made_finite.derivative(input=lambda grad, input: where(input.abs() < inf, grad, 0))


@native(
    name="_complex",
    cpp_name="from_parts",
    public=False,
    method=False,
    out=True,
    node_name="ComplexBackward0",
    kind=Kind.Elementwise,
    linear=("first", "second"),
)
def from_parts(first: Tensor, second: Tensor) -> Tensor:
    """`first + second * 1j` with no arithmetic, for two float32 or two float64 tensors."""


from_parts.derivative(first=lambda grad: cpp.real(grad), second=lambda grad: cpp.imag(grad))


@private(name="_angle_of_real", node_name="AngleBackward0")
def angle_of_real(input: Tensor) -> Tensor:
    """Pi below zero, NaN for NaN, and 0 elsewhere."""
    return where(input < 0, pi, where(input == input, 0, input))


angle_of_real.derivative(input=lambda: 0)


@private(name="_heaviside", categories=REAL, integers_to_float=False)
def step_through(input: Tensor, values: Tensor) -> Tensor:
    """0 below zero, 1 above it, and `values` at it."""
    return where(input == 0, values, where(input > 0, 1, 0))


step_through.derivative(input=lambda: 0, values=lambda grad, input: where(input == 0, grad, 0))


def _is_kept(beats: Tensor, other: Tensor) -> Tensor:
    return beats | (other != other)


@pointwise(categories=REAL, inplace=False)
def fmax(input: Tensor, other: Tensor) -> Tensor:
    """`maximum`, but NaN only where both are NaN."""
    return where(_is_kept(input >= other, other), input, other)


fmax.derivative(
    input=lambda grad, input, other: where(_is_kept(input >= other, other), grad, 0),
    other=lambda grad, input, other: where(_is_kept(input >= other, other), 0, grad),
)


@pointwise(categories=REAL, inplace=False)
def fmin(input: Tensor, other: Tensor) -> Tensor:
    """`minimum`, but NaN only where both are NaN."""
    return where(_is_kept(input <= other, other), input, other)


fmin.derivative(
    input=lambda grad, input, other: where(_is_kept(input <= other, other), grad, 0),
    other=lambda grad, input, other: where(_is_kept(input <= other, other), 0, grad),
)

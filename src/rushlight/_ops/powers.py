"""Powers, with a kernel for each common exponent."""

from __future__ import annotations

from functools import partial

from ._declare import INEXACT, NUMERIC, Operand, Tensor
from ._pointwise_kinds import choosing, internal
from ._symbols import lanewise, pick, vector

KERNEL_HEADERS = ["simd/complex_math.h", "simd/power.h"]

fixed_power = partial(internal, name="pow", categories=INEXACT)


@choosing(needs_tensor=("input", "exponent"))
def pow(input: Operand, exponent: Operand) -> Tensor:
    """`input ** exponent`."""


@choosing(inplace_function=True)
def square(input: Tensor) -> Tensor:
    """`input ** 2`."""


@internal(name="pow", cpp_name="power", categories=NUMERIC, node_name="PowBackward1")
def power(input: Operand, exponent: Operand) -> Tensor:
    return pick(input.power(exponent), integer=lanewise.power(input, exponent))


def _by_base(grad: Tensor, input: Tensor, exponent: Tensor) -> Tensor:
    slope = exponent * input.power(exponent - 1)
    return vector.where(exponent == 0, 0, grad * slope.conj())


def _by_exponent(grad: Tensor, input: Tensor, exponent: Tensor, result: Tensor) -> Tensor:
    is_flat = (input == 0) & pick(exponent >= 0, complex=exponent == exponent.abs())
    return grad * vector.where(is_flat, 0, (result * input.log()).conj())


power.derivative(input=_by_base, exponent=_by_exponent)


@fixed_power(cpp_name="squared", categories=NUMERIC)
def squared(input: Tensor) -> Tensor:
    return input * input


squared.derivative(input=lambda grad, input: grad * (2 * input.conj()))


@fixed_power(cpp_name="cubed")
def cubed(input: Tensor) -> Tensor:
    return input * input * input


cubed.derivative(input=lambda grad, input: grad * (3 * (input * input).conj()))


@fixed_power(cpp_name="fourth_power")
def fourth_power(input: Tensor) -> Tensor:
    return (input * input) * (input * input)


fourth_power.derivative(input=lambda grad, input: grad * (4 * (input * input * input).conj()))


# `sqrt` and its kin save their result, which a power's caller may go on to overwrite.
@fixed_power(cpp_name="half_power")
def half_power(input: Tensor) -> Tensor:
    return input.sqrt()


half_power.derivative(input=lambda grad, input: grad * (0.5 * input.rsqrt().conj()))


@fixed_power(cpp_name="inverse_half_power")
def inverse_half_power(input: Tensor) -> Tensor:
    return input.rsqrt()


inverse_half_power.derivative(
    input=lambda grad, input: grad * (-0.5 * (input.rsqrt() / input).conj())
)


@fixed_power(cpp_name="inverse_power")
def inverse_power(input: Tensor) -> Tensor:
    return 1 / input


inverse_power.derivative(input=lambda grad, input: -grad / (input * input).conj())


@fixed_power(cpp_name="inverse_square")
def inverse_square(input: Tensor) -> Tensor:
    return 1 / (input * input)


inverse_square.derivative(input=lambda grad, input: -2 * grad / (input * input * input).conj())

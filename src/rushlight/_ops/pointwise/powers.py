"""Powers, with a kernel for each common exponent."""

from __future__ import annotations

from functools import partial

from .._declare import (
    INEXACT,
    NUMERIC,
    Operand,
    Tensor,
)
from .._symbols import declared, lanewise, pick, vector
from ._pointwise_kinds import choosing, internal, slope

KERNEL_HEADERS = ["simd/complex_math.h", "simd/power.h"]
WIDE_KERNELS = True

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


# Past the degree of a whole power the coefficient is zero, and no pole at zero may undo that.
@slope()
def monomial(coefficient: Tensor, input: Tensor, exponent: Tensor) -> Tensor:
    return vector.where(coefficient == 0, 0, coefficient * input.power(exponent))


def _by_exponent(grad: Tensor, input: Tensor, exponent: Tensor, result: Tensor) -> Tensor:
    has_no_pole = pick(exponent >= 0, complex=exponent == exponent.abs()) | (result == 0)
    return grad * (result * vector.where((input == 0) & has_no_pole, 1, input).log()).conj()


power.derivative(
    input=lambda grad, input, exponent: (
        grad * declared.monomial(exponent, input, exponent - 1).conj()
    ),
    exponent=_by_exponent,
)
monomial.derivative(
    coefficient=lambda grad, input, exponent: grad * input.power(exponent).conj(),
    input=lambda grad, coefficient, input, exponent: (
        grad * declared.monomial(coefficient * exponent, input, exponent - 1).conj()
    ),
    exponent=_by_exponent,
)


@fixed_power(cpp_name="squared", categories=NUMERIC)
def squared(input: Tensor) -> Tensor:
    return input * input


@slope()
def doubled(input: Tensor) -> Tensor:
    return 2 * input


doubled.derivative(input=lambda grad, input: (2 * grad).tied_to(input))
squared.derivative(input=lambda grad, input: grad * declared.doubled(input).conj())


@fixed_power(cpp_name="cubed")
def cubed(input: Tensor) -> Tensor:
    return input * input * input


cubed.derivative(input=lambda grad, input: grad * (3 * declared.squared(input).conj()))


@fixed_power(cpp_name="fourth_power")
def fourth_power(input: Tensor) -> Tensor:
    return (input * input) * (input * input)


fourth_power.derivative(input=lambda grad, input: grad * (4 * declared.cubed(input).conj()))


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


def _inverse(input: Tensor) -> Tensor:
    return declared.inverse_power(input).conj()


inverse_power.derivative(input=lambda grad, input: -grad * _inverse(input) * _inverse(input))


@fixed_power(cpp_name="inverse_square")
def inverse_square(input: Tensor) -> Tensor:
    return 1 / (input * input)


inverse_square.derivative(
    input=lambda grad, input: -2 * grad * _inverse(input) * _inverse(input) * _inverse(input)
)

"""The four operations, and the selection and logic that every derivative is built from."""

from __future__ import annotations

from .._declare import (
    INEXACT,
    INTEGRAL,
    NUMERIC,
    Kind,
    Mask,
    Operand,
    Scalar,
    Tensor,
    native,
    pointwise,
)
from .._symbols import pick, vector
from ._pointwise_kinds import EITHER, internal


@pointwise()
def add(input: Operand, other: Operand) -> Tensor:
    """`input + alpha * other`."""
    return input + other


add.derivative(input=lambda grad: grad, other=lambda grad: grad)


@pointwise(name="add")
def add_scaled(input: Operand, other: Operand, *, alpha: Scalar) -> Tensor:
    return pick(vector.multiply_add(other, alpha, input), boolean=input | (alpha & other))


add_scaled.derivative(input=lambda grad: grad, other=lambda grad, alpha: grad * alpha.conj())


@pointwise(categories=NUMERIC, refuses_bools=True, aliases=("subtract",))
def sub(input: Operand, other: Operand) -> Tensor:
    """`input - alpha * other`."""
    return input - other


sub.derivative(input=lambda grad: grad, other=lambda grad: -grad)


@pointwise(name="sub", categories=NUMERIC, refuses_bools=True)
def sub_scaled(input: Operand, other: Operand, *, alpha: Scalar) -> Tensor:
    return vector.multiply_add(other, -alpha, input)


sub_scaled.derivative(input=lambda grad: grad, other=lambda grad, alpha: -grad * alpha.conj())


@pointwise(aliases=("multiply",))
def mul(input: Operand, other: Operand) -> Tensor:
    """`input * other`."""
    return pick(input * other, boolean=input & other)


mul.derivative(
    input=lambda grad, other: grad * other.conj(), other=lambda grad, input: grad * input.conj()
)


@pointwise(categories=INEXACT, integers_to_float=True, node_name="DivBackward0")
def true_divide(input: Operand, other: Operand) -> Tensor:
    """`input / other`, in floating point even for integers."""
    return input / other


true_divide.derivative(
    input=lambda grad, other: grad / other.conj(),
    other=lambda grad, input, other: -grad * (input / other / other).conj(),
)


# For `number / tensor`, after which PyTorch lets both the tensor and the result be written to.
@internal(name="true_divide", cpp_name="number_over", categories=INEXACT, node_name="DivBackward0")
def number_over(number: Operand, other: Operand) -> Tensor:
    return number / other


number_over.derivative(other=lambda grad, number, other: -grad * (number / other / other).conj())
number_over.fallback(
    other=lambda grad, number, result: (
        -grad * (result * (result / vector.where(number == 0, 1, number))).conj()
    )
)


@pointwise(categories=NUMERIC, aliases=("negative",), inplace_function=True, out="exact")
def neg(input: Tensor) -> Tensor:
    """`-input`."""
    return -input


neg.derivative(input=lambda grad: -grad)


@pointwise(categories=("complex",), function=False, method=False)
def conjugated(input: Tensor) -> Tensor:
    return input.conj()


conjugated.derivative(input=lambda grad: grad.conj())


@native(destination=True, inplace=True, inplace_function=True, out="exact", kind=Kind.Elementwise)
def conj_physical(input: Tensor) -> Tensor:
    """The complex conjugate, computed now. A real tensor is returned as it is."""


@pointwise(function=False, method=False, inplace=False)
def where(condition: Mask, input: Operand, other: Operand) -> Tensor:
    return vector.where(condition, input, other)


where.derivative(
    input=lambda grad, condition: vector.where(condition, grad, 0),
    other=lambda grad, condition: vector.where(condition, 0, grad),
)


@pointwise(categories=INTEGRAL, needs_tensor=EITHER)
def bitwise_and(input: Operand, other: Operand) -> Tensor:
    """`input & other`."""
    return input & other


@pointwise(categories=INTEGRAL, needs_tensor=EITHER)
def bitwise_or(input: Operand, other: Operand) -> Tensor:
    """`input | other`."""
    return input | other


@pointwise(categories=INTEGRAL, needs_tensor=EITHER)
def bitwise_xor(input: Operand, other: Operand) -> Tensor:
    """`input ^ other`."""
    return input ^ other


@pointwise(categories=INTEGRAL, out="exact")
def bitwise_not(input: Tensor) -> Tensor:
    """`~input`, which for bools is logical negation."""
    return pick(~input, boolean=input == 0)

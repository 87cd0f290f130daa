"""Several steps of arithmetic in one pass."""

from __future__ import annotations

from math import inf

from .._declare import (
    INEXACT,
    NUMERIC,
    Kind,
    Operand,
    Scalar,
    Tensor,
    native,
    pointwise,
)
from .._symbols import declared, seldom, vector
from ._pointwise_kinds import choosing, internal, private

KERNEL_HEADERS = ["simd/complex_math.h"]


@pointwise(categories=NUMERIC)
def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Scalar = 1) -> Tensor:
    """`input + value * tensor1 * tensor2`."""
    return vector.multiply_add(value * tensor1, tensor2, input)


addcmul.derivative(
    input=lambda grad: grad,
    tensor1=lambda grad, tensor2, value: grad * (tensor2 * value).conj(),
    tensor2=lambda grad, tensor1, value: grad * (tensor1 * value).conj(),
)


@pointwise(categories=INEXACT)
def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Scalar = 1) -> Tensor:
    """`input + value * tensor1 / tensor2`."""
    return input + value * tensor1 / tensor2


addcdiv.derivative(
    input=lambda grad: grad,
    tensor1=lambda grad, tensor2, value: grad * (value / tensor2).conj(),
    tensor2=lambda grad, tensor1, tensor2, value: (
        -grad * (value * tensor1 / tensor2 / tensor2).conj()
    ),
)


@choosing()
def lerp(input: Tensor, end: Tensor, weight: Operand) -> Tensor:
    """`input + weight * (end - input)`, which is exactly `end` for a weight of 1."""


@internal(name="lerp", cpp_name="interpolated", categories=INEXACT)
def interpolated(input: Tensor, end: Tensor, weight: Operand) -> Tensor:
    is_near = weight.abs() < 0.5
    step = vector.where(is_near, weight, weight - 1)
    return vector.multiply_add(step, end - input, vector.where(is_near, input, end))


interpolated.derivative(
    input=lambda grad, weight: grad * (1 - weight).conj(),
    end=lambda grad, weight: grad * weight.conj(),
    weight=lambda grad, input, end: grad * (end - input).conj(),
)


@private(name="_between", node_name="LerpBackward1")
def between(low: Tensor, high: Tensor, weight: Operand) -> Tensor:
    """`lerp` for a weight from 0 to 1, where the ends may be infinite or too far apart."""
    mixture = vector.where(weight == 0, low, (1 - weight) * low + weight * high)
    return seldom(~((high - low).abs() < inf), mixture, declared.interpolated(low, high, weight))


between.derivative(
    low=lambda grad, weight: grad * (1 - weight),
    high=lambda grad, weight: grad * weight,
    weight=lambda grad, low, high: grad * vector.where(low == high, 0, high - low),
)


@choosing(method=False, inplace=False, out=False)
def rsub(input: Tensor, other: Operand, alpha: Scalar | None = None) -> Tensor:
    """`other - alpha * input`."""


@native(lazy_bits=True, kind=Kind.Elementwise)
def positive(input: Tensor) -> Tensor:
    """`+input`, which is the tensor itself."""

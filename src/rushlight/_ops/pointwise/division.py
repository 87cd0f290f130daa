"""Rounding, and the divisions that round."""

from __future__ import annotations

from functools import partial

from .._declare import (
    FLOATING,
    Operand,
    Scalar,
    Tensor,
    pointwise,
)
from .._symbols import lanewise, pick, vector
from ._pointwise_kinds import EITHER, ORDERED, choosing, internal

KERNEL_HEADERS = ["simd/rounding.h"]

rounding = partial(pointwise, categories=ORDERED, inplace_function=True, out="exact")
dividing = partial(internal, categories=ORDERED)


@rounding()
def floor(input: Tensor) -> Tensor:
    """The largest whole number that is not above `input`."""
    return pick(input.floor(), integer=input)


@rounding()
def ceil(input: Tensor) -> Tensor:
    """The smallest whole number that is not below `input`."""
    return pick(input.ceil(), integer=input)


@rounding(aliases=("fix",))
def trunc(input: Tensor) -> Tensor:
    """`input` without its fraction."""
    return pick(input.trunc(), integer=input)


@rounding()
def round(input: Tensor) -> Tensor:
    """The nearest whole number, or multiple of `10 ** -decimals`. Halves go to the even one."""
    return pick(input.round(), integer=input)


@choosing(name="round", cpp_name="round_to_decimals", inplace_function=True, out="exact")
def round_to_decimals(input: Tensor, *, decimals: int) -> Tensor: ...


@internal(name="round", cpp_name="round_scaled", categories=FLOATING, node_name="RoundBackward1")
def round_scaled(input: Tensor, up: Scalar, down: Scalar) -> Tensor:
    return (input * up / down).round() * down / up


@rounding(categories=FLOATING)
def frac(input: Tensor) -> Tensor:
    """`input - trunc(input)`."""
    return input - input.trunc()


floor.derivative(input=lambda: 0)
ceil.derivative(input=lambda: 0)
trunc.derivative(input=lambda: 0)
round.derivative(input=lambda: 0)
round_scaled.derivative(input=lambda: 0)
frac.derivative(input=lambda grad: grad)


@choosing(aliases=("divide",))
def div(input: Operand, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    """`input / other`, rounded if `rounding_mode` is "trunc" or "floor"."""


@choosing()
def floor_divide(input: Operand, other: Operand) -> Tensor:
    """`input // other`, as in Python."""


@choosing(needs_tensor=EITHER)
def remainder(input: Operand, other: Operand) -> Tensor:
    """`input % other`, which has the sign of `other`, as in Python."""


@choosing()
def fmod(input: Tensor, other: Operand) -> Tensor:
    """The remainder that has the sign of `input`, as in C."""


def _divided(name: str, input: Tensor, other: Tensor) -> Tensor:
    return pick(getattr(vector, name)(input, other), integer=getattr(lanewise, name)(input, other))


@dividing(name="div", cpp_name="truncated_quotient", node_name="DivBackward2")
def truncated_quotient(input: Operand, other: Operand) -> Tensor:
    return _divided("truncated_quotient", input, other)


@dividing(name="floor_divide", cpp_name="floored_quotient", node_name="DivBackward2")
def floored_quotient(input: Operand, other: Operand) -> Tensor:
    return _divided("floored_quotient", input, other)


@dividing(name="fmod", cpp_name="truncated_remainder")
def truncated_remainder(input: Operand, other: Operand) -> Tensor:
    return _divided("truncated_remainder", input, other)


@dividing(name="remainder", cpp_name="floored_remainder")
def floored_remainder(input: Operand, other: Operand) -> Tensor:
    return _divided("floored_remainder", input, other)


truncated_quotient.derivative(input=lambda: 0, other=lambda: 0)
floored_quotient.derivative(input=lambda: 0, other=lambda: 0)
truncated_remainder.derivative(
    input=lambda grad: grad,
    other=lambda grad, input, other: -grad * input.truncated_quotient(other),
)
floored_remainder.derivative(
    input=lambda grad: grad, other=lambda grad, input, other: -grad * input.floored_quotient(other)
)

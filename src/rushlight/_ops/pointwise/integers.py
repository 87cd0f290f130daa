"""Shifts and divisors."""

from __future__ import annotations

from functools import partial

from .._declare import Operand, Tensor, pointwise
from .._symbols import lanewise
from ._pointwise_kinds import EITHER

KERNEL_HEADERS = ["simd/integers.h"]

on_integers = partial(pointwise, categories=("integer",))


@on_integers(needs_tensor=EITHER)
def bitwise_left_shift(input: Operand, other: Operand) -> Tensor:
    """`input << other`, or 0 if `other` is negative or beyond the dtype's width."""
    return lanewise.shift_left(input, other)


@on_integers(needs_tensor=EITHER)
def bitwise_right_shift(input: Operand, other: Operand) -> Tensor:
    """`input >> other`, or the sign if `other` is negative or beyond the dtype's width."""
    return lanewise.shift_right(input, other)


@on_integers(inplace_function=True)
def gcd(input: Tensor, other: Tensor) -> Tensor:
    """The greatest common divisor, which is 0 for two zeros."""
    return lanewise.gcd(input, other)


@on_integers(inplace_function=True)
def lcm(input: Tensor, other: Tensor) -> Tensor:
    """The least common multiple, which is 0 if either number is."""
    return lanewise.lcm(input, other)

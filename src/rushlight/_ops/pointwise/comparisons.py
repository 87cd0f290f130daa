"""Elementwise comparisons."""

from __future__ import annotations

from functools import partial

from .._declare import (
    REAL,
    Operand,
    Tensor,
    pointwise,
)

comparing = partial(pointwise, returns_bool=True, needs_tensor=("input",))


@comparing()
def eq(input: Operand, other: Operand) -> Tensor:
    """`input == other`, as a bool tensor."""
    return input == other


@comparing(aliases=("not_equal",))
def ne(input: Operand, other: Operand) -> Tensor:
    """`input != other`, as a bool tensor."""
    return input != other


@comparing(categories=REAL, aliases=("less",))
def lt(input: Operand, other: Operand) -> Tensor:
    """`input < other`, as a bool tensor."""
    return input < other


@comparing(categories=REAL, aliases=("less_equal",))
def le(input: Operand, other: Operand) -> Tensor:
    """`input <= other`, as a bool tensor."""
    return input <= other


@comparing(categories=REAL, aliases=("greater",))
def gt(input: Operand, other: Operand) -> Tensor:
    """`input > other`, as a bool tensor."""
    return input > other


@comparing(categories=REAL, aliases=("greater_equal",))
def ge(input: Operand, other: Operand) -> Tensor:
    """`input >= other`, as a bool tensor."""
    return input >= other

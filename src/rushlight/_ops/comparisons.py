"""Elementwise comparisons."""

from __future__ import annotations

from ._declare import REAL, Operand, Tensor, pointwise


@pointwise(returns_bool=True)
def eq(input: Operand, other: Operand) -> Tensor:
    """`input == other`, as a bool tensor."""
    return input == other


@pointwise(returns_bool=True, aliases=("not_equal",))
def ne(input: Operand, other: Operand) -> Tensor:
    """`input != other`, as a bool tensor."""
    return input != other


@pointwise(categories=REAL, returns_bool=True, aliases=("less",))
def lt(input: Operand, other: Operand) -> Tensor:
    """`input < other`, as a bool tensor."""
    return input < other


@pointwise(categories=REAL, returns_bool=True, aliases=("less_equal",))
def le(input: Operand, other: Operand) -> Tensor:
    """`input <= other`, as a bool tensor."""
    return input <= other


@pointwise(categories=REAL, returns_bool=True, aliases=("greater",))
def gt(input: Operand, other: Operand) -> Tensor:
    """`input > other`, as a bool tensor."""
    return input > other


@pointwise(categories=REAL, returns_bool=True, aliases=("greater_equal",))
def ge(input: Operand, other: Operand) -> Tensor:
    """`input >= other`, as a bool tensor."""
    return input >= other

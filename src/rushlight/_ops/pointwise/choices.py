"""Operations whose result is one of their operands: `where`, `masked_fill` and the clamps."""

from __future__ import annotations

from functools import partial

from .._declare import (
    REAL,
    Kind,
    Operand,
    Tensor,
    native,
)
from .._symbols import vector
from ._pointwise_kinds import choosing, internal

clamping = partial(choosing, inplace_function=True)
bounding = partial(internal, name="clamp", categories=REAL, slopes_round_numbers=True)


@choosing(name="where", cpp_name="choose", method=False, inplace=False)
def choose(condition: Tensor, input: Operand, other: Operand) -> Tensor:
    """`input` where `condition` holds and `other` elsewhere.

    With only a condition, the indices at which it holds: a tensor for each dimension.
    """


@native(name="where", cpp_name="indices_where", method=False, kind=Kind.ReadsData)
def indices_where(condition: Tensor) -> tuple[Tensor, ...]: ...


@choosing(name="where", cpp_name="keep_where", function=False, inplace=False)
def keep_where(input: Tensor, condition: Tensor, other: Operand) -> Tensor:
    """This tensor where `condition` holds and `other` elsewhere."""


@choosing(out=False, unmapped=("value",))
def masked_fill(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """`input` with `value`, a number or a tensor without dimensions, where `mask` holds."""


@clamping(aliases=("clip",))
def clamp(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """`input` raised to `min`, then lowered to `max`. NaN stays NaN."""


@clamping()
def clamp_min(input: Tensor, min: Operand) -> Tensor:
    """`input` raised to `min`."""


@clamping()
def clamp_max(input: Tensor, max: Operand) -> Tensor:
    """`input` lowered to `max`."""


@bounding(cpp_name="bounded", node_name="ClampBackward1")
def bounded(input: Tensor, low: Operand, high: Operand) -> Tensor:
    return input.maximum(low).minimum(high)


bounded.derivative(
    input=lambda grad, input, low, high: vector.where((input >= low) & (input <= high), grad, 0),
    low=lambda grad, input, low, high: vector.where((input < low) & (low < high), grad, 0),
    high=lambda grad, input, low, high: vector.where((input > high) | (high < low), grad, 0),
)


@bounding(cpp_name="bounded_below", node_name="ClampMinBackward0")
def bounded_below(input: Tensor, low: Operand) -> Tensor:
    return input.maximum(low)


bounded_below.derivative(
    input=lambda grad, input, low: vector.where(input >= low, grad, 0),
    low=lambda grad, input, low: vector.where(input < low, grad, 0),
)


@bounding(cpp_name="bounded_above", node_name="ClampMaxBackward0")
def bounded_above(input: Tensor, high: Operand) -> Tensor:
    return input.minimum(high)


bounded_above.derivative(
    input=lambda grad, input, high: vector.where(input <= high, grad, 0),
    high=lambda grad, input, high: vector.where(input > high, grad, 0),
)

"""What the formulas of distributions and losses share.

A derivative must stay finite on both sides of a `where`, or its own derivative is NaN. So these
helpers replace an operand, and never a result alone.
"""

from __future__ import annotations

from collections.abc import Callable
from math import inf
from typing import Any

from .._declare import FLOATING, Tensor, pointwise
from .._symbols import vector

where = vector.where


def formula(definition: Callable[..., Any]) -> Any:
    """Declare a real pointwise operation that `_C` has under its name with an underscore."""
    name = definition.__name__
    forms: dict[str, Any] = dict(public=False, method=False, inplace=False, out=False)
    kinds: dict[str, Any] = dict(categories=FLOATING, integers_to_float=True)
    return pointwise(name=f"_{name}", cpp_name=name, **forms, **kinds)(definition)


def nonzero(x: Tensor) -> Tensor:
    """`x`, with 1 in place of 0."""
    return where(x == 0, 1, x)


def finite(x: Tensor) -> Tensor:
    """`x`, with 0 in place of an infinity."""
    return where(x.abs() == inf, 0, x)


def over(count: Tensor, chance: Tensor) -> Tensor:
    """The slope of `count * log(chance)`, which is taken as flat at a chance of zero."""
    return where(chance == 0, 0, count) / nonzero(chance)


def times(weight: Tensor, logarithm: Tensor) -> Tensor:
    """The product, where no weight on an infinity gives zero."""
    return weight * where((weight == 0) & (logarithm.abs() == inf), 0, logarithm)


def minus_size(x: Tensor) -> Tensor:
    """`-abs(x)`, but with a slope at zero, so that what is smooth there keeps its curvature."""
    return where(x > 0, -x, x)

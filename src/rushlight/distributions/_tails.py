"""The `cdf` and `icdf` of draws whose order a transform may have reversed.

Reversal makes the upper tail the lower, and `1 - cdf` has no digits there. Families are matched
exactly, since a subclass may have another `cdf`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import rushlight as torch
from rushlight import Tensor
from rushlight._C import _cauchy_quantile, _laplace_cdf, _laplace_quantile, ndtr, ndtri

from .cauchy import Cauchy
from .exponential import Exponential
from .gamma import Gamma
from .laplace import Laplace
from .normal import Normal

# 1 where the order is kept, and -1 where it is reversed.
Direction: TypeAlias = Tensor | int
Function: TypeAlias = Callable[[Tensor], Tensor]

# At location 0 and scale 1.
_SYMMETRIC: dict[type, tuple[Function, Function]] = {
    Normal: (ndtr, ndtri),
    Laplace: (_laplace_cdf, _laplace_quantile),
    Cauchy: (lambda z: torch.ones_like(z).atan2(-z) / torch.pi, _cauchy_quantile),
}


def _is_kept(direction: Direction) -> bool:
    return not isinstance(direction, Tensor) and direction > 0


def _either(direction: Direction, kept: Tensor, reversed_: Tensor) -> Tensor:
    if isinstance(direction, Tensor):
        return reversed_.where(direction < 0, kept)
    return kept if direction > 0 else reversed_


def _complemented(direction: Direction, chance: Tensor) -> Tensor:
    """`chance`, or one less it where the order is reversed."""
    return chance if _is_kept(direction) else _either(direction, chance, 1 - chance)


def _chance_towards(base: Any, direction: Direction, value: Tensor) -> Tensor:
    """The chance of a draw at most `value`, or at least it where the order is reversed."""
    if _is_kept(direction):
        return base.cdf(value)
    if functions := _SYMMETRIC.get(type(base)):
        return functions[0](direction * (value - base.loc) / base.scale)
    if type(base) is Exponential:
        log_above = -base.rate * value
        return _either(direction, -log_above.expm1(), log_above.exp())
    if type(base) is Gamma and not isinstance(direction, Tensor):
        return base.concentration.igammac(base.rate * value)
    return _complemented(direction, base.cdf(value))


def _quantile_towards(base: Any, direction: Direction, chance: Tensor) -> Tensor:
    """The inverse of `chance_towards`."""
    if _is_kept(direction):
        return base.icdf(chance)
    if functions := _SYMMETRIC.get(type(base)):
        return base.loc + direction * base.scale * functions[1](chance)
    if type(base) is Exponential:
        return -_either(direction, (-chance).log1p(), chance.log()) / base.rate
    return base.icdf(_complemented(direction, chance))

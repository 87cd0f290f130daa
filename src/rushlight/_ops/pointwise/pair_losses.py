"""The loss of one element, for the decomposition of `_pair_loss`, with the slopes of its kernel."""

from __future__ import annotations

from math import inf

from .._declare import Scalar, Tensor
from ._statistical import formula, minus_size, nonzero, times, where

KERNEL_HEADERS = ["simd/math.h"]


def _at_least(x: Tensor, least: Scalar) -> Tensor:
    return where(x < least, least, x)


@formula
def rounded_abs(gap: Tensor, width: Scalar, unit: Scalar) -> Tensor:
    """Huber's loss over `unit`: a parabola within `width` of zero, and straight lines beyond."""
    size = gap.abs()
    return where(size < width, size * (size / unit) * 0.5, (size - width * 0.5) * (width / unit))


rounded_abs.derivative(
    gap=lambda grad, gap, width, unit: (
        grad * (where(gap > width, width, _at_least(gap, -width)) / unit)
    )
)


@formula
def binary_loss(chance: Tensor, target: Tensor, least: Scalar) -> Tensor:
    """Binary cross entropy, whose slope stays finite with room for a weight.

    It divides by no less than `least`. At a chance of 0 or 1 it is the limit if the target agrees,
    and otherwise 1e12 times the gap.
    """
    of_failure, of_success = _at_least((-chance).log1p(), -100), _at_least(chance.log(), -100)
    return (target - 1) * of_failure - target * of_success


def _slope_in_chance(grad: Tensor, chance: Tensor, target: Tensor, least: Scalar) -> Tensor:
    gap, variance = chance - target, chance * (1 - chance)
    at_ends = where(gap == 0, 1 - 2 * chance, gap * 1e12)
    return grad * where(variance == 0, at_ends, gap / _at_least(nonzero(variance), least))


def _slope_in_target(grad: Tensor, chance: Tensor) -> Tensor:
    is_end = (chance == 0) | (chance == 1)
    inside = where(is_end, 0.5, chance)
    logit = where(is_end, 200 * chance - 100, (inside / (1 - inside)).log())
    return -grad * _at_least(logit, -100)


binary_loss.derivative(chance=_slope_in_chance, target=_slope_in_target)


@formula
def logistic_loss(logit: Tensor, target: Tensor) -> Tensor:
    """Binary cross entropy of a sigmoid. No mass on the side that a mask forbids costs nothing."""
    opposed = where(logit > 0, 1 - target, target)
    return times(opposed, logit.abs()) + minus_size(logit).exp().log1p()


def _excess_chance(logit: Tensor, target: Tensor) -> Tensor:
    odds = minus_size(logit).exp()
    smaller = odds / (odds + 1)
    return where(logit > 0, (1 - target) - smaller, smaller - target)


logistic_loss.derivative(
    logit=lambda grad, logit, target: grad * _excess_chance(logit, target),
    # A masked logit that its target agrees with gives the target no gradient either.
    target=lambda grad, logit, target: (
        -times(grad, where((_excess_chance(logit, target) == 0) & (logit.abs() == inf), 0, logit))
    ),
)

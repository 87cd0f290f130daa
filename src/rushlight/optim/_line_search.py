"""A line search for the strong Wolfe conditions (Nocedal and Wright, algorithms 3.5 and 3.6)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from .._C import Tensor

SUFFICIENT_DECREASE, CURVATURE = 1e-4, 0.9
SMALLEST_CHANGE = 1e-9


class _Point(NamedTuple):
    """The function at one distance along the line."""

    distance: Any
    loss: float
    gradient: Tensor
    # A tensor, so that dividing by zero gives a value that the bounds then replace.
    slope: Tensor


def _cubic_minimum(a: _Point, b: _Point, lowest: Any, highest: Any) -> Any:
    """Where, within bounds, the cubic with the values and slopes of two points is least."""
    if a.distance == b.distance:
        return (lowest + highest) / 2
    if a.distance > b.distance:
        a, b = b, a
    bend = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.distance - b.distance)
    discriminant = bend * bend - a.slope * b.slope
    if not discriminant >= 0:
        return (lowest + highest) / 2
    root = discriminant.sqrt()
    fraction = (b.slope + root - bend) / (b.slope - a.slope + 2 * root)
    return min(max(b.distance - (b.distance - a.distance) * fraction, lowest), highest)


class _StrongWolfe:
    """Searches from `start`, calling `probe(distance)` up to `budget` times after the first."""

    def __init__(
        self, probe: Callable[[Any], _Point], start: _Point, reach: Tensor, budget: int
    ) -> None:
        self.probe, self.start, self.budget = probe, start, budget
        self.reach = reach  # the largest change in a parameter for a distance of one

    def _falls_short(self, point: _Point) -> Any:
        return (
            point.loss > self.start.loss + SUFFICIENT_DECREASE * point.distance * self.start.slope
        )

    def _is_flat(self, point: _Point) -> Any:
        return abs(point.slope) <= -CURVATURE * self.start.slope

    def search(self, distance: Any) -> _Point:
        """Widens the step until it is acceptable, or has passed one that is."""
        previous, point = self.start, self.probe(distance)
        for spent in range(self.budget):
            if self._falls_short(point) or (spent > 1 and point.loss >= previous.loss):
                return self._narrow(previous, point, self.budget - spent)
            if self._is_flat(point):
                return point
            if point.slope >= 0:
                return self._narrow(previous, point, self.budget - spent)
            nearest = point.distance + 0.01 * (point.distance - previous.distance)
            previous, point = (
                point,
                self.probe(_cubic_minimum(previous, point, nearest, point.distance * 10)),
            )
        return self._narrow(self.start, point, 0)

    def _narrow(self, first: _Point, second: _Point, budget: int) -> _Point:
        best, other = (first, second) if first.loss <= second.loss else (second, first)
        was_near_an_end = False
        for _ in range(budget):
            left, right = sorted((best.distance, other.distance))
            if (right - left) * self.reach < SMALLEST_CHANGE:
                break
            distance, margin = _cubic_minimum(best, other, left, right), 0.1 * (right - left)
            is_near_an_end = min(right - distance, distance - left) < margin
            # One try close to an end is allowed, but not two in a row, nor one on the end itself.
            if is_near_an_end and (was_near_an_end or not left < distance < right):
                distance = right - margin if right - distance < distance - left else left + margin
                is_near_an_end = False
            was_near_an_end = is_near_an_end
            point = self.probe(distance)
            if self._falls_short(point) or point.loss >= best.loss:
                best, other = (best, point) if best.loss <= point.loss else (point, best)
            elif self._is_flat(point):
                return point
            else:
                has_passed = point.slope * (other.distance - best.distance) >= 0
                best, other = point, best if has_passed else other
        return best

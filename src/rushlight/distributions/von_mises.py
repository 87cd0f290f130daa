"""The von Mises distribution: the normal distribution's counterpart on a circle."""

from __future__ import annotations

from math import pi
from typing import Any, Self

import rushlight as torch
from rushlight import Tensor
from rushlight._C import _von_mises_log_prob, i0e, i1e
from rushlight._dispatch.conditions import anywhere as _anywhere

from . import constraints
from ._shared import _NO_SHAPE, _expanded, _forwarded, _Parameter, _Shape
from .distribution import Distribution
from .utils import broadcast_all, lazy_property

__all__ = ["VonMises"]

# From here on, 1 - I1 / I0 is better known from its series than from the two functions.
_SHARP = 3e3


def _envelope_gap(concentration: Tensor) -> Tensor:
    """`r - 1`, for the wrapped Cauchy density `1 / (r - cos(x))` that is the tightest envelope."""
    # r = s + sqrt(1 + s**2), as Best and Fisher (1979) found.
    s = 0.5 / concentration
    return s + s * (s / (s.hypot(torch.ones_like(s)) + 1))


def _draw_deviations(concentration: Tensor, shape: _Shape) -> Tensor:
    """Angles about zero, by rejection. A seed's draws depend on the order that is kept here.

    Each round takes three uniforms for every element, and rounds go on until all have had a
    proposal accepted. An element keeps the last of those.
    """
    gap = _envelope_gap(concentration)
    narrowing, least = (gap / (gap + 2)).sqrt(), concentration * gap
    deviations = concentration.new_zeros(shape)
    is_waiting = torch.ones_like(deviations, dtype=torch.bool)
    while _anywhere(is_waiting):
        turn, trial, coin = concentration.new_empty((3, *shape)).uniform_().unbind()
        # The tangent of the half angle keeps its digits however narrow the peak is.
        half = (narrowing * (turn * (pi / 2)).tan()).atan()
        # Density over envelope is c * exp(1 - c), where c = concentration * (r - cos(x)).
        c = least.addcmul(concentration, half.sin().square(), value=2)
        # NaN is not rejected, so an invalid parameter ends the loop.
        is_rejected = trial > c * (1 - c).exp()
        deviations = deviations.where(is_rejected, (2 * half).copysign(coin - 0.5))
        is_waiting = is_waiting & is_rejected
    return deviations


class VonMises(Distribution):
    """Angles in radians, with a density in proportion to `exp(concentration * cos(x - loc))`.

    Draws lie in [-pi, pi).
    """

    arg_constraints = {"loc": constraints.real, "concentration": constraints.positive}
    support = constraints.real
    has_rsample = False
    mean = mode = _forwarded("loc")

    def __init__(
        self, loc: _Parameter, concentration: _Parameter, validate_args: bool | None = None
    ) -> None:
        self.loc, self.concentration = broadcast_all(loc, concentration)
        super().__init__(self.loc.shape, validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(self, VonMises, batch_shape, _instance, "loc concentration")

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        # The slope of log(i0e) is a difference of nearly equal Bessel functions.
        concentration = self.concentration
        log_i0e = i0e(concentration.double()).log().to(self._dtype)
        return _von_mises_log_prob(value - self.loc, concentration, log_i0e)

    def sample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        with torch.no_grad():
            deviations = _draw_deviations(self._concentration, self._extended_shape(sample_shape))
            return ((self._loc + deviations + pi).remainder(2 * pi) - pi).to(self._dtype)

    @lazy_property
    def variance(self) -> Tensor:
        """The circular variance: one less the length of the mean unit vector."""
        concentration = self._concentration
        step = 0.5 / concentration.clamp(min=_SHARP)
        series = step * (1 + step * (0.5 + step * (1 + step * 3.125)))
        exact = 1 - i1e(concentration) / i0e(concentration)
        return exact.where(concentration < _SHARP, series).to(self._dtype)

    @property
    def _dtype(self) -> torch.dtype:
        return torch.result_type(self.loc, 1.0)

    # Sampling works in float64. These are not kept, since an optimizer may write to the parameters.

    @property
    def _loc(self) -> Tensor:
        return self.loc.double()

    @property
    def _concentration(self) -> Tensor:
        return self.concentration.double()

    @property
    def _proposal_r(self) -> Tensor:
        return 1 + _envelope_gap(self._concentration)

"""The von Mises distribution."""

from __future__ import annotations

import math
from math import nan
from typing import Any, Self

import rushlight as torch
from rushlight import Tensor

from . import constraints
from ._shared import LOG_TWO_PI, NO_SHAPE, Parameter, Shape, expanded, forwarded
from .distribution import Distribution
from .utils import broadcast_all, lazy_property

__all__ = ["VonMises"]


def _log_modified_bessel_fn(x: Tensor, order: int = 0) -> Tensor:
    if order not in (0, 1):
        raise ValueError(f"the order of the Bessel function must be 0 or 1, but got {order}")
    return x + (torch.special.i1e(x) if order else torch.special.i0e(x)).log()


def _rejection_sample(loc: Tensor, concentration: Tensor, proposal_r: Tensor, x: Tensor) -> Tensor:
    """Best and Fisher, "Efficient simulation of the von Mises distribution", 1979."""
    # No draw would ever be accepted for these.
    is_done = ~(proposal_r.isfinite() & (concentration > 0)).expand(x.shape)
    x = torch.full_like(x, nan)
    while not is_done.all():
        angle, height, side = x.new_empty((3, *x.shape)).uniform_().unbind()
        z = (math.pi * angle).cos()
        cosine = (1 + proposal_r * z) / (proposal_r + z)
        c = concentration * (proposal_r - cosine)
        is_accepted = (c * (2 - c) > height) | ((c / height).log() + 1 >= c)
        # Only rounding gives this, where the spread is below what the proposal can resolve.
        is_accepted = is_accepted | (c <= 0)
        x = torch.where(is_accepted, (side - 0.5).sign() * cosine.clamp(-1, 1).acos(), x)
        is_done = is_done | is_accepted
    return (x + math.pi + loc) % (2 * math.pi) - math.pi


class VonMises(Distribution):
    """A distribution of angles in radians, which gathers around `loc` as `concentration` grows."""

    arg_constraints = {"loc": constraints.real, "concentration": constraints.positive}
    support = constraints.real
    has_rsample = False
    mean = mode = forwarded("loc")

    def __init__(
        self, loc: Parameter, concentration: Parameter, validate_args: bool | None = None
    ) -> None:
        self.loc, self.concentration = broadcast_all(loc, concentration)
        super().__init__(self.loc.shape, validate_args=validate_args)

    def expand(self, batch_shape: Shape, _instance: Any = None) -> Self:
        return expanded(self, VonMises, batch_shape, _instance, "loc concentration")

    @lazy_property
    def variance(self) -> Tensor:
        """The circular variance."""
        return 1 - torch.special.i1e(self.concentration) / torch.special.i0e(self.concentration)

    @lazy_property
    def _loc(self) -> Tensor:
        return self.loc.double()

    @lazy_property
    def _concentration(self) -> Tensor:
        return self.concentration.double()

    @lazy_property
    def _proposal_r(self) -> Tensor:
        kappa = self._concentration
        tau = 1 + (1 + 4 * kappa.square()).sqrt()
        rho = (tau - (2 * tau).sqrt()) / (2 * kappa)
        # The exact form cancels for small concentrations.
        return torch.where(kappa < 1e-5, 1 / kappa + kappa, (1 + rho.square()) / (2 * rho))

    def sample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        with torch.no_grad():
            angles = self._loc.new_empty(self._extended_shape(sample_shape))
            angles = _rejection_sample(self._loc, self._concentration, self._proposal_r, angles)
            return angles.to(self.loc.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        normalizer = LOG_TWO_PI + _log_modified_bessel_fn(self.concentration)
        return self.concentration * (value - self.loc).cos() - normalizer

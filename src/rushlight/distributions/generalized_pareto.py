"""The generalized Pareto distribution."""

from __future__ import annotations

from math import inf, nan
from typing import Any, Self

import rushlight as torch
from rushlight import Tensor
from rushlight._C import _log1mexp, _log_exprel

from . import constraints
from ._shared import _NO_SHAPE, _expanded, _forwarded, _Parameter, _Shape
from .distribution import Distribution
from .utils import broadcast_all

__all__ = ["GeneralizedPareto"]


class GeneralizedPareto(Distribution):
    """The distribution of excesses over `loc`, whose tail is heavier the larger `concentration` is.

    A concentration of zero gives the exponential distribution, and a negative one an upper bound.
    """

    arg_constraints = {
        "loc": constraints.real,
        "scale": constraints.positive,
        "concentration": constraints.real,
    }
    has_rsample = True
    mode = _forwarded("loc")

    def __init__(
        self,
        loc: _Parameter,
        scale: _Parameter,
        concentration: _Parameter,
        validate_args: bool | None = None,
    ) -> None:
        self.loc, self.scale, self.concentration = broadcast_all(loc, scale, concentration)
        super().__init__(self.loc.shape, validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(self, GeneralizedPareto, batch_shape, _instance, "loc scale concentration")

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> constraints.Constraint:
        return constraints.interval(
            self.loc,
            torch.where(self.concentration < 0, self.loc - self.scale / self.concentration, inf),
        )

    @property
    def mean(self) -> Tensor:
        exists = self.concentration < 1
        return torch.where(
            exists, self.loc + self.scale / torch.where(exists, 1 - self.concentration, 1), nan
        )

    @property
    def variance(self) -> Tensor:
        exists = self.concentration < 0.5
        shape = torch.where(exists, self.concentration, 0)
        return torch.where(exists, (self.scale / (1 - shape)).square() / (1 - 2 * shape), nan)

    def rsample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        return self.icdf(self.loc.new_empty(self._extended_shape(sample_shape)).uniform_())

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        # At -1 the density is flat, even at the upper bound, where the hazard is infinite.
        is_undefined = (self.concentration == -1) & (self._z(value) == 1)
        hazard = self._cumulative_hazard(torch.where(is_undefined, self.loc, value))
        return -self.scale.log() - (1 + self.concentration) * hazard

    def log_survival_function(self, value: Tensor) -> Tensor:
        """The logarithm of the chance of a draw above `value`."""
        if self._validate_args:
            self._validate_sample(value)
        return -self._cumulative_hazard(value)

    def log_cdf(self, value: Tensor) -> Tensor:
        """The logarithm of `cdf`."""
        return _log1mexp(self.log_survival_function(value))

    def cdf(self, value: Tensor) -> Tensor:
        return -self.log_survival_function(value).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        # expm1(shape * hazard) / shape, in a form that passes smoothly through a shape of zero.
        is_top, shape = value == 1, self.concentration
        hazard = -(-value.masked_fill(is_top, 0)).log1p()
        z = hazard * _log_exprel(shape * hazard, 0).exp()
        bound = -1 / shape.where(is_top & (shape < 0), -0.0)
        return self.loc + self.scale * bound.where(is_top, z)

    def entropy(self) -> Tensor:
        return self.scale.log() + self.concentration + 1

    def _z(self, x: Tensor) -> Tensor:
        return (x - self.loc) / self.scale

    def _cumulative_hazard(self, value: Tensor) -> Tensor:
        """`log1p(shape * z) / shape`, likewise."""
        z = self._z(value)
        hazard = z / _log_exprel((self.concentration * z).log1p(), 0).exp()
        return z.where(z == inf, hazard)

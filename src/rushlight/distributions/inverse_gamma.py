"""The inverse gamma distribution."""

from __future__ import annotations

from typing import Any, Self

from rushlight import Tensor
from rushlight._C import _gamma_entropy, _gamma_remainder, _inverse_gamma_log_prob

from . import constraints
from ._shared import _expanded, _forwarded, _Parameter, _Shape
from .gamma import Gamma
from .transformed_distribution import TransformedDistribution
from .transforms import PowerTransform

__all__ = ["InverseGamma"]


class InverseGamma(TransformedDistribution):
    """The reciprocal of a draw from `Gamma(concentration, rate)`."""

    arg_constraints = {"concentration": constraints.positive, "rate": constraints.positive}
    support = constraints.positive
    has_rsample = True
    concentration = _forwarded("base_dist.concentration")
    rate = _forwarded("base_dist.rate")

    def __init__(
        self, concentration: _Parameter, rate: _Parameter, validate_args: bool | None = None
    ) -> None:
        base = Gamma(concentration, rate, validate_args=validate_args)
        reciprocal = PowerTransform(base.rate.new_full((), -1))
        super().__init__(base, reciprocal, validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(
            self, InverseGamma, batch_shape, _instance, "base_dist", shared="transforms"
        )

    @property
    def mean(self) -> Tensor:
        return self.rate / (self.concentration - 1).clamp(min=0)

    @property
    def mode(self) -> Tensor:
        return self.rate / (self.concentration + 1)

    @property
    def variance(self) -> Tensor:
        return self.mean.square() / (self.concentration - 2).clamp(min=0)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        shape = self.concentration
        return _inverse_gamma_log_prob(value, shape, self.rate, _gamma_remainder(shape, 0))

    def cdf(self, value: Tensor) -> Tensor:
        # Zero is outside the support, but has a probability below it.
        standard = self.rate / value
        if self._validate_args:
            self.base_dist._validate_sample(standard)
        return self.concentration.igammac(standard)

    def entropy(self) -> Tensor:
        shape = self.concentration
        return _gamma_entropy(shape).sub(shape.digamma(), alpha=2) + self.rate.log()

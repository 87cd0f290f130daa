"""The Weibull distribution: lifetimes whose hazard is a power of age."""

from __future__ import annotations

from typing import Any, Self

import rushlight as torch
from rushlight import Tensor
from rushlight._C import _hazard_cdf, _log_ratio, _weibull_log_prob, _weighted_log

from . import constraints
from ._shared import _expanded, _Parameter, _Shape
from .exponential import Exponential
from .transformed_distribution import TransformedDistribution
from .transforms import AffineTransform, PowerTransform
from .utils import broadcast_all, euler_constant

__all__ = ["Weibull"]


class Weibull(TransformedDistribution):
    """Draws whose cumulative hazard, `(x / scale) ** concentration`, is standard exponential."""

    arg_constraints = {"scale": constraints.positive, "concentration": constraints.positive}
    support = constraints.positive

    def __init__(
        self, scale: _Parameter, concentration: _Parameter, validate_args: bool | None = None
    ) -> None:
        self.scale, self.concentration = unit, shape = broadcast_all(scale, concentration)
        self.concentration_reciprocal = root = shape.reciprocal()
        hazard = Exponential(torch.ones_like(unit), validate_args)
        super().__init__(hazard, [PowerTransform(root), AffineTransform(0, unit)], validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        batched = "scale concentration concentration_reciprocal base_dist"
        return _expanded(self, Weibull, batch_shape, _instance, batched, shared="transforms")

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return _weibull_log_prob(value, self.scale, self.concentration)

    def cdf(self, value: Tensor) -> Tensor:
        # Zero is outside the support, but has a probability below it.
        if self._validate_args:
            self.base_dist._validate_sample(value)
        return _hazard_cdf(_weighted_log(self.concentration, _log_ratio(value, self.scale)))

    def icdf(self, value: Tensor) -> Tensor:
        return self.scale * (-(-value).log1p()).pow(self.concentration_reciprocal)

    # The moment of order n is scale**n * gamma(1 + n / concentration).

    @property
    def mean(self) -> Tensor:
        return (self.concentration_reciprocal + 1).lgamma().exp() * self.scale

    @property
    def variance(self) -> Tensor:
        # In float64, since the first two moments all but agree at a high concentration.
        root = self.concentration_reciprocal
        order = root.double() + 1
        first, second = 2 * order.lgamma(), (order + root).lgamma()
        return ((second - first).expm1() * first.exp()).to(root.dtype) * self.scale.square()

    @property
    def mode(self) -> Tensor:
        # The density peaks where the cumulative hazard is 1 - 1 / concentration, or else at zero.
        root = self.concentration_reciprocal
        return (1 - root).relu().pow(root) * self.scale

    def entropy(self) -> Tensor:
        # The log of the cumulative hazard has a mean of minus Euler's constant.
        log_width = _log_ratio(self.scale, self.concentration)
        return log_width.sub(self.concentration_reciprocal, alpha=euler_constant) + (
            1 + euler_constant
        )

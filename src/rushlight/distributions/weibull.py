"""The Weibull distribution."""

from __future__ import annotations

from typing import Any, Self

import rushlight as torch
from rushlight import Tensor

from . import constraints
from ._shared import Parameter, Shape, expanded
from .exponential import Exponential
from .transformed_distribution import TransformedDistribution
from .transforms import AffineTransform, PowerTransform
from .utils import broadcast_all, euler_constant

__all__ = ["Weibull"]


class Weibull(TransformedDistribution):
    """`scale * x**(1 / concentration)`, for a standard exponential draw `x`."""

    arg_constraints = {"scale": constraints.positive, "concentration": constraints.positive}
    support = constraints.positive

    def __init__(
        self, scale: Parameter, concentration: Parameter, validate_args: bool | None = None
    ) -> None:
        self.scale, self.concentration = broadcast_all(scale, concentration)
        self.concentration_reciprocal = self.concentration.reciprocal()
        base = Exponential(torch.ones_like(self.scale), validate_args=validate_args)
        steps = [PowerTransform(self.concentration_reciprocal), AffineTransform(0, self.scale)]
        super().__init__(base, steps, validate_args=validate_args)

    def expand(self, batch_shape: Shape, _instance: Any = None) -> Self:
        return expanded(
            self,
            Weibull,
            batch_shape,
            _instance,
            "scale concentration concentration_reciprocal base_dist",
            shared="transforms",
        )

    @property
    def mean(self) -> Tensor:
        return self.scale * (1 + self.concentration_reciprocal).lgamma().exp()

    @property
    def mode(self) -> Tensor:
        power = self.concentration_reciprocal
        return self.scale * (1 - power).clamp(min=0).pow(power)

    @property
    def variance(self) -> Tensor:
        mean_square = self.scale.square() * (1 + 2 * self.concentration_reciprocal).lgamma().exp()
        return mean_square - self.mean.square()

    def entropy(self) -> Tensor:
        power = self.concentration_reciprocal
        return euler_constant * (1 - power) + (self.scale * power).log() + 1

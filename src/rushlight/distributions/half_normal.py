"""The half-normal distribution."""

from __future__ import annotations

import math
from typing import Any, Self

from rushlight import Tensor

from . import _folded, constraints
from ._shared import _constant, _expanded, _forwarded, _Parameter, _Shape
from .normal import Normal
from .transformed_distribution import TransformedDistribution
from .transforms import AbsTransform

__all__ = ["HalfNormal"]


class HalfNormal(TransformedDistribution):
    """The absolute value of a draw from `Normal(0, scale)`."""

    arg_constraints = {"scale": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True
    scale = _forwarded("base_dist.scale")
    mode = _constant(0, like="scale")
    log_prob, entropy = _folded.log_prob, _folded.entropy

    def __init__(self, scale: _Parameter, validate_args: bool | None = None) -> None:
        base = Normal(0, scale, validate_args=False)
        super().__init__(base, AbsTransform(), validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(self, HalfNormal, batch_shape, _instance, "base_dist", shared="transforms")

    @property
    def mean(self) -> Tensor:
        return self.scale * math.sqrt(2 / math.pi)

    @property
    def variance(self) -> Tensor:
        return self.scale.square() * (1 - 2 / math.pi)

    @property
    def stddev(self) -> Tensor:
        return self.scale * math.sqrt(1 - 2 / math.pi)

    def cdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return (value / self.scale * math.sqrt(0.5)).erf()

    # PyTorch calls the argument `prob` here, and `value` in the base class.
    def icdf(self, prob: Tensor) -> Tensor:
        return self.scale * (prob.erfinv() * math.sqrt(2))

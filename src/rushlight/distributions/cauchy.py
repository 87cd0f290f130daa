"""The Cauchy distribution."""

from __future__ import annotations

import math
from math import inf, nan
from typing import Any, Self

from rushlight import Tensor
from rushlight._C import _cauchy_log_prob, _cauchy_quantile

from . import constraints
from ._shared import _NO_SHAPE, _constant, _expanded, _forwarded, _Parameter, _Shape
from .distribution import Distribution
from .utils import broadcast_all

__all__ = ["Cauchy"]


class Cauchy(Distribution):
    """The Cauchy distribution with median `loc`, whose quartiles are `scale` away from it."""

    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    has_rsample = True
    mean = _constant(nan, like="loc")
    mode = _forwarded("loc")
    variance = _constant(inf, like="loc")

    def __init__(
        self, loc: _Parameter, scale: _Parameter, validate_args: bool | None = None
    ) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(self, Cauchy, batch_shape, _instance, "loc scale")

    def rsample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        return (
            self.loc + self.loc.new_empty(self._extended_shape(sample_shape)).cauchy_() * self.scale
        )

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        # Backward keeps the difference, so `value` and `loc` may be written to meanwhile.
        return _cauchy_log_prob(value - self.loc, self.scale)

    def cdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return self.scale.atan2(self.loc - value) / math.pi

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * _cauchy_quantile(value)

    def entropy(self) -> Tensor:
        return self.scale.log() + math.log(4 * math.pi)

"""The normal distribution."""

from __future__ import annotations

import math
from typing import Any, Self

import rushlight as torch
from rushlight import Tensor
from rushlight._C import _normal_log_prob, ndtr, ndtri

from . import constraints
from ._shared import _LOG_TWO_PI, _NO_SHAPE, _expanded, _forwarded, _Parameter, _Shape
from .exp_family import ExponentialFamily
from .utils import _standard_normal, broadcast_all

__all__ = ["Normal"]


class Normal(ExponentialFamily):
    """The normal distribution with mean `loc` and standard deviation `scale`."""

    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    has_rsample = True
    mean = mode = _forwarded("loc")
    stddev = _forwarded("scale")
    _mean_carrier_measure = 0

    def __init__(
        self, loc: _Parameter, scale: _Parameter, validate_args: bool | None = None
    ) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(self, Normal, batch_shape, _instance, "loc scale")

    @property
    def variance(self) -> Tensor:
        return self.stddev.square()

    def sample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        shape, loc, scale = self._extended_shape(sample_shape), self.loc, self.scale
        if loc.shape != shape:
            loc = loc.expand(shape)
        return torch.normal(loc.detach(), scale.detach())

    def rsample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        loc = self.loc
        noise = _standard_normal(self._extended_shape(sample_shape), loc.dtype, loc.device)
        return loc + noise * self.scale

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        # Backward keeps the difference, so `value` and `loc` may be written to meanwhile.
        return _normal_log_prob(value - self.loc, self.scale)

    def cdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return ndtr((value - self.loc) / self.scale)

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * ndtri(value)

    def entropy(self) -> Tensor:
        return self.scale.log() + (0.5 + 0.5 * _LOG_TWO_PI)

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return self.loc / self.scale.square(), -0.5 / self.scale.square()

    def _log_normalizer(self, x: Tensor, y: Tensor) -> Tensor:
        return 0.5 * (-math.pi / y).log() - 0.25 * x.square() / y

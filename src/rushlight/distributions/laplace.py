"""The Laplace distribution."""

from __future__ import annotations

import math
from typing import Any, Self

from rushlight import Tensor
from rushlight._C import _laplace_cdf, _laplace_log_prob, _laplace_quantile

from . import constraints
from ._shared import _NO_SHAPE, _expanded, _forwarded, _Parameter, _Shape
from .distribution import Distribution
from .utils import _finfo, broadcast_all

__all__ = ["Laplace"]


class Laplace(Distribution):
    """The distribution whose density falls by a factor of e for each `scale` away from `loc`."""

    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    has_rsample = True
    mean = mode = _forwarded("loc")

    def __init__(
        self, loc: _Parameter, scale: _Parameter, validate_args: bool | None = None
    ) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(self, Laplace, batch_shape, _instance, "loc scale")

    @property
    def variance(self) -> Tensor:
        return 2 * self.scale.square()

    @property
    def stddev(self) -> Tensor:
        return math.sqrt(2) * self.scale

    def rsample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        signed = self.loc.new_empty(self._extended_shape(sample_shape))
        signed.uniform_(_finfo(signed.dtype).eps - 1, 1)
        return self.loc - self.scale * signed.sign() * (-signed.abs()).log1p()

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return _laplace_log_prob(value - self.loc, self.scale)

    def cdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return _laplace_cdf((value - self.loc) / self.scale)

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * _laplace_quantile(value)

    def entropy(self) -> Tensor:
        return 1 + (2 * self.scale).log()

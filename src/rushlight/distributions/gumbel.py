"""The Gumbel distribution."""

from __future__ import annotations

import math
from typing import Any, Self

import rushlight as torch
from rushlight import Tensor
from rushlight._C import _extreme_value_cdf, _gumbel_log_prob

from . import constraints
from ._shared import _expanded, _forwarded, _Parameter, _Shape
from .transformed_distribution import TransformedDistribution
from .transforms import AffineTransform, ExpTransform
from .uniform import Uniform
from .utils import _finfo, broadcast_all, euler_constant

__all__ = ["Gumbel"]


class Gumbel(TransformedDistribution):
    """The distribution of maxima, `loc - scale * log(-log(u))` for a uniform `u`."""

    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    mode = _forwarded("loc")

    def __init__(
        self, loc: _Parameter, scale: _Parameter, validate_args: bool | None = None
    ) -> None:
        self.loc, self.scale = loc, scale = broadcast_all(loc, scale)
        limits = _finfo(loc.dtype)
        base = Uniform(torch.full_like(loc, limits.tiny), 1 - limits.eps, validate_args=False)
        log = ExpTransform().inv
        steps = [
            log,
            AffineTransform(0, -torch.ones_like(scale)),
            log,
            AffineTransform(loc, -scale),
        ]
        super().__init__(base, steps, validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(
            self, Gumbel, batch_shape, _instance, "loc scale base_dist", shared="transforms"
        )

    @property
    def mean(self) -> Tensor:
        return self.loc + self.scale * euler_constant

    @property
    def stddev(self) -> Tensor:
        return self.scale * (math.pi / math.sqrt(6))

    @property
    def variance(self) -> Tensor:
        return self.stddev.square()

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return _gumbel_log_prob(value - self.loc, self.scale)

    def cdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return _extreme_value_cdf((value - self.loc) / self.scale)

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc - self.scale * (-value.log()).log()

    def entropy(self) -> Tensor:
        return self.scale.log() + (1 + euler_constant)

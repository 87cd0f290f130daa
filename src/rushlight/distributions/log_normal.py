"""The log-normal distribution."""

from __future__ import annotations

from typing import Any, Self

from rushlight import Tensor
from rushlight._C import _normal_log_prob

from . import constraints
from ._shared import _expanded, _forwarded, _Parameter, _Shape
from .normal import Normal
from .transformed_distribution import TransformedDistribution
from .transforms import ExpTransform

__all__ = ["LogNormal"]


class LogNormal(TransformedDistribution):
    """The exponential of a draw from `Normal(loc, scale)`."""

    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.positive
    has_rsample = True
    loc = _forwarded("base_dist.loc")
    scale = _forwarded("base_dist.scale")

    def __init__(
        self, loc: _Parameter, scale: _Parameter, validate_args: bool | None = None
    ) -> None:
        base = Normal(loc, scale, validate_args=validate_args)
        super().__init__(base, ExpTransform(), validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(self, LogNormal, batch_shape, _instance, "base_dist", shared="transforms")

    @property
    def mean(self) -> Tensor:
        return (self.loc + self.scale.square() / 2).exp()

    @property
    def mode(self) -> Tensor:
        return (self.loc - self.scale.square()).exp()

    @property
    def variance(self) -> Tensor:
        spread = self.scale.square()
        return -(-spread).expm1() * (2 * (self.loc + spread)).exp()

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        normal, log_value = self.base_dist, value.log()
        return _normal_log_prob(log_value - normal.loc, normal.scale) - log_value

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() + self.loc

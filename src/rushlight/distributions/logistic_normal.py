"""The logistic-normal distribution."""

from __future__ import annotations

from typing import Any, Self

from . import constraints
from ._shared import _expanded, _forwarded, _Parameter, _Shape
from .normal import Normal
from .transformed_distribution import TransformedDistribution
from .transforms import StickBreakingTransform

__all__ = ["LogisticNormal"]


class LogisticNormal(TransformedDistribution):
    """A vector from `Normal(loc, scale)`, mapped by stick breaking to one more probability."""

    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.simplex
    has_rsample = True
    loc = _forwarded("base_dist.base_dist.loc")
    scale = _forwarded("base_dist.base_dist.scale")

    def __init__(
        self, loc: _Parameter, scale: _Parameter, validate_args: bool | None = None
    ) -> None:
        base = Normal(loc, scale, validate_args=validate_args)
        if not base.batch_shape:
            base = base.expand([1])
        super().__init__(base, StickBreakingTransform(), validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(
            self, LogisticNormal, batch_shape, _instance, "base_dist", shared="transforms"
        )

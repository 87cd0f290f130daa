"""The Pareto distribution: a power law above a threshold."""

from __future__ import annotations

from math import inf
from typing import Any, Self

from rushlight import Tensor
from rushlight._C import _log_ratio, _pareto_log_prob

from . import constraints
from ._shared import _expanded, _forwarded, _Parameter, _Shape
from .exponential import Exponential
from .transformed_distribution import TransformedDistribution
from .transforms import AffineTransform, ExpTransform
from .utils import broadcast_all

__all__ = ["Pareto"]


class Pareto(TransformedDistribution):
    """Draws from `scale` up, which pass `x` with a chance of `(scale / x) ** alpha`.

    So `log(x / scale)` is exponential, with rate `alpha`. A moment is infinite unless its order is
    below `alpha`.
    """

    arg_constraints = {"alpha": constraints.positive, "scale": constraints.positive}
    mode = _forwarded("scale")

    def __init__(
        self, scale: _Parameter, alpha: _Parameter, validate_args: bool | None = None
    ) -> None:
        self.scale, self.alpha = threshold, rate = broadcast_all(scale, alpha)
        log_height = Exponential(rate, validate_args)
        super().__init__(log_height, [ExpTransform(), AffineTransform(0, threshold)], validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        batched = "scale alpha base_dist"
        return _expanded(self, Pareto, batch_shape, _instance, batched, shared="transforms")

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> constraints.Constraint:
        return constraints.greater_than_eq(self.scale)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return _pareto_log_prob(value, self.scale, self.alpha)

    def cdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return -(-self.alpha * _log_ratio(value, self.scale)).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return self.scale / ((-value).log1p() / self.alpha).exp()

    @property
    def mean(self) -> Tensor:
        return self.scale + self.scale / (self.alpha - 1).relu()

    @property
    def variance(self) -> Tensor:
        # The mean's height above the threshold, squared, and widened by the heavy tail.
        headroom = self.alpha - 2
        widening = (self.alpha / headroom).masked_fill(headroom < 0, inf)
        return (self.scale / (headroom + 1)).square() * widening

    def entropy(self) -> Tensor:
        return _log_ratio(self.scale, self.alpha) + (self.alpha.reciprocal() + 1)

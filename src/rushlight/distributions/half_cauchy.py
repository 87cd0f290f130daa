"""The half-Cauchy distribution."""

from __future__ import annotations

from math import inf, pi
from typing import Any, Self

import rushlight as torch
from rushlight import Tensor
from rushlight._C import _half_cauchy_quantile

from . import _folded, constraints
from ._shared import _constant, _expanded, _forwarded, _Parameter, _Shape
from .cauchy import Cauchy
from .transformed_distribution import TransformedDistribution
from .transforms import AbsTransform

__all__ = ["HalfCauchy"]


class HalfCauchy(TransformedDistribution):
    """The absolute value of a draw from `Cauchy(0, scale)`."""

    arg_constraints = {"scale": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True
    scale = _forwarded("base_dist.scale")
    mean = variance = _constant(inf, like="scale")
    mode = _constant(0, like="scale")
    log_prob, entropy = _folded.log_prob, _folded.entropy

    def __init__(self, scale: _Parameter, validate_args: bool | None = None) -> None:
        base = Cauchy(0, scale, validate_args=False)
        super().__init__(base, AbsTransform(), validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(self, HalfCauchy, batch_shape, _instance, "base_dist", shared="transforms")

    def cdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return torch.as_tensor(value).atan2(self.scale) * (2 / pi)

    # PyTorch calls the argument `prob` here, and `value` in the base class.
    def icdf(self, prob: Tensor) -> Tensor:
        return self.scale * _half_cauchy_quantile(prob)

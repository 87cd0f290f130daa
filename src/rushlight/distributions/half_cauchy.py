"""The half-Cauchy distribution."""

from __future__ import annotations

from math import inf
from typing import Any, Self

from . import _folded, constraints
from ._shared import Parameter, Shape, constant, expanded, forwarded
from .cauchy import Cauchy
from .transformed_distribution import TransformedDistribution
from .transforms import AbsTransform

__all__ = ["HalfCauchy"]


class HalfCauchy(TransformedDistribution):
    """The absolute value of a draw from `Cauchy(0, scale)`."""

    arg_constraints = {"scale": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True
    scale = forwarded("base_dist.scale")
    mean = variance = constant(inf, like="scale")
    mode = constant(0, like="scale")
    log_prob, entropy = _folded.log_prob, _folded.entropy
    cdf = _folded.cdf
    # PyTorch calls the argument `prob` here, and `value` in the base class.
    icdf = _folded.icdf  # type: ignore[assignment]

    def __init__(self, scale: Parameter, validate_args: bool | None = None) -> None:
        base = Cauchy(0, scale, validate_args=False)
        super().__init__(base, AbsTransform(), validate_args=validate_args)

    def expand(self, batch_shape: Shape, _instance: Any = None) -> Self:
        return expanded(self, HalfCauchy, batch_shape, _instance, "base_dist", shared="transforms")

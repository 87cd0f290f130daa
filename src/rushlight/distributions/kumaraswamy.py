"""The Kumaraswamy distribution."""

from __future__ import annotations

from math import nan
from typing import Any, Self

import rushlight as torch
from rushlight import Tensor
from rushlight._C import _log1mexp, _log_beta, _log_of_chance, _weighted_log

from . import constraints
from ._shared import _expanded, _Parameter, _Shape
from .transformed_distribution import TransformedDistribution
from .transforms import AffineTransform, PowerTransform, Transform
from .uniform import Uniform
from .utils import _finfo, broadcast_all, euler_constant

__all__ = ["Kumaraswamy"]


def _moments(a: Tensor, b: Tensor, n: int) -> Tensor:
    return b * _log_beta(1 + n / a, b).exp()


class Kumaraswamy(TransformedDistribution):
    """The distribution on [0, 1] whose `cdf` is `1 - (1 - x**concentration1)**concentration0`."""

    arg_constraints = {
        "concentration1": constraints.positive,
        "concentration0": constraints.positive,
    }
    support = constraints.unit_interval
    has_rsample = True

    def __init__(
        self,
        concentration1: _Parameter,
        concentration0: _Parameter,
        validate_args: bool | None = None,
    ) -> None:
        a, b = broadcast_all(concentration1, concentration0)
        self.concentration1, self.concentration0 = a, b
        # The chance of passing a draw is uniform, and these steps undo `1 - cdf`.
        survival = Uniform(torch.zeros_like(b), 1, False)
        undo: list[Transform] = [PowerTransform(b.reciprocal()), AffineTransform(1.0, -1.0)]
        super().__init__(survival, [*undo, PowerTransform(a.reciprocal())], validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(
            self,
            Kumaraswamy,
            batch_shape,
            _instance,
            "concentration1 concentration0 base_dist",
            shared="transforms",
        )

    @property
    def mean(self) -> Tensor:
        return _moments(self.concentration1, self.concentration0, 1)

    @property
    def mode(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return ((a - 1) / (a * b - 1)).pow(1 / a).masked_fill((a < 1) | (b < 1), nan)

    @property
    def variance(self) -> Tensor:
        # The two moments agree to many digits where the distribution is narrow.
        a, b = self.concentration1.double(), self.concentration0.double()
        variance = _moments(a, b, 2) - _moments(a, b, 1).square()
        return variance.to(torch.result_type(self.concentration0, 1.0))

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        a, b, log_value = self.concentration1, self.concentration0, _log_of_chance(value)
        log_rest = _log1mexp(_weighted_log(a, log_value))
        return (a * b).log() + _weighted_log(a - 1, log_value) + _weighted_log(b - 1, log_rest)

    def cdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        log_rest = _log1mexp(_weighted_log(self.concentration1, _log_of_chance(value)))
        return -_weighted_log(self.concentration0, log_rest).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return self._with_log_survival((-value).log1p())

    def _push_forward(self, value: Tensor) -> Tensor:
        # The transforms would take from one a power that is nearly one.
        return self._with_log_survival(value.clamp(min=_finfo(value.dtype).tiny).log())

    def _with_log_survival(self, log_survival: Tensor) -> Tensor:
        # The slope of a quotient would underflow before the power's could make up for it.
        power = -(log_survival * self.concentration0.reciprocal()).expm1()
        return power.pow(self.concentration1.reciprocal())

    def entropy(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        harmonic = (b + 1).digamma() + euler_constant
        return 1 - 1 / b + (1 - 1 / a) * harmonic - (a * b).log()

"""The negative binomial distribution."""

from __future__ import annotations

from typing import Any, Self

import rushlight as torch
from rushlight import Size, Tensor
from rushlight._C import _negative_binomial_log_prob, _negative_binomial_log_prob_of_probs, _odds_of

from . import constraints
from ._shared import (
    _NO_SHAPE,
    _expanded,
    _forwarded,
    _keep_chance,
    _lazy_binary_logits,
    _lazy_binary_probs,
    _new_like_param,
    _Parameter,
    _ReadOnly,
    _Shape,
)
from .distribution import Distribution
from .gamma import Gamma
from .utils import lazy_property

__all__ = ["NegativeBinomial"]


class NegativeBinomial(Distribution):
    """The successes, of chance `probs` or log-odds `logits`, before `total_count` failures."""

    arg_constraints = {
        "total_count": constraints.greater_than_eq(0),
        "probs": constraints.half_open_interval(0.0, 1.0),
        "logits": constraints.real,
    }
    support = constraints.nonnegative_integer
    logits = _lazy_binary_logits
    probs = _lazy_binary_probs
    param_shape: _ReadOnly[Size] = _forwarded("_param.shape")
    _new = _new_like_param
    _param: Tensor
    total_count: Tensor

    def __init__(
        self,
        total_count: _Parameter,
        probs: _Parameter | None = None,
        logits: _Parameter | None = None,
        validate_args: bool | None = None,
    ) -> None:
        chance = _keep_chance(self, probs, logits, total_count)
        super().__init__(chance.shape, validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(self, NegativeBinomial, batch_shape, _instance, "total_count probs logits")

    @property
    def mean(self) -> Tensor:
        return self.total_count * (_odds_of(self.probs) if self._given_probs else self.logits.exp())

    @property
    def mode(self) -> Tensor:
        return ((self.total_count - 1) * self._odds()).floor().clamp(min=0)

    @property
    def variance(self) -> Tensor:
        odds = self._odds()
        return self.total_count * odds * (odds + 1)

    def _odds(self) -> Tensor:
        return _odds_of(self.probs) if self._given_probs else self.logits.exp()

    @lazy_property
    def _gamma(self) -> Gamma:
        return Gamma(self.total_count, (-self.logits).exp(), validate_args=False)

    def sample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        return torch.poisson(self._gamma.sample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        if self._given_probs:
            return _negative_binomial_log_prob_of_probs(value, self.total_count, self.probs)
        return _negative_binomial_log_prob(value, self.total_count, self.logits)

"""The Bernoulli distribution."""

from __future__ import annotations

from math import nan
from typing import Any, Self

from rushlight import Size, Tensor
from rushlight._C import (
    _bernoulli_entropy,
    _bernoulli_entropy_of_probs,
    _bernoulli_log_prob,
    _bernoulli_log_prob_of_probs,
    _trial_variance,
    _trial_variance_of_probs,
)

from . import constraints
from ._shared import (
    _NO_SHAPE,
    _enumerated,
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
from .exp_family import ExponentialFamily

__all__ = ["Bernoulli"]


class Bernoulli(ExponentialFamily):
    """One with chance `probs`, or with log-odds `logits`, and otherwise zero."""

    arg_constraints = {"probs": constraints.unit_interval, "logits": constraints.real}
    support = constraints.boolean
    has_enumerate_support = True
    mean = _forwarded("probs")
    _mean_carrier_measure = 0
    logits = _lazy_binary_logits
    probs = _lazy_binary_probs
    param_shape: _ReadOnly[Size] = _forwarded("_param.shape")
    _new = _new_like_param
    _param: Tensor

    def __init__(
        self,
        probs: _Parameter | None = None,
        logits: _Parameter | None = None,
        validate_args: bool | None = None,
    ) -> None:
        chance = _keep_chance(self, probs, logits)
        super().__init__(chance.shape, validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(self, Bernoulli, batch_shape, _instance, "probs logits")

    @property
    def mode(self) -> Tensor:
        chance, even = (self.probs, 0.5) if self._given_probs else (self.logits, 0.0)
        return (chance > even).to(self.probs.dtype).masked_fill(chance == even, nan)

    @property
    def variance(self) -> Tensor:
        if self._given_probs:
            return _trial_variance_of_probs(self.probs)
        return _trial_variance(self.logits)

    def sample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        return self.probs.detach().expand(self._extended_shape(sample_shape)).bernoulli()

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        if self._given_probs:
            return _bernoulli_log_prob_of_probs(value, self.probs)
        return _bernoulli_log_prob(value, self.logits)

    def entropy(self) -> Tensor:
        if self._given_probs:
            return _bernoulli_entropy_of_probs(self.probs)
        return _bernoulli_entropy(self.logits)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return _enumerated(self._param.new_tensor([0, 1]), self._batch_shape, expand)

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return (self.probs.logit() if self._given_probs else self.logits,)

    def _log_normalizer(self, x: Tensor) -> Tensor:
        return -_bernoulli_log_prob(0, x)

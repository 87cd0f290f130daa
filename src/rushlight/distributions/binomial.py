"""The binomial distribution."""

from __future__ import annotations

from typing import Any, Self

import rushlight as torch
from rushlight import Size, Tensor
from rushlight._C import (
    _binomial_log_prob,
    _binomial_log_prob_of_probs,
    _relative_entropy_of_logs,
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
from .distribution import Distribution

__all__ = ["Binomial"]


# Libraries import this from PyTorch's module.
def _clamp_by_zero(x: Tensor) -> Tensor:
    """`x.clamp(min=0)`, with a slope of one half at zero."""
    return (x.clamp(min=0) + x - x.clamp(max=0)) / 2


class Binomial(Distribution):
    """The successes in `total_count` trials, each of chance `probs` or log-odds `logits`."""

    arg_constraints = {
        "total_count": constraints.nonnegative_integer,
        "probs": constraints.unit_interval,
        "logits": constraints.real,
    }
    has_enumerate_support = True
    logits = _lazy_binary_logits
    probs = _lazy_binary_probs
    param_shape: _ReadOnly[Size] = _forwarded("_param.shape")
    _new = _new_like_param
    _param: Tensor
    total_count: Tensor

    def __init__(
        self,
        total_count: _Parameter = 1,
        probs: _Parameter | None = None,
        logits: _Parameter | None = None,
        validate_args: bool | None = None,
    ) -> None:
        chance = _keep_chance(self, probs, logits, total_count)
        super().__init__(chance.shape, validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(self, Binomial, batch_shape, _instance, "total_count probs logits")

    @constraints.dependent_property(is_discrete=True, event_dim=0)
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def mode(self) -> Tensor:
        return ((self.total_count + 1) * self.probs).floor().minimum(self.total_count)

    @property
    def variance(self) -> Tensor:
        if self._given_probs:
            return self.total_count * _trial_variance_of_probs(self.probs)
        return self.total_count * _trial_variance(self.logits)

    def sample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        return torch.binomial(
            self.total_count.expand(self._extended_shape(sample_shape)), self.probs
        )

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        if self._given_probs:
            return _binomial_log_prob_of_probs(value, self.total_count, self.probs)
        return _binomial_log_prob(value, self.total_count, self.logits)

    def entropy(self) -> Tensor:
        log_masses = self.log_prob(self._every_count("entropy", expand=False))
        return -_relative_entropy_of_logs(log_masses, 0).sum(0)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._every_count("enumerate_support", expand)

    def _every_count(self, operation: str, expand: bool) -> Tensor:
        most = int(self.total_count.max())
        if self.total_count.min() != most:
            raise NotImplementedError(f"Inhomogeneous total count not supported by `{operation}`.")
        counts = torch.arange(most + 1, dtype=self._param.dtype, device=self._param.device)
        return _enumerated(counts, self._batch_shape, expand)

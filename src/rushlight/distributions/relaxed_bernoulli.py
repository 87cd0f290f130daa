"""Differentiable stand-ins for the Bernoulli distribution."""

from __future__ import annotations

from typing import Any, Self

import rushlight as torch
from rushlight import Size, Tensor
from rushlight._C import _bernoulli_log_prob, _weighted_log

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
from .transformed_distribution import TransformedDistribution
from .transforms import SigmoidTransform
from .utils import probs_to_logits

__all__ = ["LogitRelaxedBernoulli", "RelaxedBernoulli"]


class LogitRelaxedBernoulli(Distribution):
    """The log-odds of a draw from `RelaxedBernoulli`, which is a logistic distribution."""

    arg_constraints = {"probs": constraints.unit_interval, "logits": constraints.real}
    support = constraints.real
    logits = _lazy_binary_logits
    probs = _lazy_binary_probs
    param_shape: _ReadOnly[Size] = _forwarded("_param.shape")
    _new = _new_like_param
    _param: Tensor

    def __init__(
        self,
        temperature: Tensor,
        probs: _Parameter | None = None,
        logits: _Parameter | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.temperature = temperature
        chance = _keep_chance(self, probs, logits)
        super().__init__(chance.shape, validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(
            self,
            LogitRelaxedBernoulli,
            batch_shape,
            _instance,
            "probs logits",
            shared="temperature",
        )

    def rsample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        uniform = self._param.new_empty(self._extended_shape(sample_shape)).uniform_()
        noise = probs_to_logits(uniform, is_binary=True)
        return _weighted_log(1 / self.temperature, noise + self.logits)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        gap = self.logits - value * self.temperature
        return (
            torch.as_tensor(self.temperature, dtype=gap.dtype).log()
            + _bernoulli_log_prob(1, gap)
            + _bernoulli_log_prob(0, gap)
        )


class RelaxedBernoulli(TransformedDistribution):
    """A distribution on (0, 1) that nears `Bernoulli` as `temperature` falls to zero."""

    arg_constraints = {"probs": constraints.unit_interval, "logits": constraints.real}
    support = constraints.unit_interval
    has_rsample = True
    temperature = _forwarded("base_dist.temperature")
    logits = _forwarded("base_dist.logits")
    probs = _forwarded("base_dist.probs")

    def __init__(
        self,
        temperature: Tensor,
        probs: _Parameter | None = None,
        logits: _Parameter | None = None,
        validate_args: bool | None = None,
    ) -> None:
        base = LogitRelaxedBernoulli(temperature, probs, logits, validate_args=validate_args)
        super().__init__(base, SigmoidTransform(), validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(
            self, RelaxedBernoulli, batch_shape, _instance, "base_dist", shared="transforms"
        )

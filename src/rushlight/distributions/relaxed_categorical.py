"""Differentiable stand-ins for the one-hot categorical distribution."""

from __future__ import annotations

import math
from typing import Any, Self

import rushlight as torch
from rushlight import Size, Tensor
from rushlight._C import _weighted_log

from . import constraints
from ._shared import _NO_SHAPE, _expanded, _forwarded, _ReadOnly, _Shape
from .categorical import Categorical
from .distribution import Distribution
from .transformed_distribution import TransformedDistribution
from .transforms import ExpTransform
from .utils import clamp_probs

__all__ = ["ExpRelaxedCategorical", "RelaxedOneHotCategorical"]


class ExpRelaxedCategorical(Distribution):
    """The logarithm of a draw from `RelaxedOneHotCategorical`."""

    arg_constraints = {"probs": constraints.simplex, "logits": constraints.real_vector}
    support = constraints.real_vector
    has_rsample = True
    logits = _forwarded("_categorical.logits")
    probs = _forwarded("_categorical.probs")
    param_shape: _ReadOnly[Size] = _forwarded("_categorical.param_shape")

    def __init__(
        self,
        temperature: Tensor,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._categorical = Categorical(probs, logits, validate_args=validate_args)
        self.temperature = temperature
        batch_shape, event_shape = self._categorical.batch_shape, self.param_shape[-1:]
        super().__init__(batch_shape, event_shape, validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(
            self,
            ExpRelaxedCategorical,
            batch_shape,
            _instance,
            "_categorical",
            shared="temperature",
        )

    def _new(self, *args: Any, **kwargs: Any) -> Tensor:
        return self._categorical._new(*args, **kwargs)

    def rsample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        uniform = clamp_probs(self.logits.new_empty(self._extended_shape(sample_shape)).uniform_())
        scores = self.logits - uniform.log_().neg_().log_()
        # A plain quotient would give the temperature a NaN gradient from each masked class.
        return _weighted_log(1 / self.temperature, scores).log_softmax(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        count, scores = self._event_shape[0], self.logits - value * self.temperature
        log_temperature = torch.as_tensor(self.temperature, dtype=scores.dtype).log()
        return scores.log_softmax(-1).sum(-1) + (math.lgamma(count) + (count - 1) * log_temperature)


class RelaxedOneHotCategorical(TransformedDistribution):
    """A distribution on the simplex that nears `OneHotCategorical` as `temperature` nears 0."""

    arg_constraints = {"probs": constraints.simplex, "logits": constraints.real_vector}
    support = constraints.simplex
    has_rsample = True
    temperature = _forwarded("base_dist.temperature")
    logits = _forwarded("base_dist.logits")
    probs = _forwarded("base_dist.probs")

    def __init__(
        self,
        temperature: Tensor,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        base = ExpRelaxedCategorical(temperature, probs, logits, validate_args=validate_args)
        super().__init__(base, ExpTransform(), validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(
            self, RelaxedOneHotCategorical, batch_shape, _instance, "base_dist", shared="transforms"
        )

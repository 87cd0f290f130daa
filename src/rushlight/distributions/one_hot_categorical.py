"""Categorical distributions whose draws are one-hot vectors."""

from __future__ import annotations

from typing import Any, Self

from rushlight import Size, Tensor

from . import constraints
from ._shared import (
    _NO_SHAPE,
    _enumerated,
    _expanded,
    _forwarded,
    _identity_like,
    _indicator_variance,
    _new_like_param,
    _ReadOnly,
    _Shape,
)
from .categorical import Categorical
from .distribution import Distribution

__all__ = ["OneHotCategorical", "OneHotCategoricalStraightThrough"]


class OneHotCategorical(Distribution):
    """`Categorical`, with each draw a vector of zeros that has a one at the index."""

    arg_constraints = {"probs": constraints.simplex, "logits": constraints.real_vector}
    support = constraints.one_hot
    has_enumerate_support = True
    probs = mean = _forwarded("_categorical.probs")
    logits = _forwarded("_categorical.logits")
    param_shape: _ReadOnly[Size] = _forwarded("_categorical.param_shape")
    _param = _forwarded("_categorical._param")
    _new = _new_like_param

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._categorical = Categorical(probs, logits, validate_args=validate_args)
        batch_shape, event_shape = self._categorical.batch_shape, self.param_shape[-1:]
        super().__init__(batch_shape, event_shape, validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(self, OneHotCategorical, batch_shape, _instance, "_categorical")

    @property
    def mode(self) -> Tensor:
        return self._one_hot(self._categorical.mode)

    @property
    def variance(self) -> Tensor:
        return _indicator_variance(self.probs)

    def sample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        return self._one_hot(self._categorical.sample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return self._categorical.log_prob(value.max(-1).indices)

    def entropy(self) -> Tensor:
        return self._categorical.entropy()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return _enumerated(_identity_like(self._param), self._batch_shape, expand)

    def _one_hot(self, indices: Tensor) -> Tensor:
        zeros = self._param.new_zeros((*indices.shape, *self._event_shape))
        return zeros.scatter_(-1, indices.unsqueeze(-1), 1)


class OneHotCategoricalStraightThrough(OneHotCategorical):
    """`OneHotCategorical`, whose `rsample` passes gradients on to `probs` as they are."""

    has_rsample = True

    def rsample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        return self.sample(sample_shape) + (self.probs - self.probs.detach())

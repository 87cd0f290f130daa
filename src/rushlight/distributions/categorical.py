"""The categorical distribution."""

from __future__ import annotations

import math
from functools import lru_cache
from math import nan
from typing import Any, Self

import rushlight as torch
from rushlight import Size, Tensor
from rushlight._C import _log_of_chance, _relative_entropy, _relative_entropy_of_logs

from . import constraints
from ._shared import (
    _NO_SHAPE,
    _enumerated,
    _expanded,
    _forwarded,
    _new_like_param,
    _ReadOnly,
    _refuse_probs_and_logits,
    _Shape,
)
from .distribution import Distribution
from .utils import _finfo, lazy_property, logits_to_probs

__all__ = ["Categorical"]

_index_range = lru_cache(maxsize=64)(constraints.integer_interval)


class Categorical(Distribution):
    """An index along the last dimension of `probs` or `logits`, which need not be normalised."""

    arg_constraints = {"probs": constraints.simplex, "logits": constraints.real_vector}
    has_enumerate_support = True
    param_shape: _ReadOnly[Size] = _forwarded("_param.shape")
    _new = _new_like_param

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        given = probs if logits is None else logits
        if given is None or (probs is not None and logits is not None):
            raise _refuse_probs_and_logits()
        shape = given.shape
        if not shape:
            name = "probs" if logits is None else "logits"
            raise ValueError(f"`{name}` parameter must be at least one-dimensional.")
        if logits is None:
            self.probs = self._param = given / given.sum(-1, True)
        else:
            scores = given if given.is_floating_point() else given * 1.0
            self.logits = self._param = scores.log_softmax(-1)
        self._num_events, self._given_probs = shape[-1], logits is None
        super().__init__(shape[:-1], validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(
            self, Categorical, batch_shape, _instance, "probs logits", shared="_num_events"
        )

    @constraints.dependent_property(is_discrete=True, event_dim=0)
    def support(self) -> constraints.Constraint:
        return _index_range(0, self._num_events - 1)

    @lazy_property
    def logits(self) -> Tensor:
        """The logarithm of the chance of each index, which is finite even for a chance of zero."""
        return self.probs.clamp_min(_finfo(self.probs.dtype).tiny).log()

    @lazy_property
    def probs(self) -> Tensor:
        """The chance of each index."""
        return logits_to_probs(self.logits)

    @property
    def mean(self) -> Tensor:
        return self._param.new_full(self._batch_shape, nan)

    @property
    def mode(self) -> Tensor:
        return (self.probs if self._given_probs else self.logits).argmax(-1)

    @property
    def variance(self) -> Tensor:
        return self._param.new_full(self._batch_shape, nan)

    def sample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        probs = self.probs
        if not len(sample_shape) and probs.dim() <= 2:
            return probs.multinomial(1, True).squeeze(-1)
        rows = probs.detach().reshape(-1, self._num_events)
        picks = rows.multinomial(math.prod(sample_shape), True)
        return picks.t().reshape(self._extended_shape(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        given_probs = self._given_probs
        table = self.probs if given_probs else self.logits
        columns = value.long().unsqueeze(-1)
        if value.shape != self._batch_shape:
            columns, table = torch.broadcast_tensors(columns, table)
            columns = columns.narrow(-1, 0, 1)
        picked = table.gather(-1, columns).squeeze(-1)
        return _log_of_chance(picked) if given_probs else picked

    def entropy(self) -> Tensor:
        if self._given_probs:
            return -_relative_entropy(self.probs, 0).sum(-1)
        return -_relative_entropy_of_logs(self.logits, 0).sum(-1)

    def _log_chances(self) -> Tensor:
        """`logits`, but minus infinity for a chance of zero."""
        return _log_of_chance(self.probs) if self._given_probs else self.logits

    def enumerate_support(self, expand: bool = True) -> Tensor:
        indices = torch.arange(self._num_events, device=self._param.device)
        return _enumerated(indices, self._batch_shape, expand)

"""The multinomial distribution."""

from __future__ import annotations

import math
from math import inf
from typing import Any, Self

import rushlight as torch
from rushlight import Size, Tensor

from . import constraints
from ._shared import NO_SHAPE, ReadOnly, Shape, expanded, forwarded
from .binomial import Binomial
from .categorical import Categorical
from .distribution import Distribution

__all__ = ["Multinomial"]


class Multinomial(Distribution):
    """How often each index comes up in `total_count` categorical draws.

    `log_prob` takes the total from its value, so it may differ within a batch.
    """

    arg_constraints = {"probs": constraints.simplex, "logits": constraints.real_vector}
    logits = forwarded("_categorical.logits")
    probs = forwarded("_categorical.probs")
    param_shape: ReadOnly[Size] = forwarded("_categorical.param_shape")

    def __init__(
        self,
        total_count: int = 1,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(total_count, int):
            raise NotImplementedError("inhomogeneous total_count is not supported; pass an int")
        self.total_count = total_count
        self._categorical = Categorical(probs, logits, validate_args=validate_args)
        self._binomial = Binomial(total_count, self.probs, validate_args=validate_args)
        batch_shape, event_shape = self._categorical.batch_shape, self.param_shape[-1:]
        super().__init__(batch_shape, event_shape, validate_args=validate_args)

    def expand(self, batch_shape: Shape, _instance: Any = None) -> Self:
        return expanded(
            self,
            Multinomial,
            batch_shape,
            _instance,
            "_categorical _binomial",
            shared="total_count",
        )

    def _new(self, *args: Any, **kwargs: Any) -> Tensor:
        return self._categorical._new(*args, **kwargs)

    @constraints.dependent_property(is_discrete=True, event_dim=1)
    def support(self) -> constraints.Constraint:
        return constraints.multinomial(self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.total_count * self.probs * (1 - self.probs)

    def sample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        counts = self.probs.new_zeros(self._extended_shape(sample_shape), dtype=torch.int64)
        if self.total_count > 0:
            picks = self._categorical.sample((self.total_count, *sample_shape)).movedim(0, -1)
            counts.scatter_add_(-1, picks, torch.ones_like(picks))
        return counts.type_as(self.probs)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        logits = torch.where((value == 0) & (self.logits == -inf), 0, self.logits)
        return (value.sum(-1) + 1).lgamma() + (logits * value - (value + 1).lgamma()).sum(-1)

    def entropy(self) -> Tensor:
        counts = self._binomial.enumerate_support(expand=False)[1:]
        chances = self._binomial.log_prob(counts).exp()
        mean_log_factorials = (chances * (counts + 1).lgamma()).sum((0, -1))
        ordered = self.total_count * self._categorical.entropy()
        return ordered - math.lgamma(self.total_count + 1) + mean_log_factorials

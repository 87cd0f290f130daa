"""The multinomial distribution."""

from __future__ import annotations

from typing import Any, Self

import rushlight as torch
from rushlight import Size, Tensor
from rushlight._C import _multinomial_term, _poisson_log_prob, _weighted_log

from . import constraints
from ._shared import _NO_SHAPE, _expanded, _forwarded, _indicator_variance, _ReadOnly, _Shape
from .binomial import Binomial
from .categorical import Categorical
from .distribution import Distribution

__all__ = ["Multinomial"]


class Multinomial(Distribution):
    """How often each index comes up in `total_count` categorical draws.

    `log_prob` takes the total from its value, so it may differ within a batch.
    """

    arg_constraints = {"probs": constraints.simplex, "logits": constraints.real_vector}
    logits = _forwarded("_categorical.logits")
    probs = _forwarded("_categorical.probs")
    param_shape: _ReadOnly[Size] = _forwarded("_categorical.param_shape")

    def __init__(
        self,
        total_count: int = 1,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(total_count, int):
            raise NotImplementedError(
                f"Multinomial takes one int as total_count, not {type(total_count).__name__}: "
                "inhomogeneous total_count is not supported"
            )
        # One trial, and how often any one index comes up.
        trial = Categorical(probs, logits, validate_args)
        marginal = Binomial(total_count, trial.probs, None, validate_args)
        self.total_count, self._categorical, self._binomial = total_count, trial, marginal
        super().__init__(trial.batch_shape, trial.param_shape[-1:], validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(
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
        return self.total_count * _indicator_variance(self.probs)

    def sample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        counts = self.probs.new_zeros(self._extended_shape(sample_shape), dtype=torch.int64)
        if self.total_count > 0:
            picks = self._categorical.sample((self.total_count, *sample_shape)).movedim(0, -1)
            counts.scatter_add_(-1, picks, torch.ones_like(picks))
        return counts.type_as(self.probs)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        # Independent Poisson counts, given their total. No term is much larger than the sum.
        total = value.sum(-1, True)
        if self._categorical._given_probs:
            terms = _poisson_log_prob(value, total * self.probs)
        else:
            terms = _multinomial_term(value, total, self.logits)
        total = total.squeeze(-1).to(terms.dtype)
        return terms.sum(-1) - _poisson_log_prob(total, total)

    def entropy(self) -> Tensor:
        counts = self._binomial.enumerate_support(expand=False)
        terms = _poisson_log_prob(counts, self.mean)
        mean_terms = _weighted_log(self._binomial.log_prob(counts).exp(), terms).sum((0, -1))
        total = self.probs.new_full((), self.total_count)
        return _poisson_log_prob(total, total) - mean_terms

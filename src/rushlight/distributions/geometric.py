"""The geometric distribution."""

from __future__ import annotations

from typing import Any, Self

from rushlight import Tensor
from rushlight._C import (
    _bernoulli_entropy_of_probs,
    _geometric_entropy,
    _odds_against,
    _weighted_log,
)
from rushlight._dispatch.conditions import anywhere as _anywhere

from . import constraints
from ._shared import (
    _NO_SHAPE,
    _constant,
    _expanded,
    _keep_chance,
    _lazy_binary_logits,
    _lazy_binary_probs,
    _log_chances,
    _Parameter,
    _Shape,
)
from .distribution import Distribution
from .utils import _finfo

__all__ = ["Geometric"]


class Geometric(Distribution):
    """The number of failures before the first success, of chance `probs` or log-odds `logits`."""

    arg_constraints = {"probs": constraints.unit_interval, "logits": constraints.real}
    support = constraints.nonnegative_integer
    mode = _constant(0, like="probs")
    logits = _lazy_binary_logits
    probs = _lazy_binary_probs

    def __init__(
        self,
        probs: _Parameter | None = None,
        logits: _Parameter | None = None,
        validate_args: bool | None = None,
    ) -> None:
        given = _keep_chance(self, probs, logits)
        super().__init__(given.shape, validate_args=validate_args)
        if self._validate_args and logits is None and _anywhere(~(given > 0)):
            raise ValueError(
                f"Expected parameter probs of distribution {self!r} to be positive but found "
                f"invalid values:\n{given.detach()[given <= 0]}"
            )

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(self, Geometric, batch_shape, _instance, "probs logits")

    @property
    def mean(self) -> Tensor:
        return _odds_against(self.probs) if self._given_probs else (-self.logits).exp()

    @property
    def variance(self) -> Tensor:
        return self.mean / self.probs

    def sample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        probs = self.probs.detach()
        uniform = probs.new_empty(self._extended_shape(sample_shape))
        return (uniform.uniform_(_finfo(probs.dtype).tiny, 1).log() / (-probs).log1p()).floor()

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        of_success, of_failure = _log_chances(self)
        return _weighted_log(value, of_failure) + of_success

    def entropy(self) -> Tensor:
        if self._given_probs:
            return _bernoulli_entropy_of_probs(self.probs) / self.probs
        return _geometric_entropy(self.logits)

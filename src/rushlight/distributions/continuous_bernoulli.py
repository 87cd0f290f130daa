"""The continuous Bernoulli distribution."""

from __future__ import annotations

from typing import Any, Self

import rushlight as torch
from rushlight import Size, Tensor
from rushlight._C import _bernoulli_log_prob

from . import constraints
from ._shared import (
    LOG_TWO,
    NO_SHAPE,
    Parameter,
    ReadOnly,
    Shape,
    expanded,
    forwarded,
    keep_chance,
    lazy_binary_logits,
    new_like_param,
)
from .exp_family import ExponentialFamily
from .utils import clamp_probs, lazy_property, logits_to_probs, probs_to_logits

__all__ = ["ContinuousBernoulli"]


class ContinuousBernoulli(ExponentialFamily):
    """The distribution on [0, 1] with a density in proportion to `probs**x * (1 - probs)**(1 - x)`.

    The closed forms cancel near one half, so series are used where `probs` is between `lims`.
    """

    arg_constraints = {"probs": constraints.unit_interval, "logits": constraints.real}
    support = constraints.unit_interval
    has_rsample = True
    logits = lazy_binary_logits
    param_shape: ReadOnly[Size] = forwarded("_param.shape")
    _new = new_like_param
    _param: Tensor
    _mean_carrier_measure = 0

    def __init__(
        self,
        probs: Parameter | None = None,
        logits: Parameter | None = None,
        lims: tuple[float, float] = (0.499, 0.501),
        validate_args: bool | None = None,
    ) -> None:
        self._lims = lims
        chance = keep_chance(self, probs, logits)
        super().__init__(chance.shape, validate_args=validate_args)
        if logits is None:
            self.probs = self._param = clamp_probs(chance)

    def expand(self, batch_shape: Shape, _instance: Any = None) -> Self:
        return expanded(
            self, ContinuousBernoulli, batch_shape, _instance, "probs logits", shared="_lims"
        )

    @lazy_property
    def probs(self) -> Tensor:
        """The parameter, kept away from 0 and 1."""
        return clamp_probs(logits_to_probs(self.logits, is_binary=True))

    def _outside_unstable_region(self) -> Tensor:
        return (self.probs <= self._lims[0]) | (self.probs > self._lims[1])

    def _cut_probs(self) -> Tensor:
        return torch.where(self._outside_unstable_region(), self.probs, self._lims[0])

    def _cut_logits(self) -> Tensor:
        return probs_to_logits(self._cut_probs(), is_binary=True)

    def _cont_bern_log_norm(self) -> Tensor:
        exact = (self._cut_logits() / (2 * self._cut_probs() - 1)).log()
        square = (self.probs - 0.5).square()
        series = LOG_TWO + (4 / 3 + 104 / 45 * square) * square
        return torch.where(self._outside_unstable_region(), exact, series)

    @property
    def mean(self) -> Tensor:
        probs, offset = self._cut_probs(), self.probs - 0.5
        exact = probs / (2 * probs - 1) - 1 / self._cut_logits()
        series = 0.5 + (1 / 3 + 16 / 45 * offset.square()) * offset
        return torch.where(self._outside_unstable_region(), exact, series)

    @property
    def variance(self) -> Tensor:
        probs, square = self._cut_probs(), (self.probs - 0.5).square()
        exact = probs * (probs - 1) / (1 - 2 * probs).square() + self._cut_logits().pow(-2)
        series = 1 / 12 - (1 / 15 + 128 / 945 * square) * square
        return torch.where(self._outside_unstable_region(), exact, series)

    def rsample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        return self.icdf(self.probs.new_empty(self._extended_shape(sample_shape)).uniform_())

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return _bernoulli_log_prob(value, self.logits) + self._cont_bern_log_norm()

    def cdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        logits, value = self._cut_logits(), torch.as_tensor(value).clamp(0, 1)
        exact = (logits * value).expm1() / logits.expm1()
        return torch.where(self._outside_unstable_region(), exact, value)

    def icdf(self, value: Tensor) -> Tensor:
        logits = self._cut_logits()
        exact = (value * logits.expm1()).log1p() / logits
        return torch.where(self._outside_unstable_region(), exact, value)

    def entropy(self) -> Tensor:
        return -_bernoulli_log_prob(self.mean, self.logits) - self._cont_bern_log_norm()

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return (self.logits,)

    def _log_normalizer(self, x: Tensor) -> Tensor:
        is_stable = (x <= self._lims[0] - 0.5) | (x > self._lims[1] - 0.5)
        cut = torch.where(is_stable, x, 1)
        series = x / 2 + x.square() / 24 - x.pow(4) / 2880
        return torch.where(is_stable, (cut.expm1() / cut).log(), series)

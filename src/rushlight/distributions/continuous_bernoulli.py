"""The continuous Bernoulli distribution."""

from __future__ import annotations

from typing import Any, Self

import rushlight as torch
from rushlight import Size, Tensor
from rushlight._C import _continuous_bernoulli_log_prob, _log_exprel
from rushlight._core.derivatives import may_be_differentiated as _may_be_differentiated

from . import constraints
from ._shared import (
    _NO_SHAPE,
    _expanded,
    _forwarded,
    _keep_chance,
    _lazy_binary_logits,
    _new_like_param,
    _Parameter,
    _ReadOnly,
    _Shape,
    _strictly_inside,
)
from .exp_family import ExponentialFamily
from .utils import _finfo, lazy_property

__all__ = ["ContinuousBernoulli"]


class ContinuousBernoulli(ExponentialFamily):
    """The distribution on [0, 1] with a density in proportion to `probs**x * (1 - probs)**(1 - x)`.

    Where `probs` is between `lims`, draws are uniform. Everything else is exact there too.
    """

    arg_constraints = {"probs": constraints.unit_interval, "logits": constraints.real}
    support = constraints.unit_interval
    has_rsample = True
    logits = _lazy_binary_logits
    param_shape: _ReadOnly[Size] = _forwarded("_param.shape")
    _new = _new_like_param
    _param: Tensor
    _mean_carrier_measure = 0

    def __init__(
        self,
        probs: _Parameter | None = None,
        logits: _Parameter | None = None,
        lims: tuple[float, float] = (0.499, 0.501),
        validate_args: bool | None = None,
    ) -> None:
        self._lims = lims
        chance = _keep_chance(self, probs, logits)
        super().__init__(chance.shape, validate_args=validate_args)
        if logits is None:
            self.probs = self._param = _strictly_inside(chance)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(
            self, ContinuousBernoulli, batch_shape, _instance, "probs logits", shared="_lims"
        )

    @lazy_property
    def probs(self) -> Tensor:
        """The parameter, kept away from 0 and 1."""
        return _strictly_inside(self.logits.sigmoid())

    def _outside_unstable_region(self) -> Tensor:
        return (self.probs <= self._lims[0]) | (self.probs > self._lims[1])

    def _cut_probs(self) -> Tensor:
        return torch.where(self._outside_unstable_region(), self.probs, self._lims[0])

    def _favouring_zero(self) -> Tensor:
        """The logits of this distribution or of its mirror image, whichever are not positive."""
        return torch.where(self.logits > 0, -self.logits, self.logits)

    def _cont_bern_log_norm(self) -> Tensor:
        logits = self._favouring_zero()
        return logits.exp().log1p() - _log_exprel(logits, 0)

    @property
    def mean(self) -> Tensor:
        return _log_exprel(self.logits, 1)

    @property
    def variance(self) -> Tensor:
        return _log_exprel(self.logits, 2)

    def rsample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        uniform = self.probs.new_empty(self._extended_shape(sample_shape)).uniform_()
        draw = self.icdf(uniform)
        if _may_be_differentiated(draw):
            uniform = uniform + (draw - draw.detach())
        return torch.where(self._outside_unstable_region(), draw, uniform)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return _continuous_bernoulli_log_prob(value, self.logits)

    def cdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        # The mean density up to the value, relative to the mean density overall.
        value, logits = torch.as_tensor(value).clamp(0, 1), self._favouring_zero()
        log_share = _log_exprel(logits * value, 0) - _log_exprel(logits, 0)
        lead = (self.logits - logits) * (0.5 * value - 0.5)
        return (value * (log_share + lead).exp()).clamp(max=1)

    def icdf(self, value: Tensor) -> Tensor:
        # Solves exp(logits * x) = (1 - value) + value * exp(logits).
        is_gentle = self.logits.abs() < 1
        gentle = self.logits.where(is_gentle, 0)
        stretched = value * _log_exprel(gentle, 0).exp()
        near = stretched / _log_exprel((stretched * gentle).log1p(), 0).exp()
        steep = self.logits.masked_fill(is_gentle, 1).clamp(max=_finfo(gentle.dtype).max)
        level = torch.where(is_gentle, 0.5, value)
        far = (-level).log1p().logaddexp(level.log() + steep) / steep
        return near.where(is_gentle, far)

    def entropy(self) -> Tensor:
        logits = self._favouring_zero()
        return _log_exprel(logits, 0) - logits * _log_exprel(logits, 1)

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return (self.logits,)

    def _log_normalizer(self, x: Tensor) -> Tensor:
        return _log_exprel(x, 0)

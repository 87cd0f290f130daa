"""The gamma distribution."""

from __future__ import annotations

from typing import Any, Self

import rushlight as torch
from rushlight import Tensor
from rushlight._C import _gamma_entropy, _gamma_log_prob, _gamma_remainder

from . import constraints
from ._shared import _NO_SHAPE, _expanded, _Parameter, _Shape
from .exp_family import ExponentialFamily
from .utils import _finfo, broadcast_all

__all__ = ["Gamma"]


def _standard_gamma(concentration: Tensor) -> Tensor:
    return torch._standard_gamma(concentration)


class Gamma(ExponentialFamily):
    """The gamma distribution with shape `concentration` and inverse scale `rate`."""

    arg_constraints: Any = {"concentration": constraints.positive, "rate": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True
    _mean_carrier_measure = 0

    def __init__(
        self, concentration: _Parameter, rate: _Parameter, validate_args: bool | None = None
    ) -> None:
        self.concentration, self.rate = broadcast_all(concentration, rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(self, Gamma, batch_shape, _instance, "concentration rate")

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def mode(self) -> Tensor:
        return ((self.concentration - 1) / self.rate).clamp(min=0)

    @property
    def variance(self) -> Tensor:
        return self.concentration / self.rate / self.rate

    @property
    def stddev(self) -> Tensor:
        return self.concentration.sqrt() / self.rate

    def rsample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        shape = self._extended_shape(sample_shape)
        draw = _standard_gamma(self.concentration.expand(shape)) / self.rate
        # Kept above zero behind autograd's back, so that the gradient is not cut off.
        draw.detach().clamp_(min=_finfo(draw.dtype).tiny)
        return draw

    def log_prob(self, value: Tensor) -> Tensor:
        concentration, rate = self.concentration, self.rate
        value = torch.as_tensor(value, dtype=rate.dtype, device=rate.device)
        if self._validate_args:
            self._validate_sample(value)
        return _gamma_log_prob(value, concentration, rate, _gamma_remainder(concentration, 0))

    def cdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return torch.igamma(self.concentration, self.rate * value)

    def entropy(self) -> Tensor:
        return _gamma_entropy(self.concentration) - self.rate.log()

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return self.concentration - 1, -self.rate

    def _log_normalizer(self, x: Tensor, y: Tensor) -> Tensor:
        return (x + 1).lgamma() - (x + 1) * (-y).log()

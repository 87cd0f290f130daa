"""Student's t distribution."""

from __future__ import annotations

from math import inf, nan
from typing import Any, Self

import rushlight as torch
from rushlight import Tensor
from rushlight._C import _digamma_gap, _log_beta, _student_log_prob

from . import constraints
from ._shared import _NO_SHAPE, _expanded, _forwarded, _Parameter, _Shape
from .chi2 import Chi2
from .distribution import Distribution
from .utils import _standard_normal, broadcast_all

__all__ = ["StudentT"]


class StudentT(Distribution):
    """Student's t distribution with `df` degrees of freedom, scaled and then moved to `loc`."""

    arg_constraints = {
        "df": constraints.positive,
        "loc": constraints.real,
        "scale": constraints.positive,
    }
    support = constraints.real
    has_rsample = True
    mode = _forwarded("loc")

    def __init__(
        self,
        df: _Parameter,
        loc: _Parameter = 0.0,
        scale: _Parameter = 1.0,
        validate_args: bool | None = None,
    ) -> None:
        self.df, self.loc, self.scale = broadcast_all(df, loc, scale)
        self._chi2 = Chi2(self.df, validate_args=False)
        super().__init__(self.df.shape, validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(self, StudentT, batch_shape, _instance, "df loc scale _chi2")

    @property
    def mean(self) -> Tensor:
        return self.loc.masked_fill(self.df <= 1, nan)

    @property
    def variance(self) -> Tensor:
        is_finite = self.df > 2
        finite = self.scale.square() * (self.df / torch.where(is_finite, self.df - 2, 1))
        return torch.where(is_finite, finite, inf).masked_fill(self.df <= 1, nan)

    def rsample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        noise = _standard_normal(self._extended_shape(sample_shape), self.df.dtype, self.df.device)
        return self.loc + self.scale * (
            noise * (self._chi2.rsample(sample_shape) / self.df).rsqrt()
        )

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        df = self.df
        return _student_log_prob(value - self.loc, df, self.scale, _log_beta(0.5 * df, 0.5))

    def entropy(self) -> Tensor:
        half = 0.5 * self.df
        log_width = (self.scale * self.df.sqrt()).log() + _log_beta(half, 0.5)
        return log_width + (half + 0.5) * _digamma_gap(half, 0.5)

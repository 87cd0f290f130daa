"""The F distribution."""

from __future__ import annotations

from math import nan
from typing import Any, Self

from rushlight import Tensor
from rushlight._C import _beta_log_prob, _beta_remainder, _log_ratio, _share_of

from . import constraints
from ._shared import _NO_SHAPE, _expanded, _Parameter, _Shape
from .distribution import Distribution
from .gamma import Gamma
from .utils import _finfo, broadcast_all

__all__ = ["FisherSnedecor"]


class FisherSnedecor(Distribution):
    """The ratio of two chi-squared draws, each divided by its degrees of freedom."""

    arg_constraints = {"df1": constraints.positive, "df2": constraints.positive}
    support = constraints.positive
    has_rsample = True

    def __init__(self, df1: _Parameter, df2: _Parameter, validate_args: bool | None = None) -> None:
        self.df1, self.df2 = broadcast_all(df1, df2)
        self._gamma1 = Gamma(0.5 * self.df1, self.df1, validate_args=False)
        self._gamma2 = Gamma(0.5 * self.df2, self.df2, validate_args=False)
        super().__init__(self.df1.shape, validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(self, FisherSnedecor, batch_shape, _instance, "df1 df2 _gamma1 _gamma2")

    @property
    def mean(self) -> Tensor:
        df2 = self.df2.masked_fill(self.df2 <= 2, nan)
        return df2 / (df2 - 2)

    @property
    def mode(self) -> Tensor:
        peak = (self.df1 - 2) / self.df1 * self.df2 / (self.df2 + 2)
        return peak.masked_fill(self.df1 <= 2, nan)

    @property
    def variance(self) -> Tensor:
        df1, df2 = self.df1, self.df2.masked_fill(self.df2 <= 4, nan)
        return 2 * (df2 / (df2 - 2)).square() * ((df2 - 2) / df1 + 1) / (df2 - 4)

    def rsample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        ratio = self._gamma1.rsample(sample_shape) / self._gamma2.rsample(sample_shape)
        return ratio.clamp(min=_finfo(ratio.dtype).tiny)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        # The share that the first chi-squared draw takes of the two has a beta distribution.
        a, b, even = 0.5 * self.df1, 0.5 * self.df2, self.df2 / self.df1
        share, rest = _share_of(value, even), _share_of(even, value)
        of_share = _beta_log_prob(share, rest, a, b, _beta_remainder(a, b))
        return of_share + _log_ratio(rest, value + even)

"""The Wishart distribution."""

from __future__ import annotations

import warnings
from math import log, nan, pi
from typing import Any, Self

import rushlight as torch
from rushlight import Tensor
from rushlight._C import _gamma_entropy
from rushlight._dispatch.conditions import anywhere as _anywhere

from . import constraints
from ._shared import _LOG_TWO, _NO_SHAPE, _expanded, _log_diagonal_sum, _Parameter, _Shape
from .chi2 import Chi2
from .exp_family import ExponentialFamily
from .multivariate_normal import _Covariance, _given_matrix, _scale_tril_of
from .utils import _finfo, _standard_normal, lazy_property, vec_to_tril_matrix

__all__ = ["Wishart"]


def _steps_down(x: Tensor, count: int, step: float) -> Tensor:
    return x.unsqueeze(-1) - step * torch.arange(count, dtype=x.dtype, device=x.device)


def _mvdigamma(x: Tensor, p: int) -> Tensor:
    return _steps_down(x, p, 0.5).digamma().sum(-1)


def _log_multigamma(x: Tensor, p: int) -> Tensor:
    return _steps_down(x, p, 0.5).lgamma().sum(-1) + p * (p - 1) / 4 * log(pi)


def _clamp_above_eps(x: Tensor) -> Tensor:
    return x.clamp(min=_finfo(x.dtype).eps)


class Wishart(ExponentialFamily):
    """The sum of the outer products of `df` centred normal vectors.

    These are given by their covariance, its inverse or its Cholesky factor.
    """

    support = constraints.positive_definite
    has_rsample = True
    _mean_carrier_measure = 0

    def __init__(
        self,
        df: _Parameter,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        name, matrix = _given_matrix(
            covariance_matrix=covariance_matrix,
            precision_matrix=precision_matrix,
            scale_tril=scale_tril,
        )
        df, size = df if isinstance(df, Tensor) else matrix.new_tensor(df), matrix.shape[-1]
        if _anywhere(df <= size - 1):
            raise ValueError(f"Value of df={df} expected to be greater than ndim - 1 = {size - 1}.")
        if _anywhere(df < size):
            warnings.warn(
                f"Low df values detected: below {size}, samples are often singular.", stacklevel=2
            )
        batch_shape = torch.broadcast_shapes(matrix.shape[:-2], df.shape)
        self.df = df.expand(batch_shape)
        setattr(self, name, matrix.expand(*batch_shape, -1, -1))
        super().__init__(batch_shape, matrix.shape[-2:], validate_args=validate_args)
        self._batch_dims = [-1 - dim for dim in range(len(batch_shape))]
        self._unbroadcasted_scale_tril = _scale_tril_of(name, matrix)
        self._dist_chi2 = Chi2(_steps_down(self.df.to(matrix.dtype), size, 1), validate_args=False)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        names = "df covariance_matrix precision_matrix scale_tril _dist_chi2"
        new = _expanded(
            self, Wishart, batch_shape, _instance, names, shared="_unbroadcasted_scale_tril"
        )
        new._batch_dims = [-1 - dim for dim in range(len(batch_shape))]
        return new

    @property
    def arg_constraints(self) -> dict[str, constraints.Constraint]:
        return {
            "covariance_matrix": constraints.positive_definite,
            "precision_matrix": constraints.positive_definite,
            "scale_tril": constraints.lower_cholesky,
            "df": constraints.greater_than(self._event_shape[-1] - 1),
        }

    scale_tril = lazy_property(_Covariance.scale_tril)
    covariance_matrix = lazy_property(_Covariance.covariance_matrix)
    precision_matrix = lazy_property(_Covariance.precision_matrix)

    @property
    def mean(self) -> Tensor:
        return self.df[..., None, None] * self.covariance_matrix

    @property
    def mode(self) -> Tensor:
        factor = self.df - self._event_shape[-1] - 1
        return torch.where(factor > 0, factor, nan)[..., None, None] * self.covariance_matrix

    @property
    def variance(self) -> Tensor:
        covariance = self.covariance_matrix
        diagonal = covariance.diagonal(0, -2, -1)
        return self.df[..., None, None] * (
            covariance.square() + diagonal.unsqueeze(-1) * diagonal.unsqueeze(-2)
        )

    def _bartlett_sampling(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        size = self._event_shape[-1]
        diagonal = _clamp_above_eps(self._dist_chi2.rsample(sample_shape).sqrt())
        below = _standard_normal(
            (*diagonal.shape[:-1], size * (size - 1) // 2), diagonal.dtype, diagonal.device
        )
        root = self._unbroadcasted_scale_tril @ (
            diagonal.diag_embed() + vec_to_tril_matrix(below, -1)
        )
        return root @ root.mT

    def rsample(
        self, sample_shape: _Shape = _NO_SHAPE, max_try_correction: int | None = None
    ) -> Tensor:
        """Differentiable draws. A singular one is redrawn, by default up to ten times."""
        tries = 10 if max_try_correction is None else max_try_correction
        if tries > 0:
            # PyTorch spends this part of the stream too, and a seed is to give the same draws.
            with torch.no_grad():
                self._bartlett_sampling(sample_shape)
        draws = self._bartlett_sampling(sample_shape)
        for _ in range(tries):
            is_valid = self.support.check(draws)
            if not _anywhere(~is_valid):
                break
            warnings.warn("Singular sample detected.", stacklevel=2)
            draws = torch.where(
                is_valid[..., None, None], draws, self._bartlett_sampling(sample_shape)
            )
        return draws

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        # In float64, since each term grows as df * log(df) and their sum does not.
        factor, size = self._unbroadcasted_scale_tril, self._event_shape[-1]
        dtype = torch.promote_types(factor.dtype, value.dtype)
        factor, value, df = factor.double(), value.double(), self.df.double()
        trace = (torch.cholesky_inverse(factor) * value).sum((-2, -1))
        kernel = (df - (size + 1)) * torch.linalg.slogdet(value).logabsdet - trace
        spread = df * (_log_diagonal_sum(factor) + size * _LOG_TWO / 2)
        return (0.5 * kernel - spread - _log_multigamma(0.5 * df, size)).to(dtype)

    def entropy(self) -> Tensor:
        # By Bartlett's decomposition, into independent gamma and normal draws.
        size = self._event_shape[-1]
        shapes = _steps_down(self.df / 2, size, 0.5)
        powers = torch.linspace((size - 1) / 2, 0, size, dtype=shapes.dtype, device=shapes.device)
        of_gammas = _gamma_entropy(shapes) + powers * shapes.digamma()
        spread = _log_diagonal_sum(self._unbroadcasted_scale_tril) + size * _LOG_TWO / 2
        return of_gammas.sum(-1) + (size + 1) * spread + size * (size - 1) / 4 * (1 + log(pi))

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return -self.precision_matrix / 2, (self.df - self._event_shape[-1] - 1) / 2

    def _log_normalizer(self, x: Tensor, y: Tensor) -> Tensor:
        size = self._event_shape[-1]
        half = y + (size + 1) / 2
        return half.mvlgamma(size) - half * torch.linalg.slogdet(-x).logabsdet

"""The multivariate normal distribution with a low-rank covariance."""

from __future__ import annotations

from typing import Any, Self

import rushlight as torch
from rushlight import Tensor

from . import constraints
from ._shared import (
    _LOG_TWO_PI,
    _NO_SHAPE,
    _expanded,
    _forwarded,
    _identity_like,
    _log_diagonal_sum,
    _Shape,
)
from .distribution import Distribution
from .multivariate_normal import _batch_mahalanobis, _batch_mv, _for_batch
from .utils import _standard_normal, lazy_property

__all__ = ["LowRankMultivariateNormal"]


def _batch_capacitance_tril(W: Tensor, D: Tensor) -> Tensor:
    """The Cholesky factor of `I + W.T @ inverse(diag(D)) @ W`."""
    return torch.linalg.cholesky((W.mT / D.unsqueeze(-2)) @ W + _identity_like(W))


def _batch_lowrank_logdet(W: Tensor, D: Tensor, capacitance_tril: Tensor) -> Tensor:
    """The log-determinant of the covariance, by the matrix determinant lemma."""
    return 2 * _log_diagonal_sum(capacitance_tril) + D.log().sum(-1)


def _batch_lowrank_mahalanobis(W: Tensor, D: Tensor, x: Tensor, capacitance_tril: Tensor) -> Tensor:
    """`x.T @ inverse(covariance) @ x`, by Woodbury's identity."""
    scaled = x / D
    return (x * scaled).sum(-1) - _batch_mahalanobis(capacitance_tril, _batch_mv(W.mT, scaled))


class LowRankMultivariateNormal(Distribution):
    """Normal vectors about `loc`, with covariance `cov_factor @ cov_factor.T + diag(cov_diag)`."""

    arg_constraints = {
        "loc": constraints.real_vector,
        "cov_factor": constraints.independent(constraints.real, 2),
        "cov_diag": constraints.independent(constraints.positive, 1),
    }
    support = constraints.real_vector
    has_rsample = True
    mean = mode = _forwarded("loc")

    def __init__(
        self, loc: Tensor, cov_factor: Tensor, cov_diag: Tensor, validate_args: bool | None = None
    ) -> None:
        event_shape = loc.shape[-1:]
        if not event_shape or not cov_factor.shape[-2:-1] == event_shape == cov_diag.shape[-1:]:
            raise ValueError(
                "loc, cov_factor and cov_diag must have shapes (..., n), (..., n, rank) and "
                f"(..., n), but have {loc.shape}, {cov_factor.shape} and {cov_diag.shape}"
            )
        batches = loc.shape[:-1], cov_factor.shape[:-2], cov_diag.shape[:-1]
        try:
            batch_shape = torch.broadcast_shapes(*batches)
        except RuntimeError as error:
            raise ValueError(
                f"Incompatible batch shapes of loc, cov_factor and cov_diag: {batches}"
            ) from error
        self.loc = loc.expand(*batch_shape, -1)
        self.cov_factor = cov_factor.expand(*batch_shape, -1, -1)
        self.cov_diag = cov_diag.expand(*batch_shape, -1)
        self._unbroadcasted_cov_factor = cov_factor
        self._unbroadcasted_cov_diag = cov_diag
        super().__init__(batch_shape, event_shape, validate_args=validate_args)
        self._capacitance_tril = _batch_capacitance_tril(cov_factor, cov_diag)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(
            self,
            LowRankMultivariateNormal,
            batch_shape,
            _instance,
            "loc cov_factor cov_diag",
            shared="_unbroadcasted_cov_factor _unbroadcasted_cov_diag _capacitance_tril",
        )

    @lazy_property
    def variance(self) -> Tensor:
        """The variance of each element."""
        factor, diagonal = self._unbroadcasted_cov_factor, self._unbroadcasted_cov_diag
        return (factor.square().sum(-1) + diagonal).expand(self.loc.shape)

    @lazy_property
    def scale_tril(self) -> Tensor:
        """The lower Cholesky factor of the covariance."""
        # Scaled so that no eigenvalue is below one, which keeps the factorisation stable.
        deviations = self._unbroadcasted_cov_diag.sqrt().unsqueeze(-1)
        scaled = self._unbroadcasted_cov_factor / deviations
        return _for_batch(
            self, deviations * torch.linalg.cholesky(scaled @ scaled.mT + _identity_like(scaled.mT))
        )

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        """The covariance."""
        factor = self._unbroadcasted_cov_factor
        return _for_batch(self, factor @ factor.mT + self._unbroadcasted_cov_diag.diag_embed())

    @lazy_property
    def precision_matrix(self) -> Tensor:
        """The inverse of the covariance."""
        diagonal = self._unbroadcasted_cov_diag
        scaled = self._unbroadcasted_cov_factor.mT / diagonal.unsqueeze(-2)
        root = torch.linalg.solve_triangular(self._capacitance_tril, scaled, upper=False)
        return _for_batch(self, diagonal.reciprocal().diag_embed() - root.mT @ root)

    def rsample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        shape, loc = self._extended_shape(sample_shape), self.loc
        common = _standard_normal((*shape[:-1], self.cov_factor.shape[-1]), loc.dtype, loc.device)
        own = _standard_normal(shape, loc.dtype, loc.device)
        return (
            loc
            + _batch_mv(self._unbroadcasted_cov_factor, common)
            + self._unbroadcasted_cov_diag.sqrt() * own
        )

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        distance = self._mahalanobis(value - self.loc)
        return -0.5 * (self._event_shape[0] * _LOG_TWO_PI + self._log_determinant() + distance)

    def entropy(self) -> Tensor:
        standard = self._event_shape[0] * (1 + _LOG_TWO_PI)
        return (0.5 * (standard + self._log_determinant())).expand(self._batch_shape)

    def _log_determinant(self) -> Tensor:
        return _batch_lowrank_logdet(
            self._unbroadcasted_cov_factor, self._unbroadcasted_cov_diag, self._capacitance_tril
        )

    def _mahalanobis(self, offset: Tensor) -> Tensor:
        return _batch_lowrank_mahalanobis(
            self._unbroadcasted_cov_factor,
            self._unbroadcasted_cov_diag,
            offset,
            self._capacitance_tril,
        )

"""The multivariate normal distribution."""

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
from .utils import _standard_normal, lazy_property

__all__ = ["MultivariateNormal"]


def _batch_mv(bmat: Tensor, bvec: Tensor) -> Tensor:
    if bmat.dim() == 2:
        return bvec @ bmat.mT
    return (bmat @ bvec.unsqueeze(-1)).squeeze(-1)


def _batch_mahalanobis(bL: Tensor, bx: Tensor) -> Tensor:
    """The squared length of `inverse(bL) @ bx`, for lower triangular matrices."""
    sample_dims = bx.dim() + 1 - bL.dim()
    if sample_dims <= 0:
        return (
            torch.linalg.solve_triangular(bL, bx.unsqueeze(-1), upper=False).square().sum((-2, -1))
        )
    # Vectors that share a matrix become the columns of one solve.
    columns = bx.flatten(0, sample_dims - 1).movedim(0, -1)
    lengths = torch.linalg.solve_triangular(bL, columns, upper=False).square().sum(-2)
    return lengths.movedim(-1, 0).unflatten(0, bx.shape[:sample_dims])


def _precision_to_scale_tril(P: Tensor) -> Tensor:
    # Reversing both dimensions turns the lower factor into an upper one, whose inverse is wanted.
    inverse = torch.linalg.cholesky(P.flip((-2, -1))).flip((-2, -1)).mT
    return torch.linalg.solve_triangular(inverse, _identity_like(P), upper=False)


def _given_matrix(**candidates: Tensor | None) -> tuple[str, Tensor]:
    given = [(name, matrix) for name, matrix in candidates.items() if matrix is not None]
    if len(given) != 1:
        names = [name for name, _ in given]
        raise ValueError(f"Exactly one of {', '.join(candidates)} must be specified, got {names}")
    name, matrix = given[0]
    if matrix.dim() < 2:
        raise ValueError(f"{name} must be at least two-dimensional, but has shape {matrix.shape}")
    return name, matrix


def _scale_tril_of(name: str, matrix: Tensor) -> Tensor:
    if name == "covariance_matrix":
        return torch.linalg.cholesky(matrix)
    return matrix if name == "scale_tril" else _precision_to_scale_tril(matrix)


def _for_batch(distribution: Distribution, matrix: Tensor) -> Tensor:
    return matrix.expand(*distribution._batch_shape, *matrix.shape[-2:])


class _Covariance:
    """The forms of a covariance, from the Cholesky factor that a distribution keeps."""

    @staticmethod
    def scale_tril(distribution: Any) -> Tensor:
        """The lower Cholesky factor of the covariance."""
        return _for_batch(distribution, distribution._unbroadcasted_scale_tril)

    @staticmethod
    def covariance_matrix(distribution: Any) -> Tensor:
        """The covariance."""
        factor = distribution._unbroadcasted_scale_tril
        return _for_batch(distribution, factor @ factor.mT)

    @staticmethod
    def precision_matrix(distribution: Any) -> Tensor:
        """The inverse of the covariance."""
        return _for_batch(
            distribution, torch.cholesky_inverse(distribution._unbroadcasted_scale_tril)
        )


class MultivariateNormal(Distribution):
    """Normal vectors about `loc`, given their covariance, its inverse or its Cholesky factor."""

    arg_constraints = {
        "loc": constraints.real_vector,
        "covariance_matrix": constraints.positive_definite,
        "precision_matrix": constraints.positive_definite,
        "scale_tril": constraints.lower_cholesky,
    }
    support = constraints.real_vector
    has_rsample = True
    mean = mode = _forwarded("loc")

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if loc.dim() < 1:
            raise ValueError("loc must be at least one-dimensional.")
        name, matrix = _given_matrix(
            covariance_matrix=covariance_matrix,
            precision_matrix=precision_matrix,
            scale_tril=scale_tril,
        )
        batch_shape = loc.shape[:-1]
        if matrix.shape[:-2] != batch_shape:
            batch_shape = torch.broadcast_shapes(matrix.shape[:-2], batch_shape)
        setattr(self, name, matrix.expand(*batch_shape, -1, -1))
        self.loc = loc.expand(*batch_shape, -1)
        super().__init__(batch_shape, loc.shape[-1:], validate_args=validate_args)
        self._unbroadcasted_scale_tril = _scale_tril_of(name, matrix)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(
            self,
            MultivariateNormal,
            batch_shape,
            _instance,
            "loc covariance_matrix precision_matrix scale_tril",
            shared="_unbroadcasted_scale_tril",
        )

    scale_tril = lazy_property(_Covariance.scale_tril)
    covariance_matrix = lazy_property(_Covariance.covariance_matrix)
    precision_matrix = lazy_property(_Covariance.precision_matrix)

    @property
    def variance(self) -> Tensor:
        return self._unbroadcasted_scale_tril.square().sum(-1).expand(self.loc.shape)

    def rsample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        noise = _standard_normal(
            self._extended_shape(sample_shape), self.loc.dtype, self.loc.device
        )
        return self.loc + _batch_mv(self._unbroadcasted_scale_tril, noise)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        factor = self._unbroadcasted_scale_tril
        distance = _batch_mahalanobis(factor, value - self.loc)
        return -0.5 * (distance + self._event_shape[0] * _LOG_TWO_PI) - _log_diagonal_sum(factor)

    def entropy(self) -> Tensor:
        standard = 0.5 * self._event_shape[0] * (1 + _LOG_TWO_PI)
        return (standard + _log_diagonal_sum(self._unbroadcasted_scale_tril)).expand(
            self._batch_shape
        )

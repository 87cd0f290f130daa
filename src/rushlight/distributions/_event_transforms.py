"""Transforms of whole vectors and matrices."""

from __future__ import annotations

import math

import rushlight as torch
from rushlight import Size, Tensor

from . import constraints
from ._elementwise_transforms import _clipped_sigmoid, _log_sigmoid, _log_tanh_slope
from ._shared import _Shape
from ._transform import Transform, _equal_by_type, _require_dims
from .constraints import Constraint
from .utils import _finfo, tril_matrix_to_vec, vec_to_tril_matrix


def _replace_last_sizes(shape: _Shape, old: Size, new: Size) -> Size:
    cut = len(_require_dims(shape, len(old))) - len(old)
    if tuple(shape[cut:]) != old:
        raise ValueError(f"Shape mismatch: expected {tuple(shape)} to end in {tuple(old)}")
    return Size((*shape[:cut], *new))


class ReshapeTransform(Transform):
    """Reshapes the last dimensions from `in_shape` to `out_shape`."""

    bijective = True

    def __init__(self, in_shape: _Shape, out_shape: _Shape, cache_size: int = 0) -> None:
        self.in_shape, self.out_shape = Size(in_shape), Size(out_shape)
        if math.prod(in_shape) != math.prod(out_shape):
            raise ValueError(f"{in_shape} and {out_shape} have different numbers of elements")
        super().__init__(cache_size=cache_size)

    @constraints.dependent_property
    def domain(self) -> Constraint:
        """The constraint on inputs."""
        return constraints.independent(constraints.real, len(self.in_shape))

    @constraints.dependent_property
    def codomain(self) -> Constraint:
        """The constraint on outputs."""
        return constraints.independent(constraints.real, len(self.out_shape))

    def with_cache(self, cache_size: int = 1) -> Transform:
        if self._cache_size == cache_size:
            return self
        return ReshapeTransform(self.in_shape, self.out_shape, cache_size)

    def _call(self, x: Tensor) -> Tensor:
        return x.reshape((*x.shape[: x.dim() - len(self.in_shape)], *self.out_shape))

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape((*y.shape[: y.dim() - len(self.out_shape)], *self.in_shape))

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x.new_zeros(x.shape[: x.dim() - len(self.in_shape)])

    def forward_shape(self, shape: _Shape) -> _Shape:
        return _replace_last_sizes(shape, self.in_shape, self.out_shape)

    def inverse_shape(self, shape: _Shape) -> _Shape:
        return _replace_last_sizes(shape, self.out_shape, self.in_shape)


def _after_one(x: Tensor) -> Tensor:
    return torch.cat([x.new_ones((*x.shape[:-1], 1)), x], -1)


class CorrCholeskyTransform(Transform):
    """From vectors of `n * (n - 1) / 2` numbers to Cholesky factors of correlation matrices.

    The tanh of each number is the signed root of the share that its element takes of what remains
    of its row's squared length.
    """

    domain, codomain = constraints.real_vector, constraints.corr_cholesky
    bijective = True

    def _call(self, x: Tensor) -> Tensor:
        eps = _finfo(x.dtype).eps
        shares = vec_to_tril_matrix(x.tanh().clamp(eps - 1, 1 - eps), -1)
        remaining = _after_one((1 - shares.square()).sqrt().cumprod(-1)[..., :-1])
        return (shares + torch.eye(shares.shape[-1], dtype=x.dtype, device=x.device)) * remaining

    def _remaining_squares(self, y: Tensor) -> Tensor:
        return tril_matrix_to_vec(_after_one(1 - y.square().cumsum(-1)[..., :-1]), -1)

    def _inverse(self, y: Tensor) -> Tensor:
        return (tril_matrix_to_vec(y, -1) / self._remaining_squares(y).sqrt()).atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (0.5 * self._remaining_squares(y).log() + _log_tanh_slope(x)).sum(-1)

    def forward_shape(self, shape: _Shape) -> _Shape:
        count = _require_dims(shape, 1)[-1]
        size = (math.isqrt(8 * count + 1) + 1) // 2
        if size * (size - 1) // 2 != count:
            raise ValueError(f"Input is not a flattened lower-diagonal number: {count} elements")
        return Size((*shape[:-1], size, size))

    def inverse_shape(self, shape: _Shape) -> _Shape:
        *batch_shape, rows, size = _require_dims(shape, 2)
        if rows != size:
            raise ValueError(f"Input is not square: {tuple(shape)}")
        return Size((*batch_shape, size * (size - 1) // 2))


class SoftmaxTransform(Transform):
    """From vectors to probabilities by softmax, which is not one to one."""

    domain, codomain = constraints.real_vector, constraints.simplex
    __eq__ = _equal_by_type

    def _call(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def forward_shape(self, shape: _Shape) -> _Shape:
        return _require_dims(shape, 1)

    inverse_shape = forward_shape


def _log_pieces_left(x: Tensor) -> Tensor:
    return torch.arange(x.shape[-1], 0, -1, dtype=x.dtype, device=x.device).log()


class StickBreakingTransform(Transform):
    """From `n` numbers to `n + 1` probabilities, each a share of what the earlier ones left.

    Zeros give equal probabilities.
    """

    domain, codomain = constraints.real_vector, constraints.simplex
    bijective = True
    __eq__ = _equal_by_type

    def _call(self, x: Tensor) -> Tensor:
        shares = _clipped_sigmoid(x - _log_pieces_left(x))
        left = _after_one((1 - shares).cumprod(-1))
        return torch.cat([shares * left[..., :-1], left[..., -1:]], -1)

    def _inverse(self, y: Tensor) -> Tensor:
        pieces = y[..., :-1]
        left = (1 - pieces.cumsum(-1)).clamp(min=_finfo(y.dtype).tiny)
        return pieces.log() - left.log() + _log_pieces_left(pieces)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (_log_sigmoid(_log_pieces_left(x) - x) + y[..., :-1].log()).sum(-1)

    def forward_shape(self, shape: _Shape) -> _Shape:
        return Size((*shape[:-1], _require_dims(shape, 1)[-1] + 1))

    def inverse_shape(self, shape: _Shape) -> _Shape:
        return Size((*shape[:-1], _require_dims(shape, 1)[-1] - 1))


class LowerCholeskyTransform(Transform):
    """From square matrices to their lower triangles, with the exponential of the diagonal."""

    domain, codomain = constraints.independent(constraints.real, 2), constraints.lower_cholesky
    __eq__ = _equal_by_type

    def _call(self, x: Tensor) -> Tensor:
        return x.tril(-1) + x.diagonal(0, -2, -1).exp().diag_embed()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.tril(-1) + y.diagonal(0, -2, -1).log().diag_embed()


class PositiveDefiniteTransform(Transform):
    """From square matrices to those whose Cholesky factors `LowerCholeskyTransform` gives."""

    domain, codomain = constraints.independent(constraints.real, 2), constraints.positive_definite
    __eq__ = _equal_by_type

    def _call(self, x: Tensor) -> Tensor:
        factor = LowerCholeskyTransform()(x)
        return factor @ factor.mT

    def _inverse(self, y: Tensor) -> Tensor:
        return LowerCholeskyTransform().inv(torch.linalg.cholesky(y))

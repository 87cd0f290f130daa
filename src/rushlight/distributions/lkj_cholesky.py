"""The LKJ distribution of the Cholesky factors of correlation matrices."""

from __future__ import annotations

import math
from typing import Any, Self

import rushlight as torch
from rushlight import Size, Tensor
from rushlight._C import _log_beta

from . import constraints
from ._shared import _NO_SHAPE, _expanded, _Parameter, _Shape
from .beta import Beta
from .distribution import Distribution
from .utils import _finfo, _standard_normal, broadcast_all

__all__ = ["LKJCholesky"]


class LKJCholesky(Distribution):
    """Factors of `dim` by `dim` correlation matrices of density `det**(concentration - 1)`.

    Draws use the onion method of Lewandowski, Kurowicka and Joe (2009).
    """

    arg_constraints = {"concentration": constraints.positive}
    support = constraints.corr_cholesky

    def __init__(
        self, dim: int, concentration: _Parameter = 1.0, validate_args: bool | None = None
    ) -> None:
        if dim < 2:
            raise ValueError(f"LKJCholesky: a correlation needs a dim of at least 2, not {dim}")
        self.dim = dim
        (self.concentration,) = broadcast_all(concentration)
        super().__init__(self.concentration.shape, Size((dim, dim)), validate_args=validate_args)
        # The squared length of each row left of the diagonal. The first row's draw is not used.
        before = 0.5 * (self._row_numbers() - 1).clamp(min=0)
        rest = self.concentration.unsqueeze(-1) + (0.5 * (dim - 2) - before)
        self._beta = Beta(before + 0.5, rest, validate_args=False)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(
            self, LKJCholesky, batch_shape, _instance, "concentration _beta", shared="dim"
        )

    def sample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        squares = self._beta.sample(sample_shape)
        directions = _standard_normal(
            self._extended_shape(sample_shape), squares.dtype, squares.device
        ).tril(-1)
        tiny = _finfo(squares.dtype).tiny
        lengths = directions.square().sum(-1, True).sqrt().clamp(min=tiny)
        below = squares.sqrt().unsqueeze(-1) * (directions / lengths)
        return below + (1 - below.square().sum(-1)).clamp(min=tiny).sqrt().diag_embed()

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        rows, concentration = self._row_numbers()[1:], self.concentration.unsqueeze(-1)
        powers = 2 * concentration + (self.dim - 3 - rows)
        kernel = powers * value.diagonal(0, -2, -1)[..., 1:].log()
        # Each row is a point in a ball, left of the diagonal, with a normalizer of its own.
        half_rows = rows / 2
        log_areas = math.log(math.pi) * half_rows - half_rows.lgamma()
        return (kernel - log_areas - _log_beta(powers / 2 + 1, half_rows)).sum(-1)

    def _row_numbers(self) -> Tensor:
        return torch.arange(
            self.dim, dtype=self.concentration.dtype, device=self.concentration.device
        )

"""The Dirichlet distribution."""

from __future__ import annotations

from typing import Any, Self

import rushlight as torch
from rushlight import Tensor
from rushlight._C import _gamma_entropy, _small_dirichlet_log_prob
from rushlight._core.derivatives import may_be_differentiated as _may_be_differentiated
from rushlight._dispatch.decompositions.statistics import (
    small_dirichlet_log_prob as _decomposed_log_prob,
)

from . import constraints
from ._shared import _NO_SHAPE, _expanded, _indicator_variance, _Shape
from .exp_family import ExponentialFamily

__all__ = ["Dirichlet"]


def _Dirichlet_backward(x: Tensor, concentration: Tensor, grad_output: Tensor) -> Tensor:
    slopes = torch._dirichlet_grad(x, concentration, concentration.sum(-1, True))
    return slopes * (grad_output - (x * grad_output).sum(-1, True))


class _Dirichlet(torch.autograd.Function):
    """A Dirichlet draw with its implicit gradient."""

    generate_vmap_rule = True

    @staticmethod
    def forward(concentration: Tensor) -> Tensor:
        return torch._sample_dirichlet(concentration)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor], output: Tensor) -> None:
        ctx.save_for_backward(output, *inputs)
        ctx.save_for_forward(output, *inputs)

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor) -> Tensor:
        draw, concentration = ctx.saved_tensors
        moves = torch._dirichlet_grad(draw, concentration, concentration.sum(-1, True)) * tangent
        return moves - draw * moves.sum(-1, True)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> Tensor:
        draw, concentration = ctx.saved_tensors
        return _Dirichlet_backward(draw, concentration, grad_output)


class Dirichlet(ExponentialFamily):
    """A distribution over vectors of probabilities, with one `concentration` for each."""

    arg_constraints = {"concentration": constraints.independent(constraints.positive, 1)}
    support = constraints.simplex
    has_rsample = True

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        if concentration.dim() < 1:
            raise ValueError("`concentration` parameter must be at least one-dimensional.")
        self.concentration = concentration
        shape = concentration.shape
        super().__init__(shape[:-1], shape[-1:], validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        return _expanded(self, Dirichlet, batch_shape, _instance, "concentration")

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.concentration.sum(-1, True)

    @property
    def mode(self) -> Tensor:
        excess = (self.concentration - 1).clamp(min=0)
        # With every concentration below one, each corner is a mode, and the first is given.
        corner = excess.new_zeros(self._event_shape)
        corner[0] = 1
        is_at_corners = (self.concentration < 1).all(-1, True)
        return torch.where(is_at_corners, corner, excess / excess.sum(-1, True))

    @property
    def variance(self) -> Tensor:
        total = self.concentration.sum(-1, True)
        return _indicator_variance(self.concentration / total) / (total + 1)

    def rsample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        concentration = self.concentration.expand(self._extended_shape(sample_shape))
        if _may_be_differentiated(concentration):
            return _Dirichlet.apply(concentration)
        return torch._sample_dirichlet(concentration)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        result = _small_dirichlet_log_prob(value, self.concentration)
        return _decomposed_log_prob(value, self.concentration) if result is None else result

    def entropy(self) -> Tensor:
        alpha, total = self.concentration, self.concentration.sum(-1)
        of_gammas = _gamma_entropy(alpha).sum(-1) - _gamma_entropy(total)
        return of_gammas.sub(total.digamma(), alpha=alpha.shape[-1] - 1)

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return (self.concentration,)

    def _log_normalizer(self, x: Tensor) -> Tensor:
        return x.lgamma().sum(-1) - x.sum(-1).lgamma()

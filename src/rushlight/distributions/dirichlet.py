"""The Dirichlet distribution."""

from __future__ import annotations

from typing import Any, Self

import rushlight as torch
from rushlight import Tensor

from . import constraints
from ._shared import NO_SHAPE, Shape, expanded
from .exp_family import ExponentialFamily

__all__ = ["Dirichlet"]


def _Dirichlet_backward(x: Tensor, concentration: Tensor, grad_output: Tensor) -> Tensor:
    slopes = torch._dirichlet_grad(x, concentration, concentration.sum(-1, True))
    return slopes * (grad_output - (x * grad_output).sum(-1, True))


class _Dirichlet(torch.autograd.Function):
    """A Dirichlet draw with its implicit gradient."""

    @staticmethod
    def forward(ctx: Any, concentration: Tensor) -> Tensor:
        draw = torch._sample_dirichlet(concentration)
        ctx.save_for_backward(draw, concentration)
        return draw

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

    def expand(self, batch_shape: Shape, _instance: Any = None) -> Self:
        return expanded(self, Dirichlet, batch_shape, _instance, "concentration")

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
        return self.concentration * (total - self.concentration) / (total.square() * (total + 1))

    def rsample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        concentration = self.concentration.expand(self._extended_shape(sample_shape))
        if concentration.requires_grad and torch.is_grad_enabled():
            return _Dirichlet.apply(concentration)
        return torch._sample_dirichlet(concentration)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        alpha = self.concentration
        return ((alpha - 1).xlogy(value) - alpha.lgamma()).sum(-1) + alpha.sum(-1).lgamma()

    def entropy(self) -> Tensor:
        alpha, total = self.concentration, self.concentration.sum(-1)
        by_part = (alpha.lgamma() - (alpha - 1) * alpha.digamma()).sum(-1)
        return by_part - total.lgamma() + (total - alpha.shape[-1]) * total.digamma()

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return (self.concentration,)

    def _log_normalizer(self, x: Tensor) -> Tensor:
        return x.lgamma().sum(-1) - x.sum(-1).lgamma()

"""Mixtures of distributions of one kind."""

from __future__ import annotations

from typing import Any, Self

import rushlight as torch
from rushlight import Tensor
from rushlight._C import _weighted_log

from . import constraints
from ._shared import _NO_SHAPE, _expanded, _forwarded, _ReadOnly, _Shape
from .categorical import Categorical
from .distribution import Distribution

__all__ = ["MixtureSameFamily"]


class MixtureSameFamily(Distribution):
    """Draws from a component that `mixture_distribution` picks along their last batch dimension."""

    arg_constraints: dict[str, constraints.Constraint] = {}
    has_rsample = False
    mixture_distribution: _ReadOnly[Categorical] = _forwarded("_mixture_distribution")
    component_distribution: _ReadOnly[Distribution] = _forwarded("_component_distribution")

    def __init__(
        self,
        mixture_distribution: Categorical,
        component_distribution: Distribution,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(mixture_distribution, Categorical):
            raise ValueError(
                f"mixture_distribution must be a Categorical, not {type(mixture_distribution)}"
            )
        if not isinstance(component_distribution, Distribution):
            raise ValueError(
                f"component_distribution must be a Distribution, not {type(component_distribution)}"
            )
        weights, components = mixture_distribution.logits.shape, component_distribution.batch_shape
        pairs = zip(reversed(weights), reversed(components), strict=False)
        if weights[-1:] != components[-1:] or any(a != b and 1 not in (a, b) for a, b in pairs):
            raise ValueError(
                f"a mixture's weights of shape {weights} do not fit its components' batch shape "
                f"{components}"
            )
        self._mixture_distribution = mixture_distribution
        self._component_distribution = component_distribution
        self._num_component = weights[-1]
        event_shape = component_distribution.event_shape
        self._event_ndims = len(event_shape)
        batch_shape = torch.broadcast_shapes(weights, components)[:-1]
        super().__init__(batch_shape, event_shape, validate_args=validate_args)

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        new = _expanded(
            self,
            MixtureSameFamily,
            batch_shape,
            _instance,
            "",
            shared="_num_component _event_ndims",
        )
        new._mixture_distribution = self._mixture_distribution.expand(batch_shape)
        new._component_distribution = self._component_distribution.expand(
            (*batch_shape, self._num_component)
        )
        return new

    @constraints.dependent_property
    def support(self) -> constraints.Constraint:
        return constraints.MixtureSameFamilyConstraint(self._component_distribution.support)

    @property
    def mean(self) -> Tensor:
        return self._average(self.component_distribution.mean)

    @property
    def variance(self) -> Tensor:
        components = self.component_distribution
        return self._average(
            components.variance + (components.mean - self._pad(self.mean)).square()
        )

    def sample(self, sample_shape: _Shape = _NO_SHAPE) -> Tensor:
        mixture, components = self.mixture_distribution, self.component_distribution
        # Each member of the batch picks and draws for itself, even where it shares parameters.
        if mixture.batch_shape != self._batch_shape:
            mixture = mixture.expand(self._batch_shape)
        if components.batch_shape[:-1] != self._batch_shape:
            components = components.expand((*self._batch_shape, self._num_component))
        picks, draws = mixture.sample(sample_shape), components.sample(sample_shape)
        dim = picks.dim()
        index = picks.reshape(*picks.shape, 1, *[1] * self._event_ndims)
        return draws.gather(dim, index.expand(*picks.shape, 1, *self._event_shape)).squeeze(dim)

    def log_prob(self, x: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(x)
        log_weights = self.mixture_distribution._log_chances()
        return (self.component_distribution.log_prob(self._pad(x)) + log_weights).logsumexp(-1)

    def cdf(self, x: Tensor) -> Tensor:
        by_component = self.component_distribution.cdf(self._pad(x))
        return (by_component * self.mixture_distribution.probs).sum(-1)

    def _pad(self, x: Tensor) -> Tensor:
        return x.unsqueeze(-1 - self._event_ndims)

    def _pad_mixture_dimensions(self, x: Tensor) -> Tensor:
        return x.reshape(*x.shape, *[1] * self._event_ndims)

    def _average(self, by_component: Tensor) -> Tensor:
        weights = self._pad_mixture_dimensions(self.mixture_distribution.probs)
        return _weighted_log(weights, by_component).sum(-1 - self._event_ndims)

    def __repr__(self) -> str:
        return (
            f"MixtureSameFamily(\n  {self.mixture_distribution},\n  {self.component_distribution})"
        )

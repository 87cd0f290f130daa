"""The base class of exponential families."""

from __future__ import annotations

from typing import Any

import rushlight as torch
from rushlight import Tensor

from ._shared import _unimplemented
from .distribution import Distribution

__all__ = ["ExponentialFamily"]


class ExponentialFamily(Distribution):
    """Distributions whose log-density is `dot(t(x), theta) - F(theta) + k(x)`.

    A subclass gives `theta` as `_natural_params`, `F` as `_log_normalizer` and the mean of `k` as
    `_mean_carrier_measure`. Its entropy and KL divergence then follow by differentiating `F`.
    """

    _natural_params = _unimplemented("The natural parameters, as a tuple of tensors.")
    _mean_carrier_measure = _unimplemented("The expected value of the carrier measure.")

    def _log_normalizer(self, *natural_params: Any, **named: Any) -> Tensor:
        raise NotImplementedError

    def entropy(self) -> Tensor:
        carrier = self._mean_carrier_measure
        params, normalizer, means = _normalizer_and_slopes(self)
        result = normalizer - carrier
        for param, mean in zip(params, means, strict=True):
            result = result - (param * mean).reshape(*self._batch_shape, -1).sum(-1)
        return result


def _normalizer_and_slopes(family: ExponentialFamily) -> tuple[list[Tensor], Tensor, list[Tensor]]:
    """The natural parameters, the log-normalizer, and its gradient: the means of the statistics."""
    is_recorded = torch.is_grad_enabled()
    params = list(family._natural_params)
    with torch.enable_grad():
        # Copies, so that each slope is partial even if one parameter was computed from another.
        free = [
            param.clone()
            if is_recorded and param.requires_grad
            else param + torch.zeros_like(param, requires_grad=True)
            for param in params
        ]
        normalizer = family._log_normalizer(*free)
        slopes = torch.autograd.grad(normalizer.sum(), free, create_graph=is_recorded)
    return params, normalizer, list(slopes)

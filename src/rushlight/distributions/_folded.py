"""Methods for the absolute value of a `base_dist` that is symmetric about zero."""

from __future__ import annotations

from typing import Any

from rushlight import Tensor
from rushlight._C import _folded_log_prob

from ._shared import _LOG_TWO


def log_prob(self: Any, value: Tensor) -> Tensor:
    """The logarithm of the density at `value`."""
    if self._validate_args:
        self._validate_sample(value)
    return _folded_log_prob(self.base_dist.log_prob(value), value)


def entropy(self: Any) -> Tensor:
    """The entropy, in nats."""
    return self.base_dist.entropy() - _LOG_TWO

"""A schedule that follows a metric."""

from __future__ import annotations

import math
import warnings
from typing import Any, SupportsFloat

from ..optimizer import Optimizer
from ._base import LRScheduler, _per_group, check_optimizer


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rate by `factor` once a metric has not improved for over `patience` epochs.

    An improvement has to exceed `threshold`, relative to the best value ("rel") or not ("abs").
    After a reduction, `cooldown` epochs are not counted. Changes below `eps` are not made.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | list[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        check_optimizer(optimizer)
        if factor >= 1:
            raise ValueError(f"Factor should be < 1.0, not {factor}")
        if mode not in ("min", "max") or threshold_mode not in ("rel", "abs"):
            raise ValueError(f"mode {mode!r} or threshold mode {threshold_mode!r} is unknown")
        self.optimizer, self.factor, self.patience, self.eps = optimizer, factor, patience, eps
        self.mode, self.threshold, self.threshold_mode = mode, threshold, threshold_mode
        self.min_lrs = _per_group("min_lr", optimizer, min_lr)
        self.default_min_lr = None if isinstance(min_lr, list | tuple) else min_lr
        self.mode_worse = math.inf if mode == "min" else -math.inf
        self.cooldown, self.last_epoch, self._last_lr = cooldown, 0, self._group_values()
        self._reset()

    def _reset(self) -> None:
        self.best, self.cooldown_counter, self.num_bad_epochs = self.mode_worse, 0, 0

    @property
    def in_cooldown(self) -> bool:
        """Whether epochs are being left uncounted after a reduction."""
        return self.cooldown_counter > 0

    def _is_better(self, value: float, best: float) -> bool:
        margin = -self.threshold if self.mode == "min" else self.threshold
        # Relative to the size of the best, or a negative metric would improve by standing still.
        is_relative = self.threshold_mode == "rel" and math.isfinite(best)
        target = best * (1 + (margin if best > 0 else -margin)) if is_relative else best + margin
        return value < target if self.mode == "min" else value > target

    def _reduce_lr(self, epoch: int) -> None:
        rates = self._group_values()
        if len(rates) != len(self.min_lrs):
            if self.default_min_lr is None:
                raise RuntimeError(
                    f"there are now {len(rates)} groups, and min_lrs has {len(self.min_lrs)}"
                )
            self.min_lrs = [self.default_min_lr] * len(rates)

        def reduced(rate: Any, floor: float) -> Any:
            lower = max(float(rate) * self.factor, floor)
            return lower if rate - lower > self.eps else rate

        self._set_rates(map(reduced, rates, self.min_lrs))

    def step(self, metrics: SupportsFloat, epoch: int | None = None) -> None:  # type: ignore[override]
        """Count one epoch, which ended with this value of the metric."""
        value = float(metrics)
        if epoch is not None:
            warnings.warn("The epoch parameter in `scheduler.step()` is deprecated", stacklevel=2)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self.num_bad_epochs += 1
        if self._is_better(value, self.best):
            self.best, self.num_bad_epochs = value, 0
        if self.in_cooldown:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        if self.num_bad_epochs > self.patience:
            self._reduce_lr(self.last_epoch)
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
        self._last_lr = self._group_values()

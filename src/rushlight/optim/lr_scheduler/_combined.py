"""Schedules made of other schedules."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from ..optimizer import Optimizer
from ._base import LRScheduler, snapshot
from ._factors import ConstantLR
from ._plateau import ReduceLROnPlateau


class _Combination(LRScheduler):
    def __init__(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None) -> None:
        name = type(self).__name__
        if not schedulers:
            raise ValueError(f"{name} expects at least one scheduler")
        for index, scheduler in enumerate(schedulers):
            if not hasattr(scheduler, "optimizer"):
                raise TypeError(f"{name}: scheduler {index} has no optimizer")
            if isinstance(scheduler, ReduceLROnPlateau):
                raise ValueError(f"{name} cannot step ReduceLROnPlateau, which needs a metric")
            if scheduler.optimizer is not (optimizer or schedulers[0].optimizer):
                raise ValueError(f"{name}: scheduler {index} belongs to another optimizer")
        self.optimizer, self._schedulers = schedulers[0].optimizer, list(schedulers)
        self._last_lr = self._group_values()

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"_schedulers": [s.state_dict() for s in self._schedulers]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for scheduler, state in zip(self._schedulers, state_dict["_schedulers"], strict=True):
            scheduler.load_state_dict(state)
        super().load_state_dict(state_dict | {"_schedulers": self._schedulers})

    def _restore_initial_rates(self) -> None:
        self._set_rates(snapshot(group["initial_lr"]) for group in self.optimizer.param_groups)


class SequentialLR(_Combination):
    """Follows each of `schedulers` in turn, changing at the epochs in `milestones`.

    Each starts from the initial rates. To resume, `last_epoch` counts from the start of the first.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        super().__init__(schedulers, optimizer)
        if len(milestones) != len(schedulers) - 1:
            raise ValueError(
                f"{len(schedulers)} schedulers need one milestone fewer, not {len(milestones)}"
            )
        self._milestones = list(milestones)
        if self._milestones != sorted(milestones):
            raise ValueError(f"SequentialLR: milestones must not decrease, but are {milestones}")
        self.recursive_undo()
        if last_epoch < 0:
            self._begin()
            return
        # Most schedules build on the rate before, so the only way to an epoch is to step there.
        optimizer._opt_called = True  # type: ignore[attr-defined]
        self._restart()
        for _ in range(last_epoch + 1):
            self.step()

    def _begin(self) -> None:
        self.last_epoch = 0
        self._restore_initial_rates()
        # A milestone at zero, as for no warm-up, skips the schedule before it.
        first = self._schedulers[bisect_right(self._milestones, 0)]
        # One that was made with a `last_epoch` of its own keeps that head start.
        if isinstance(first, _Combination) or first.last_epoch < 0:
            first._restart()
        else:
            first._initial_step()
        self._last_lr = first.get_last_lr()

    def _restart(self) -> None:
        for scheduler in self._schedulers:
            scheduler._restart()
        self.recursive_undo()
        self._begin()

    def recursive_undo(self, sched: LRScheduler | None = None) -> None:
        """Take back the step that each schedule inside `sched`, or this one, made when built."""
        sched = self if sched is None else sched
        if isinstance(sched, _Combination):
            for inner in sched._schedulers:
                self.recursive_undo(inner)
        else:
            sched.last_epoch -= 1

    def step(self) -> None:  # type: ignore[override]
        """Move on to the next epoch."""
        self.last_epoch += 1
        current = self._schedulers[bisect_right(self._milestones, self.last_epoch)]
        if self.last_epoch not in self._milestones:
            current.step()
        elif isinstance(current, _Combination):
            self._restore_initial_rates()
            current._restart()
        else:
            current._update_lr(0)
        self._last_lr = current.get_last_lr()


class ChainedScheduler(_Combination):
    """Steps all of `schedulers` in order, each on the rates that the last one left."""

    def __init__(
        self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None
    ) -> None:
        super().__init__(schedulers, optimizer)

    def step(self) -> None:  # type: ignore[override]
        """Move on to the next epoch."""
        paused = None
        for scheduler in self._schedulers:
            scheduler.step()
            if isinstance(scheduler, ConstantLR) and scheduler._ends_a_pause():
                paused = scheduler.last_epoch
        if paused is not None:
            self._replay(paused)
        self._last_lr = self._group_values()

    def _restart(self) -> None:
        for scheduler in self._schedulers:
            scheduler._restart()
        self._last_lr = self._group_values()

    def _replay(self, epochs: int) -> None:
        """Recover what the other schedules did while a factor of zero held the rates."""
        others = [
            each
            for each in self._schedulers
            if not (
                isinstance(each, ConstantLR) and each.factor == 0 and each.total_iters <= epochs
            )
        ]
        self._restore_initial_rates()
        for scheduler in others:
            scheduler._restart()
        for scheduler in others * epochs:
            scheduler.step()

"""Schedules that scale the initial rate."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Any

from ..optimizer import Optimizer
from ._base import LRScheduler, _per_group, callable_state, snapshot


class _FunctionSchedule(LRScheduler):
    def __init__(self, optimizer: Optimizer, lr_lambda: Any, last_epoch: int = -1) -> None:
        self.lr_lambdas = _per_group("lr_lambda", optimizer, lr_lambda)
        for function in self.lr_lambdas:
            if not callable(function):
                raise TypeError(f"lr_lambda should be a function, not {type(function).__name__}")
        super().__init__(optimizer, last_epoch)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"lr_lambdas": list(map(callable_state, self.lr_lambdas))}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict | {"lr_lambdas": self.lr_lambdas})
        for function, state in zip(self.lr_lambdas, state_dict["lr_lambdas"], strict=False):
            if state:
                vars(function).update(snapshot(state))

    def _scaled(self, rates: list[Any]) -> list[Any]:
        pairs = zip(rates, self.lr_lambdas)  # noqa: B905
        return [rate * function(self.last_epoch) for rate, function in pairs]


class LambdaLR(_FunctionSchedule):
    """The initial rate times `lr_lambda(epoch)`. There may be a function for each group."""

    def get_lr(self) -> list[Any]:
        return self._scaled(self.base_lrs)


class MultiplicativeLR(_FunctionSchedule):
    """The current rate times `lr_lambda(epoch)`. There may be a function for each group."""

    def get_lr(self) -> list[Any]:
        return self._group_values() if self._is_initial else self._scaled(self._group_values())


class _FactorSchedule(LRScheduler):
    """A step scales the current rates, and so combines with whatever else changes them."""

    def _factor_at(self, epoch: int) -> float:
        """The rate at `epoch` over the initial rate."""
        raise NotImplementedError

    def _change_at(self, epoch: int) -> float:
        """The rate at `epoch` over the rate before it."""
        raise NotImplementedError

    def get_lr(self) -> list[Any]:
        change = self._change_at(self.last_epoch)
        return [rate * change for rate in self._group_values()]

    def _get_closed_form_lr(self) -> list[Any]:
        return [rate * self._factor_at(self.last_epoch) for rate in self.base_lrs]


class StepLR(_FactorSchedule):
    """Multiplies the rate by `gamma` every `step_size` epochs."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _factor_at(self, epoch: int) -> float:
        return self.gamma ** (epoch // self.step_size)

    def _change_at(self, epoch: int) -> float:
        return self.gamma if epoch and epoch % self.step_size == 0 else 1


class MultiStepLR(_FactorSchedule):
    """Multiplies the rate by `gamma` at each of the `milestones`."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def _factor_at(self, epoch: int) -> float:
        return self.gamma ** sum(count for at, count in self.milestones.items() if at <= epoch)

    def _change_at(self, epoch: int) -> float:
        return self.gamma ** self.milestones.get(epoch, 0)


class ConstantLR(_FactorSchedule):
    """Scales the rate by `factor` for the first `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not 0 <= factor <= 1:
            raise ValueError(f"ConstantLR: factor must be between 0 and 1, not {factor}")
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor_at(self, epoch: int) -> float:
        return self.factor if epoch < self.total_iters else 1

    def _change_at(self, epoch: int) -> float:
        if epoch == 0:
            return self._factor_at(0)
        return 1 / self.factor if epoch == self.total_iters else 1

    def _ends_a_pause(self) -> bool:
        """Whether this epoch lifts a factor of zero, which no later factor can undo."""
        return self.factor == 0 and 0 < self.last_epoch == self.total_iters

    def get_lr(self) -> list[Any]:
        return self._get_closed_form_lr() if self._ends_a_pause() else super().get_lr()


class LinearLR(_FactorSchedule):
    """Scales the rate by a factor going from `start_factor` to `end_factor` in `total_iters`."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not (0 < start_factor <= 1 and 0 <= end_factor <= 1):
            raise ValueError(
                "LinearLR: start_factor must be in (0, 1] and end_factor in [0, 1], not "
                f"{start_factor} and {end_factor}"
            )
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor_at(self, epoch: int) -> float:
        progress = epoch / self.total_iters if epoch < self.total_iters else 1
        return self.start_factor * (1 - progress) + self.end_factor * progress

    def _change_at(self, epoch: int) -> float:
        if epoch == 0:
            return self._factor_at(0)
        if self._is_initial or epoch > self.total_iters:
            return 1
        return self._factor_at(epoch) / self._factor_at(epoch - 1)


class ExponentialLR(_FactorSchedule):
    """Multiplies the rate by `gamma` every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _factor_at(self, epoch: int) -> float:
        return self.gamma**epoch

    def _change_at(self, epoch: int) -> float:
        return 1 if self._is_initial else self.gamma


class PolynomialLR(_FactorSchedule):
    """Scales the rate by `(1 - epoch / total_iters) ** power`, down to zero."""

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def _remaining(self, epoch: int) -> float:
        return 1 - min(epoch, self.total_iters) / (self.total_iters or 1)

    def _factor_at(self, epoch: int) -> float:
        return self._remaining(epoch) ** self.power

    def _change_at(self, epoch: int) -> float:
        if self._is_initial or epoch > self.total_iters:
            return 1
        return (self._remaining(epoch) / self._remaining(epoch - 1)) ** self.power

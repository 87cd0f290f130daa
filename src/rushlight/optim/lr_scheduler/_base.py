"""The base class of schedulers."""

from __future__ import annotations

import types
import warnings
from collections.abc import Iterable
from typing import Any

from ..._C import Tensor
from ..optimizer import Optimizer

EPOCH_DEPRECATION_WARNING = "The epoch parameter in `scheduler.step()` is deprecated"


def snapshot(value: Any) -> Any:
    """A copy of tensors and plain containers. Other objects may refer to the optimizer."""
    if type(value) is dict:
        return {key: snapshot(item) for key, item in value.items()}
    if type(value) is list:
        return [snapshot(item) for item in value]
    return value.clone() if isinstance(value, Tensor) else value


def assign(group: dict[str, Any], name: str, value: Any) -> None:
    """Set an option. One that is a tensor stays the same tensor."""
    if isinstance(group[name], Tensor):
        group[name].fill_(float(value))
    else:
        group[name] = value


def check_optimizer(optimizer: object) -> None:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"{type(optimizer).__name__} is not an Optimizer")


def _per_group(name: str, optimizer: Optimizer, value: Any) -> list[Any]:
    """One value for each parameter group, from a list of them or one for all."""
    count = len(optimizer.param_groups)
    values = value if isinstance(value, list | tuple) else [value] * count
    if len(values) != count:
        raise ValueError(
            f"expected {count} values for {name}, one for each group, got {len(values)}"
        )
    return [snapshot(each) for each in values]


def callable_state(function: Any) -> dict[str, Any] | None:
    """The attributes of a callable object. A plain function cannot be saved."""
    is_stateless = isinstance(function, types.FunctionType) or not hasattr(function, "__dict__")
    return None if is_stateless else snapshot(dict(vars(function)))


class LRScheduler:
    """Sets each group's "lr" to what `get_lr` returns, when it is made and at every `step`.

    To resume, load a `state_dict`, or pass the number of the last epoch that was done.
    """

    _get_lr_called_within_step = False
    _is_initial = False

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        check_optimizer(optimizer)
        self.optimizer = optimizer
        for index, group in enumerate(optimizer.param_groups):
            if last_epoch == -1:
                group.setdefault("initial_lr", snapshot(group["lr"]))
            elif "initial_lr" not in group:
                raise KeyError(
                    f"param 'initial_lr' is not specified in param_groups[{index}] when resuming"
                )
        self.base_lrs = self._group_values("initial_lr")
        self.last_epoch = last_epoch
        self._initial_step()

    def _initial_step(self) -> None:
        self._step_count = 0
        self._is_initial = True
        try:
            self.step()
        finally:
            self._is_initial = False

    def _restart(self) -> None:
        """Go back to epoch 0, and act on the current rates as when first made."""
        self.last_epoch = -1
        self._initial_step()

    # Many programs step a schedule with every batch, so these two keep plain floats call-free.

    def _group_values(self, name: str = "lr") -> list[Any]:
        values = []
        for group in self.optimizer.param_groups:
            value = group[name]
            values.append(value if type(value) is float else snapshot(value))
        return values

    def _set_rates(self, rates: Iterable[Any]) -> None:
        for group, rate in zip(self.optimizer.param_groups, rates):  # noqa: B905
            if type(group["lr"]) is float:
                group["lr"] = rate
            else:
                assign(group, "lr", rate)
        self._last_lr = self._group_values()

    def state_dict(self) -> dict[str, Any]:
        """Every attribute but the optimizer."""
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Copy the attributes of a `state_dict()`."""
        vars(self).update(snapshot(dict(state_dict)))

    def get_last_lr(self) -> list[Any]:
        """The rates that this scheduler last set."""
        return self._last_lr

    def get_lr(self) -> list[Any]:
        """The rate of each group for `last_epoch`. It may build on the groups' current rates."""
        raise NotImplementedError

    def step(self, epoch: int | None = None) -> None:
        """Move on to the next epoch. Naming the `epoch` is deprecated."""
        if self._step_count == 1 and not getattr(self.optimizer, "_opt_called", False):
            warnings.warn(
                "Detected call of `lr_scheduler.step()` before `optimizer.step()`, which skips "
                "the first rate of the schedule",
                stacklevel=2,
            )
        self._step_count += 1
        if epoch is not None:
            warnings.warn(EPOCH_DEPRECATION_WARNING, stacklevel=2)
        self._update_lr(epoch)

    def _update_lr(self, epoch: int | None = None) -> None:
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        closed_form = None if epoch is None else getattr(self, "_get_closed_form_lr", None)
        self._get_lr_called_within_step = True
        try:
            self._set_rates((closed_form or self.get_lr)())
        finally:
            self._get_lr_called_within_step = False


class _LRScheduler(LRScheduler):
    """The old name of `LRScheduler`."""

"""Schedules that fall and rise."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ..optimizer import Optimizer
from ._base import LRScheduler, _per_group, assign, callable_state, check_optimizer, snapshot


def _cosine_between(start: Any, end: Any, progress: float) -> Any:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2


class CosineAnnealingLR(LRScheduler):
    """Follows a cosine from the initial rate down to `eta_min` at epoch `T_max`, and back up."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        rates, epoch = self._group_values(), self.last_epoch
        if self._is_initial:
            return rates
        if self._step_count == 1 and epoch > 0:
            return self._get_closed_form_lr()
        period, floor = self.T_max, self.eta_min
        now = (1 + math.cos(math.pi * (epoch / period))) / 2
        # Steps scale the height above the floor, except from the floor itself.
        if (epoch - 1) % (2 * period) == period:
            pairs = zip(rates, self.base_lrs, strict=True)
            return [rate + (base - floor) * now for rate, base in pairs]
        change = now / ((1 + math.cos(math.pi * ((epoch - 1) / period))) / 2)
        return [floor + (rate - floor) * change for rate in rates]

    def _get_closed_form_lr(self) -> list[Any]:
        progress = self.last_epoch / self.T_max
        return [_cosine_between(base, self.eta_min, progress) for base in self.base_lrs]


class CosineAnnealingWarmRestarts(LRScheduler):
    """Cosine descents to `eta_min`: one of `T_0` epochs, then each `T_mult` times as long."""

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        for name, value in (("T_0", T_0), ("T_mult", T_mult)):
            if not isinstance(value, int) or value < 1:
                raise ValueError(f"Expected a positive integer {name}, but got {value}")
        if not isinstance(eta_min, int | float):
            raise ValueError(f"Expected float or int eta_min, but got {eta_min!r}")
        self.T_0, self.T_i, self.T_mult, self.eta_min = T_0, T_0, T_mult, eta_min
        self.T_cur: float = last_epoch
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        return [
            _cosine_between(base, self.eta_min, self.T_cur / self.T_i) for base in self.base_lrs
        ]

    def _restart(self) -> None:
        self.T_cur, self.T_i = -1, self.T_0
        super()._restart()

    def step(self, epoch: float | None = None) -> None:
        """Move on by one epoch, or to `epoch`, which may be fractional."""
        if epoch is None:
            epoch, self.T_cur = self.last_epoch + 1, self.T_cur + 1
            if self.T_cur >= self.T_i:
                self.T_cur, self.T_i = self.T_cur % self.T_i, self.T_i * self.T_mult
        elif not 0 <= epoch < math.inf:
            raise ValueError(f"Expected non-negative epoch, but got {epoch}")
        else:
            self.T_cur, self.T_i = epoch % self.T_0 if self.T_mult == 1 else epoch, self.T_0
            while self.T_cur >= self.T_i:
                self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        self._update_lr(math.floor(epoch))


class _CyclesMomentum(LRScheduler):
    """Moves the momentum, or Adam's first beta, against the rate."""

    def _start_momentum(self, optimizer: Optimizer, base: Any, peak: Any, is_new: bool) -> None:
        if not {"momentum", "betas"} & optimizer.defaults.keys():
            raise ValueError("optimizer must support momentum or beta1 with `cycle_momentum`")
        self.use_beta1 = "betas" in optimizer.defaults
        lows, highs = (
            _per_group("base_momentum", optimizer, base),
            _per_group("max_momentum", optimizer, peak),
        )
        for group, low, high in zip(
            optimizer.param_groups if is_new else (), lows, highs, strict=False
        ):
            group.update(max_momentum=high, base_momentum=low)

    def _set_momentum(self, group: dict[str, Any], value: float) -> None:
        if self.use_beta1:
            group["betas"] = (value, *group["betas"][1:])
        else:
            group["momentum"] = value


class CyclicLR(_CyclesMomentum):
    """Goes linearly from `base_lr` up to `max_lr` and back, over and over.

    The height is constant ("triangular"), halves each cycle ("triangular2"), decays by `gamma` each
    step ("exp_range"), or is `scale_fn` of the cycle or of the step, as `scale_mode` says.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: float | list[float],
        max_lr: float | list[float],
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: float | list[float] = 0.8,
        max_momentum: float | list[float] = 0.9,
        last_epoch: int = -1,
    ) -> None:
        check_optimizer(optimizer)
        if scale_fn is None:
            if mode not in ("triangular", "triangular2", "exp_range"):
                raise ValueError(f"mode {mode!r} is invalid and scale_fn is None")
            scale_mode = "iterations" if mode == "exp_range" else "cycle"
        bases = _per_group("base_lr", optimizer, base_lr)
        self.max_lrs = _per_group("max_lr", optimizer, max_lr)
        self.total_size = float(
            step_size_up + (step_size_up if step_size_down is None else step_size_down)
        )
        self.step_ratio = step_size_up / self.total_size
        self.mode, self.gamma, self.scale_mode = mode, gamma, scale_mode
        self._scale_fn_custom, self.cycle_momentum = scale_fn, cycle_momentum
        if cycle_momentum:
            self._start_momentum(optimizer, base_momentum, max_momentum, last_epoch == -1)
            self.base_momentums = _per_group("base_momentum", optimizer, base_momentum)
            self.max_momentums = _per_group("max_momentum", optimizer, max_momentum)
        if last_epoch == -1:
            for group, base in zip(optimizer.param_groups, bases, strict=True):
                assign(group, "lr", base)
        super().__init__(optimizer, last_epoch)
        self.base_lrs = bases

    def scale_fn(self, x: float) -> float:
        """The fraction of the full height at this cycle or step."""
        if self._scale_fn_custom is not None:
            return self._scale_fn_custom(x)
        if self.mode == "exp_range":
            return self.gamma**x
        return 0.5 ** (x - 1) if self.mode == "triangular2" else 1.0

    def get_lr(self) -> list[Any]:
        finished, phase = divmod(self.last_epoch / self.total_size, 1)
        rising = phase < self.step_ratio
        height = phase / self.step_ratio if rising else (1 - phase) / (1 - self.step_ratio)
        height *= self.scale_fn(
            int(finished) + 1 if self.scale_mode == "cycle" else self.last_epoch
        )
        if self.cycle_momentum:
            bounds = zip(
                self.optimizer.param_groups, self.base_momentums, self.max_momentums, strict=False
            )
            for group, low, high in bounds:
                self._set_momentum(group, high - (high - low) * height)
        return [
            low + (high - low) * height
            for low, high in zip(self.base_lrs, self.max_lrs, strict=True)
        ]

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"_scale_fn_custom": callable_state(self._scale_fn_custom)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict | {"_scale_fn_custom": self._scale_fn_custom})
        if state := state_dict.get("_scale_fn_custom"):
            vars(self._scale_fn_custom).update(snapshot(state))


def _phase(end_step: float, rates: tuple[str, str], momenta: tuple[str, str]) -> dict[str, Any]:
    """A stretch of the cycle, between two of a group's options, which are given by name."""
    names = ("end_step", "start_lr", "end_lr", "start_momentum", "end_momentum")
    return dict(zip(names, (end_step, *rates, *momenta), strict=True))


class OneCycleLR(_CyclesMomentum):
    """Rises from `max_lr / div_factor` to `max_lr`, then ends `final_div_factor` below its start.

    It lasts `total_steps`, or `epochs * steps_per_epoch`, of which the rise takes `pct_start`. With
    `three_phase`, the fall first mirrors the rise.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | list[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | list[float] = 0.85,
        max_momentum: float | list[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        check_optimizer(optimizer)
        counts: list[Any] = [epochs, steps_per_epoch] if total_steps is None else [total_steps]
        if not all(isinstance(count, int) and count > 0 for count in counts):
            raise ValueError(
                f"total_steps, or epochs and steps_per_epoch, must be above 0, not {counts}"
            )
        if not isinstance(pct_start, float) or not 0 <= pct_start <= 1:
            raise ValueError(f"Expected float between 0 and 1 pct_start, but got {pct_start}")
        if anneal_strategy not in ("cos", "linear"):
            raise ValueError(f"anneal_strategy must be 'cos' or 'linear', not {anneal_strategy!r}")
        self.total_steps = math.prod(counts)
        rise, last = pct_start * self.total_steps - 1, self.total_steps - 1
        high, low = "max_momentum", "base_momentum"
        self._schedule_phases = [_phase(rise, ("initial_lr", "max_lr"), (high, low))]
        if three_phase:
            self._schedule_phases.append(_phase(2 * rise, ("max_lr", "initial_lr"), (low, high)))
            self._schedule_phases.append(_phase(last, ("initial_lr", "min_lr"), (high, high)))
        else:
            self._schedule_phases.append(_phase(last, ("max_lr", "min_lr"), (low, high)))
        self._anneal_func_type, self.cycle_momentum = anneal_strategy, cycle_momentum
        peaks = _per_group("max_lr", optimizer, max_lr)
        if cycle_momentum:
            self._start_momentum(optimizer, base_momentum, max_momentum, last_epoch == -1)
        if last_epoch == -1:
            for group, peak in zip(optimizer.param_groups, peaks, strict=True):
                start = peak / div_factor
                group.update(initial_lr=start, max_lr=peak, min_lr=start / final_div_factor)
        super().__init__(optimizer, last_epoch)

    def _anneal_func(self, start: float, end: float, progress: float) -> float:
        if self._anneal_func_type == "cos":
            return _cosine_between(start, end, progress)
        return start + (end - start) * progress

    def get_lr(self) -> list[Any]:
        step, phases = self.last_epoch, self._schedule_phases
        if step > self.total_steps:
            raise ValueError(f"Tried to step {step} times, but total_steps is {self.total_steps}")
        first = 0
        for phase in phases:
            if step <= phase["end_step"] or phase is phases[-1]:
                break
            first = phase["end_step"]
        length = phase["end_step"] - first
        progress = (step - first) / length if length else 1.0
        rates = []
        for group in self.optimizer.param_groups:
            start, end = group[phase["start_lr"]], group[phase["end_lr"]]
            rates.append(self._anneal_func(start, end, progress))
            if self.cycle_momentum:
                start, end = group[phase["start_momentum"]], group[phase["end_momentum"]]
                self._set_momentum(group, self._anneal_func(start, end, progress))
        return rates

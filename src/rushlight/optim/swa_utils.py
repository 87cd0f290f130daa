"""Stochastic weight averaging (Izmailov et al., 2018), and moving averages of weights."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import rushlight as torch

from .._C import Tensor
from ..nn.modules.batchnorm import _BatchNorm
from ..nn.modules.module import Module
from .lr_scheduler import LRScheduler
from .lr_scheduler._base import _per_group
from .optimizer import Optimizer

__all__ = [
    "SWALR",
    "AveragedModel",
    "get_ema_avg_fn",
    "get_ema_multi_avg_fn",
    "get_swa_avg_fn",
    "get_swa_multi_avg_fn",
    "update_bn",
]

_Average = Callable[[Tensor, Tensor, Any], Tensor]
_AverageInPlace = Callable[[Sequence[Tensor], Sequence[Tensor], Any], None]


def get_swa_avg_fn() -> _Average:
    """A function of (average, new value, count) that weights all values equally."""
    return torch.no_grad()(lambda average, value, count: average + (value - average) / (count + 1))


def get_ema_avg_fn(decay: float = 0.999) -> _Average:
    """A function of (average, new value, count) that keeps `decay` of the average."""
    if not 0 <= decay <= 1:
        raise ValueError(f"Invalid decay value {decay}: it must be in [0, 1]")
    return torch.no_grad()(lambda average, value, count: decay * average + (1 - decay) * value)


def _in_place(combine: _Average) -> _AverageInPlace:
    @torch.no_grad()
    def update(averages: Sequence[Tensor], values: Sequence[Tensor], count: Any) -> None:
        for average, value in zip(averages, values, strict=True):
            average.copy_(combine(average, value, count))

    return update


def get_swa_multi_avg_fn() -> _AverageInPlace:
    """`get_swa_avg_fn` for lists of tensors, in place."""
    return _in_place(get_swa_avg_fn())


def get_ema_multi_avg_fn(decay: float = 0.999) -> _AverageInPlace:
    """`get_ema_avg_fn` for lists of tensors, in place."""
    return _in_place(get_ema_avg_fn(decay))


class AveragedModel(Module):
    """A copy of `model` whose parameters average those given to `update_parameters`.

    Buffers are copied, or with `use_buffers` averaged too. Integers and bools are always copied.
    """

    n_averaged: Tensor

    def __init__(
        self,
        model: Module,
        device: Any = None,
        avg_fn: _Average | None = None,
        multi_avg_fn: _AverageInPlace | None = None,
        use_buffers: bool = False,
    ) -> None:
        if not (avg_fn is None or multi_avg_fn is None):
            raise AssertionError("AveragedModel takes avg_fn or multi_avg_fn, and was given both")
        super().__init__()
        self.avg_fn, self.multi_avg_fn, self.use_buffers = avg_fn, multi_avg_fn, use_buffers
        self.module = copy.deepcopy(model)
        self.register_buffer("n_averaged", torch.zeros((), dtype=torch.int64))
        if device is not None:
            self.to(device)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    def update_parameters(self, model: Module) -> None:
        """Add the current parameters of `model` to the average."""
        pairs: list[tuple[Tensor, Tensor]]
        pairs = list(zip(self.module.parameters(), model.parameters(), strict=True))
        buffers = list(zip(self.module.buffers(), model.buffers(), strict=True))
        pairs, copied = (pairs + buffers, []) if self.use_buffers else (pairs, buffers)
        averaged: list[tuple[Tensor, Tensor]] = []
        is_first = bool(self.n_averaged == 0)
        for own, new in pairs:
            is_inexact = own.is_floating_point() or own.is_complex()
            (averaged if is_inexact and not is_first else copied).append((own, new))
        update = self.multi_avg_fn or _in_place(self.avg_fn or get_swa_avg_fn())
        for dtype in dict.fromkeys(own.dtype for own, _ in averaged):
            alike = [pair for pair in averaged if pair[0].dtype == dtype]
            update(
                [own.detach() for own, _ in alike],
                [new.detach() for _, new in alike],
                self.n_averaged,
            )
        for own, new in copied:
            own.detach().copy_(new.detach())
        self.n_averaged += 1


@torch.no_grad()
def update_bn(loader: Iterable[Any], model: Module, device: Any = None) -> None:
    """Recompute the running statistics of every batch norm in `model`, over all of `loader`."""
    norms = [m for m in model.modules() if isinstance(m, _BatchNorm)]
    if not norms:
        return
    momenta, was_training = [norm.momentum for norm in norms], model.training
    for norm in norms:
        norm.reset_running_stats()
        norm.momentum = None
    try:
        model.train()
        for batch in loader:
            inputs = batch[0] if isinstance(batch, list | tuple) else batch
            model(inputs if device is None else inputs.to(device))
    finally:
        for norm, momentum in zip(norms, momenta, strict=True):
            norm.momentum = momentum
        model.train(was_training)


class SWALR(LRScheduler):
    """Takes the rate to `swa_lr` over `anneal_epochs`, along a cosine or a line, and holds it."""

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: float | list[float],
        anneal_epochs: int = 10,
        anneal_strategy: str = "cos",
        last_epoch: int = -1,
    ) -> None:
        if anneal_strategy not in ("cos", "linear"):
            raise ValueError(f"anneal_strategy must be 'cos' or 'linear', not {anneal_strategy!r}")
        if not isinstance(anneal_epochs, int) or anneal_epochs < 0:
            raise ValueError(f"anneal_epochs must be an integer from 0 up, not {anneal_epochs}")
        for group, rate in zip(
            optimizer.param_groups, _per_group("swa_lr", optimizer, swa_lr), strict=True
        ):
            group["swa_lr"] = rate
        self._anneal_strategy, self.anneal_epochs = anneal_strategy, anneal_epochs
        super().__init__(optimizer, last_epoch)

    def _remaining(self, step: int) -> float:
        progress = min(max(step / self.anneal_epochs, 0), 1) if self.anneal_epochs else 1
        return (
            (1 + math.cos(math.pi * progress)) / 2
            if self._anneal_strategy == "cos"
            else 1 - progress
        )

    def get_lr(self) -> list[Any]:
        now, before = (self._remaining(self._step_count - back) for back in (1, 2))
        kept = now / before if before else 0
        pairs = zip(self._group_values(), self._group_values("swa_lr"), strict=True)
        return [target + (rate - target) * kept for rate, target in pairs]

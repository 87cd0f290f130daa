"""Averaged stochastic gradient descent (Polyak and Juditsky, 1992)."""

from __future__ import annotations

from .._C import Tensor
from ._per_parameter import (
    _add_scaled,
    _check_non_negative,
    _count_step,
    _counted_zeros,
    _counter,
    _decayed_gradient,
    _Group,
    _PerParameterOptimizer,
    _Rate,
    _reading,
    _State,
)
from .optimizer import ParamsT

__all__ = ["ASGD", "asgd"]


class ASGD(_PerParameterOptimizer):
    """Gradient descent at a decaying rate. The state "ax" averages the parameter from step `t0`."""

    _counter_names = ("step", "eta", "mu")

    def __init__(
        self,
        params: ParamsT,
        lr: _Rate = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        _check_non_negative(lr=lr, weight_decay=weight_decay)
        options: _Group = dict(lr=lr, lambd=lambd, alpha=alpha, t0=t0, weight_decay=weight_decay)
        options.update(maximize=maximize, foreach=foreach, capturable=capturable)
        super().__init__(params, dict(options, differentiable=differentiable))

    def _initial_state(self, param: Tensor, group: _Group) -> _State:
        return _counted_zeros(param, "ax") | {
            "eta": _counter().fill_(group["lr"]),
            "mu": _counter(1),
        }

    @staticmethod
    def _update_parameter(param: Tensor, grad: Tensor, state: _State, group: _Group) -> None:
        step, rate, lr = _count_step(state), _reading(state["eta"]), group["lr"]
        grad = _decayed_gradient(param, grad, group)
        _add_scaled(param.mul_(1 - group["lambd"] * rate), grad, -rate)
        state["ax"].lerp_(param, _reading(state["mu"]))
        state["eta"].fill_(lr / (1 + group["lambd"] * lr * step) ** group["alpha"])
        state["mu"].fill_(1 / max(1, step - group["t0"]))


def asgd(
    params: list[Tensor],
    grads: list[Tensor],
    axs: list[Tensor],
    mus: list[Tensor],
    etas: list[Tensor],
    state_steps: list[Tensor],
    foreach: bool | None = None,
    maximize: bool = False,
    differentiable: bool = False,
    capturable: bool = False,
    has_complex: bool = False,
    *,
    lambd: float,
    lr: _Rate,
    t0: float,
    alpha: float,
    weight_decay: float,
) -> None:
    """One step of `ASGD`, in place, on state that the caller keeps in lists."""
    group: _Group = dict(lr=lr, lambd=lambd, alpha=alpha, t0=t0, weight_decay=weight_decay)
    group.update(maximize=maximize, capturable=capturable)
    ASGD._step_lists(params, grads, group, step=state_steps, ax=axs, mu=mus, eta=etas)

"""Averaged stochastic gradient descent (Polyak and Juditsky, 1992)."""

from __future__ import annotations

from .._C import Tensor
from ._per_parameter import (
    Group,
    PerParameterOptimizer,
    Rate,
    State,
    add_scaled,
    check_non_negative,
    count_step,
    counted_zeros,
    counter,
    decayed_gradient,
    reading,
)
from .optimizer import ParamsT

__all__ = ["ASGD", "asgd"]


class ASGD(PerParameterOptimizer):
    """Gradient descent at a decaying rate. The state "ax" averages the parameter from step `t0`."""

    _counter_names = ("step", "eta", "mu")

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        check_non_negative(lr=lr, weight_decay=weight_decay)
        options: Group = dict(lr=lr, lambd=lambd, alpha=alpha, t0=t0, weight_decay=weight_decay)
        options.update(maximize=maximize, foreach=foreach, capturable=capturable)
        super().__init__(params, dict(options, differentiable=differentiable))

    def _initial_state(self, param: Tensor, group: Group) -> State:
        return counted_zeros(param, "ax") | {"eta": counter().fill_(group["lr"]), "mu": counter(1)}

    @staticmethod
    def _update_parameter(param: Tensor, grad: Tensor, state: State, group: Group) -> None:
        step, rate, lr = count_step(state), reading(state["eta"]), group["lr"]
        grad = decayed_gradient(param, grad, group)
        add_scaled(param.mul_(1 - group["lambd"] * rate), grad, -rate)
        state["ax"].lerp_(param, reading(state["mu"]))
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
    lr: Rate,
    t0: float,
    alpha: float,
    weight_decay: float,
) -> None:
    """One step of `ASGD`, in place, on state that the caller keeps in lists."""
    group: Group = dict(lr=lr, lambd=lambd, alpha=alpha, t0=t0, weight_decay=weight_decay)
    group.update(maximize=maximize, capturable=capturable)
    ASGD._step_lists(params, grads, group, step=state_steps, ax=axs, mu=mus, eta=etas)

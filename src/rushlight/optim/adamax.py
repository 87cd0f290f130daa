"""Adamax (Kingma and Ba, 2015)."""

from __future__ import annotations

from .._C import Tensor
from ._per_parameter import (
    _add_quotient,
    _check_betas,
    _check_non_negative,
    _count_step,
    _counted_zeros,
    _decayed_gradient,
    _Group,
    _PerParameterOptimizer,
    _Rate,
    _State,
)
from .optimizer import ParamsT

__all__ = ["Adamax", "adamax"]


class Adamax(_PerParameterOptimizer):
    """Adam with a decaying maximum of the gradient in place of its root mean square."""

    _widens_float16 = True

    def __init__(
        self,
        params: ParamsT,
        lr: _Rate = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        options: _Group = dict(lr=lr, eps=eps, weight_decay=weight_decay)
        _check_non_negative(**options)
        _check_betas(betas)
        options.update(betas=betas)
        options.update(maximize=maximize, foreach=foreach, capturable=capturable)
        super().__init__(params, dict(options, differentiable=differentiable))

    def _initial_state(self, param: Tensor, group: _Group) -> _State:
        return _counted_zeros(param, "exp_avg", "exp_inf")

    @staticmethod
    def _update_parameter(param: Tensor, grad: Tensor, state: _State, group: _Group) -> None:
        step, (beta1, beta2) = _count_step(state), group["betas"]
        grad = _decayed_gradient(param, grad, group)
        mean = state["exp_avg"].lerp_(grad, 1 - beta1)
        peak = state["exp_inf"].mul_(beta2).clamp_min_(grad.abs() + group["eps"])
        _add_quotient(param, mean, peak, -group["lr"] / (1 - beta1**step))


def adamax(
    params: list[Tensor],
    grads: list[Tensor],
    exp_avgs: list[Tensor],
    exp_infs: list[Tensor],
    state_steps: list[Tensor],
    foreach: bool | None = None,
    maximize: bool = False,
    differentiable: bool = False,
    capturable: bool = False,
    has_complex: bool = False,
    *,
    eps: float,
    beta1: float,
    beta2: float,
    lr: _Rate,
    weight_decay: float,
) -> None:
    """One step of `Adamax`, in place, on state that the caller keeps in lists."""
    group: _Group = dict(lr=lr, betas=(beta1, beta2), eps=eps, weight_decay=weight_decay)
    group.update(maximize=maximize, capturable=capturable)
    Adamax._step_lists(params, grads, group, step=state_steps, exp_avg=exp_avgs, exp_inf=exp_infs)

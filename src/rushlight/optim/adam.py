"""Adam (Kingma and Ba, 2015)."""

from __future__ import annotations

from .. import _C
from .._C import Tensor
from ._per_parameter import (
    _add_quotient,
    _average_square,
    _check_betas,
    _check_non_negative,
    _count_step,
    _counted_zeros,
    _decayed_gradient,
    _Group,
    _PerParameterOptimizer,
    _Rate,
    _refuse_loss_scaling,
    _root,
    _State,
)
from .optimizer import ParamsT

__all__ = ["Adam", "adam"]


class Adam(_PerParameterOptimizer):
    """Steps by the running mean of the gradient over the root of its running mean square.

    `betas` are the decay rates of the two means. `amsgrad` divides by the largest mean square yet.
    """

    _step_natively = staticmethod(_C._step_adam)
    _widens_float16 = True

    def __init__(
        self,
        params: ParamsT,
        lr: _Rate = 1e-3,
        betas: tuple[_Rate, _Rate] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        _check_non_negative(lr=lr, eps=eps, weight_decay=weight_decay)
        _check_betas(betas)
        options: _Group = dict(lr=lr, betas=tuple(betas), eps=eps, weight_decay=weight_decay)
        options.update(amsgrad=amsgrad, maximize=maximize, foreach=foreach, capturable=capturable)
        options.update(differentiable=differentiable, fused=fused)
        super().__init__(params, dict(options, decoupled_weight_decay=decoupled_weight_decay))

    def _initial_state(self, param: Tensor, group: _Group) -> _State:
        largest = ["max_exp_avg_sq"] if group["amsgrad"] else []
        return _counted_zeros(param, "exp_avg", "exp_avg_sq", *largest)

    @staticmethod
    def _update_parameter(param: Tensor, grad: Tensor, state: _State, group: _Group) -> None:
        step, (beta1, beta2) = _count_step(state), group["betas"]
        grad = _decayed_gradient(param, grad, group)
        mean = state["exp_avg"].lerp_(grad, 1 - beta1)
        square = _average_square(state["exp_avg_sq"], grad, beta2)
        if group["amsgrad"]:
            largest = state["max_exp_avg_sq"]
            square = largest.clone().maximum(square)
            largest.copy_(square)
        scale = _root(square) / (1 - beta2**step) ** 0.5 + group["eps"]
        _add_quotient(param, mean, scale, -group["lr"] / (1 - beta1**step))


def adam(
    params: list[Tensor],
    grads: list[Tensor],
    exp_avgs: list[Tensor],
    exp_avg_sqs: list[Tensor],
    max_exp_avg_sqs: list[Tensor],
    state_steps: list[Tensor],
    foreach: bool | None = None,
    capturable: bool = False,
    differentiable: bool = False,
    fused: bool | None = None,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
    has_complex: bool = False,
    decoupled_weight_decay: bool = False,
    *,
    amsgrad: bool,
    beta1: _Rate,
    beta2: _Rate,
    lr: _Rate,
    weight_decay: float,
    eps: float,
    maximize: bool,
) -> None:
    """One step of `Adam`, in place, on state that the caller keeps in lists."""
    _refuse_loss_scaling(grad_scale, found_inf)
    group: _Group = dict(
        lr=lr, betas=(beta1, beta2), eps=eps, weight_decay=weight_decay, amsgrad=amsgrad
    )
    group.update(
        maximize=maximize, capturable=capturable, decoupled_weight_decay=decoupled_weight_decay
    )
    largest = {"max_exp_avg_sq": max_exp_avg_sqs} if amsgrad else {}
    Adam._step_lists(
        params, grads, group, step=state_steps, exp_avg=exp_avgs, exp_avg_sq=exp_avg_sqs, **largest
    )

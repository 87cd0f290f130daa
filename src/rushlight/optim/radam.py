"""RAdam (Liu et al., 2020)."""

from __future__ import annotations

from .._C import Tensor
from ._per_parameter import (
    _average_square,
    _check_betas,
    _check_non_negative,
    _count_step,
    _counted_zeros,
    _decayed_gradient,
    _Group,
    _PerParameterOptimizer,
    _Rate,
    _root,
    _State,
)
from .optimizer import ParamsT

__all__ = ["RAdam", "radam"]


class RAdam(_PerParameterOptimizer):
    """Adam that uses plain momentum until the mean square is reliable, and then phases it in."""

    _widens_float16 = True

    def __init__(
        self,
        params: ParamsT,
        lr: _Rate = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        options: _Group = dict(lr=lr, eps=eps, weight_decay=weight_decay)
        _check_non_negative(**options)
        _check_betas(betas)
        options.update(betas=betas, decoupled_weight_decay=decoupled_weight_decay)
        options.update(maximize=maximize, foreach=foreach, capturable=capturable)
        super().__init__(params, dict(options, differentiable=differentiable))

    def _initial_state(self, param: Tensor, group: _Group) -> _State:
        return _counted_zeros(param, "exp_avg", "exp_avg_sq")

    @staticmethod
    def _update_parameter(param: Tensor, grad: Tensor, state: _State, group: _Group) -> None:
        step, (beta1, beta2) = _count_step(state), group["betas"]
        grad = _decayed_gradient(param, grad, group)
        move = state["exp_avg"].lerp_(grad, 1 - beta1) / (1 - beta1**step) * group["lr"]
        square = _average_square(state["exp_avg_sq"], grad, beta2)
        # The length of the plain average that the running one resembles, and its limit.
        correction, limit = 1 - beta2**step, 2 / (1 - beta2) - 1
        length = limit - 2 * step * beta2**step / correction
        if length > 5:
            trust = (length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length)
            move = move * (correction**0.5 / (_root(square) + group["eps"])) * trust**0.5
        param.sub_(move)


def radam(
    params: list[Tensor],
    grads: list[Tensor],
    exp_avgs: list[Tensor],
    exp_avg_sqs: list[Tensor],
    state_steps: list[Tensor],
    decoupled_weight_decay: bool = False,
    foreach: bool | None = None,
    differentiable: bool = False,
    capturable: bool = False,
    has_complex: bool = False,
    maximize: bool = False,
    *,
    beta1: float,
    beta2: float,
    lr: _Rate,
    weight_decay: float,
    eps: float,
) -> None:
    """One step of `RAdam`, in place, on state that the caller keeps in lists."""
    group: _Group = dict(
        lr=lr, betas=(beta1, beta2), eps=eps, weight_decay=weight_decay, maximize=maximize
    )
    group.update(capturable=capturable, decoupled_weight_decay=decoupled_weight_decay)
    RAdam._step_lists(
        params, grads, group, step=state_steps, exp_avg=exp_avgs, exp_avg_sq=exp_avg_sqs
    )

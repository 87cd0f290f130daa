"""RMSprop (Tieleman and Hinton, 2012)."""

from __future__ import annotations

from .. import _C
from .._C import Tensor
from ._per_parameter import (
    _add_quotient,
    _add_scaled,
    _average_square,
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

__all__ = ["RMSprop", "rmsprop"]


class RMSprop(_PerParameterOptimizer):
    """Divides the gradient by its running root mean square, or its deviation if `centered`."""

    _step_natively = staticmethod(_C._step_rmsprop)
    _widens_float16 = True

    def __init__(
        self,
        params: ParamsT,
        lr: _Rate = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        options: _Group = dict(
            lr=lr, momentum=momentum, alpha=alpha, eps=eps, weight_decay=weight_decay
        )
        _check_non_negative(**options)
        options.update(centered=centered, capturable=capturable, foreach=foreach)
        super().__init__(params, dict(options, maximize=maximize, differentiable=differentiable))

    def _initial_state(self, param: Tensor, group: _Group) -> _State:
        wanted = {"momentum_buffer": group["momentum"] > 0, "grad_avg": group["centered"]}
        return _counted_zeros(param, "square_avg", *filter(wanted.get, wanted))

    @staticmethod
    def _update_parameter(param: Tensor, grad: Tensor, state: _State, group: _Group) -> None:
        _count_step(state)
        grad = _decayed_gradient(param, grad, group)
        square = _average_square(state["square_avg"], grad, group["alpha"])
        if group["centered"]:
            mean = state["grad_avg"].lerp_(grad, 1 - group["alpha"])
            # Rounding takes the variance of a steady gradient below zero.
            square = square.addcmul(mean, mean, value=-1).clamp_min(0)
        scale = _root(square) + group["eps"]
        if group["momentum"] > 0:
            velocity = state["momentum_buffer"].mul_(group["momentum"]).addcdiv_(grad, scale)
            _add_scaled(param, velocity, -group["lr"])
        else:
            _add_quotient(param, grad, scale, -group["lr"])


def rmsprop(
    params: list[Tensor],
    grads: list[Tensor],
    square_avgs: list[Tensor],
    grad_avgs: list[Tensor],
    momentum_buffer_list: list[Tensor],
    state_steps: list[Tensor],
    foreach: bool | None = None,
    maximize: bool = False,
    differentiable: bool = False,
    capturable: bool = False,
    has_complex: bool = False,
    *,
    lr: _Rate,
    alpha: float,
    eps: float,
    weight_decay: float,
    momentum: float,
    centered: bool,
) -> None:
    """One step of `RMSprop`, in place, on state that the caller keeps in lists."""
    group: _Group = dict(lr=lr, alpha=alpha, eps=eps, weight_decay=weight_decay, momentum=momentum)
    group.update(centered=centered, maximize=maximize, capturable=capturable)
    lists = {"step": state_steps, "square_avg": square_avgs}
    if centered:
        lists["grad_avg"] = grad_avgs
    if momentum > 0:
        lists["momentum_buffer"] = momentum_buffer_list
    RMSprop._step_lists(params, grads, group, **lists)

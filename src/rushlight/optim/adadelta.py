"""Adadelta (Zeiler, 2012)."""

from __future__ import annotations

from .._C import Tensor
from ._per_parameter import (
    _add_scaled,
    _average_square,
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

__all__ = ["Adadelta", "adadelta"]


class Adadelta(_PerParameterOptimizer):
    """Scales the gradient by the ratio of the running root mean squares of steps and gradients."""

    _widens_float16 = True

    def __init__(
        self,
        params: ParamsT,
        lr: _Rate = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        options: _Group = dict(lr=lr, rho=rho, eps=eps, weight_decay=weight_decay)
        _check_non_negative(**options)
        if rho > 1:
            raise ValueError(f"Invalid rho value: {rho}")
        options.update(maximize=maximize, foreach=foreach, capturable=capturable)
        super().__init__(params, dict(options, differentiable=differentiable))

    def _initial_state(self, param: Tensor, group: _Group) -> _State:
        return _counted_zeros(param, "square_avg", "acc_delta")

    @staticmethod
    def _update_parameter(param: Tensor, grad: Tensor, state: _State, group: _Group) -> None:
        _count_step(state)
        rho, eps = group["rho"], group["eps"]
        grad = _decayed_gradient(param, grad, group)
        scale = (_average_square(state["square_avg"], grad, rho) + eps).sqrt()
        delta = (state["acc_delta"] + eps).sqrt() / scale * grad
        _average_square(state["acc_delta"], delta, rho)
        _add_scaled(param, delta, -group["lr"])


def adadelta(
    params: list[Tensor],
    grads: list[Tensor],
    square_avgs: list[Tensor],
    acc_deltas: list[Tensor],
    state_steps: list[Tensor],
    capturable: bool = False,
    foreach: bool | None = None,
    differentiable: bool = False,
    has_complex: bool = False,
    *,
    lr: _Rate,
    rho: float,
    eps: float,
    weight_decay: float,
    maximize: bool,
) -> None:
    """One step of `Adadelta`, in place, on state that the caller keeps in lists."""
    group: _Group = dict(lr=lr, rho=rho, eps=eps, weight_decay=weight_decay)
    group.update(maximize=maximize, capturable=capturable)
    Adadelta._step_lists(
        params, grads, group, step=state_steps, square_avg=square_avgs, acc_delta=acc_deltas
    )

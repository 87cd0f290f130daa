"""Stochastic gradient descent."""

from __future__ import annotations

from .. import _C
from .._C import Tensor
from ._per_parameter import (
    Group,
    PerParameterOptimizer,
    Rate,
    add_scaled,
    check_non_negative,
    decayed_gradient,
)
from .optimizer import ParamsT

__all__ = ["SGD"]


class SGD(PerParameterOptimizer):
    """Gradient descent, with optional momentum: `v = momentum * v + (1 - dampening) * grad`."""

    _step_natively = staticmethod(_C._step_sgd)

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: Rate = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        check_non_negative(lr=lr, momentum=momentum, weight_decay=weight_decay)
        if nesterov and (momentum == 0 or dampening != 0):
            raise ValueError("Nesterov momentum requires a momentum and zero dampening")
        options = dict(lr=lr, momentum=momentum, dampening=dampening, weight_decay=weight_decay)
        options.update(nesterov=nesterov, maximize=maximize, foreach=foreach)
        super().__init__(params, dict(options, differentiable=differentiable, fused=fused))

    def _step_parameter(self, param: Tensor, grad: Tensor, group: Group) -> None:
        grad = decayed_gradient(param, grad, group)
        if (momentum := group["momentum"]) != 0:
            state = self.state[param]
            if (velocity := state.get("momentum_buffer")) is None:
                velocity = state["momentum_buffer"] = grad.clone()
            else:
                add_scaled(velocity.mul_(momentum), grad, 1 - group["dampening"])
            grad = add_scaled(grad.clone(), velocity, momentum) if group["nesterov"] else velocity
        add_scaled(param, grad, -group["lr"])

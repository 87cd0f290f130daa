"""Stochastic gradient descent."""

from __future__ import annotations

from .. import _C
from .._C import Tensor
from ._per_parameter import (
    _add_scaled,
    _check_non_negative,
    _decayed_gradient,
    _Group,
    _PerParameterOptimizer,
    _Rate,
    _refuse_loss_scaling,
    _State,
)
from .optimizer import ParamsT

__all__ = ["SGD", "sgd"]


class SGD(_PerParameterOptimizer):
    """Gradient descent, with optional momentum: `v = momentum * v + (1 - dampening) * grad`."""

    _step_natively = staticmethod(_C._step_sgd)
    _splits_complex = False

    def __init__(
        self,
        params: ParamsT,
        lr: _Rate = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: _Rate = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        _check_non_negative(lr=lr, momentum=momentum, weight_decay=weight_decay)
        if nesterov and (momentum == 0 or dampening != 0):
            raise ValueError("Nesterov momentum requires a momentum and zero dampening")
        options: _Group = dict(
            lr=lr, momentum=momentum, dampening=dampening, weight_decay=weight_decay
        )
        options.update(nesterov=nesterov, maximize=maximize, foreach=foreach)
        super().__init__(params, dict(options, differentiable=differentiable, fused=fused))

    def _state_of(self, param: Tensor, group: _Group) -> _State:
        return self.state[param] if group["momentum"] != 0 else {}

    @classmethod
    def _update_sparsely(cls, param: Tensor, grad: Tensor, state: _State, group: _Group) -> None:
        if group["weight_decay"] != 0 and not param.is_sparse:
            raise RuntimeError("weight_decay is not compatible with sparse gradients")
        # Coalesced, so that the velocity has each row once.
        cls._update_parameter(param, grad.coalesce() if group["momentum"] else grad, state, group)

    @staticmethod
    def _update_parameter(param: Tensor, grad: Tensor, state: _State, group: _Group) -> None:
        grad = _decayed_gradient(param, grad, group)
        if (momentum := group["momentum"]) != 0:
            if (velocity := state.get("momentum_buffer")) is None:
                velocity = state["momentum_buffer"] = grad.clone()
            else:
                _add_scaled(velocity.mul_(momentum), grad, 1 - group["dampening"])
            grad = _add_scaled(grad.clone(), velocity, momentum) if group["nesterov"] else velocity
        _add_scaled(param, grad, -group["lr"])


def sgd(
    params: list[Tensor],
    d_p_list: list[Tensor],
    momentum_buffer_list: list[Tensor | None],
    has_sparse_grad: bool = False,
    foreach: bool | None = None,
    fused: bool | None = None,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
    *,
    weight_decay: float,
    momentum: float,
    lr: _Rate,
    dampening: float,
    nesterov: bool,
    maximize: bool,
) -> None:
    """One step of `SGD`, in place. A momentum buffer that is None is made, in its list."""
    _refuse_loss_scaling(grad_scale, found_inf)
    group: _Group = dict(lr=lr, momentum=momentum, dampening=dampening, weight_decay=weight_decay)
    group.update(nesterov=nesterov, maximize=maximize)
    if momentum == 0:
        SGD._step_lists(params, d_p_list, group)
    else:
        states = SGD._step_lists(params, d_p_list, group, momentum_buffer=momentum_buffer_list)
        momentum_buffer_list[:] = [state["momentum_buffer"] for state in states]

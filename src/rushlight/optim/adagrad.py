"""Adagrad (Duchi, Hazan and Singer, 2011)."""

from __future__ import annotations

import rushlight as torch

from .._C import Tensor
from ._per_parameter import (
    _add_quotient,
    _check_non_negative,
    _count_step,
    _counter,
    _decayed_gradient,
    _Group,
    _PerParameterOptimizer,
    _Rate,
    _refuse_loss_scaling,
    _root,
    _State,
)
from .optimizer import ParamsT

__all__ = ["Adagrad", "adagrad"]


class Adagrad(_PerParameterOptimizer):
    """Divides the gradient by the root of the sum of its squares so far."""

    _widens_float16 = True

    def __init__(
        self,
        params: ParamsT,
        lr: _Rate = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        options: _Group = dict(lr=lr, lr_decay=lr_decay, eps=eps, weight_decay=weight_decay)
        options.update(initial_accumulator_value=initial_accumulator_value)
        _check_non_negative(**options)
        options.update(foreach=foreach, maximize=maximize, differentiable=differentiable)
        super().__init__(params, dict(options, fused=fused))
        for group in self.param_groups:
            for param in group["params"]:
                self.state[param] = self._initial_state(param, group)

    def share_memory(self) -> None:
        """Move the sums of squares to memory that other processes can map."""
        for state in self.state.values():
            state["sum"].share_memory_()

    def _initial_state(self, param: Tensor, group: _Group) -> _State:
        start = self.defaults["initial_accumulator_value"]
        value = complex(start, start) if param.is_complex() else start
        return {"step": _counter(), "sum": torch.full_like(param, value)}

    @classmethod
    def _update_sparsely(cls, param: Tensor, grad: Tensor, state: _State, group: _Group) -> None:
        cls._update_entries(param, grad, state, group)

    @staticmethod
    def _update_parameter(param: Tensor, grad: Tensor, state: _State, group: _Group) -> None:
        rate = group["lr"] / (1 + (_count_step(state) - 1) * group["lr_decay"])
        grad = _decayed_gradient(param, grad, group)
        _add_quotient(param, grad, _root(state["sum"].addcmul_(grad, grad)) + group["eps"], -rate)


def adagrad(
    params: list[Tensor],
    grads: list[Tensor],
    state_sums: list[Tensor],
    state_steps: list[Tensor],
    fused: bool | None = None,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
    has_sparse_grad: bool = False,
    foreach: bool | None = None,
    differentiable: bool = False,
    has_complex: bool = False,
    *,
    lr: _Rate,
    weight_decay: float,
    lr_decay: float,
    eps: float,
    maximize: bool,
) -> None:
    """One step of `Adagrad`, in place, on state that the caller keeps in lists."""
    _refuse_loss_scaling(grad_scale, found_inf)
    group: _Group = dict(
        lr=lr, weight_decay=weight_decay, lr_decay=lr_decay, eps=eps, maximize=maximize
    )
    Adagrad._step_lists(params, grads, group, step=state_steps, sum=state_sums)

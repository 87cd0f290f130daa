"""Resilient backpropagation (Riedmiller and Braun, 1993)."""

from __future__ import annotations

import rushlight as torch

from .._C import Tensor
from ._per_parameter import (
    _check_non_negative,
    _count_step,
    _counted_zeros,
    _Group,
    _PerParameterOptimizer,
    _Rate,
    _State,
)
from .optimizer import ParamsT

__all__ = ["Rprop", "rprop"]


class Rprop(_PerParameterOptimizer):
    """Steps by the gradient's sign. A step grows while it holds, and shrinks when it flips."""

    def __init__(
        self,
        params: ParamsT,
        lr: _Rate = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        _check_non_negative(lr=lr)
        if not 0 < etas[0] < 1 < etas[1]:
            raise ValueError(f"Invalid eta values: {etas[0]}, {etas[1]}")
        options: _Group = dict(lr=lr, etas=etas, step_sizes=step_sizes)
        options.update(maximize=maximize, foreach=foreach, capturable=capturable)
        super().__init__(params, dict(options, differentiable=differentiable))

    def _initial_state(self, param: Tensor, group: _Group) -> _State:
        sizes = torch.full_like(param, 1 + 1j if param.is_complex() else 1).mul_(group["lr"])
        return _counted_zeros(param, "prev") | {"step_size": sizes}

    @staticmethod
    def _update_parameter(param: Tensor, grad: Tensor, state: _State, group: _Group) -> None:
        _count_step(state)
        # The product of two small gradients would underflow.
        (shrink, grow), agreement = group["etas"], grad.detach().sign() * state["prev"].detach()
        flipped = agreement < 0
        factors = (
            torch.ones_like(grad).masked_fill_(agreement > 0, grow).masked_fill_(flipped, shrink)
        )
        sizes = state["step_size"].mul_(factors).clamp_(*group["step_sizes"])
        grad = grad.masked_fill(flipped, 0)
        param.addcmul_(grad.sign(), sizes, value=-1)
        state["prev"].copy_(grad)


def rprop(
    params: list[Tensor],
    grads: list[Tensor],
    prevs: list[Tensor],
    step_sizes: list[Tensor],
    state_steps: list[Tensor],
    foreach: bool | None = None,
    capturable: bool = False,
    maximize: bool = False,
    differentiable: bool = False,
    has_complex: bool = False,
    *,
    step_size_min: float,
    step_size_max: float,
    etaminus: float,
    etaplus: float,
) -> None:
    """One step of `Rprop`, in place, on state that the caller keeps in lists."""
    group: _Group = dict(etas=(etaminus, etaplus), step_sizes=(step_size_min, step_size_max))
    group.update(maximize=maximize, capturable=capturable)
    Rprop._step_lists(params, grads, group, step=state_steps, prev=prevs, step_size=step_sizes)

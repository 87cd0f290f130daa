"""Adafactor (Shazeer and Stern, 2018)."""

from __future__ import annotations

import rushlight as torch

from .._C import Tensor
from ._per_parameter import (
    _check_non_negative,
    _count_step,
    _counted_zeros,
    _counter,
    _Group,
    _PerParameterOptimizer,
    _Rate,
    _State,
)
from .optimizer import ParamsT

__all__ = ["Adafactor"]


class Adafactor(_PerParameterOptimizer):
    """Keeps the mean square of a matrix as a row and a column, and steps relative to its size."""

    _takes_complex = False

    def __init__(
        self,
        params: ParamsT,
        lr: _Rate = 1e-2,
        beta2_decay: float = -0.8,
        eps: tuple[float | None, float] = (None, 1e-3),
        d: float = 1.0,
        weight_decay: float = 0.0,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
    ) -> None:
        _check_non_negative(lr=lr, weight_decay=weight_decay, epsilon1=eps[0] or 0, epsilon2=eps[1])
        if not beta2_decay <= 0:
            raise ValueError(f"beta2_decay should be <= 0 but is: {beta2_decay}")
        if not d >= 1:
            raise ValueError(f"Clipping threshold d should be >= 1 but is: {d}")
        options = dict(lr=lr, beta2_decay=beta2_decay, eps=eps, d=d, weight_decay=weight_decay)
        super().__init__(params, dict(options, foreach=foreach, maximize=maximize))

    def _initial_state(self, param: Tensor, group: _Group) -> _State:
        if param.ndim < 2:
            return _counted_zeros(param, "variance")
        *batch, rows, columns = param.shape
        return {
            "step": _counter(),
            "row_var": param.new_zeros(*batch, rows, 1),
            "col_var": param.new_zeros(*batch, 1, columns),
        }

    @staticmethod
    def _update_parameter(param: Tensor, grad: Tensor, state: _State, group: _Group) -> None:
        step, lr, (floor, smallest_scale) = _count_step(state), group["lr"], group["eps"]
        if param.numel() == 0 or param.is_meta:
            return
        floor = torch.finfo(param.dtype).eps if floor is None else floor
        weight, root_count = step ** group["beta2_decay"], param.numel() ** 0.5
        rate = max(smallest_scale, param.norm().item() / root_count) * min(lr, step**-0.5)
        param.mul_(1 - lr * group["weight_decay"])
        square = grad * grad
        if param.ndim < 2:
            variance = state["variance"].lerp_(square, weight)
        else:
            rows = state["row_var"].lerp_(square.mean(-1, keepdim=True), weight)
            columns = state["col_var"].lerp_(square.mean(-2, keepdim=True), weight)
            variance = rows / rows.mean(-2, keepdim=True).clamp(min=floor) * columns
        move = variance.clamp(min=floor * floor).rsqrt() * grad
        param.add_(move, alpha=-rate / max(1.0, move.norm().item() / (root_count * group["d"])))

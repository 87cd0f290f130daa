"""Adam for sparse gradients."""

from __future__ import annotations

from .. import _C
from .._C import Tensor
from ._per_parameter import (
    _add_quotient,
    _average_square,
    _check_betas,
    _Group,
    _PerParameterOptimizer,
    _Rate,
    _State,
)
from .optimizer import ParamsT

__all__ = ["SparseAdam"]


class SparseAdam(_PerParameterOptimizer):
    """Adam that updates only the elements, and their moments, at which a gradient has entries."""

    _takes_complex = False
    _widens_float16 = True

    def __init__(
        self,
        params: ParamsT,
        lr: _Rate = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        maximize: bool = False,
    ) -> None:
        for label, value in ("learning rate", lr), ("epsilon value", eps):
            if not value > 0:
                raise ValueError(f"Invalid {label}: {value}")
        _check_betas(betas)
        super().__init__(params, {"lr": lr, "betas": betas, "eps": eps, "maximize": maximize})
        for param in (param for group in self.param_groups for param in group["params"]):
            if param.is_sparse or param.is_complex():
                raise ValueError("SparseAdam requires dense parameter tensors of real numbers")

    def _state_of(self, param: Tensor, group: _Group) -> _State:
        if param.grad is not None and not param.grad.is_sparse:
            raise RuntimeError("SparseAdam does not support dense gradients: use Adam")
        state = super()._state_of(param, group)
        # PyTorch's checkpoints of this optimizer count in a plain number.
        state["step"] = int(state["step"]) + 1
        return state

    def _initial_state(self, param: Tensor, group: _Group) -> _State:
        return {"step": 0, "exp_avg": _C.zeros_like(param), "exp_avg_sq": _C.zeros_like(param)}

    @classmethod
    def _update_sparsely(cls, param: Tensor, grad: Tensor, state: _State, group: _Group) -> None:
        cls._update_entries(param, grad, state, group)

    @staticmethod
    def _update_parameter(param: Tensor, grad: Tensor, state: _State, group: _Group) -> None:
        (first, second), step = group["betas"], state["step"]
        mean = state["exp_avg"].lerp_(grad, 1 - first)
        root = _average_square(state["exp_avg_sq"], grad, second).sqrt()
        # Unlike in Adam, `eps` is added before the bias is corrected.
        rate = group["lr"] * (1 - second**step) ** 0.5 / (1 - first**step)
        _add_quotient(param, mean, root.add_(group["eps"]), -rate)

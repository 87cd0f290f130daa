"""Muon (Jordan et al., 2024)."""

from __future__ import annotations

from .._C import Tensor
from ._per_parameter import _check_non_negative, _Group, _PerParameterOptimizer, _Rate, _State
from .optimizer import ParamsT

__all__ = ["Muon"]


def _orthogonalized(matrix: Tensor, group: _Group) -> Tensor:
    if len(group["ns_coefficients"]) != 3 or group["ns_steps"] >= 100:
        raise ValueError("Muon takes three ns_coefficients, and fewer than 100 ns_steps")
    linear, cubic, quintic = group["ns_coefficients"]
    is_tall = matrix.shape[0] > matrix.shape[1]
    wide = (matrix.T if is_tall else matrix).bfloat16()
    wide = wide / wide.norm().clamp(min=group["eps"])
    for _ in range(group["ns_steps"]):
        gram = wide @ wide.T
        wide = wide.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), wide, beta=linear)
    return wide.T if is_tall else wide


class Muon(_PerParameterOptimizer):
    """For matrices: steps by the momentum, made nearly orthogonal by Newton-Schulz iteration."""

    _takes_complex = False

    def __init__(
        self,
        params: ParamsT,
        lr: _Rate = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_coefficients: tuple[float, float, float] = (3.4445, -4.775, 2.0315),
        eps: float = 1e-7,
        ns_steps: int = 5,
        adjust_lr_fn: str | None = None,
    ) -> None:
        options: _Group = dict(lr=lr, weight_decay=weight_decay, momentum=momentum)
        _check_non_negative(**options)
        if adjust_lr_fn not in (None, "original", "match_rms_adamw"):
            raise ValueError(f"Adjust learning rate function {adjust_lr_fn} is not supported")
        options.update(nesterov=nesterov, ns_coefficients=ns_coefficients, eps=eps)
        super().__init__(params, dict(options, ns_steps=ns_steps, adjust_lr_fn=adjust_lr_fn))

    def _check_new_parameters(self, params: list[Tensor]) -> None:
        super()._check_new_parameters(params)
        for param in params:
            if param.ndim != 2:
                raise ValueError(f"Muon only supports 2D parameters, not {list(param.shape)}")

    def _initial_state(self, param: Tensor, group: _Group) -> _State:
        return {"momentum_buffer": param.new_zeros(param.shape)}

    @staticmethod
    def _update_parameter(param: Tensor, grad: Tensor, state: _State, group: _Group) -> None:
        momentum, (rows, columns) = group["momentum"], param.shape
        move = state["momentum_buffer"].lerp_(grad, 1 - momentum)
        move = _orthogonalized(grad.lerp(move, momentum) if group["nesterov"] else move, group)
        if group["adjust_lr_fn"] == "match_rms_adamw":
            gain = 0.2 * max(rows, columns) ** 0.5
        else:
            gain = max(1, rows / max(columns, 1)) ** 0.5
        param.mul_(1 - group["lr"] * group["weight_decay"]).add_(move, alpha=-group["lr"] * gain)

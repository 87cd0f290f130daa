"""Limited-memory BFGS (Liu and Nocedal, 1989)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import rushlight as torch

from .._C import Tensor
from ._line_search import _Point, _StrongWolfe
from ._per_parameter import _check_non_negative, _Rate, _State
from .optimizer import Optimizer, ParamsT

__all__ = ["LBFGS"]

_SMALLEST_CURVATURE = 1e-10


def _as_real(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


def _remember(state: _State, gradient: Tensor, history_size: int) -> None:
    """Add the last step, and the change in gradient that it made, to the history."""
    change, step = gradient - state["prev_flat_grad"], state["d"] * state["t"]
    if (curvature := change.dot(step)) > _SMALLEST_CURVATURE:
        for name, value in (("old_dirs", change), ("old_stps", step), ("ro", 1 / curvature)):
            state[name].append(value)
            del state[name][: max(len(state[name]) - history_size, 0)]
        state["H_diag"] = curvature / change.dot(change)


def _descent_direction(state: _State, gradient: Tensor) -> Tensor:
    """The estimated inverse Hessian times minus the gradient, by the two-loop recursion."""
    history = list(zip(state["old_dirs"], state["old_stps"], state["ro"], strict=True))
    direction, weights = -gradient, []
    for change, step, inverse_curvature in reversed(history):
        weights.append(step.dot(direction) * inverse_curvature)
        direction.sub_(change, alpha=weights[-1].item())
    direction *= state["H_diag"]
    for change, step, inverse_curvature in history:
        direction.add_(
            step, alpha=(weights.pop() - change.dot(direction) * inverse_curvature).item()
        )
    return direction


class LBFGS(Optimizer):
    """A quasi-Newton method over one group of parameters. Each `step` is many iterations.

    They stop at `max_iter`, at `max_eval` calls of the closure, when the gradient is within
    `tolerance_grad`, or when progress is within `tolerance_change`. `line_search_fn` is None, for
    steps of length `lr`, or "strong_wolfe".
    """

    def __init__(
        self,
        params: ParamsT,
        lr: _Rate = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        _check_non_negative(lr=lr)
        options: dict[str, Any] = dict(lr=lr, max_iter=max_iter)
        options.update(max_eval=max_iter * 5 // 4 if max_eval is None else max_eval)
        options.update(tolerance_grad=tolerance_grad, tolerance_change=tolerance_change)
        super().__init__(
            params, dict(options, history_size=history_size, line_search_fn=line_search_fn)
        )
        if len(self.param_groups) != 1:
            raise ValueError("LBFGS doesn't support per-parameter options (parameter groups)")

    @property
    def _params(self) -> list[Tensor]:
        return self.param_groups[0]["params"]

    def _gather_flat_grad(self) -> Tensor:
        grads = (torch.zeros_like(p) if p.grad is None else p.grad for p in self._params)
        return torch.cat(
            [_as_real(grad.to_dense() if grad.is_sparse else grad).reshape(-1) for grad in grads]
        )

    def _add_grad(self, step_size: Any, update: Tensor) -> None:
        params = [_as_real(param) for param in self._params]
        for param, part in zip(params, update.split([p.numel() for p in params]), strict=True):
            param.add_(part.view_as(param), alpha=float(step_size))

    def _evaluate(self, closure: Callable[[], Any], state: _State) -> tuple[Any, Tensor]:
        with torch.enable_grad():
            loss = closure()
        state["func_evals"] += 1
        return loss, self._gather_flat_grad()

    def _search(
        self, closure: Callable[[], Any], state: _State, start: _Point, budget: int
    ) -> _Point:
        if (name := self.param_groups[0]["line_search_fn"]) != "strong_wolfe":
            raise RuntimeError(f"only 'strong_wolfe' is supported as line_search_fn, not {name!r}")
        direction, origin = state["d"], [param.clone() for param in self._params]

        def probe(distance: Any) -> _Point:
            self._add_grad(distance, direction)
            try:
                loss, gradient = self._evaluate(closure, state)
            finally:
                for param, value in zip(self._params, origin, strict=True):
                    param.copy_(value)
            return _Point(distance, float(loss), gradient, gradient.dot(direction))

        return _StrongWolfe(probe, start, direction.abs().max(), budget).search(state["t"])

    def _choose_step(self, state: _State, loss: float, gradient: Tensor) -> None:
        group = self.param_groups[0]
        state["n_iter"] += 1
        distance: Any = float(group["lr"])
        if state["n_iter"] == 1:
            state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1)
            if (shrinkage := 1 / gradient.abs().sum()) < 1:
                distance *= shrinkage
        else:
            _remember(state, gradient, group["history_size"])
            # Unused here, but PyTorch's scratch list is part of the saved state.
            state.setdefault("al", [None] * group["history_size"])
        state.update(d=_descent_direction(state, gradient), t=distance)
        state.update(prev_flat_grad=gradient, prev_loss=loss)

    @torch.no_grad()
    def step(self, closure: Callable[[], Any]) -> Any:  # type: ignore[override]
        """Iterate. `closure` computes the gradients and returns the loss; the first is returned."""
        group, state = self.param_groups[0], self.state[self._params[0]]
        state.setdefault("n_iter", 0)
        last_evaluation = state.setdefault("func_evals", 0) + group["max_eval"]
        tolerance = group["tolerance_change"]
        first_loss, gradient = self._evaluate(closure, state)
        loss = float(first_loss)
        for remaining in reversed(range(group["max_iter"])):
            if gradient.abs().max() <= group["tolerance_grad"]:
                break
            self._choose_step(state, loss, gradient)
            direction = state["d"]
            if (slope := gradient.dot(direction)) > -tolerance:
                break
            if group["line_search_fn"] is not None:
                budget = last_evaluation - state["func_evals"]
                found = self._search(closure, state, _Point(0, loss, gradient, slope), budget)
                state["t"], loss, gradient = found.distance, found.loss, found.gradient
            self._add_grad(state["t"], direction)
            if group["line_search_fn"] is None and remaining:
                result, gradient = self._evaluate(closure, state)
                loss = float(result)
            if (
                state["func_evals"] >= last_evaluation
                or (direction * state["t"]).abs().max() <= tolerance
                or abs(loss - state["prev_loss"]) < tolerance
            ):
                break
        return first_loss

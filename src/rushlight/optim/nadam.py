"""NAdam (Dozat, 2016)."""

from __future__ import annotations

from .._C import Tensor
from ._per_parameter import (
    _add_quotient,
    _average_square,
    _check_betas,
    _check_non_negative,
    _count_step,
    _counted_zeros,
    _counter,
    _decayed_gradient,
    _Group,
    _PerParameterOptimizer,
    _Rate,
    _reading,
    _root,
    _State,
)
from .optimizer import ParamsT

__all__ = ["NAdam", "nadam"]


class NAdam(_PerParameterOptimizer):
    """Adam with Nesterov's momentum, which warms up at a rate set by `momentum_decay`."""

    _counter_names = ("step", "mu_product")
    _widens_float16 = True

    def __init__(
        self,
        params: ParamsT,
        lr: _Rate = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        options: _Group = dict(
            lr=lr, eps=eps, weight_decay=weight_decay, momentum_decay=momentum_decay
        )
        _check_non_negative(**options)
        _check_betas(betas)
        options.update(betas=betas, decoupled_weight_decay=decoupled_weight_decay)
        options.update(maximize=maximize, foreach=foreach, capturable=capturable)
        super().__init__(params, dict(options, differentiable=differentiable))

    def _initial_state(self, param: Tensor, group: _Group) -> _State:
        return _counted_zeros(param, "exp_avg", "exp_avg_sq") | {"mu_product": _counter(1)}

    @staticmethod
    def _update_parameter(param: Tensor, grad: Tensor, state: _State, group: _Group) -> None:
        step, (beta1, beta2), lr = _count_step(state), group["betas"], group["lr"]
        now, following = (
            beta1 * (1 - 0.5 * 0.96 ** (t * group["momentum_decay"])) for t in (step, step + 1)
        )
        product = _reading(state["mu_product"].mul_(now))
        grad = _decayed_gradient(param, grad, group)
        mean = state["exp_avg"].lerp_(grad, 1 - beta1)
        square = _average_square(state["exp_avg_sq"], grad, beta2)
        scale = _root(square / (1 - beta2**step)) + group["eps"]
        _add_quotient(param, grad, scale, -lr * (1 - now) / (1 - product))
        _add_quotient(param, mean, scale, -lr * following / (1 - product * following))


def nadam(
    params: list[Tensor],
    grads: list[Tensor],
    exp_avgs: list[Tensor],
    exp_avg_sqs: list[Tensor],
    mu_products: list[Tensor],
    state_steps: list[Tensor],
    decoupled_weight_decay: bool = False,
    foreach: bool | None = None,
    capturable: bool = False,
    differentiable: bool = False,
    has_complex: bool = False,
    maximize: bool = False,
    *,
    beta1: float,
    beta2: float,
    lr: _Rate,
    weight_decay: float,
    momentum_decay: float,
    eps: float,
) -> None:
    """One step of `NAdam`, in place, on state that the caller keeps in lists."""
    group: _Group = dict(lr=lr, betas=(beta1, beta2), eps=eps, weight_decay=weight_decay)
    group.update(momentum_decay=momentum_decay, decoupled_weight_decay=decoupled_weight_decay)
    group.update(maximize=maximize, capturable=capturable)
    means = {"exp_avg": exp_avgs, "exp_avg_sq": exp_avg_sqs}
    NAdam._step_lists(params, grads, group, step=state_steps, mu_product=mu_products, **means)

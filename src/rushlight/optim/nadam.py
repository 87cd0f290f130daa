"""NAdam (Dozat, 2016)."""

from __future__ import annotations

from .._C import Tensor
from ._per_parameter import (
    Group,
    PerParameterOptimizer,
    Rate,
    State,
    add_quotient,
    average_square,
    check_betas,
    check_non_negative,
    count_step,
    counted_zeros,
    counter,
    decayed_gradient,
    reading,
    root,
)
from .optimizer import ParamsT

__all__ = ["NAdam", "nadam"]


class NAdam(PerParameterOptimizer):
    """Adam with Nesterov's momentum, which warms up at a rate set by `momentum_decay`."""

    _counter_names = ("step", "mu_product")
    _widens_float16 = True

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 2e-3,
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
        options: Group = dict(
            lr=lr, eps=eps, weight_decay=weight_decay, momentum_decay=momentum_decay
        )
        check_non_negative(**options)
        check_betas(betas)
        options.update(betas=betas, decoupled_weight_decay=decoupled_weight_decay)
        options.update(maximize=maximize, foreach=foreach, capturable=capturable)
        super().__init__(params, dict(options, differentiable=differentiable))

    def _initial_state(self, param: Tensor, group: Group) -> State:
        return counted_zeros(param, "exp_avg", "exp_avg_sq") | {"mu_product": counter(1)}

    @staticmethod
    def _update_parameter(param: Tensor, grad: Tensor, state: State, group: Group) -> None:
        step, (beta1, beta2), lr = count_step(state), group["betas"], group["lr"]
        now, following = (
            beta1 * (1 - 0.5 * 0.96 ** (t * group["momentum_decay"])) for t in (step, step + 1)
        )
        product = reading(state["mu_product"].mul_(now))
        grad = decayed_gradient(param, grad, group)
        mean = state["exp_avg"].lerp_(grad, 1 - beta1)
        square = average_square(state["exp_avg_sq"], grad, beta2)
        scale = root(square / (1 - beta2**step)) + group["eps"]
        add_quotient(param, grad, scale, -lr * (1 - now) / (1 - product))
        add_quotient(param, mean, scale, -lr * following / (1 - product * following))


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
    lr: Rate,
    weight_decay: float,
    momentum_decay: float,
    eps: float,
) -> None:
    """One step of `NAdam`, in place, on state that the caller keeps in lists."""
    group: Group = dict(lr=lr, betas=(beta1, beta2), eps=eps, weight_decay=weight_decay)
    group.update(momentum_decay=momentum_decay, decoupled_weight_decay=decoupled_weight_decay)
    group.update(maximize=maximize, capturable=capturable)
    means = {"exp_avg": exp_avgs, "exp_avg_sq": exp_avg_sqs}
    NAdam._step_lists(params, grads, group, step=state_steps, mu_product=mu_products, **means)

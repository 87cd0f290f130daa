"""Divergences that are `-p.entropy() - mean(q.log_prob(x))`, for `x` drawn from `p`.

Each rule is written once for its `q`, over the few expectations that it needs of `p`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from math import inf
from typing import Any

import rushlight as torch
from rushlight import Tensor
from rushlight._C import (
    _continuous_bernoulli_log_prob,
    _digamma_gap,
    _log_beta,
    _log_of_chance,
    _log_ratio,
    _normal_log_prob,
    _weighted_log,
)

from .bernoulli import Bernoulli
from .beta import Beta
from .binomial import Binomial
from .continuous_bernoulli import ContinuousBernoulli
from .distribution import Distribution
from .exponential import Exponential
from .gamma import Gamma
from .gumbel import Gumbel
from .kl import _Rule, register_kl
from .laplace import Laplace
from .normal import Normal
from .pareto import Pareto
from .poisson import Poisson
from .uniform import Uniform
from .utils import euler_constant


def _register_from(sources: Sequence[type], target: type) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        for source in sources:
            register_kl(source, target)(rule)
        return rule

    return register


def _mean_log_between(low: Tensor, high: Tensor) -> Tensor:
    return high.log() - 1 - _weighted_log(low, _log_ratio(low, high)) / (high - low)


def _mean_and_mean_log(p: Any) -> tuple[Tensor, Tensor]:
    """The means of `x` and of `log(x)`, in float64."""
    if isinstance(p, Uniform):
        low, high = p.low.double(), p.high.double()
        return low.lerp(high, 0.5), _mean_log_between(low, high)
    if isinstance(p, Beta):
        a, b = p._dirichlet.concentration.double().unbind(-1)
        return a / (a + b), -_digamma_gap(a, b)
    mean = p.mean.double()
    if isinstance(p, Pareto):
        return mean, p.scale.double().log() + p.alpha.reciprocal()
    return mean, mean.log() - euler_constant


def _mean_decay(p: Any, loc: Tensor, scale: Tensor) -> Tensor:
    """The mean of `exp((loc - x) / scale)`."""
    if isinstance(p, Normal):
        return ((loc - p.loc) / scale + 0.5 * (p.scale / scale).square()).exp()
    if isinstance(p, Uniform):
        width = (p.high - p.low) / scale
        return ((loc - p.low) / scale).exp() * -(-width).expm1() / width
    concentration = p.concentration if isinstance(p, Gamma) else 1
    return (loc / scale - concentration * (1 / (p.rate * scale)).log1p()).exp()


def _within(p: Any, low: Any, high: Any, divergence: Tensor) -> Tensor:
    """`divergence` where `p` draws only between `low` and `high`, and infinity elsewhere."""
    support = p.support
    leaves = (support.lower_bound < low) | (getattr(support, "upper_bound", inf) > high)
    return torch.where(leaves, inf, divergence) if isinstance(leaves, Tensor) else divergence


@_register_from(
    [Beta, ContinuousBernoulli, Exponential, Gamma, Gumbel, Laplace, Pareto, Uniform], Normal
)
def _to_normal(p: Any, q: Normal) -> Tensor:
    of_spread = 0.5 * (p.stddev / q.scale).square()
    return of_spread - _normal_log_prob(p.mean - q.loc, q.scale) - p.entropy()


@_register_from([Beta, ContinuousBernoulli, Gamma, Pareto, Uniform], Exponential)
def _to_exponential(p: Any, q: Exponential) -> Tensor:
    return _within(p, 0, inf, q.rate * p.mean - q.rate.log() - p.entropy())


@_register_from([Beta, Exponential, Pareto, Uniform], Gamma)
def _to_gamma(p: Any, q: Gamma) -> Tensor:
    # In float64, since a large shape magnifies the rounding of the two means.
    shape, rate, entropy = q.concentration.double(), q.rate.double(), p.entropy()
    mean, mean_log = _mean_and_mean_log(p)
    surprise = shape.lgamma() - shape * rate.log() - (shape - 1) * mean_log + rate * mean
    return _within(p, 0, inf, surprise.to(torch.result_type(entropy, q.rate)) - entropy)


@_register_from([Exponential, Gamma, Normal, Uniform], Gumbel)
def _to_gumbel(p: Any, q: Gumbel) -> Tensor:
    return (p.mean - q.loc) / q.scale + _mean_decay(p, q.loc, q.scale) + q.scale.log() - p.entropy()


@_register_from([Beta, ContinuousBernoulli, Uniform], Uniform)
def _to_uniform(p: Any, q: Uniform) -> Tensor:
    return _within(p, q.low, q.high, q.entropy() - p.entropy())


@_register_from([Beta, Uniform], ContinuousBernoulli)
def _to_continuous_bernoulli(p: Any, q: ContinuousBernoulli) -> Tensor:
    mean_log_prob = _continuous_bernoulli_log_prob(p.mean, q.logits)
    return _within(p, 0, 1, -mean_log_prob - p.entropy())


@register_kl(Uniform, Beta)
def _uniform_to_beta(p: Uniform, q: Beta) -> Tensor:
    # In float64, since large concentrations magnify the rounding of the mean logarithms.
    dtype = torch.result_type(p.low, q.concentration1)
    (a, b), low, high = (
        q._dirichlet.concentration.double().unbind(-1),
        p.low.double(),
        p.high.double(),
    )
    kernel = (a - 1) * _mean_log_between(low, high) + (b - 1) * _mean_log_between(1 - high, 1 - low)
    return _within(p, 0, 1, (_log_beta(a, b) - kernel).to(dtype) - p.entropy())


@register_kl(Uniform, Pareto)
def _uniform_to_pareto(p: Uniform, q: Pareto) -> Tensor:
    mean_log = _mean_log_between(p.low, p.high)
    mean_log_prob = q.alpha.log() - mean_log - q.alpha * (mean_log - q.scale.log())
    return _within(p, q.scale, inf, -mean_log_prob - p.entropy())


@register_kl(Normal, Laplace)
def _normal_to_laplace(p: Normal, q: Laplace) -> Tensor:
    z = (p.loc - q.loc) / (math.sqrt(2) * p.scale)
    mean_distance = (
        math.sqrt(2) * p.scale * ((-z.square()).exp() / math.sqrt(math.pi) + z * z.erf())
    )
    return mean_distance / q.scale + (2 * q.scale).log() - p.entropy()


@register_kl(Bernoulli, Poisson)
def _bernoulli_to_poisson(p: Bernoulli, q: Poisson) -> Tensor:
    return q.rate - _weighted_log(p.probs, _log_of_chance(q.rate)) - p.entropy()


_UNBOUNDED = [Gumbel, Laplace, Normal]
_UNBOUNDED_ABOVE = [*_UNBOUNDED, Exponential, Gamma, Pareto]


@_register_from(_UNBOUNDED, Exponential)
@_register_from(_UNBOUNDED, Gamma)
@_register_from(_UNBOUNDED_ABOVE, Beta)
@_register_from(_UNBOUNDED_ABOVE, ContinuousBernoulli)
@_register_from(_UNBOUNDED_ABOVE, Uniform)
@_register_from([*_UNBOUNDED, Beta, ContinuousBernoulli, Exponential, Gamma], Pareto)
@register_kl(Poisson, Bernoulli)
@register_kl(Poisson, Binomial)
def _beyond_support(p: Distribution, q: Distribution) -> Tensor:
    return p.mean.new_full(torch.broadcast_shapes(p.batch_shape, q.batch_shape), inf)

"""Divergences between two distributions of one family."""

from __future__ import annotations

from math import inf

import rushlight as torch
from rushlight import Tensor
from rushlight._C import _bernoulli_log_prob

from ._shared import log_diagonal_sum
from .bernoulli import Bernoulli
from .beta import Beta
from .binomial import Binomial
from .categorical import Categorical
from .cauchy import Cauchy
from .dirichlet import Dirichlet
from .exp_family import ExponentialFamily, _normalizer_and_slopes
from .exponential import Exponential
from .gamma import Gamma
from .geometric import Geometric
from .gumbel import Gumbel
from .half_normal import HalfNormal
from .independent import Independent
from .kl import _batch_trace_XXT, kl_divergence, register_kl
from .laplace import Laplace
from .lowrank_multivariate_normal import LowRankMultivariateNormal
from .multivariate_normal import MultivariateNormal, _batch_mahalanobis
from .normal import Normal
from .one_hot_categorical import OneHotCategorical
from .pareto import Pareto
from .poisson import Poisson
from .transformed_distribution import TransformedDistribution
from .utils import _sum_rightmost, euler_constant


def _outcome_term(p: Tensor, q: Tensor, log_ratio: Tensor) -> Tensor:
    """`p * log_ratio`, with its limits where either chance is zero."""
    return torch.where(p == 0, 0, torch.where(q == 0, inf, p * log_ratio))


def _log_chance_ratio(outcome: int, p_logits: Tensor, q_logits: Tensor) -> Tensor:
    return _bernoulli_log_prob(outcome, p_logits) - _bernoulli_log_prob(outcome, q_logits)


@register_kl(Bernoulli, Bernoulli)
def _bernoullis(p: Bernoulli, q: Bernoulli) -> Tensor:
    ones = _outcome_term(p.probs, q.probs, _log_chance_ratio(1, p.logits, q.logits))
    return ones + _outcome_term(1 - p.probs, 1 - q.probs, _log_chance_ratio(0, p.logits, q.logits))


@register_kl(Beta, Beta)
def _betas(p: Beta, q: Beta) -> Tensor:
    return _dirichlets(p._dirichlet, q._dirichlet)


@register_kl(Binomial, Binomial)
def _binomials(p: Binomial, q: Binomial) -> Tensor:
    if (p.total_count < q.total_count).any():
        raise NotImplementedError(
            "KL between Binomials where q.total_count > p.total_count is not implemented"
        )
    by_trial = p.probs * (p.logits - q.logits) + _log_chance_ratio(0, p.logits, q.logits)
    return torch.where(p.total_count > q.total_count, inf, p.total_count * by_trial)


@register_kl(Categorical, Categorical)
def _categoricals(p: Categorical, q: Categorical) -> Tensor:
    # Masked before the product, or an impossible index would put NaN in the gradient.
    log_ratio = torch.where((p.probs == 0) | (q.probs == 0), 0, p.logits - q.logits)
    return _outcome_term(p.probs, q.probs, log_ratio).sum(-1)


@register_kl(OneHotCategorical, OneHotCategorical)
def _one_hot_categoricals(p: OneHotCategorical, q: OneHotCategorical) -> Tensor:
    return _categoricals(p._categorical, q._categorical)


@register_kl(Cauchy, Cauchy)
def _cauchys(p: Cauchy, q: Cauchy) -> Tensor:
    spread = (p.scale + q.scale).square() + (p.loc - q.loc).square()
    return spread.log() - (4 * p.scale * q.scale).log()


@register_kl(Dirichlet, Dirichlet)
def _dirichlets(p: Dirichlet, q: Dirichlet) -> Tensor:
    a, b = p.concentration, q.concentration
    mean_log = a.digamma() - a.sum(-1, True).digamma()
    by_part = (a - b) * mean_log - a.lgamma() + b.lgamma()
    return by_part.sum(-1) + a.sum(-1).lgamma() - b.sum(-1).lgamma()


@register_kl(Exponential, Exponential)
def _exponentials(p: Exponential, q: Exponential) -> Tensor:
    ratio = q.rate / p.rate
    return ratio - 1 - ratio.log()


@register_kl(ExponentialFamily, ExponentialFamily)
def _by_bregman_divergence(p: ExponentialFamily, q: ExponentialFamily) -> Tensor:
    if type(p) is not type(q):
        raise NotImplementedError(
            "No KL(p || q) is implemented between the exponential families "
            f"{type(p).__name__} and {type(q).__name__}"
        )
    p_params, p_normalizer, means = _normalizer_and_slopes(p)
    q_params = q._natural_params
    result = q._log_normalizer(*q_params) - p_normalizer
    for ours, theirs, mean in zip(p_params, q_params, means, strict=True):
        event_dims = max(ours.dim() - len(p.batch_shape), 0)
        result = result - _sum_rightmost((theirs - ours) * mean, event_dims)
    return result


@register_kl(Gamma, Gamma)
def _gammas(p: Gamma, q: Gamma) -> Tensor:
    a, b, ratio = p.concentration, q.concentration, q.rate / p.rate
    return (a - b) * a.digamma() - a.lgamma() + b.lgamma() - b * ratio.log() + a * (ratio - 1)


@register_kl(Geometric, Geometric)
def _geometrics(p: Geometric, q: Geometric) -> Tensor:
    return -p.entropy() - (-q.probs).log1p() / p.probs - q.logits


@register_kl(Gumbel, Gumbel)
def _gumbels(p: Gumbel, q: Gumbel) -> Tensor:
    ratio, shift = p.scale / q.scale, (p.loc - q.loc) / q.scale
    tail = ((1 + ratio).lgamma() - shift).exp()
    return shift - ratio.log() + euler_constant * (ratio - 1) + tail - 1


@register_kl(HalfNormal, HalfNormal)
def _half_normals(p: HalfNormal, q: HalfNormal) -> Tensor:
    return _normals(p.base_dist, q.base_dist)


@register_kl(Independent, Independent)
def _independents(p: Independent, q: Independent) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise NotImplementedError("KL between Independents needs equal reinterpreted_batch_ndims")
    return _sum_rightmost(kl_divergence(p.base_dist, q.base_dist), p.reinterpreted_batch_ndims)


@register_kl(Laplace, Laplace)
def _laplaces(p: Laplace, q: Laplace) -> Tensor:
    ratio, gap = p.scale / q.scale, (p.loc - q.loc).abs()
    return gap / q.scale + ratio * (-gap / p.scale).exp() - ratio.log() - 1


@register_kl(Normal, Normal)
def _normals(p: Normal, q: Normal) -> Tensor:
    ratio = (p.scale / q.scale).square()
    return 0.5 * (ratio + ((p.loc - q.loc) / q.scale).square() - 1 - ratio.log())


@register_kl(Pareto, Pareto)
def _paretos(p: Pareto, q: Pareto) -> Tensor:
    ratio = q.alpha / p.alpha
    finite = q.alpha * (p.scale / q.scale).log() + ratio - 1 - ratio.log()
    return torch.where(p.scale < q.scale, inf, finite)


@register_kl(Poisson, Poisson)
def _poissons(p: Poisson, q: Poisson) -> Tensor:
    return p.rate.xlogy(p.rate) - p.rate.xlogy(q.rate) - p.rate + q.rate


@register_kl(TransformedDistribution, TransformedDistribution)
def _transformed(p: TransformedDistribution, q: TransformedDistribution) -> Tensor:
    if p.transforms != q.transforms or p.event_shape != q.event_shape:
        raise NotImplementedError(
            "KL between transformed distributions needs equal transforms and event shapes"
        )
    return kl_divergence(p.base_dist, q.base_dist)


Gaussian = MultivariateNormal | LowRankMultivariateNormal


@register_kl(MultivariateNormal, MultivariateNormal)
@register_kl(MultivariateNormal, LowRankMultivariateNormal)
@register_kl(LowRankMultivariateNormal, MultivariateNormal)
@register_kl(LowRankMultivariateNormal, LowRankMultivariateNormal)
def _gaussians(p: Gaussian, q: Gaussian) -> Tensor:
    if p.event_shape != q.event_shape:
        raise ValueError(
            f"KL needs equal event shapes, but got {p.event_shape} and {q.event_shape}"
        )
    # The covariance of p is `root @ root.T + diag(diagonal)`.
    if isinstance(p, MultivariateNormal):
        root, diagonal = p._unbroadcasted_scale_tril, None
    else:
        root, diagonal = p._unbroadcasted_cov_factor, p._unbroadcasted_cov_diag
    if isinstance(q, MultivariateNormal):
        factor = q._unbroadcasted_scale_tril
        distance = _batch_mahalanobis(factor, p.loc - q.loc)
        trace = _batch_trace_XXT(_solve(factor, root))
        if diagonal is not None:
            trace = trace + _batch_trace_XXT(_solve(factor, diagonal.sqrt().diag_embed()))
    else:
        # By Woodbury's identity, the precision of q is `diag(1 / own) - correction.T @ correction`.
        own = q._unbroadcasted_cov_diag
        correction = _solve(q._capacitance_tril, q._unbroadcasted_cov_factor.mT / own.unsqueeze(-2))
        distance = q._mahalanobis(p.loc - q.loc)
        trace = (root.square().sum(-1) / own).sum(-1) - _batch_trace_XXT(correction @ root)
        if diagonal is not None:
            trace = trace + (diagonal * (1 / own - correction.square().sum(-2))).sum(-1)
    return 0.5 * (_log_determinant(q) - _log_determinant(p) + trace + distance - p.event_shape[0])


def _solve(lower: Tensor, columns: Tensor) -> Tensor:
    return torch.linalg.solve_triangular(lower, columns, upper=False)


def _log_determinant(gaussian: Gaussian) -> Tensor:
    if isinstance(gaussian, MultivariateNormal):
        return 2 * log_diagonal_sum(gaussian._unbroadcasted_scale_tril)
    return gaussian._log_determinant()

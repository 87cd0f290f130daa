"""Divergences between two distributions of one family."""

from __future__ import annotations

from math import inf
from typing import Any

import rushlight as torch
from rushlight import Tensor
from rushlight._C import (
    _deviance,
    _deviance_of_logs,
    _laplace_divergence,
    _log1p_square,
    _log_exprel,
    _log_ratio,
    _normal_divergence,
    _ratio_excess,
    _relative_entropy_of_logs,
    _shape_divergence,
    _weighted_log,
)
from rushlight._dispatch.conditions import anywhere

from ._shared import _log_chances, _log_diagonal_sum
from .bernoulli import Bernoulli
from .beta import Beta
from .binomial import Binomial
from .categorical import Categorical
from .cauchy import Cauchy
from .continuous_bernoulli import ContinuousBernoulli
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


@register_kl(Bernoulli, Bernoulli)
def _trials(p: Any, q: Any) -> Tensor:
    (p_one, p_zero), (q_one, q_zero) = _log_chances(p), _log_chances(q)
    return _deviance_of_logs(p_one, q_one) + _deviance_of_logs(p_zero, q_zero)


@register_kl(Beta, Beta)
def _betas(p: Beta, q: Beta) -> Tensor:
    return _dirichlets(p._dirichlet, q._dirichlet)


@register_kl(Binomial, Binomial)
def _binomials(p: Binomial, q: Binomial) -> Tensor:
    if anywhere(p.total_count < q.total_count):
        raise NotImplementedError("KL of two Binomials has no closed form if q has more trials")
    return torch.where(
        p.total_count > q.total_count, inf, _weighted_log(p.total_count, _trials(p, q))
    )


@register_kl(Categorical, Categorical)
def _categoricals(p: Categorical, q: Categorical) -> Tensor:
    return _deviance_of_logs(p._log_chances(), q._log_chances()).sum(-1)


@register_kl(OneHotCategorical, OneHotCategorical)
def _one_hot_categoricals(p: OneHotCategorical, q: OneHotCategorical) -> Tensor:
    return _categoricals(p._categorical, q._categorical)


@register_kl(Cauchy, Cauchy)
def _cauchys(p: Cauchy, q: Cauchy) -> Tensor:
    of_scales = _log1p_square(0.5 * (p.scale - q.scale), p.scale.sqrt() * q.scale.sqrt())
    return of_scales + _log1p_square(p.loc - q.loc, p.scale + q.scale)


@register_kl(ContinuousBernoulli, ContinuousBernoulli)
def _continuous_bernoullis(p: ContinuousBernoulli, q: ContinuousBernoulli) -> Tensor:
    # Mirrored so that the mean of p is the small number, which keeps its digits.
    dtype = torch.result_type(p.logits, q.logits)
    ours, theirs = p.logits.double(), q.logits.double()
    is_mirrored = ours > 0
    ours, theirs = torch.where(is_mirrored, -ours, ours), torch.where(is_mirrored, -theirs, theirs)
    rise = _log_exprel(theirs, 0) - _log_exprel(ours, 0)
    return (rise - (theirs - ours) * _log_exprel(ours, 1)).to(dtype)


@register_kl(Dirichlet, Dirichlet)
def _dirichlets(p: Dirichlet, q: Dirichlet) -> Tensor:
    # That of independent gamma draws whose sums have equal means, less that of the sums.
    a, b = p.concentration, q.concentration
    a_total, b_total = a.sum(-1, True), b.sum(-1, True)
    by_part = _shape_divergence(a, b) + _deviance(b, a / a_total * b_total)
    return by_part.sum(-1) - _shape_divergence(a_total, b_total).squeeze(-1)


@register_kl(Exponential, Exponential)
def _exponentials(p: Exponential, q: Exponential) -> Tensor:
    return _ratio_excess(q.rate, p.rate)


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
    a, b = p.concentration, q.concentration
    return _shape_divergence(a, b) + b * _ratio_excess(a / p.rate, b / q.rate)


@register_kl(Geometric, Geometric)
def _geometrics(p: Geometric, q: Geometric) -> Tensor:
    # There are 1 / probs trials on average, of which one is a success.
    (p_one, p_zero), (q_one, q_zero) = _log_chances(p), _log_chances(q)
    return p_one - q_one + _relative_entropy_of_logs(p_zero, q_zero) / p.probs


@register_kl(Gumbel, Gumbel)
def _gumbels(p: Gumbel, q: Gumbel) -> Tensor:
    ratio, shift = p.scale / q.scale, (p.loc - q.loc) / q.scale
    tail = ((1 + ratio).lgamma() - shift).expm1()
    return shift - _log_ratio(p.scale, q.scale) + euler_constant * (ratio - 1) + tail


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
    return _laplace_divergence(p.loc - q.loc, p.scale, q.scale)


@register_kl(Normal, Normal)
def _normals(p: Normal, q: Normal) -> Tensor:
    return _normal_divergence(p.loc - q.loc, p.scale, q.scale)


@register_kl(Pareto, Pareto)
def _paretos(p: Pareto, q: Pareto) -> Tensor:
    finite = q.alpha * _log_ratio(p.scale, q.scale) + _ratio_excess(q.alpha, p.alpha)
    return torch.where(p.scale < q.scale, inf, finite)


@register_kl(Poisson, Poisson)
def _poissons(p: Poisson, q: Poisson) -> Tensor:
    return _deviance(p.rate, q.rate)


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
        return 2 * _log_diagonal_sum(gaussian._unbroadcasted_scale_tril)
    return gaussian._log_determinant()

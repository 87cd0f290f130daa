"""The common log-densities, each as one kernel and one node.

A `gap` is the value less the location. Backward keeps that, so both may be written to meanwhile.
What needs a log-gamma of the parameters comes as an operand, so it is not repeated for each value.
"""

from __future__ import annotations

from math import inf, log, pi

from .._declare import DECOMPOSITIONS, Kind, Operand, Tensor, native
from .._symbols import declared, lanewise, vector
from ._pointwise_kinds import real_slope
from ._statistical import formula, minus_size, nonzero, over, times, where

KERNEL_HEADERS = ["simd/log_space.h", "simd/stirling.h", "simd/trigonometry.h"]


def _square(x: Tensor) -> Tensor:
    return x * x


# Its own slope is tied to the gap, so that the next derivative is zero and not refused.
@real_slope()
def normal_pull(gap: Tensor, scale: Tensor) -> Tensor:
    return gap / scale / scale


normal_pull.derivative(
    gap=lambda grad, gap, scale: (grad / scale / scale).tied_to(gap),
    scale=lambda grad, scale, result: -2 * grad * (result / scale),
)


@formula
def normal_log_prob(gap: Operand, scale: Operand) -> Tensor:
    """The log-density of a normal distribution."""
    z = gap / scale
    return z * -0.5 * z - scale.log() - 0.5 * log(2 * pi)


normal_log_prob.derivative(
    gap=lambda grad, gap, scale: -grad * declared.normal_pull(gap, scale),
    scale=lambda grad, gap, scale: grad * (_square(gap / scale) - 1) / scale,
)


@formula
def normal_divergence(gap: Tensor, ours: Tensor, theirs: Tensor) -> Tensor:
    """The divergence of two normal distributions with these scales, whose means are `gap` apart."""
    squares = _square(gap / theirs) + _square((ours - theirs) / theirs)
    return 0.5 * squares + vector.ratio_excess(ours, theirs)


def _variance_excess(ours: Tensor, theirs: Tensor) -> Tensor:
    return (ours - theirs) / theirs * (ours / theirs + 1)


normal_divergence.derivative(
    gap=lambda grad, gap, theirs: grad * declared.normal_pull(gap, theirs),
    ours=lambda grad, ours, theirs: grad * (_variance_excess(ours, theirs) / ours),
    theirs=lambda grad, gap, ours, theirs: (
        -grad * ((_square(gap / theirs) + _variance_excess(ours, theirs)) / theirs)
    ),
)


def _pull_and_share(gap: Tensor, width: Tensor) -> tuple[Tensor, Tensor]:
    """`gap / (gap**2 + width**2)` and `gap` times that, with no square that could overflow."""
    is_far = gap.abs() > width
    larger = where(is_far, gap, width)
    ratio = where(is_far, width, gap) / larger
    fraction = where(is_far, 1, ratio) / (_square(ratio) + 1)
    return fraction / larger, fraction * where(is_far, 1, ratio)


@formula
def log1p_square(gap: Tensor, width: Tensor) -> Tensor:
    """`log(1 + (gap / width) ** 2)`."""
    return vector.log1p_square(gap, width)


log1p_square.derivative(
    gap=lambda grad, gap, width: grad * 2 * _pull_and_share(gap, width)[0],
    width=lambda grad, gap, width: grad * -2 * _pull_and_share(gap, width)[1] / width,
)


@formula
def cauchy_log_prob(gap: Operand, scale: Operand) -> Tensor:
    """The log-density of a Cauchy distribution."""
    return -log(pi) - scale.log() - vector.log1p_square(gap, scale)


cauchy_log_prob.derivative(
    gap=lambda grad, gap, scale: grad * -2 * _pull_and_share(gap, scale)[0],
    scale=lambda grad, gap, scale: grad * (2 * _pull_and_share(gap, scale)[1] - 1) / scale,
)


@formula
def student_log_prob(gap: Tensor, df: Tensor, scale: Tensor, log_beta: Tensor) -> Tensor:
    """The log-density of Student's t distribution, given `log_beta(df / 2, 1 / 2)`."""
    width = scale * df.sqrt()
    return (df + 1) * -0.5 * vector.log1p_square(gap, width) - (width.log() + log_beta)


def _student_stretch(gap: Tensor, df: Tensor, scale: Tensor) -> Tensor:
    """The slope in the logarithm of the width."""
    return (df + 1) * _pull_and_share(gap, scale * df.sqrt())[1] - 1


student_log_prob.derivative(
    gap=lambda grad, gap, df, scale: -grad * (df + 1) * _pull_and_share(gap, scale * df.sqrt())[0],
    df=lambda grad, gap, df, scale: (
        grad
        * 0.5
        * (_student_stretch(gap, df, scale) / df - vector.log1p_square(gap, scale * df.sqrt()))
    ),
    scale=lambda grad, gap, df, scale: grad * _student_stretch(gap, df, scale) / scale,
    log_beta=lambda grad: -grad,
)


@formula
def laplace_log_prob(gap: Tensor, scale: Tensor) -> Tensor:
    """The log-density of a Laplace distribution."""
    return -log(2) - scale.log() - gap.abs() / scale


laplace_log_prob.derivative(
    gap=lambda grad, gap, scale: (where(gap == 0, 0, where(gap > 0, -grad, grad)) / scale).tied_to(
        gap
    ),
    scale=lambda grad, gap, scale: grad * (gap.abs() / scale - 1) / scale,
)


@formula
def laplace_divergence(gap: Tensor, ours: Tensor, theirs: Tensor) -> Tensor:
    """`normal_divergence` for two Laplace distributions."""
    of_gap = gap.abs() + ours * (-gap.abs() / ours).expm1()
    return of_gap.maximum(0) / theirs + vector.ratio_excess(ours, theirs)


def _overlap(gap: Tensor, ours: Tensor) -> Tensor:
    """`exp(-t) * (1 + t)` for `t = abs(gap) / ours`."""
    decay = (minus_size(gap) / ours).exp()
    return decay - decay * minus_size(gap) / ours


laplace_divergence.derivative(
    gap=lambda grad, gap, ours, theirs: (
        where(gap > 0, -grad, grad) * (minus_size(gap) / ours).expm1() / theirs
    ),
    ours=lambda grad, gap, ours, theirs: grad * (_overlap(gap, ours) / theirs - 1 / ours),
    theirs=lambda grad, gap, ours, theirs: (
        grad * (1 - (ours * (minus_size(gap) / ours).exp() - minus_size(gap)) / theirs) / theirs
    ),
)


@formula
def gumbel_log_prob(gap: Tensor, scale: Tensor) -> Tensor:
    """The log-density of a Gumbel distribution."""
    below = -gap / scale
    return where(below == inf, -inf, below - below.exp()) - scale.log()


def _gumbel_pull(grad: Tensor, gap: Tensor, scale: Tensor) -> Tensor:
    # Far below, the density is zero and a mixture gives it no gradient.
    return times(grad, (-gap / scale).expm1())


gumbel_log_prob.derivative(
    gap=lambda grad, gap, scale: _gumbel_pull(grad, gap, scale) / scale,
    scale=lambda grad, gap, scale: -(_gumbel_pull(grad, gap, scale) * (gap / scale) + grad) / scale,
)


@formula
def exponential_log_prob(value: Operand, rate: Tensor) -> Tensor:
    """The log-density of an exponential distribution."""
    return rate.log() - rate * value


exponential_log_prob.derivative(
    value=lambda grad, rate: -grad * rate, rate=lambda grad, value, rate: grad * (1 / rate - value)
)


@formula
def pareto_log_prob(value: Operand, scale: Tensor, alpha: Tensor) -> Tensor:
    """The log-density of a Pareto distribution: its hazard, times the chance of getting so far."""
    return vector.log_ratio(alpha, value) - alpha * vector.log_ratio(value, scale)


pareto_log_prob.derivative(
    value=lambda grad, value, alpha: -grad * (alpha + 1) / value,
    scale=lambda grad, scale, alpha: grad * alpha / scale,
    alpha=lambda grad, value, scale, alpha: grad * (1 / alpha - vector.log_ratio(value, scale)),
)


@formula
def weibull_log_prob(value: Operand, scale: Tensor, shape: Tensor) -> Tensor:
    """The same for a Weibull distribution."""
    log_age = vector.log_ratio(value, scale)
    return vector.log_ratio(shape, scale) + times(shape - 1, log_age) - (shape * log_age).exp()


def _weibull_pull(grad: Tensor, value: Tensor, scale: Tensor, shape: Tensor) -> Tensor:
    """`grad` times how far the cumulative hazard is above one."""
    return times(grad, (shape * vector.log_ratio(value, scale)).expm1())


weibull_log_prob.derivative(
    value=lambda grad, value, scale, shape: (
        -over(shape * _weibull_pull(grad, value, scale, shape) + grad, value)
    ),
    scale=lambda grad, value, scale, shape: (
        shape * _weibull_pull(grad, value, scale, shape) / scale
    ),
    shape=lambda grad, value, scale, shape: (
        grad / shape
        - times(
            _weibull_pull(grad, value, scale, shape),
            where((value == 0) & (shape == 1), 0, vector.log_ratio(value, scale)),
        )
    ),
)


@formula
def gamma_log_prob(value: Operand, shape: Tensor, rate: Tensor, remainder: Tensor) -> Tensor:
    """The log-density of a gamma distribution, given the `gamma_remainder` of `shape`."""
    mean = shape / rate
    return vector.fall_from_mean(value, mean, shape, rate * value - shape) - (
        mean.log() + remainder
    )


gamma_log_prob.derivative(
    value=lambda grad, value, shape, rate: over(grad * (shape - 1), value) - grad * rate,
    shape=lambda grad, value, shape, rate: grad * vector.log_ratio(nonzero(value), shape / rate),
    rate=lambda grad, value, shape, rate: grad * (shape / rate - value),
    remainder=lambda grad: -grad,
)


@formula
def inverse_gamma_log_prob(
    value: Operand, shape: Tensor, rate: Tensor, remainder: Tensor
) -> Tensor:
    """The log-density of the reciprocal of a gamma draw, given the same."""
    standard = rate / value
    fall = vector.fall_from_mean(rate, shape * value, shape, standard - shape)
    return fall + vector.log_ratio(rate, shape * value) - (value.log() + remainder)


inverse_gamma_log_prob.derivative(
    value=lambda grad, value, shape, rate: grad * (rate / value - (shape + 1)) / value,
    shape=lambda grad, value, shape, rate: grad * vector.log_ratio(rate, shape * value),
    rate=lambda grad, value, shape, rate: grad * (shape / rate - 1 / value),
    remainder=lambda grad: -grad,
)


@formula
def beta_log_prob(value: Tensor, rest: Tensor, a: Tensor, b: Tensor, remainder: Tensor) -> Tensor:
    """The log-density of a beta distribution, given `1 - value` and the `beta_remainder`."""
    mean, mean_rest, gap = a / (a + b), b / (a + b), b * value - a * rest
    falls = vector.fall_from_mean(value, mean, a, gap) + vector.fall_from_mean(
        rest, mean_rest, b, -gap
    )
    return falls - ((mean * mean_rest).log() + remainder)


def _log_over_mean(value: Tensor, rest: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """`log(value / mean)`. Where both round to one, their complements still tell them apart."""
    excess = (b * value - a * rest) / a
    is_near = excess.abs() < 0.25
    far = vector.log_ratio(nonzero(value), a / (a + b))
    return where(is_near, where(is_near, excess, 0).log1p(), far)


beta_log_prob.derivative(
    value=lambda grad, value, a: over(grad * (a - 1), value),
    rest=lambda grad, rest, b: over(grad * (b - 1), rest),
    a=lambda grad, value, rest, a, b: grad * _log_over_mean(value, rest, a, b),
    b=lambda grad, value, rest, a, b: grad * _log_over_mean(rest, value, b, a),
    remainder=lambda grad: -grad,
)


@formula
def dirichlet_log_prob(gammas: Tensor, total: Tensor, mass: Tensor) -> Tensor:
    """A Dirichlet log-density, from the sum of gamma ones whose rate is the `total` concentration.

    The value's elements sum to `mass`. Within two roundings that counts as one, since a large
    total would magnify the difference.
    """
    slack = where((mass - 1).abs() * 0.25 + 1 == 1, 0, mass - 1)
    return gammas + (lanewise.gamma_remainder(total, 0) + total * slack)


dirichlet_log_prob.derivative(
    gammas=lambda grad: grad,
    total=lambda grad, total, mass: grad * (lanewise.gamma_remainder(total, 1) + (mass - 1)),
    mass=lambda grad, total: grad * total,
)


@native(
    name="_small_dirichlet_log_prob",
    cpp_name="small_dirichlet_log_prob",
    decomposition=f"{DECOMPOSITIONS}.statistics",
    kind=Kind.Leading,
    rank=1,
    public=False,
    method=False,
)
def small_dirichlet_log_prob(value: Tensor, concentration: Tensor) -> Tensor:
    """The log-density in one step, or None unless these are a few moderate, positive numbers."""


@formula
def von_mises_log_prob(gap: Tensor, concentration: Tensor, log_i0e: Tensor) -> Tensor:
    """The log-density of a von Mises distribution. `1 - cos(gap)` would cancel near its peak."""
    return concentration * (_square((gap * 0.5).sin()) * -2) - (log_i0e + log(2 * pi))


von_mises_log_prob.derivative(
    gap=lambda grad, gap, concentration: -grad * concentration * gap.sin(),
    concentration=lambda grad, gap: grad * -2 * _square((gap * 0.5).sin()),
    log_i0e=lambda grad: -grad,
)


@formula
def continuous_bernoulli_log_prob(value: Operand, logits: Tensor) -> Tensor:
    """`value * logits - log_exprel(logits)`, from the end of the interval that is favoured."""
    size = -logits.abs()
    height = where(size == 0, 1, size / size.expm1())
    return where(logits > 0, value - 1, value) * logits + height.log()


def _above_mean(value: Tensor, logits: Tensor) -> Tensor:
    inset = lanewise.log_exprel(minus_size(logits), 1)
    return where(logits > 0, (value - 1) + inset, value - inset)


continuous_bernoulli_log_prob.derivative(
    value=lambda grad, logits: grad * logits,
    logits=lambda grad, value, logits: grad * _above_mean(value, logits),
)


@formula
def folded_log_prob(unfolded: Operand, value: Operand) -> Tensor:
    """The log-density of `abs(x)` at `value`, from that of a symmetric `x`."""
    return where(value >= 0, unfolded + log(2), -inf)


folded_log_prob.derivative(unfolded=lambda grad, value: where(value >= 0, grad, 0), value=lambda: 0)


@formula
def uniform_log_prob(value: Operand, low: Operand, high: Operand) -> Tensor:
    """The log-density of a uniform distribution on [low, high)."""
    return where((low <= value) & (value < high), -(high - low).log(), -inf)


uniform_log_prob.derivative(
    value=lambda: 0,
    low=lambda grad, low, high: grad / (high - low),
    high=lambda grad, low, high: grad / (low - high),
)

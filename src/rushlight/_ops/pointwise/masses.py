"""The log-probabilities and entropies of counts, each as one kernel and one node.

A chance is taken in the form that the user gave, log-odds or a probability, since converting it
would round away its tails.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._declare import Operand, Tensor
from .._symbols import lanewise, vector
from ._statistical import finite, formula, minus_size, nonzero, over, times, where

KERNEL_HEADERS = ["simd/log_space.h", "simd/stirling.h"]


@formula
def bernoulli_log_prob(value: Operand, logits: Operand) -> Tensor:
    """`value * log(p) + (1 - value) * log(1 - p)`, where `p` is the sigmoid of `logits`."""
    surprise = where(logits > 0, value - 1, value)
    # An outcome that is certain has an infinite logit, and must give 0 and not NaN.
    return where(surprise == 0, 0, surprise * logits) - (-logits.abs()).exp().log1p()


def _residual(value: Tensor, logits: Tensor) -> Tensor:
    """`value - sigmoid(logits)`, from the smaller of the two chances."""
    smaller = minus_size(logits).sigmoid()
    return where(logits > 0, (value - 1) + smaller, value - smaller)


bernoulli_log_prob.derivative(
    value=lambda grad, logits: grad * finite(logits),
    logits=lambda grad, value, logits: grad * _residual(value, logits),
)


def _log_of_one(probs: Tensor) -> Tensor:
    return nonzero(probs).log()


def _log_of_zero(probs: Tensor) -> Tensor:
    return (-where(probs == 1, 0, probs)).log1p()


@formula
def bernoulli_log_prob_of_probs(value: Operand, probs: Tensor) -> Tensor:
    """`bernoulli_log_prob`, given `p`."""
    return times(value, probs.log()) + times(1 - value, (-probs).log1p())


bernoulli_log_prob_of_probs.derivative(
    value=lambda grad, probs: grad * (_log_of_one(probs) - _log_of_zero(probs)),
    probs=lambda grad, value, probs: (
        over(grad * value, probs) - over(grad * (1 - value), 1 - probs)
    ),
)


@formula
def bernoulli_entropy(logits: Tensor) -> Tensor:
    """The entropy of one trial with these log-odds."""
    odds = (-logits.abs()).exp()
    return odds.log1p() + finite(logits).abs() * (odds / (odds + 1))


def _entropy_slope(logits: Tensor) -> Tensor:
    smaller = minus_size(logits).sigmoid()
    return where(smaller == 0, 0, -logits) * (smaller * (1 - smaller))


bernoulli_entropy.derivative(logits=lambda grad, logits: grad * _entropy_slope(logits))


@formula
def bernoulli_entropy_of_probs(probs: Tensor) -> Tensor:
    """The entropy of one trial with this chance."""
    return 0 - probs * _log_of_one(probs) - (1 - probs) * _log_of_zero(probs)


bernoulli_entropy_of_probs.derivative(
    probs=lambda grad, probs: grad * (_log_of_zero(probs) - _log_of_one(probs))
)


@formula
def trial_variance(logits: Tensor) -> Tensor:
    """`p * (1 - p)`, where `p` is the sigmoid of `logits`."""
    smaller = minus_size(logits).sigmoid()
    return smaller * (1 - smaller)


trial_variance.derivative(
    logits=lambda grad, logits, result: grad * result * (logits * -0.5).tanh()
)


@formula
def trial_variance_of_probs(probs: Tensor) -> Tensor:
    """`probs * (1 - probs)`."""
    return probs * (1 - probs)


trial_variance_of_probs.derivative(probs=lambda grad, probs: grad * (1 - 2 * probs))


@formula
def odds_of(probs: Tensor) -> Tensor:
    """`probs / (1 - probs)`."""
    return probs / (1 - probs)


odds_of.derivative(probs=lambda grad, probs: grad / (1 - probs) / (1 - probs))


@formula
def odds_against(probs: Tensor) -> Tensor:
    """`(1 - probs) / probs`."""
    return (1 - probs) / probs


odds_against.derivative(probs=lambda grad, probs: -grad / probs / probs)


def _log_sigmoid(logits: Tensor) -> Tensor:
    return where(logits > 0, 0, logits) - minus_size(logits).exp().log1p()


def _surprise_of_failures(logits: Tensor) -> Tensor:
    """The mean number of failures before a success, times minus the log of the chance of each."""
    odds = minus_size(logits).exp()
    likely = odds * (odds.log1p() + where(odds == 0, 0, logits))
    # The quotient is 1 to rounding, long before its derivatives overflow.
    is_rare = odds < 1e-17
    return where(logits > 0, likely, where(is_rare, 1, odds.log1p() / where(is_rare, 1, odds)))


@formula
def geometric_entropy(logits: Tensor) -> Tensor:
    """The entropy of the wait for a success with these log-odds."""
    return _surprise_of_failures(logits) - _log_sigmoid(logits)


geometric_entropy.derivative(logits=lambda grad, logits: -grad * _surprise_of_failures(logits))


def _slope_in_count(count: Tensor, mean: Tensor) -> Tensor:
    """`log(mean) - digamma(count + 1)`."""
    return vector.log_ratio(nonzero(mean), count + 1) - lanewise.gamma_remainder(count + 1, 1)


@formula
def poisson_log_prob(value: Operand, rate: Operand) -> Tensor:
    """The log-probability of `value` events where `rate` are expected."""
    return lanewise.poisson_log_prob(value, rate)


poisson_log_prob.derivative(
    value=lambda grad, value, rate: grad * _slope_in_count(value, rate),
    rate=lambda grad, value, rate: where(rate == 0, -grad, over(grad * (value - rate), rate)),
)


@formula
def multinomial_term(value: Operand, total: Operand, log_chance: Tensor) -> Tensor:
    """`poisson_log_prob` at the rate `total * exp(log_chance)`, which may underflow."""
    return lanewise.multinomial_term(value, total, log_chance)


multinomial_term.derivative(
    value=lambda grad, value, total, log_chance: (
        grad * (_slope_in_count(value, total) + finite(log_chance))
    ),
    total=lambda grad, value, total, log_chance: grad * (over(value, total) - log_chance.exp()),
    log_chance=lambda grad, value, total, log_chance: grad * (value - total * log_chance.exp()),
)


@dataclass(frozen=True)
class _Form:
    """For one form of a chance, the slopes of `ones * log(p) + zeros * log(1 - p)`."""

    by_ones: Callable[[Tensor], Tensor]
    by_zeros: Callable[[Tensor], Tensor]
    by_chance: Callable[[Tensor, Tensor, Tensor], Tensor]


_LOGITS = _Form(
    lambda logits: finite(_log_sigmoid(logits)),
    lambda logits: finite(_log_sigmoid(-logits)),
    lambda ones, zeros, logits: ones * (-logits).sigmoid() - zeros * logits.sigmoid(),
)
_PROBS = _Form(
    _log_of_one,
    _log_of_zero,
    lambda ones, zeros, probs: over(ones, probs) - over(zeros, 1 - probs),
)


def _binomial_slopes(form: _Form) -> dict[str, Any]:
    def by_value(grad: Tensor, value: Tensor, total: Tensor, chance: Tensor) -> Tensor:
        orders = lanewise.digamma_gap(value + 1, total - value - value)
        return grad * (orders + form.by_ones(chance) - form.by_zeros(chance))

    def by_total(grad: Tensor, value: Tensor, total: Tensor, chance: Tensor) -> Tensor:
        return grad * (lanewise.digamma_gap(total - value + 1, value) + form.by_zeros(chance))

    def by_chance(grad: Tensor, value: Tensor, total: Tensor, chance: Tensor) -> Tensor:
        return form.by_chance(grad * value, grad * (total - value), chance)

    return dict(value=by_value, total=by_total, chance=by_chance)


@formula
def binomial_log_prob(value: Operand, total: Operand, chance: Tensor) -> Tensor:
    """The log-probability of `value` successes in `total` trials, whose log-odds are `chance`."""
    return lanewise.binomial_mass(value, total, chance, 1)


@formula
def binomial_log_prob_of_probs(value: Operand, total: Operand, chance: Tensor) -> Tensor:
    """`binomial_log_prob`, where `chance` is a probability."""
    return lanewise.binomial_mass(value, total, chance, 0)


binomial_log_prob.derivative(**_binomial_slopes(_LOGITS))
binomial_log_prob_of_probs.derivative(**_binomial_slopes(_PROBS))


def _negative_binomial_slopes(form: _Form) -> dict[str, Any]:
    def by_value(grad: Tensor, value: Tensor, failures: Tensor, chance: Tensor) -> Tensor:
        orders = lanewise.digamma_gap(value + 1, nonzero(failures) - 1)
        return grad * (orders + form.by_ones(chance))

    def by_failures(grad: Tensor, value: Tensor, failures: Tensor, chance: Tensor) -> Tensor:
        return grad * (lanewise.digamma_gap(nonzero(failures), value) + form.by_zeros(chance))

    def by_chance(grad: Tensor, value: Tensor, failures: Tensor, chance: Tensor) -> Tensor:
        return form.by_chance(grad * value, grad * failures, chance)

    return dict(value=by_value, failures=by_failures, chance=by_chance)


@formula
def negative_binomial_log_prob(value: Operand, failures: Operand, chance: Tensor) -> Tensor:
    """The log-probability of `value` successes, of log-odds `chance`, before so many failures."""
    return lanewise.negative_binomial_mass(value, failures, chance, 1)


@formula
def negative_binomial_log_prob_of_probs(
    value: Operand, failures: Operand, chance: Tensor
) -> Tensor:
    """`negative_binomial_log_prob`, where `chance` is a probability."""
    return lanewise.negative_binomial_mass(value, failures, chance, 0)


negative_binomial_log_prob.derivative(**_negative_binomial_slopes(_LOGITS))
negative_binomial_log_prob_of_probs.derivative(**_negative_binomial_slopes(_PROBS))

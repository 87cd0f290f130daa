"""The fused formulas of distributions and losses."""

from .sample import call, private
from .values import MATRIX, VECTOR, chance, positive, real

POSITIVE, SCALE, CHANCE = positive(3, 4), positive(4), chance(3, 4)
LOGARITHM, TOTAL = real(3, 4, low=-3, high=-0.1), real(4, low=4, high=9)


def _with_complement(density, value, *parameters):
    return density(value, 1 - value, *parameters)


# fmt: off
TABLE = [
    private("_bernoulli_entropy _trial_variance _geometric_entropy _laplace_cdf _extreme_value_cdf "
            "_hazard_cdf", call(MATRIX)),
    private("_log_of_chance _bernoulli_entropy_of_probs _trial_variance_of_probs _odds_of "
            "_odds_against _cauchy_quantile _half_cauchy_quantile _laplace_quantile", call(CHANCE)),
    private("_log1mexp", call(LOGARITHM)),
    private("_gamma_entropy", call(POSITIVE)),
    private("_log_exprel _gamma_remainder", call(POSITIVE, 0), call(POSITIVE, 1)),

    private("_normal_log_prob _cauchy_log_prob _laplace_log_prob _gumbel_log_prob _log1p_square "
            "_folded_log_prob _weighted_log", call(MATRIX, SCALE)),
    private("_exponential_log_prob _poisson_log_prob _log_ratio _share_of _ratio_excess _deviance "
            "_beta_remainder _log_beta _digamma_gap _shape_divergence", call(POSITIVE, SCALE)),
    private("_bernoulli_log_prob _continuous_bernoulli_log_prob _relative_entropy",
            call(CHANCE, VECTOR)),
    private("_bernoulli_log_prob_of_probs", call(CHANCE, chance(4))),
    private("_relative_entropy_of_logs _deviance_of_logs", call(LOGARITHM, LOGARITHM)),

    private("_uniform_log_prob", call(CHANCE, real(4, high=-1), real(4, low=1))),
    private("_normal_divergence _laplace_divergence _von_mises_log_prob _dirichlet_log_prob",
            call(MATRIX, POSITIVE, SCALE)),
    private("_binomial_log_prob _negative_binomial_log_prob _multinomial_term",
            call(POSITIVE, TOTAL, LOGARITHM)),
    private("_binomial_log_prob_of_probs _negative_binomial_log_prob_of_probs",
            call(POSITIVE, TOTAL, CHANCE)),
    private("_pareto_log_prob _weibull_log_prob", call(POSITIVE, POSITIVE, SCALE)),
    private("_student_log_prob", call(MATRIX, POSITIVE, SCALE, VECTOR)),
    private("_gamma_log_prob _inverse_gamma_log_prob", call(POSITIVE, POSITIVE, SCALE, VECTOR)),
    private("_beta_log_prob", call(CHANCE, POSITIVE, SCALE, VECTOR), around=_with_complement),
]
# fmt: on

// Sums of log-gammas whose large terms cancel on paper, computed out of line in float64.
// _ops/pointwise/stirling.py and _ops/pointwise/masses.py say what each is. Formulas call them as
// `lanewise`.
#pragma once

#include "simd/in_float64.h"

namespace rushlight::simd {

namespace float64 {
double gamma_remainder(double x, double order);
double beta_remainder(double a, double b);
double log_beta(double a, double b);
double digamma_gap(double x, double step);
double gamma_entropy(double shape);
double shape_divergence(double ours, double theirs);
double log_exprel(double x, double order);
// Counts below `few`, which is at most kListedFactorials, take the textbook formula.
inline constexpr int kListedFactorials = 256;
double poisson_log_prob(double count, double rate, int few);
double multinomial_term(double count, double total, double log_chance);
double binomial_mass(double count, double total, double chance, double is_logit, int few);
double negative_binomial_mass(double count, double failures, double chance, double is_logit,
                              int few);
}  // namespace float64

inline namespace RL_ISA {

RL_FOR_ONE_LANE(gamma_remainder)
RL_FOR_ONE_LANE(beta_remainder)
RL_FOR_ONE_LANE(log_beta)
RL_FOR_ONE_LANE(digamma_gap)
RL_FOR_ONE_LANE(gamma_entropy)
RL_FOR_ONE_LANE(shape_divergence)
RL_FOR_ONE_LANE(log_exprel)
RL_FOR_ONE_LANE(multinomial_term)

// A float32 result leaves more digits for the factorials to cancel in.
#define RL_FOR_ONE_COUNT(name)                                              \
  template <class T, class... Others>                                       \
  RL_INLINE Vec<T, 1> name(Vec<T, 1> count, Others... others) {             \
    return float64::name(count[0], others[0]...,                            \
                         sizeof(T) == 4 ? float64::kListedFactorials : 32); \
  }
RL_FOR_ONE_COUNT(poisson_log_prob)
RL_FOR_ONE_COUNT(binomial_mass)
RL_FOR_ONE_COUNT(negative_binomial_mass)
#undef RL_FOR_ONE_COUNT

}  // namespace RL_ISA
}  // namespace rushlight::simd

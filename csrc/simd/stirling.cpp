// The masses of large counts follow Loader, "Fast and accurate computation of binomial
// probabilities", 2000.
#include "simd/stirling.h"

#include <array>
#include <cfloat>
#include <cmath>

#include "simd/log_space.h"
#include "simd/special_functions.h"

namespace rushlight::simd::float64 {
namespace {

// B(2k) / 2k for k from 1, where B are Bernoulli's numbers.
constexpr double kSeries[] = {1.0 / 12,        -1.0 / 120,       1.0 / 252,    -1.0 / 240,
                              1.0 / 132,       -691.0 / 32760,   1.0 / 12,     -3617.0 / 8160,
                              43867.0 / 14364, -174611.0 / 6600, 77683.0 / 276};
constexpr int kTerms = std::size(kSeries);
// From here on, Stirling's series has full precision.
constexpr double kAsymptotic = 10;
// The highest derivative that is given. Any other order gives NaN.
constexpr int kMostOrders = 64;

// x (x + 1) ... with `count` factors.
double rising(double x, int count) {
  double product = 1;
  for (int i = 0; i < count; ++i) product *= x + i;
  return product;
}

// lgamma(x) less Stirling's formula.
double stirling_error(double x) {
  const double inverse = 1 / x;
  double sum = 0;
#pragma GCC unroll 8
  for (int k = 7; k >= 0; --k) sum = sum * (inverse * inverse) + kSeries[k] / (2 * k + 1);
  return sum * inverse;
}

double remainder(double x) {
  if (x < kAsymptotic) return lgamma(x) - x * (std::log(x) - 1);
  return 0.5 * std::log(2 * M_PI / x) + stirling_error(x);
}

// digamma(x) - log(x). One logarithm serves both.
double remainder_slope(double x) {
  double moved = x, steps = 0;
  for (; moved < kAsymptotic; moved += 1) steps += 1 / moved;
  const double inverse = 1 / moved;
  double sum = 0;
#pragma GCC unroll 8
  for (int k = 7; k >= 0; --k) sum = (sum + kSeries[k]) * (inverse * inverse);
  return (moved == x ? 0 : std::log(moved / x)) - steps - 0.5 * inverse - sum;
}

// log(1 + top / bottom).
double log1p_ratio(double top, double bottom) {
  const double ratio = top / bottom;
  return std::isinf(ratio) ? std::log(top) - std::log(bottom) : std::log1p(ratio);
}

double log_factorial(double count) {
  static const auto table = [] {
    std::array<double, kListedFactorials> values;
    for (int i = 0; i < kListedFactorials; ++i) values[i] = lgamma(i + 1);
    return values;
  }();
  const bool is_listed =
      count >= 0 && count < kListedFactorials && static_cast<int>(count) == count;
  return is_listed ? table[static_cast<int>(count)] : lgamma(count + 1);
}

// log(count!) - count * (log(count) - 1), for a positive count.
double factorial_remainder(double count) {
  if (count < kAsymptotic) return log_factorial(count) - count * (std::log(count) - 1);
  return 0.5 * std::log(2 * M_PI * count) + stirling_error(count);
}

double times(double count, double logarithm) {
  return count == 0 && std::isinf(logarithm) ? 0 : count * logarithm;
}

// Of a positive count from `total * chance`, which is `gap` above it. The chance may underflow.
double deviance_from(double count, double total, double chance, double log_chance, double gap) {
  using One = Vec<double, 1>;
  if (chance < DBL_MIN) return count * (std::log(count / total) - log_chance) + gap;
  return deviance(One(count), One(total * chance), One(gap))[0];
}

struct Chance {
  double of_one, of_zero, log_of_one, log_of_zero;

  Chance(double given, bool is_logit) {
    if (!is_logit) {
      of_one = given, of_zero = 1 - given;
      log_of_one = std::log(given), log_of_zero = std::log1p(-given);
      return;
    }
    const double odds = std::exp(-std::fabs(given));
    of_one = 1 / (1 + odds), of_zero = odds * of_one;
    log_of_one = -std::log1p(odds), log_of_zero = log_of_one - std::fabs(given);
    if (given < 0) std::swap(of_one, of_zero), std::swap(log_of_one, log_of_zero);
  }
};

// The log-probability of these two counts, in any order.
double log_mass(double ones, double zeros, const Chance& chance, int few) {
  const double total = ones + zeros;
  const double in_order = times(ones, chance.log_of_one) + times(zeros, chance.log_of_zero);
  if (ones == 0 || zeros == 0) return in_order;
  if (total < few || ones < 0 || zeros < 0) {
    const double orders = log_factorial(total) - log_factorial(ones) - log_factorial(zeros);
    return orders == -INFINITY ? orders : orders + in_order;
  }
  const double gap = zeros * chance.of_one - ones * chance.of_zero;
  return factorial_remainder(total) - factorial_remainder(ones) - factorial_remainder(zeros) -
         deviance_from(ones, total, chance.of_one, chance.log_of_one, gap) -
         deviance_from(zeros, total, chance.of_zero, chance.log_of_zero, -gap);
}

// From the series x / 2 + the sum of B(2k) x^2k / (2k (2k)!), for x within 1 of zero.
double log_exprel_near_zero(double x, int order) {
  static constexpr auto kInverseFactorials = [] {
    std::array<double, 2 * kTerms + 1> values = {1};
    for (size_t i = 1; i < values.size(); ++i) values[i] = values[i - 1] / i;
    return values;
  }();
  const int first = order <= 2 ? 1 : (order + 1) / 2;
  double sum = 0;
  for (int k = kTerms; k >= first; --k)
    sum = sum * (x * x) + kSeries[k - 1] * kInverseFactorials[2 * k - order];
  if (order == 0) return x * (0.5 + x * sum);
  return (order == 1 ? 0.5 : 0) + (order % 2 ? x * sum : sum);
}

// From log(1 - exp(x)) - log(-x), for x below -1.
double log_exprel_far_below(double x, int order) {
  const double small = std::exp(x);
  if (order == 0) return std::log((small - 1) / x);
  if (order == 1) return small / (small - 1) - 1 / x;
  if (order == 2) return 1 / (x * x) - small / ((1 - small) * (1 - small));
  double sum = 0;
  for (int j = 40 + 5 * order; j >= 1; --j) sum = (sum + std::pow(j, order - 1)) * small;
  return rising(1, order - 1) * std::pow(-x, -order) - sum;
}

}  // namespace

double gamma_remainder(double x, double order) {
  if (!(x > 0 && order >= 0 && order <= kMostOrders)) return NAN;
  const int n = static_cast<int>(order);
  if (n <= 1) return n ? remainder_slope(x) : remainder(x);
  const double inverse = 1 / x, sign = n % 2 ? -1 : 1;
  double power = inverse;
  for (int i = 2; i < n; ++i) power *= inverse;
  if (x < kAsymptotic + n) return digamma_derivative(x, n - 1) - sign * rising(1, n - 2) * power;
  double sum = 0;
  for (int k = kTerms; k >= 1; --k)
    sum = sum * (inverse * inverse) + kSeries[k - 1] * rising(2 * k, n - 1);
  return sign * power * inverse * (0.5 * rising(1, n - 1) + sum * inverse);
}

double beta_remainder(double a, double b) { return remainder(a) + remainder(b) - remainder(a + b); }

double log_beta(double a, double b) {
  if (a + b < 2 * kAsymptotic) return lgamma(a) + lgamma(b) - lgamma(a + b);
  return beta_remainder(a, b) - a * log1p_ratio(b, a) - b * log1p_ratio(a, b);
}

double digamma_gap(double x, double step) {
  if (!(x > 0 && x + step > 0)) return digamma(x + step) - digamma(x);
  return remainder_slope(x + step) - remainder_slope(x) + log1p_ratio(step, x);
}

double gamma_entropy(double shape) {
  if (shape < kAsymptotic) return shape + lgamma(shape) + (1 - shape) * digamma(shape);
  return factorial_remainder(shape) + (1 - shape) * remainder_slope(shape);
}

double shape_divergence(double ours, double theirs) {
  if (!(ours > 0)) return NAN;
  return remainder(theirs) - remainder(ours) - (theirs - ours) * remainder_slope(ours);
}

double log_exprel(double x, double order) {
  if (!(order >= 0 && order <= kMostOrders)) return NAN;
  const int n = static_cast<int>(order);
  if (std::fabs(x) < 1) return log_exprel_near_zero(x, n);
  // The function at x is x more than at -x.
  const double mirrored = log_exprel_far_below(-std::fabs(x), n);
  if (x < 0) return mirrored;
  if (n == 0) return std::isinf(x) ? x : x + mirrored;
  return (n == 1) + (n % 2 ? -mirrored : mirrored);
}

double poisson_log_prob(double count, double rate, int few) {
  if (rate == INFINITY) return count == count ? -rate : count;
  if (count < few) return times(count, std::log(rate)) - rate - log_factorial(count);
  return -deviance(Vec<double, 1>(count), Vec<double, 1>(rate))[0] - factorial_remainder(count);
}

double multinomial_term(double count, double total, double log_chance) {
  const double chance = std::exp(log_chance), gap = total * chance - count;
  if (count == 0) return -gap;
  if (count < 0) return -INFINITY;
  return -deviance_from(count, total, chance, log_chance, gap) - factorial_remainder(count);
}

double binomial_mass(double count, double total, double chance, double is_logit, int few) {
  return log_mass(count, total - count, Chance(chance, is_logit != 0), few);
}

// The last trial is a failure, as it is in `failures / total` of the orders.
double negative_binomial_mass(double count, double failures, double chance, double is_logit,
                              int few) {
  if (count < 0) return -INFINITY;
  const double any_order = log_mass(count, failures, Chance(chance, is_logit != 0), few);
  return count == 0 ? any_order : any_order - log1p_ratio(count, failures);
}

}  // namespace rushlight::simd::float64

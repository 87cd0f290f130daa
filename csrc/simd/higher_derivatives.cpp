#include "simd/higher_derivatives.h"

#include <cmath>

#include "core/small_vector.h"

namespace rushlight::simd::float64 {
namespace {

enum Function { kI0, kI1, kScaledI0, kScaledI1, kErfcx, kLogNdtr, kSinc };

using Sequence = SmallVector<double, 8>;

constexpr double kEpsilon = 0x1p-54;

// The sum over k of (n choose k) * term(k).
template <class Term>
double binomial_sum(int n, const Term& term) {
  double sum = 0, choices = 1;
  for (int k = 0; k <= n; choices = choices * (n - k) / (k + 1), ++k) sum += choices * term(k);
  return sum;
}

// The power series of I0 or I1, differentiated term by term. Every term is positive.
double bessel_near_zero(int kind, double x, int order) {
  int k = (order - kind + 1) / 2, power = 2 * k + kind;
  double term = power == order ? 1 : x;
  for (int i = 1; i <= k; ++i)
    term *= (2 * i + kind - 1) * (2.0 * i + kind) / (4.0 * i * (i + kind));
  double sum = term *= kind ? 0.5 : 1;
  while (term > sum * kEpsilon) {
    ++k, power += 2;
    term *= x * x / (4.0 * k * (k + kind)) * power * (power - 1);
    sum += term /= (power - order) * (power - order - 1.0);
  }
  return sum;
}

// The asymptotic series of exp(-x) times I0 or I1, likewise, up to its smallest term.
double scaled_bessel_far_out(int kind, double x, int order) {
  double first = 1 / (std::sqrt(2 * M_PI) * std::sqrt(x)), term = 1, sum = 1;
  for (int i = 0; i < order; ++i) first *= -(i + 0.5) / x;
  for (double k = 1; std::fabs(term) > kEpsilon && k + order < 2 * x; ++k) {
    term *= ((2 * k - 1) * (2 * k - 1) - 4 * kind) / (8 * k) / x;
    sum += term *= (k - 0.5 + order) / (k - 0.5);
  }
  return first * sum;
}

double bessel_of_positive(int kind, bool is_scaled, double x, int order) {
  if (x < 20) {
    if (!is_scaled) return bessel_near_zero(kind, x, order);
    return std::exp(-x) * binomial_sum(order, [&](int k) {
             return ((order - k) % 2 ? -1 : 1) * bessel_near_zero(kind, x, k);
           });
  }
  if (is_scaled) return scaled_bessel_far_out(kind, x, order);
  // exp(x) overflows a little before the product does.
  const double root = std::exp(x / 2);
  if (std::isinf(root)) return root;
  return binomial_sum(order, [&](int k) { return scaled_bessel_far_out(kind, x, k); }) * root *
         root;
}

// At the corner that a scaled function has at zero, the two sides are averaged.
double bessel(int kind, bool is_scaled, double x, int order) {
  const double value = bessel_of_positive(kind, is_scaled, std::fabs(x), order);
  return (kind + order) % 2 == 0 || x > 0 ? value : x < 0 ? -value : 0;
}

// From here on, the moments below come from a continued fraction and not from their recurrence.
constexpr double kNormalTail = 2;

// Element k is the integral of u^k * exp(-t * u - u^2 / 2) over u > 0, over that for k - 1.
// Element 0 is the first integral itself, which is Mills's ratio.
Sequence tail_moment_ratios(double t, int order) {
  Sequence ratios(order + 1, 0);
  const double reach = 19 / t + std::sqrt(order);
  double ratio = 0;
  for (int k = static_cast<int>(reach * reach) + 12; k >= 0; --k) {
    ratio = (k ? k : 1) / (t + ratio);
    if (k <= order) ratios[k] = ratio;
  }
  return ratios;
}

double erfcx(double x, int order) {
  if (M_SQRT2 * x >= kNormalTail) {
    const Sequence ratios = tail_moment_ratios(M_SQRT2 * x, order);
    double value = std::sqrt(2 / M_PI) * ratios[0];
    for (int k = 1; k <= order; ++k) value *= -M_SQRT2 * ratios[k];
    return value;
  }
  double previous = std::exp(x * x) * std::erfc(x), value = 2 * x * previous - M_2_SQRTPI;
  for (int k = 1; k < order; ++k) value = 2 * (x * value + k * std::exchange(previous, value));
  return value;
}

// Apart from those of -x^2 / 2, the derivatives are the cumulants that go with those moments.
double log_ndtr_of_tail(double x, int order) {
  Sequence moments = tail_moment_ratios(-x, order), cumulants(order + 1, 0);
  moments[0] = 1;
  for (int n = 1; n <= order; ++n) {
    moments[n] *= moments[n - 1];
    cumulants[n] = moments[n] - binomial_sum(n - 1, [&](int k) {
                     return cumulants[k + 1] * moments[n - 1 - k];
                   });
  }
  return cumulants[order] - (order == 1 ? x : order == 2);
}

// The first derivative h has h' = -h * (x + h), and Leibniz's rule gives the rest.
double log_ndtr(double x, int order) {
  if (x <= -kNormalTail) return log_ndtr_of_tail(x, order);
  if (x > 40) return 0;
  Sequence h(order, 0);
  h[0] = std::sqrt(2 / M_PI) * std::exp(-x * x / 2) / std::erfc(-x * M_SQRT1_2);
  for (int n = 0; n + 1 < order; ++n) {
    h[n + 1] = -binomial_sum(n, [&](int k) { return h[n - k] * (h[k] + (k == 0 ? x : k == 1)); });
  }
  return h[order - 1];
}

double sinc(double x, int order) {
  if (std::isinf(x)) return 0;
  const double angle = M_PI * x, scale = std::pow(M_PI, order);
  if (std::fabs(angle) < order) {
    int power = order % 2;
    double term = ((order + 1) / 2 % 2 ? -1 : 1) * (power ? angle : 1), sum = 0;
    for (; std::fabs(term) > std::fabs(sum) * kEpsilon; power += 2) {
      sum += term / (order + power + 1);
      term *= -angle * angle / ((power + 1.0) * (power + 2));
    }
    return sum * scale;
  }
  const double whole = std::round(x), sign = std::fmod(whole, 2) == 0 ? 1 : -1;
  double wave = sign * std::sin(M_PI * (x - whole)), next = sign * std::cos(M_PI * (x - whole));
  double value = 0;
  for (int k = 0; k <= order; ++k, wave = std::exchange(next, -wave)) {
    value = (wave - k * value) / M_PI / x;
  }
  return value * scale;
}

}  // namespace

double nth_derivative(double x, double function, double order) {
  if (std::isnan(x)) return x;
  const int n = static_cast<int>(order), which = static_cast<int>(function);
  if (which == kErfcx) return erfcx(x, n);
  if (which == kLogNdtr) return log_ndtr(x, n);
  if (which == kSinc) return sinc(x, n);
  return bessel(which == kI1 || which == kScaledI1, which >= kScaledI0, x, n);
}

}  // namespace rushlight::simd::float64

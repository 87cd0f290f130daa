// The gamma function's derivatives, Hurwitz's zeta, and the incomplete gamma functions.
#include <cmath>
#include <initializer_list>

#include "simd/special_functions.h"

namespace rushlight::simd::float64 {
namespace {

constexpr double kEpsilon = 0x1p-53, kEulerGamma = 0.5772156649015329;
// B(2), B(4) and so on.
constexpr double kBernoulli[] = {1.0 / 6,       -1.0 / 30,       1.0 / 42,      -1.0 / 30,
                                 5.0 / 66,      -691.0 / 2730,   7.0 / 6,       -3617.0 / 510,
                                 43867.0 / 798, -174611.0 / 330, 854513.0 / 138};
// From here on, series in those numbers reach full precision before they diverge.
constexpr double kAsymptotic = 10;

// The sum of (scale * (q + k))^-s for a positive q, by Euler and Maclaurin's formula. The scale
// lets a caller's large factor meet small terms before they underflow.
double scaled_zeta(double s, double q, double scale) {
  if (std::isinf(q)) return 0;
  const auto term_at = [&](double x) {
    return s == 2 ? 1 / (x * scale * x * scale) : std::pow(x * scale, -s);
  };
  double sum = 0;
  for (; q < kAsymptotic + s; q += 1) {
    const double term = term_at(q);
    sum += term;
    // Beyond 2^53, adding one would not move q on.
    if (!(term > sum * kEpsilon * kEpsilon) || q + 1 == q) return sum;
  }
  double tail = 0.5, factor = s / (2 * q), k = 2;
  for (const double bernoulli : kBernoulli) {
    tail += bernoulli * factor;
    factor *= (s + k - 1) * (s + k) / ((k + 1) * (k + 2) * q * q);
    k += 2;
  }
  return sum + term_at(q) * tail + std::pow(q * scale, 1 - s) / (scale * (s - 1));
}

// The same for any q that is no pole, where s is whole if q is negative.
double reflected_zeta(double s, double q, double scale) {
  if (q > 0) return scaled_zeta(s, q, scale);
  const double above = q - std::floor(q), below = std::ceil(q) - q;
  const double sign = std::fmod(s, 2) == 0 ? 1 : -1;
  const double right = scaled_zeta(s, above, scale), left = sign * scaled_zeta(s, below, scale);
  // Where both poles overflow with opposite signs, the nearer one wins.
  const double poles = right != -left  ? right + left
                       : above < below ? right
                       : above > below ? left
                                       : 0;
  return std::isinf(poles) ? poles : poles - sign * scaled_zeta(s, 1 - q, scale);
}

// The first derivative of digamma, for a positive x.
double trigamma(double x) {
  double steps = 0;
  for (; x < kAsymptotic; x += 1) steps += 1 / (x * x);
  const double inverse = 1 / x;
  double series = 0;
#pragma GCC unroll 9
  for (int k = 8; k >= 0; --k) series = (series + kBernoulli[k]) * (inverse * inverse);
  return steps + inverse * (1 + (inverse / 2 + series));
}

bool is_pole(double x) { return x <= 0 && x == std::floor(x); }

// log(x / shape) - (x - shape) / shape, without cancellation where the two are close.
double log_ratio_less_tangent(double shape, double x) {
  const double excess = (x - shape) / shape;
  if (std::fabs(excess) > 0.25) return std::log(x / shape) - excess;
  double sum = 0;
  for (int n = 28; n >= 2; --n) sum = 1.0 / n - excess * sum;
  return -excess * excess * sum;
}

// x^shape * exp(-x) / gamma(shape).
double gamma_kernel(double shape, double x) {
  if (shape < kAsymptotic) return std::exp(shape * std::log(x) - x - lgamma(shape));
  double stirling = 0, power = 1 / shape, k = 2;
  for (const double bernoulli : kBernoulli) {
    stirling += bernoulli * power / (k * (k - 1));
    power /= shape * shape;
    k += 2;
  }
  return std::exp(shape * log_ratio_less_tangent(shape, x) - stirling) *
         std::sqrt(shape / (2 * M_PI));
}

struct Tails {
  double lower, upper;
};

// Temme's uniform expansion. The other methods take about sqrt(shape) steps.
Tails tails_of_large_shape(double shape, double x) {
  const double exponent = log_ratio_less_tangent(shape, x);
  if (!(shape * exponent > -750)) return x < shape ? Tails{0, 1} : Tails{1, 0};
  const double eta = std::copysign(std::sqrt(-2 * exponent), x - shape);
  double first = 0;
  for (const double c :
       {1.0 / 25515, -139.0 / 777600, 1.0 / 2835, 1.0 / 864, -2.0 / 135, 1.0 / 12, -1.0 / 3})
    first = first * eta + c;
  const double second = -1.0 / 540 + eta * (-1.0 / 288 + eta / 378);
  const double rest =
      std::exp(shape * exponent) / std::sqrt(2 * M_PI * shape) * (first + second / shape);
  const double z = eta * std::sqrt(shape / 2);
  return {std::erfc(-z) / 2 - rest, std::erfc(z) / 2 + rest};
}

double lower_tail_by_series(double shape, double x) {
  double term = 1, sum = 1;
  for (double n = shape + 1; term > sum * kEpsilon; n += 1) sum += term *= x / n;
  return sum * gamma_kernel(shape, x) / shape;
}

// Legendre's continued fraction, by Lentz's method.
double upper_tail_by_fraction(double shape, double x) {
  double b = x + 1 - shape, c = INFINITY, d = 1 / b, value = d;
  for (double n = 1; n < 10000; n += 1) {
    const double a = n * (shape - n);
    b += 2;
    d = 1 / (a * d + b);
    c = b + a / c;
    value *= c * d;
    if (!(std::fabs(c * d - 1) > 2 * kEpsilon)) break;
  }
  return value * gamma_kernel(shape, x);
}

// For a small shape the upper tail is small too, and one less the lower would cancel.
double upper_tail_of_small_shape(double shape, double x) {
  double log_factorial = -kEulerGamma * shape, power = -shape;
  for (int n = 2; n <= 8; ++n) log_factorial += (power *= -shape) * zeta(n, 1) / n;
  double sum = 0, term = 1;
  for (int n = 1; n <= 20; ++n) sum += (term *= -x / n) / (shape + n);
  const double exponent = shape * std::log(x) - log_factorial;
  return -std::expm1(exponent) - std::exp(exponent) * shape * sum;
}

Tails gamma_tails(double shape, double x) {
  if (!(shape >= 0 && x >= 0) || (shape == x && (x == 0 || std::isinf(x)))) return {NAN, NAN};
  if (x == 0 || std::isinf(shape)) return {0, 1};
  if (shape == 0 || std::isinf(x)) return {1, 0};
  if (shape > 1e5) return tails_of_large_shape(shape, x);
  if (x < shape + 1 && shape >= 0.01) {
    const double lower = lower_tail_by_series(shape, x);
    return {lower, 1 - lower};
  }
  const double upper =
      x < shape + 1 ? upper_tail_of_small_shape(shape, x) : upper_tail_by_fraction(shape, x);
  return {1 - upper, upper};
}

}  // namespace

double lgamma(double x) {
  int sign;
  return ::lgamma_r(x, &sign);
}

double digamma(double x) {
  if (x == 0) return std::copysign(INFINITY, -x);
  if (is_pole(x)) return NAN;
  if (x < 0) return digamma(1 - x) - M_PI / std::tan(M_PI * (x - std::round(x)));
  double steps = 0;
  for (; x < kAsymptotic; x += 1) steps += 1 / x;
  const double inverse_square = 1 / (x * x);
  double series = 0;
#pragma GCC unroll 8
  for (int k = 8; k >= 1; --k) series = (series + kBernoulli[k - 1] / (2 * k)) * inverse_square;
  return std::log(x) - 0.5 / x - series - steps;
}

double digamma_derivative(double x, double order) {
  if (order == 0) return digamma(x);
  if (order == 1 && x > 0) return trigamma(x);
  const double sign = std::fmod(order, 2) == 0 ? -1 : 1;
  if (std::isnan(x) || (order == 1 && x == -INFINITY)) return NAN;
  if (is_pole(x)) return sign * INFINITY;
  if (order == 1) {
    const double cosecant = M_PI / std::sin(M_PI * (x - std::round(x)));
    return cosecant * cosecant - trigamma(1 - x);
  }
  if (order <= 20) return sign * std::tgamma(order + 1) * reflected_zeta(order + 1, x, 1);
  return sign * reflected_zeta(order + 1, x, std::exp(-lgamma(order + 1) / (order + 1)));
}

double zeta(double s, double q) {
  if (s == 1) return INFINITY;
  if (s < 1) return NAN;
  if (is_pole(q)) return INFINITY;
  if (std::isnan(s) || std::isnan(q) || (q < 0 && s != std::floor(s))) return NAN;
  return reflected_zeta(s, q, 1);
}

double igamma(double shape, double x) { return gamma_tails(shape, x).lower; }
double igammac(double shape, double x) { return gamma_tails(shape, x).upper; }

// Any shape has one, since the density's derivatives are differences of those of lower shapes.
double gamma_density(double shape, double x) {
  if (std::isnan(shape) || !(x >= 0)) return NAN;
  if (is_pole(shape) || std::isinf(shape) || std::isinf(x)) return 0;
  if (shape >= kAsymptotic) return x == 0 ? 0 : gamma_kernel(shape, x) / x;
  int sign;
  const double log_gamma = ::lgamma_r(shape, &sign);
  return sign * std::exp((shape == 1 ? 0 : (shape - 1) * std::log(x)) - x - log_gamma);
}

}  // namespace rushlight::simd::float64

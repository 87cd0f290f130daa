// Modified Bessel functions of the first kind, of orders 0 and 1.
#include <cmath>

#include "simd/special_functions.h"

namespace rushlight::simd::float64 {
namespace {

constexpr double kEpsilon = 0x1p-54;
// From here on, the asymptotic series reaches full precision before it diverges.
constexpr double kAsymptotic = 20;

double power_series(int order, double x) {
  double term = order == 0 ? 1 : x / 2, sum = term;
  for (int k = 1; term > sum * kEpsilon; ++k) sum += term *= x * x / (4 * k * (k + order));
  return sum;
}

// Without its factor of exp(x).
double asymptotic_series(int order, double x) {
  double term = 1, sum = 1;
  for (int k = 1; std::fabs(term) > kEpsilon; ++k)
    sum += term *= ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * x);
  return sum / (std::sqrt(2 * M_PI) * std::sqrt(x));
}

double scaled(int order, double x) {
  return x < kAsymptotic ? power_series(order, x) * std::exp(-x) : asymptotic_series(order, x);
}

double unscaled(int order, double x) {
  if (x < kAsymptotic) return power_series(order, x);
  // exp(x) overflows a little before the product does.
  const double root = std::exp(x / 2);
  return std::isinf(root) ? root : asymptotic_series(order, x) * root * root;
}

}  // namespace

double i0(double x) { return unscaled(0, std::fabs(x)); }
double i0e(double x) { return scaled(0, std::fabs(x)); }
double i1(double x) { return std::copysign(unscaled(1, std::fabs(x)), x); }
double i1e(double x) { return std::copysign(scaled(1, std::fabs(x)), x); }

}  // namespace rushlight::simd::float64

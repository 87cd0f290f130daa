// The gamma function's logarithm and its first two derivatives on vectors, computed in float64.
// Arguments that are not positive, or are extreme, go one at a time to gamma.cpp.
#pragma once

#include "simd/in_float64.h"
#include "simd/math.h"
#include "simd/special_functions.h"

namespace rushlight::simd {
inline namespace RL_ISA {
namespace math_detail {

// An argument below this is moved up by as much, to where Stirling's series has full precision.
inline constexpr int kGammaShift = 10;

// The shift passes x, x + 1 and so on. In pairs from both ends, they have one sum, and products
// that differ by constants.
template <int N, class Visit>
RL_INLINE void each_pair_passed(Vec<double, N> x, const Visit& visit) {
  const Vec<double, N> outermost = x * (x + (kGammaShift - 1));
#pragma GCC unroll 5
  for (int k = kGammaShift / 2 - 1; k >= 0; --k) visit(outermost + k * (kGammaShift - 1 - k));
}

template <int N>
RL_INLINE Vec<double, N> shifted_up(Vec<double, N> x) {
  return where(x < kGammaShift, x + kGammaShift, x);
}

// Its error is about 1e-14 in absolute terms, which only suits float32.
template <int N>
RL_INLINE Vec<double, N> lgamma_of_positive(Vec<double, N> x) {
  using V = Vec<double, N>;
  constexpr double kSeries[] = {1.0 / 156,  -691.0 / 360360, 1.0 / 1188, -1.0 / 1680,
                                1.0 / 1260, -1.0 / 360,      1.0 / 12};
  const V z = shifted_up(x), inverse = 1 / z;
  V passed = 1;
  each_pair_passed(x, [&](V product) { passed *= product; });
  const V series =
      multiply_add(polynomial(inverse * inverse, kSeries), inverse, 0.9189385332046728);
  return multiply_add(z - 0.5, log(z), series - z) - log(where(x < kGammaShift, passed, V(1)));
}

template <int N>
RL_INLINE Vec<double, N> digamma_of_positive(Vec<double, N> x) {
  using V = Vec<double, N>;
  constexpr double kSeries[] = {-3617.0 / 8160, 1.0 / 12,  -691.0 / 32760, 1.0 / 132,
                                -1.0 / 240,     1.0 / 252, -1.0 / 120,     1.0 / 12};
  const V z = shifted_up(x), inverse = 1 / z, sum = x + x + (kGammaShift - 1);
  V passed = 0;
  each_pair_passed(x, [&](V product) { passed += sum / product; });
  const V series = multiply_add(polynomial(inverse * inverse, kSeries), inverse, 0.5) * inverse;
  return (log(z) - where(x < kGammaShift, passed, V(0))) - series;
}

template <int N>
RL_INLINE Vec<double, N> trigamma_of_positive(Vec<double, N> x) {
  using V = Vec<double, N>;
  constexpr double kSeries[] = {43867.0 / 798, -3617.0 / 510, 7.0 / 6,   -691.0 / 2730, 5.0 / 66,
                                -1.0 / 30,     1.0 / 42,      -1.0 / 30, 1.0 / 6};
  const V inverse = 1 / shifted_up(x), sum = x + x + (kGammaShift - 1);
  V passed = 0;
  each_pair_passed(
      x, [&](V product) { passed += multiply_add(sum, sum, -2 * product) / (product * product); });
  const V series = multiply_add(polynomial(inverse * inverse, kSeries), inverse, 0.5);
  return multiply_add(multiply_add(series, inverse, 1), inverse,
                      where(x < kGammaShift, passed, V(0)));
}

template <class T, int N>
RL_INLINE auto is_unusual_for_gamma(Vec<T, N> x) {
  return ~((x > T(1e-30)) & (x < T(1e30)));
}

}  // namespace math_detail

template <class T, int N>
  requires(N > 1)
RL_NOINLINE Vec<T, N> lgamma(Vec<T, N> x) {
  using namespace math_detail;
  if constexpr (sizeof(T) == 8) {
    return lanewise(float64::lgamma, x);
  } else {
    const auto usual = in_float64([](auto wide) { return lgamma_of_positive(wide); }, x);
    // Beside the zeros at 1 and 2, too many digits cancel.
    return except_where(is_unusual_for_gamma(x) | (abs(usual) < T(1e-3)), usual, float64::lgamma,
                        x);
  }
}

template <class T, int N>
  requires(N > 1)
RL_NOINLINE Vec<T, N> digamma(Vec<T, N> x) {
  using namespace math_detail;
  const auto usual = in_float64([](auto wide) { return digamma_of_positive(wide); }, x);
  return except_where(is_unusual_for_gamma(x), usual, float64::digamma, x);
}

template <class T, int N>
RL_NOINLINE Vec<T, N> trigamma(Vec<T, N> x) {
  using namespace math_detail;
  const auto usual = in_float64([](auto wide) { return trigamma_of_positive(wide); }, x);
  return except_where(
      is_unusual_for_gamma(x), usual,
      [](double lane) { return float64::digamma_derivative(lane, 1); }, x);
}

}  // namespace RL_ISA
}  // namespace rushlight::simd

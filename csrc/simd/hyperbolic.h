// The hyperbolic functions beyond tanh, and their inverses, on float32 and float64 vectors.
#pragma once

#include "simd/math.h"

namespace rushlight::simd {
inline namespace RL_ISA {
namespace math_detail {

// Squares of larger arguments are near overflow in float32.
inline constexpr double kLargestSquared = 1e18;

}  // namespace math_detail

template <class T, int N>
RL_NOINLINE Vec<T, N> sinh(Vec<T, N> x) {
  using namespace math_detail;
  const Vec<T, N> excess = Exponential<T, N>(abs(x)).less_one();
  return except_where(
      abs(x) > kOrdinaryExponent<T>, copysign((excess + excess / (excess + 1)) * T(0.5), x),
      [](double lane) { return __builtin_sinh(lane); }, x);
}

template <class T, int N>
RL_NOINLINE Vec<T, N> cosh(Vec<T, N> x) {
  using namespace math_detail;
  const Vec<T, N> growth = Exponential<T, N>(abs(x)).value();
  return except_where(
      abs(x) > kOrdinaryExponent<T>, (growth + 1 / growth) * T(0.5),
      [](double lane) { return __builtin_cosh(lane); }, x);
}

template <class T, int N>
RL_INLINE Vec<T, N> asinh(Vec<T, N> x) {
  const Vec<T, N> excess = abs(x) + x * x / (1 + sqrt(multiply_add(x, x, 1)));
  return except_where(
      abs(x) > T(math_detail::kLargestSquared), copysign(log1p(excess), x),
      [](double lane) { return __builtin_asinh(lane); }, x);
}

template <class T, int N>
RL_INLINE Vec<T, N> acosh(Vec<T, N> x) {
  const Vec<T, N> above = x - 1;
  return except_where(
      x > T(math_detail::kLargestSquared), log1p(above + sqrt(above * (abs(x) + 1))),
      [](double lane) { return __builtin_acosh(lane); }, x);
}

template <class T, int N>
RL_INLINE Vec<T, N> atanh(Vec<T, N> x) {
  const Vec<T, N> size = abs(x);
  const Vec<T, N> inside = copysign(log1p((size + size) / (1 - size)) * T(0.5), x);
  return where(size > 1, Vec<T, N>(kNan<T>), inside);
}

}  // namespace RL_ISA
}  // namespace rushlight::simd

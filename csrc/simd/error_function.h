// The error function and its kin, on float32 and float64 vectors.
#pragma once

#include "simd/math.h"

namespace rushlight::simd {
inline namespace RL_ISA {
namespace math_detail {

inline constexpr double kSqrtOfHalf = 0.7071067811865476;

template <class T, int N>
RL_INLINE Vec<T, N> erf_near_zero(Vec<T, N> x) {
  return multiply_add(x, polynomial(x * x, Coefficients<T>::kErf), x);
}

template <class T, int N>
RL_INLINE Vec<T, N> erfcx_of_positive(Vec<T, N> x) {
  const Vec<T, N> inverse = 1 / (x + 2);
  return polynomial(multiply_add(inverse, -4, 1), Coefficients<T>::kErfcx) * inverse;
}

// exp(factor * x^2) for a power of two `factor`. Rounding the square would cost x^2 ulps.
template <class T, int N>
RL_NOINLINE Vec<T, N> exp_of_square(Vec<T, N> x, T factor) {
  using V = Vec<T, N>;
  x = at_most(abs(x), 64);
  const V square = x * x;
  V lost;
  if constexpr (kHasFusedMultiplyAdd) {
    lost = multiply_add(x, x, -square);
  } else {
    constexpr BitsOf<T> kLowHalf = (BitsOf<T>{1} << (Coefficients<T>::kFractionBits / 2 + 1)) - 1;
    const V head = V::from_bits(x.bits() & ~kLowHalf);
    lost = (head * head - square) + (x - head) * (x + head);
  }
  return exp(square * factor) * multiply_add(lost, factor, 1);
}

}  // namespace math_detail

template <class T, int N>
RL_NOINLINE Vec<T, N> erf(Vec<T, N> x) {
  using namespace math_detail;
  const auto is_far = abs(x) > 1;
  const Vec<T, N> near = erf_near_zero(x), size = at_most(abs(x), 7);
  if (!is_far.any()) return near;
  const Vec<T, N> tail = Exponential<T, N>(-size * size).value() * erfcx_of_positive(size);
  return where(is_far, copysign(1 - tail, x), near);
}

template <class T, int N>
RL_NOINLINE Vec<T, N> erfc(Vec<T, N> x) {
  using namespace math_detail;
  const Vec<T, N> tail = exp_of_square(x, T(-1)) * erfcx_of_positive(abs(x));
  return where(abs(x) < T(0.75), 1 - erf_near_zero(x), where(x < 0, 2 - tail, tail));
}

// exp(x^2) * erfc(x).
template <class T, int N>
RL_NOINLINE Vec<T, N> erfcx(Vec<T, N> x) {
  using namespace math_detail;
  const Vec<T, N> scaled = where(x == 0, Vec<T, N>(1), erfcx_of_positive(abs(x)));
  if (!(x < 0).any()) return scaled;
  return where(x < 0, 2 * exp_of_square(x, T(1)) - scaled, scaled);
}

// The standard normal distribution function.
template <class T, int N>
RL_NOINLINE Vec<T, N> ndtr(Vec<T, N> x) {
  using namespace math_detail;
  const Vec<T, N> scaled = x * T(kSqrtOfHalf);
  const auto is_far = abs(x) > 1;
  const Vec<T, N> near = multiply_add(erf_near_zero(scaled), T(0.5), T(0.5));
  if (!is_far.any()) return near;
  const Vec<T, N> tail = exp_of_square(x, T(-0.5)) * (erfcx_of_positive(abs(scaled)) * T(0.5));
  return where(is_far, where(x < 0, tail, 1 - tail), near);
}

}  // namespace RL_ISA
}  // namespace rushlight::simd

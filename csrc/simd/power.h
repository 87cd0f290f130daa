// Powers with any exponent.
#pragma once

#include "simd/in_float64.h"
#include "simd/math.h"

namespace rushlight::simd {
inline namespace RL_ISA {

// Wraps on overflow. A negative exponent gives the reciprocal with its fraction dropped.
template <class T>
RL_INLINE T integer_power(T base, T exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
  T result = 1;
  for (; exponent; exponent >>= 1, base *= base) {
    if (exponent & 1) result *= base;
  }
  return result;
}

namespace math_detail {

// A number with twice the digits. `low` is small beside `high`.
template <class V>
struct Doubled {
  V high, low;

  // `larger` is the larger in size, or zero.
  RL_INLINE static Doubled sum(V larger, V smaller) {
    const V high = larger + smaller;
    return {high, (larger - high) + smaller};
  }
  // This needs a fused multiply-add.
  RL_INLINE Doubled times(V factor) const {
    const V product = high * factor;
    return {product, multiply_add(low, factor, multiply_add(high, factor, -product))};
  }
};

// log(x) to about 64 bits, as 2 atanh(s) = 2 s + 2/3 s^3 + s^5 * series(s^2).
template <int N>
RL_INLINE Doubled<Vec<double, N>> doubled_log(Vec<double, N> x) {
  using V = Vec<double, N>;
  using D = Doubled<V>;
  static constexpr double kSeries[] = {
      0.11723603622905411, 0.11706195689881364, 0.13334806212100603, 0.15384594934597917,
      0.1818181833565416,  0.22222222221654733, 0.2857142857142937,  0.4};
  constexpr double kTwoThirds[] = {2.0 / 3, 3.700743415417188e-17};
  constexpr auto& kLn2 = Coefficients<double>::kLn2;
  const Logarithm<double, N> parts(x);
  const D divisor = D::sum(2, parts.fraction);
  const V inverse = 1 / divisor.high, s = parts.fraction * inverse, square = s * s;
  const V lost = multiply_add(-s, divisor.low, multiply_add(-s, divisor.high, parts.fraction));
  const D cube = D{square, multiply_add(s, s, -square)}.times(s), term = cube.times(kTwoThirds[0]);
  const D series = D::sum(s + s, term.high), total = D::sum(parts.exponent * kLn2[0], series.high);
  // What rounding took from `s` comes back through the slope, 2 / (1 - s^2).
  const V slope = multiply_add(square, multiply_add(square, 2, 2), 2);
  V low = multiply_add(lost * inverse, slope, term.low + series.low + total.low);
  low = multiply_add(parts.exponent, kLn2[1], low);
  const V rest = multiply_add(square, polynomial(square, kSeries), kTwoThirds[1]);
  return D::sum(total.high, multiply_add(cube.high, rest, low));
}

// exp(x), rounded about once, so that a result that has few digits is exact. NaN unless that is a
// normal number.
template <int N>
RL_INLINE Vec<double, N> exp_of_doubled(Doubled<Vec<double, N>> x) {
  using V = Vec<double, N>;
  using D = Doubled<V>;
  constexpr auto& kLn2 = Coefficients<double>::kLn2;
  const Exponential<double, N> parts(x.high);
  const D r =
      D::sum(multiply_add(parts.n, -kLn2[0], x.high), multiply_add(parts.n, -kLn2[1], x.low));
  const D line = D::sum(1, r.high);
  const V curve = multiply_add(r.high * r.high, polynomial(r.high, Coefficients<double>::kExp),
                               multiply_add(r.low, line.high, line.low));
  return where(abs(x.high) < kOrdinaryExponent<double>,
               (line.high + curve) * power_of_two(parts.shifted), V(kNan<double>));
}

// For a size that is not negative. NaN stands for a case that is left to the C library.
template <class T, int N>
RL_INLINE Vec<T, N> power_of_size(Vec<T, N> size, Vec<T, N> exponent) {
  if constexpr (sizeof(T) == 8) {
    const auto result = exp_of_doubled(doubled_log(size).times(exponent));
    return where((size == 0) & (exponent > 0), size, result);
  } else {
    // float64 has the digits to spare that the product with the logarithm loses.
    const auto by_logarithm = [](auto x, auto times)
                                  __attribute__((always_inline)) { return exp(times * log(x)); };
    return in_float64(by_logarithm, size, exponent);
  }
}

}  // namespace math_detail

template <class T, int N>
RL_NOINLINE Vec<T, N> power(Vec<T, N> base, Vec<T, N> exponent) {
  const auto by_library = [](double x, double y) { return __builtin_pow(x, y); };
  if constexpr (std::is_integral_v<T>) {
    return lanewise(integer_power<T>, base, exponent);
  } else if constexpr (sizeof(T) == 8 && !kHasFusedMultiplyAdd) {
    return lanewise(by_library, base, exponent);
  } else {
    using V = Vec<T, N>;
    V usual = where(exponent == 0, V(1), math_detail::power_of_size(abs(base), exponent));
    if (signbit(base).any()) {
      const auto is_even = round(exponent * T(0.5)) * 2 == exponent;
      const V if_odd = where(round(exponent) == exponent, -usual, V(kNan<T>));
      usual = where(signbit(base) & ~is_even, if_odd, usual);
    }
    return except_where(usual != usual, usual, by_library, base, exponent);
  }
}

}  // namespace RL_ISA
}  // namespace rushlight::simd

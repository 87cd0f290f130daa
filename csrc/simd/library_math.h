// Functions that the C library computes, one lane at a time. Formulas call them as `lanewise`.
#pragma once

#include "simd/vec.h"

namespace rushlight::simd {
inline namespace RL_ISA {

#define RL_FROM_LIBRARY(name)                                               \
  template <class T, int N>                                                 \
  RL_INLINE Vec<T, N> name(Vec<T, N> x) {                                   \
    return lanewise([](double lane) { return __builtin_##name(lane); }, x); \
  }
RL_FROM_LIBRARY(log10)
RL_FROM_LIBRARY(sinh)
RL_FROM_LIBRARY(cosh)
RL_FROM_LIBRARY(asinh)
RL_FROM_LIBRARY(acosh)
RL_FROM_LIBRARY(atanh)
#undef RL_FROM_LIBRARY

template <class T, int N>
RL_INLINE Vec<T, N> nextafter(Vec<T, N> from, Vec<T, N> towards) {
  if constexpr (sizeof(T) == 4)
    return lanewise([](T x, T y) { return __builtin_nextafterf(x, y); }, from, towards);
  else return lanewise([](T x, T y) { return __builtin_nextafter(x, y); }, from, towards);
}

// The exponent that frexp() gives.
template <class T, int N>
RL_INLINE Vec<T, N> binary_exponent(Vec<T, N> x) {
  return lanewise(
      [](double lane) { return lane == 0 || lane - lane != 0 ? 0 : __builtin_logb(lane) + 1; }, x);
}

// x * 2^exponent for a whole exponent, whose power of two may be out of range.
template <class T, int N>
RL_INLINE Vec<T, N> times_power_of_two(Vec<T, N> x, Vec<T, N> exponent) {
  return lanewise(
      [](double lane, double n) {
        return __builtin_ldexp(lane, static_cast<int>(n > 9999 ? 9999 : n > -9999 ? n : -9999));
      },
      x, exponent);
}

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

template <class T, int N>
RL_INLINE Vec<T, N> power(Vec<T, N> base, Vec<T, N> exponent) {
  return lanewise(
      [](T x, T y) {
        if constexpr (std::is_integral_v<T>) return integer_power(x, y);
        else if constexpr (sizeof(T) == 4) return __builtin_powf(x, y);
        else return __builtin_pow(x, y);
      },
      base, exponent);
}

}  // namespace RL_ISA
}  // namespace rushlight::simd

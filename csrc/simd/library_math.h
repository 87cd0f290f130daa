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

// Functions that the C library computes, one lane at a time. Formulas call them as `lanewise`.
#pragma once

#include "simd/vec.h"

namespace rushlight::simd {
inline namespace RL_ISA {

template <class T, int N>
RL_INLINE Vec<T, N> log10(Vec<T, N> x) {
  return lanewise([](double lane) { return __builtin_log10(lane); }, x);
}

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

}  // namespace RL_ISA
}  // namespace rushlight::simd

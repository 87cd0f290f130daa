// Shifts and divisors of integers, one lane at a time.
#pragma once

#include "simd/vec.h"

namespace rushlight::simd {
inline namespace RL_ISA {

template <class T>
RL_INLINE bool is_valid_shift(T places) {
  return places >= 0 && places < T{8 * sizeof(T)};
}

template <class T>
RL_INLINE Vec<T, 1> shift_left(Vec<T, 1> x, Vec<T, 1> places) {
  return is_valid_shift(places[0]) ? x[0] << places[0] : 0;
}

template <class T>
RL_INLINE Vec<T, 1> shift_right(Vec<T, 1> x, Vec<T, 1> places) {
  return x[0] >> (is_valid_shift(places[0]) ? places[0] : T{8 * sizeof(T) - 1});
}

template <class T>
RL_INLINE Vec<T, 1> gcd(Vec<T, 1> x, Vec<T, 1> y) {
  // Unsigned, so that the lowest integer has a magnitude.
  std::make_unsigned_t<T> a = abs(x)[0], b = abs(y)[0];
  while (b != 0) {
    // A narrower division is quicker.
    if constexpr (sizeof(T) == 8) {
      if ((a | b) <= INT32_MAX) return gcd<int32_t>(a, b)[0];
    }
    const auto rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

template <class T>
RL_INLINE Vec<T, 1> lcm(Vec<T, 1> x, Vec<T, 1> y) {
  const Vec<T, 1> divisor = gcd(x, y);
  return divisor[0] == 0 ? divisor : abs(x / divisor * y);
}

}  // namespace RL_ISA
}  // namespace rushlight::simd

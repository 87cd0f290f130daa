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

template <class T, int N>
RL_NOINLINE Vec<T, N> power(Vec<T, N> base, Vec<T, N> exponent) {
  const auto by_library = [](double x, double y) { return __builtin_pow(x, y); };
  if constexpr (std::is_integral_v<T>) {
    return lanewise(integer_power<T>, base, exponent);
  } else if constexpr (sizeof(T) == 8) {
    return lanewise(by_library, base, exponent);
  } else {
    // float64 has the digits to spare that the product with the logarithm loses.
    const auto by_logarithm = [](auto size, auto times)
                                  __attribute__((always_inline)) { return exp(times * log(size)); };
    const auto usual =
        where(exponent == 0, Vec<T, N>(1), in_float64(by_logarithm, abs(base), exponent));
    return except_where(signbit(base) | (usual != usual), usual, by_library, base, exponent);
  }
}

}  // namespace RL_ISA
}  // namespace rushlight::simd

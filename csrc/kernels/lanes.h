// Helpers for a vector that is only partly filled.
#pragma once

#include "simd/vec.h"

namespace rushlight::kernels::RL_ISA {

// The first `count` lanes of `x`, and `filler` in the others.
template <class T, int N>
RL_INLINE simd::Vec<T, N> first_lanes(simd::Vec<T, N> x, int64_t count, T filler) {
  using Bits = typename simd::Vec<T, N>::Bits;
  typename Bits::Raw numbers;
#pragma GCC unroll 32
  for (int i = 0; i < N; ++i) numbers[i] = static_cast<simd::BitsOf<T>>(i);
  return where(Bits(numbers) < Bits(count), x, simd::Vec<T, N>(filler));
}

// Below or at every value of T, and above or at every one.
template <class T>
constexpr T lowest() {
  if constexpr (std::is_floating_point_v<T>) return -__builtin_inff();
  else return std::is_unsigned_v<T> ? T(0) : static_cast<T>(uint64_t{1} << (8 * sizeof(T) - 1));
}
template <class T>
constexpr T highest() {
  if constexpr (std::is_floating_point_v<T>) return __builtin_inff();
  else return static_cast<T>(~lowest<T>());
}

}  // namespace rushlight::kernels::RL_ISA

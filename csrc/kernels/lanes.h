// What the reducing kernels need of single lanes and their types.
#pragma once

#include <utility>

#include "core/scalar_type.h"
#include "simd/vec.h"

namespace rushlight::kernels::RL_ISA {

template <class T, int N>
RL_INLINE typename simd::Vec<T, N>::Bits lane_numbers() {
  typename simd::Vec<T, N>::Bits::Raw numbers;
#pragma GCC unroll 32
  for (int i = 0; i < N; ++i) numbers[i] = static_cast<simd::BitsOf<T>>(i);
  return numbers;
}

// The first `count` lanes of `x`, and `filler` in the others.
template <class T, int N>
RL_INLINE simd::Vec<T, N> first_lanes(simd::Vec<T, N> x, int64_t count, T filler) {
  return where(lane_numbers<T, N>() < count, x, simd::Vec<T, N>(filler));
}

// A vector of elements that are `step` apart.
template <class T>
RL_INLINE simd::Vec<T> every_nth(const T* elements, int64_t step) {
  return [&]<size_t... kLane>(std::index_sequence<kLane...>) __attribute__((always_inline)) {
    return typename simd::Vec<T>::Raw{elements[kLane * step]...};
  }(std::make_index_sequence<simd::Vec<T>::size()>());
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

// Calls `body.template operator()<T>()` for a dtype that is known to be float32 or float64.
template <class Body>
RL_INLINE auto in_precision(ScalarType dtype, const Body& body) {
  return dtype == kFloat ? body.template operator()<float>() : body.template operator()<double>();
}

}  // namespace rushlight::kernels::RL_ISA

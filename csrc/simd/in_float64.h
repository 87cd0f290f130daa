// Functions of float32 vectors that need the digits of float64 on the way.
#pragma once

#include <utility>

#include "simd/vec.h"

namespace rushlight::simd {
inline namespace RL_ISA {

template <int N>
RL_INLINE Vec<double, N> widened(Vec<float, N> x) {
  // GCC 12 would convert each half and join them.
#ifdef __AVX512F__
  if constexpr (N == 8) return _mm512_cvtps_pd(x.raw);
#endif
#ifdef __AVX2__
  if constexpr (N == 4) return _mm256_cvtps_pd(x.raw);
#endif
  return convert_lanes<double>(x);
}
template <int N>
RL_INLINE Vec<double, N> widened(Vec<double, N> x) {
  return x;
}

// Applies `function` to vectors of float64, which for float32 are the two halves.
template <class Function, class T, int N, class... Others>
RL_INLINE Vec<T, N> in_float64(const Function& function, Vec<T, N> first, Others... others) {
  if constexpr (sizeof(T) == 8) {
    return function(first, others...);
  } else {
    return [&]<size_t... kLane>(std::index_sequence<kLane...>) __attribute__((always_inline)) {
      using Half = Vec<float, N / 2>;
      const auto lower = [](Vec<T, N> x) {
        return widened(Half(__builtin_shufflevector(x.raw, x.raw, kLane...)));
      };
      const auto upper = [](Vec<T, N> x) {
        return widened(Half(__builtin_shufflevector(x.raw, x.raw, N / 2 + kLane...)));
      };
      const Half low = convert_lanes<float>(function(lower(first), lower(others)...));
      const Half high = convert_lanes<float>(function(upper(first), upper(others)...));
      return Vec<T, N>(__builtin_shufflevector(low.raw, high.raw, kLane..., N / 2 + kLane...));
    }(std::make_index_sequence<N / 2>());
  }
}

// Defines `name` on vectors of one lane, as the function of that name in the namespace `float64`.
#define RL_FOR_ONE_LANE(name)                                   \
  template <class T, class... Others>                           \
  RL_INLINE Vec<T, 1> name(Vec<T, 1> first, Others... others) { \
    return float64::name(first[0], others[0]...);               \
  }

}  // namespace RL_ISA
}  // namespace rushlight::simd

// Operations across a square of vectors.
#pragma once

#include <utility>

#include "simd/vec.h"

namespace rushlight::simd {
inline namespace RL_ISA {

// Swaps the off-diagonal quarters of each square of 2 * kSide lanes, and then of each quarter.
template <int kSide, class T, int N, size_t... kLane>
RL_INLINE void exchange_quarters(Vec<T, N> (&rows)[N], std::index_sequence<kLane...> lanes) {
#pragma GCC unroll 16
  for (int i = 0; i < N; ++i) {
    if (i & kSide) continue;
    const auto a = rows[i].raw, b = rows[i + kSide].raw;
    rows[i] = __builtin_shufflevector(a, b, (kLane & kSide ? N + kLane - kSide : kLane)...);
    rows[i + kSide] = __builtin_shufflevector(a, b, (kLane & kSide ? N + kLane : kLane + kSide)...);
  }
  if constexpr (kSide > 1) exchange_quarters<kSide / 2>(rows, lanes);
}

// Afterwards, lane `j` of vector `i` is what lane `i` of vector `j` was.
template <class T, int N>
RL_INLINE void transpose_square(Vec<T, N> (&rows)[N]) {
#ifdef __AVX2__
  if constexpr (N == 8 && std::is_same_v<T, float>) {
    __m256 pairs[8], quads[8];
#pragma GCC unroll 4
    for (int i = 0; i < 8; i += 2) {
      pairs[i] = _mm256_unpacklo_ps(rows[i].raw, rows[i + 1].raw);
      pairs[i + 1] = _mm256_unpackhi_ps(rows[i].raw, rows[i + 1].raw);
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      const int source = i / 2 * 4 + i % 2;
      quads[2 * i] = _mm256_shuffle_ps(pairs[source], pairs[source + 2], 0x44);
      quads[2 * i + 1] = _mm256_shuffle_ps(pairs[source], pairs[source + 2], 0xee);
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      rows[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
      rows[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
    }
    return;
  } else if constexpr (N == 4 && std::is_same_v<T, double>) {
    const __m256d even_top = _mm256_unpacklo_pd(rows[0].raw, rows[1].raw);
    const __m256d odd_top = _mm256_unpackhi_pd(rows[0].raw, rows[1].raw);
    const __m256d even_bottom = _mm256_unpacklo_pd(rows[2].raw, rows[3].raw);
    const __m256d odd_bottom = _mm256_unpackhi_pd(rows[2].raw, rows[3].raw);
    rows[0] = _mm256_permute2f128_pd(even_top, even_bottom, 0x20);
    rows[1] = _mm256_permute2f128_pd(odd_top, odd_bottom, 0x20);
    rows[2] = _mm256_permute2f128_pd(even_top, even_bottom, 0x31);
    rows[3] = _mm256_permute2f128_pd(odd_top, odd_bottom, 0x31);
    return;
  }
#endif
  if constexpr (N > 1) exchange_quarters<N / 2>(rows, std::make_index_sequence<N>());
}

// Lane `i` of the result is the sum of the lanes of vector `i`. The vectors are overwritten.
template <class T, int N>
RL_INLINE Vec<T, N> sum_each(Vec<T, N> (&rows)[N]) {
  transpose_square(rows);
#pragma GCC unroll 4
  for (int width = N / 2; width > 0; width /= 2) {
#pragma GCC unroll 8
    for (int i = 0; i < width; ++i) rows[i] += rows[i + width];
  }
  return rows[0];
}

}  // namespace RL_ISA
}  // namespace rushlight::simd

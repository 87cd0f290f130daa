// Gives each of several lines a lane, so that any work along one line is vector work on them all.
#pragma once

#include "kernels/counts.h"
#include "simd/transpose.h"

namespace rushlight::kernels::RL_ISA {

// Bytes widen to int32 lanes. Any other element is as wide as its lane.
template <class V, class Element>
RL_INLINE V load_widened(const Element* from, int64_t count = V::size()) {
  if constexpr (sizeof(Element) == sizeof(typename V::value_type)) {
    return V::load(from, count);
  } else {
    const auto bytes = simd::Vec<uint8_t, V::size()>::load(from, count);
#ifdef __AVX2__
    if constexpr (V::size() == 8)
      return (typename V::Raw)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(bit_cast<int64_t>(bytes)));
#endif
    return simd::convert_lanes<int32_t>(bytes);
  }
}

// The reverse, where a lane that is out of a byte's range saturates.
template <class V, class Element>
RL_INLINE void store_narrowed(V x, Element* to, int64_t count = V::size()) {
  if constexpr (sizeof(Element) == sizeof(typename V::value_type)) {
    x.store(to, count);
#ifdef __AVX2__
  } else if constexpr (V::size() == 8) {
    const __m128i words = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)x.raw),
                                          _mm256_extracti128_si256((__m256i)x.raw, 1));
    const int64_t bytes = _mm_cvtsi128_si64(_mm_packus_epi16(words, words));
    simd::Vec<uint8_t, 8>::load(&bytes).store(to, count);
#endif
  } else {
    simd::convert_lanes<uint8_t>(minimum(maximum(x, V(0)), V(255))).store(to, count);
  }
}

// Floats have the quickest shuffles.
template <class V>
using Shuffled = simd::Vec<std::conditional_t<sizeof(typename V::value_type) == 4, float, double>>;

// Lane `i` of `slots[k]` becomes `lines[i][k]`. There is a line for every lane.
template <class V, class Element>
RL_NOINLINE void load_across(V* slots, Element* const* lines, int64_t length) {
  constexpr int kLanes = V::size();
  if (length < kLanes) {
    for (int64_t k = 0; k < length; ++k) {
      for (int i = 0; i < kLanes; ++i) slots[k].raw[i] = lines[i][k];
    }
    return;
  }
  for (int64_t next = 0; next < length; next += kLanes) {
    const int64_t k = smaller(next, length - kLanes);
    Shuffled<V> square[kLanes];
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i)
      square[i] = (typename Shuffled<V>::Raw)load_widened<V>(lines[i] + k).raw;
    simd::transpose_square(square);
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) slots[k + i] = (typename V::Raw)square[i].raw;
  }
}

// The reverse. Lanes that share a line hold the same values.
template <class V, class Element>
RL_NOINLINE void store_across(const V* slots, Element* const* lines, int64_t length) {
  constexpr int kLanes = V::size();
  if (length < kLanes) {
    for (int64_t k = 0; k < length; ++k) {
      Element lanes[kLanes];
      store_narrowed(slots[k], lanes);
      for (int i = 0; i < kLanes; ++i) lines[i][k] = lanes[i];
    }
    return;
  }
  for (int64_t next = 0; next < length; next += kLanes) {
    const int64_t k = smaller(next, length - kLanes);
    Shuffled<V> square[kLanes];
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) square[i] = (typename Shuffled<V>::Raw)slots[k + i].raw;
    simd::transpose_square(square);
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i)
      store_narrowed(V((typename V::Raw)square[i].raw), lines[i] + k);
  }
}

// Up to a vector's width of lines that are `step` apart. Spare lanes repeat the last line.
template <class V, class Element>
struct EvenLines {
  Element* starts[V::size()];

  RL_INLINE EvenLines(Element* first, int64_t step, int64_t count) {
    for (int i = 0; i < V::size(); ++i) starts[i] = first + smaller(i, count - 1) * step;
  }
};

}  // namespace rushlight::kernels::RL_ISA

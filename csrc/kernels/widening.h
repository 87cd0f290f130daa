// Loading elements in their stored dtype, and widening them in registers.
#pragma once

#include "core/scalar_type.h"
#include "simd/vec.h"

namespace rushlight::kernels::RL_ISA {

// The conversions of core/numbers.h, with every case computed and the right one selected.
template <class Narrow>
RL_INLINE simd::Vec<float> widened(simd::Vec<int32_t> bits) {
  using Words = simd::Vec<int32_t>;
  if constexpr (std::is_same_v<Narrow, BFloat16>) return simd::Vec<float>::from_bits(bits << 16);
  const Words size = bits & 0x7fff;
  const Words normal = (size << 13) + where(size > 0x7bff, Words(0x70000000), Words(0x38000000));
  const Words subnormal = (simd::convert_lanes<float>(size) * 0x1p-24f).bits();
  return simd::Vec<float>::from_bits(where(size < 0x400, subnormal, normal) | (bits & 0x8000)
                                                                                  << 16);
}

// A vector of T. With a count below its size, the other lanes are zero.
template <class T, class Stored>
RL_INLINE simd::Vec<T> load_as(const Stored* source, int64_t count = simd::Vec<T>::size()) {
  if constexpr (std::is_same_v<T, Stored>) {
    return simd::Vec<T>::load(source, count);
  } else {
    const auto bits = simd::Vec<uint16_t, simd::Vec<T>::size()>::load(source, count);
#if defined(__AVX512F__)
    if constexpr (std::is_same_v<Stored, Half>) return _mm512_cvtph_ps((__m256i)bits.raw);
    return widened<Stored>((simd::Vec<int32_t>::Raw)_mm512_cvtepu16_epi32((__m256i)bits.raw));
#elif defined(__AVX2__)
    if constexpr (std::is_same_v<Stored, Half>) return _mm256_cvtph_ps((__m128i)bits.raw);
    return widened<Stored>((simd::Vec<int32_t>::Raw)_mm256_cvtepu16_epi32((__m128i)bits.raw));
#else
    return widened<Stored>(simd::convert_lanes<int32_t>(bits));
#endif
  }
}

// Calls `body.template operator()<Stored>()` for a dtype that is T, or half precision beside float.
template <class T, class Body>
RL_INLINE void as_stored(ScalarType dtype, const Body& body) {
  if constexpr (std::is_same_v<T, float>) {
    if (dtype == kHalf) return body.template operator()<Half>();
    if (dtype == kBFloat16) return body.template operator()<BFloat16>();
  }
  body.template operator()<T>();
}

}  // namespace rushlight::kernels::RL_ISA

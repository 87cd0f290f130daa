// Vectors of any width over the compiler's vector extensions. A scalar is a vector of width 1.
#pragma once

#include <cstring>

#include "core/macros.h"
#include "core/numbers.h"

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__SSE2__)
#include <emmintrin.h>
#endif

// Each instruction set's code has its own namespace, so that the linker never mixes them.
#ifndef RL_ISA
#define RL_ISA baseline
#endif

namespace rushlight::simd {
inline namespace RL_ISA {

#if defined(__AVX512F__)
inline constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
inline constexpr int kVectorBytes = 32;
#else
inline constexpr int kVectorBytes = 16;
#endif
// AVX-512, with its 32 registers and its masked loads and stores.
inline constexpr bool kHasWideVectors = kVectorBytes == 64;

#if defined(__FMA__) || defined(__aarch64__)
inline constexpr bool kHasFusedMultiplyAdd = true;
#else
inline constexpr bool kHasFusedMultiplyAdd = false;
#endif

template <class T, int N>
struct RawVector {
  typedef T Type __attribute__((vector_size(sizeof(T) * N)));
};

// The signed integer as wide as T.
template <class T>
using BitsOf =
    std::conditional_t<sizeof(T) == 8, int64_t,
                       std::conditional_t<sizeof(T) == 4, int32_t,
                                          std::conditional_t<sizeof(T) == 2, int16_t, int8_t>>>;

// Copies a multiple of kUnit bytes, fewer than kLimit, without a call.
template <int kLimit, int kUnit>
RL_INLINE void copy_few_bytes(void* to, const void* from, int64_t bytes) {
  if constexpr (constexpr int kPiece = kLimit / 2; kPiece >= kUnit) {
    if (bytes & kPiece) std::memcpy(to, from, kPiece);
    const int64_t done = bytes & kPiece;
    copy_few_bytes<kPiece, kUnit>(static_cast<char*>(to) + done,
                                  static_cast<const char*>(from) + done, bytes);
  }
}

#ifdef __AVX512F__
// One bit for each of `count` lanes, which is below 64.
RL_INLINE uint64_t first_bits(int64_t count) { return (uint64_t{1} << count) - 1; }
#endif

// The outcome of a comparison: each lane is all ones or all zeros.
template <class Bits, int N>
struct Mask {
  using Raw = typename RawVector<Bits, N>::Type;
  Raw raw;

  RL_INLINE friend Mask operator&(Mask a, Mask b) { return {a.raw & b.raw}; }
  RL_INLINE friend Mask operator|(Mask a, Mask b) { return {a.raw | b.raw}; }
  RL_INLINE friend Mask operator^(Mask a, Mask b) { return {a.raw ^ b.raw}; }
  RL_INLINE friend Mask operator~(Mask a) { return {~a.raw}; }

  RL_INLINE bool any() const {
#ifdef __AVX512F__
    if constexpr (sizeof raw == 64) return _mm512_movepi8_mask((__m512i)raw) != 0;
#endif
#ifdef __AVX2__
    if constexpr (sizeof raw == 32) return _mm256_movemask_epi8((__m256i)raw) != 0;
#endif
#ifdef __SSE2__
    if constexpr (sizeof raw == 16) return _mm_movemask_epi8((__m128i)raw) != 0;
#endif
    Bits all = 0;
    for (int i = 0; i < N; ++i) all |= raw[i];
    return all != 0;
  }
  RL_INLINE bool all() const { return !(~*this).any(); }

  RL_INLINE static Mask all_equal_to(bool value) { return {Raw{} - static_cast<Bits>(value)}; }

  // Reads `count` bools, at most N.
  RL_INLINE static Mask load(const void* source, int64_t count = N) {
    typename RawVector<int8_t, N>::Type bytes{};
    if (RL_LIKELY(count >= N)) std::memcpy(&bytes, source, N);
    else copy_few_bytes<N, 1>(&bytes, source, count);
#ifdef __AVX512F__
    if constexpr (sizeof raw == 64 && N == 16) {
      return {(Raw)_mm512_cvtepu8_epi32((__m128i)bytes) > 0};
    } else if constexpr (sizeof raw == 64 && N == 8) {
      return {(Raw)_mm512_cvtepu8_epi64(_mm_cvtsi64_si128(bit_cast<int64_t>(bytes))) > 0};
    }
#endif
#ifdef __AVX2__
    if constexpr (sizeof raw == 32 && N == 8) {
      return {(Raw)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(bit_cast<int64_t>(bytes))) > 0};
    } else if constexpr (sizeof raw == 32 && N == 4) {
      return {(Raw)_mm256_cvtepu8_epi64(_mm_cvtsi32_si128(bit_cast<int32_t>(bytes))) > 0};
    }
#endif
    return {__builtin_convertvector(bytes, Raw) != 0};
  }

  RL_INLINE void store(void* target, int64_t count = N) const {
    const auto bytes = to_bools();
    if (RL_LIKELY(count >= N)) std::memcpy(target, &bytes, N);
    else copy_few_bytes<N, 1>(target, &bytes, count);
  }

 private:
  RL_INLINE auto to_bools() const {
#ifdef __AVX2__
    if constexpr (sizeof raw == 32 && N <= 8) {
      __m128i packed = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)raw),
                                       _mm256_extracti128_si256((__m256i)raw, 1));
      if constexpr (N == 4) packed = _mm_packs_epi32(packed, packed);
      return _mm_cvtsi128_si64(_mm_packs_epi16(packed, packed)) & 0x0101010101010101;
    } else
#endif
      return __builtin_convertvector(raw & 1, typename RawVector<int8_t, N>::Type);
  }
};

template <class T, int N = kVectorBytes / sizeof(T)>
struct Vec {
  using value_type = T;
  using Raw = typename RawVector<T, N>::Type;
  using Condition = Mask<BitsOf<T>, N>;
  using Bits = Vec<BitsOf<T>, N>;
  Raw raw;

  Vec() = default;
  RL_INLINE Vec(Raw lanes) : raw(lanes) {}
  // Subtracting zero fills the lanes and, unlike adding it, keeps the sign of -0.0.
  template <class U>
    requires std::is_arithmetic_v<U>
  RL_INLINE Vec(U value) : raw(static_cast<T>(value) - Raw{}) {}

  static constexpr int size() { return N; }
  RL_INLINE T operator[](int lane) const { return raw[lane]; }

  // Memory need not be aligned. With a count below N, the other lanes are zero.
  RL_INLINE static Vec load(const void* source, int64_t count = N) {
    Raw lanes{};
    if (N == 1 || RL_LIKELY(count >= N)) {
      std::memcpy(&lanes, source, sizeof lanes);
      return lanes;
    }
#if defined(__AVX512F__)
    if constexpr (sizeof lanes == 64 && sizeof(T) >= 4) {
      return (Raw)_mm512_maskz_loadu_epi32(first_bits(count * (16 / N)), source);
    } else if constexpr (sizeof lanes == 64) {
      return (Raw)_mm512_maskz_loadu_epi8(first_bits(count * sizeof(T)), source);
    } else if constexpr (sizeof lanes == 32) {
      return (Raw)_mm256_maskz_loadu_epi8(first_bits(count * sizeof(T)), source);
    } else if constexpr (sizeof lanes == 16) {
      return (Raw)_mm_maskz_loadu_epi8(first_bits(count * sizeof(T)), source);
    }
#elif defined(__AVX2__)
    if constexpr (sizeof lanes == 32 && sizeof(T) >= 4) {
      const __m256i wanted =
          _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count * (8 / N))),
                             _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
      return (Raw)_mm256_maskload_ps(static_cast<const float*>(source), wanted);
    }
#endif
    Raw padded{};
    copy_few_bytes<sizeof(Raw), sizeof(T)>(&padded, source, count * sizeof(T));
    return padded;
  }

  RL_INLINE void store(void* target, int64_t count = N) const {
    if (N == 1 || RL_LIKELY(count >= N)) {
      std::memcpy(target, &raw, sizeof raw);
#ifdef __AVX512F__
    } else if constexpr (sizeof raw == 64 && sizeof(T) >= 4) {
      _mm512_mask_storeu_epi32(target, first_bits(count * (16 / N)), (__m512i)raw);
    } else if constexpr (sizeof raw == 64) {
      _mm512_mask_storeu_epi8(target, first_bits(count * sizeof(T)), (__m512i)raw);
    } else if constexpr (sizeof raw == 32) {
      _mm256_mask_storeu_epi8(target, first_bits(count * sizeof(T)), (__m256i)raw);
#endif
    } else {
      const Raw spilled = raw;
      copy_few_bytes<sizeof(Raw), sizeof(T)>(target, &spilled, count * sizeof(T));
    }
  }

  RL_INLINE Bits bits() const { return (typename Bits::Raw)raw; }
  RL_INLINE static Vec from_bits(Bits lanes) { return (Raw)lanes.raw; }

#define RL_VEC_ARITHMETIC(symbol)                                                   \
  RL_INLINE friend Vec operator symbol(Vec a, Vec b) { return a.raw symbol b.raw; } \
  RL_INLINE Vec& operator symbol## = (Vec other) { return *this = *this symbol other; }
  RL_VEC_ARITHMETIC(+)
  RL_VEC_ARITHMETIC(-)
  RL_VEC_ARITHMETIC(*)
  RL_VEC_ARITHMETIC(/)
  RL_VEC_ARITHMETIC(&)
  RL_VEC_ARITHMETIC(|)
  RL_VEC_ARITHMETIC(^)
#undef RL_VEC_ARITHMETIC
  RL_INLINE friend Vec operator-(Vec a) { return -a.raw; }
  RL_INLINE friend Vec operator~(Vec a) { return ~a.raw; }
  RL_INLINE friend Vec operator<<(Vec a, int places) { return a.raw << places; }
  RL_INLINE friend Vec operator>>(Vec a, int places) { return a.raw >> places; }

#define RL_VEC_COMPARISON(symbol)                            \
  RL_INLINE friend Condition operator symbol(Vec a, Vec b) { \
    return {(typename Condition::Raw)(a.raw symbol b.raw)};  \
  }
  RL_VEC_COMPARISON(==)
  RL_VEC_COMPARISON(!=)
  RL_VEC_COMPARISON(<)
  RL_VEC_COMPARISON(<=)
  RL_VEC_COMPARISON(>)
  RL_VEC_COMPARISON(>=)
#undef RL_VEC_COMPARISON
};

template <class T, int N>
RL_INLINE Vec<T, N> where(Mask<BitsOf<T>, N> condition, Vec<T, N> a, Vec<T, N> b) {
  return condition.raw < 0 ? a.raw : b.raw;
}

// Applies a function of numbers to each lane.
template <class Function, class T, int N, class... Others>
RL_INLINE Vec<T, N> lanewise(Function function, Vec<T, N> first, Others... others) {
  typename Vec<T, N>::Raw result{};
  for (int i = 0; i < N; ++i) result[i] = static_cast<T>(function(first[i], others[i]...));
  return result;
}

template <class To, class From, int N>
RL_INLINE Vec<To, N> convert_lanes(Vec<From, N> x) {
  return __builtin_convertvector(x.raw, typename Vec<To, N>::Raw);
}

// a * b + c, rounded once where the processor can. The compiler fuses nothing by itself.
template <class T, int N>
RL_INLINE Vec<T, N> multiply_add(Vec<T, N> a, std::type_identity_t<Vec<T, N>> b,
                                 std::type_identity_t<Vec<T, N>> c) {
  if constexpr (!kHasFusedMultiplyAdd || std::is_integral_v<T>) {
    return a * b + c;
#ifdef __AVX512F__
  } else if constexpr (sizeof a == 64 && sizeof(T) == 4) {
    return _mm512_fmadd_ps(a.raw, b.raw, c.raw);
  } else if constexpr (sizeof a == 64) {
    return _mm512_fmadd_pd(a.raw, b.raw, c.raw);
#endif
#ifdef __AVX2__
  } else if constexpr (sizeof a == 32 && sizeof(T) == 4) {
    return _mm256_fmadd_ps(a.raw, b.raw, c.raw);
  } else if constexpr (sizeof a == 32) {
    return _mm256_fmadd_pd(a.raw, b.raw, c.raw);
#endif
  } else if constexpr (sizeof(T) == 4) {
    return lanewise([](T x, T y, T z) { return __builtin_fmaf(x, y, z); }, a, b, c);
  } else {
    return lanewise([](T x, T y, T z) { return __builtin_fma(x, y, z); }, a, b, c);
  }
}

template <class T, int N>
RL_INLINE Vec<T, N> sqrt(Vec<T, N> x) {
#ifdef __AVX512F__
  if constexpr (sizeof x == 64 && sizeof(T) == 4) return _mm512_sqrt_ps(x.raw);
  if constexpr (sizeof x == 64 && sizeof(T) == 8) return _mm512_sqrt_pd(x.raw);
#endif
#ifdef __AVX2__
  if constexpr (sizeof x == 32 && sizeof(T) == 4) return _mm256_sqrt_ps(x.raw);
  if constexpr (sizeof x == 32 && sizeof(T) == 8) return _mm256_sqrt_pd(x.raw);
#endif
#ifdef __SSE2__
  if constexpr (sizeof x == 16 && sizeof(T) == 4) return _mm_sqrt_ps(x.raw);
  if constexpr (sizeof x == 16 && sizeof(T) == 8) return _mm_sqrt_pd(x.raw);
#endif
  if constexpr (sizeof(T) == 4) return lanewise([](T lane) { return __builtin_sqrtf(lane); }, x);
  else return lanewise([](T lane) { return __builtin_sqrt(lane); }, x);
}

template <class T, int N>
RL_INLINE Vec<T, N> abs(Vec<T, N> x) {
  if constexpr (std::is_integral_v<T>) return where(x < 0, -x, x);
  else return Vec<T, N>::from_bits(x.bits() & ~Vec<T, N>(T(-0.0)).bits());
}

// `best`, or NaN where `x` is: a lane of all ones is a NaN, and costs less than a blend.
template <class T, int N>
RL_INLINE Vec<T, N> unless_nan(Vec<T, N> x, Vec<T, N> best) {
  if constexpr (std::is_integral_v<T>) return best;
  else return Vec<T, N>::from_bits(best.bits() | (x != x).raw);
}

// These two give NaN if either operand is NaN, and the first operand if the two are equal.
template <class T, int N>
RL_INLINE Vec<T, N> maximum(Vec<T, N> a, Vec<T, N> b) {
  return unless_nan(b, Vec<T, N>(b.raw > a.raw ? b.raw : a.raw));
}
template <class T, int N>
RL_INLINE Vec<T, N> minimum(Vec<T, N> a, Vec<T, N> b) {
  return unless_nan(b, Vec<T, N>(b.raw < a.raw ? b.raw : a.raw));
}

// Combines the lanes in pairs, halving the width each time.
template <class T, int N, class Combine>
RL_INLINE T reduce_lanes(Vec<T, N> x, Combine combine) {
  if constexpr (N == 1) {
    return x[0];
  } else {
    const char* lanes = reinterpret_cast<const char*>(&x);
    using HalfWidth = Vec<T, N / 2>;
    return reduce_lanes(combine(HalfWidth::load(lanes), HalfWidth::load(lanes + sizeof x / 2)),
                        combine);
  }
}
template <class T, int N>
RL_INLINE T sum_lanes(Vec<T, N> x) {
  return reduce_lanes(x, [](auto a, auto b) { return a + b; });
}

}  // namespace RL_ISA
}  // namespace rushlight::simd

// Signs, rounding, and the divisions that round.
#pragma once

#include "simd/coefficients.h"
#include "simd/vec.h"

namespace rushlight::simd {

[[noreturn]] RL_COLD void fail_integer_division_by_zero();

inline namespace RL_ISA {

template <class T>
inline constexpr T kInfinity = static_cast<T>(__builtin_inf());
template <class T>
inline constexpr T kNan = static_cast<T>(__builtin_nan(""));
// From here on every value is a whole number.
template <class T>
inline constexpr T kFirstWithoutFraction = T(int64_t{1} << Coefficients<T>::kFractionBits);

// `usual`, but for the lanes of `is_rare`, which take `function` of the arguments in float64.
template <class Function, class T, int N, class... Arguments>
RL_INLINE Vec<T, N> except_where(Mask<BitsOf<T>, N> is_rare, Vec<T, N> usual, Function function,
                                 Arguments... arguments) {
  if (RL_LIKELY(!is_rare.any())) return usual;
  T lanes[N];
  usual.store(lanes);
#pragma GCC unroll 1
  for (int i = 0; i < N; ++i) {
    if (is_rare.raw[i]) lanes[i] = static_cast<T>(function(arguments[i]...));
  }
  return Vec<T, N>::load(lanes);
}

template <class T, int N>
RL_INLINE Mask<BitsOf<T>, N> signbit(Vec<T, N> x) {
  if constexpr (std::is_integral_v<T>) return x < 0;
  else return x.bits() < 0;
}

template <class T, int N>
RL_INLINE Vec<T, N> copysign(Vec<T, N> magnitude, Vec<T, N> sign) {
  return Vec<T, N>::from_bits(abs(magnitude).bits() | (sign.bits() & Vec<T, N>(T(-0.0)).bits()));
}

// Zero for NaN.
template <class T, int N>
RL_INLINE Vec<T, N> sign(Vec<T, N> x) {
  using V = Vec<T, N>;
  return where(x > 0, V(1), where(x < 0, V(-1), V(0)));
}
template <class T, int N>
RL_INLINE Vec<T, N> sgn(Vec<T, N> x) {
  return sign(x);
}

// Halves go to the even neighbour.
template <class T, int N>
RL_INLINE Vec<T, N> round(Vec<T, N> x) {
#ifdef __AVX512F__
  if constexpr (sizeof x == 64 && sizeof(T) == 4)
    return _mm512_roundscale_ps(x.raw, _MM_FROUND_NINT);
  if constexpr (sizeof x == 64 && sizeof(T) == 8)
    return _mm512_roundscale_pd(x.raw, _MM_FROUND_NINT);
#endif
#ifdef __AVX2__
  if constexpr (sizeof x == 32 && sizeof(T) == 4) return _mm256_round_ps(x.raw, _MM_FROUND_NINT);
  if constexpr (sizeof x == 32 && sizeof(T) == 8) return _mm256_round_pd(x.raw, _MM_FROUND_NINT);
#endif
  constexpr T kShift = kFirstWithoutFraction<T>;
  return where(abs(x) < kShift, copysign(abs(x) + kShift - kShift, x), x);
}

template <class T, int N>
RL_INLINE Vec<T, N> floor(Vec<T, N> x) {
#ifdef __AVX512F__
  if constexpr (sizeof x == 64 && sizeof(T) == 4)
    return _mm512_roundscale_ps(x.raw, _MM_FROUND_FLOOR);
  if constexpr (sizeof x == 64 && sizeof(T) == 8)
    return _mm512_roundscale_pd(x.raw, _MM_FROUND_FLOOR);
#endif
#ifdef __AVX2__
  if constexpr (sizeof x == 32 && sizeof(T) == 4) return _mm256_floor_ps(x.raw);
  if constexpr (sizeof x == 32 && sizeof(T) == 8) return _mm256_floor_pd(x.raw);
#endif
  const Vec<T, N> nearest = round(x);
  return where(nearest > x, nearest - 1, nearest);
}

template <class T, int N>
RL_INLINE Vec<T, N> ceil(Vec<T, N> x) {
#ifdef __AVX2__
  if constexpr (sizeof x == 32 && sizeof(T) == 4) return _mm256_ceil_ps(x.raw);
  if constexpr (sizeof x == 32 && sizeof(T) == 8) return _mm256_ceil_pd(x.raw);
#endif
  return -floor(-x);
}

template <class T, int N>
RL_INLINE Vec<T, N> trunc(Vec<T, N> x) {
#ifdef __AVX2__
  if constexpr (sizeof x == 32 && sizeof(T) == 4) return _mm256_round_ps(x.raw, _MM_FROUND_TRUNC);
  if constexpr (sizeof x == 32 && sizeof(T) == 8) return _mm256_round_pd(x.raw, _MM_FROUND_TRUNC);
#endif
  return copysign(floor(abs(x)), x);
}

// The quotient rounded towards zero.
template <class T, int N>
RL_INLINE Vec<T, N> truncated_quotient(Vec<T, N> a, Vec<T, N> b) {
  if constexpr (std::is_integral_v<T>) {
    static_assert(N == 1, "the padding of a wider vector would divide by zero");
    if (RL_UNLIKELY(b[0] == 0)) fail_integer_division_by_zero();
    // The processor traps on the lowest integer over -1.
    return b[0] == -1 ? -a : a / b;
  } else {
    return trunc(a / b);
  }
}

// The exact remainder, with the sign of `a`.
template <class T, int N>
RL_INLINE Vec<T, N> truncated_remainder(Vec<T, N> a, Vec<T, N> b) {
  using V = Vec<T, N>;
  const auto by_library = [](double x, double y) { return __builtin_fmod(x, y); };
  if constexpr (std::is_integral_v<T>) {
    return a - truncated_quotient(a, b) * b;
  } else if constexpr (kHasFusedMultiplyAdd) {
    // The rounded quotient is right or one too large, and either way the fused step is exact.
    const V divisor = abs(b), quotient = floor(abs(a) / divisor);
    const V rest = multiply_add(-quotient, divisor, abs(a));
    const auto is_rare = (quotient >= kFirstWithoutFraction<T>) | (divisor == kInfinity<T>);
    return except_where(is_rare, copysign(where(rest < 0, rest + divisor, rest), a), by_library, a,
                        b);
  } else {
    return lanewise(by_library, a, b);
  }
}

// Python's `a % b`.
template <class T, int N>
RL_INLINE Vec<T, N> floored_remainder(Vec<T, N> a, Vec<T, N> b) {
  const Vec<T, N> rest = truncated_remainder(a, b);
  return where((rest != 0) & ((rest < 0) ^ (b < 0)), rest + b, rest);
}

// Python's `a // b`, which agrees with the remainder where floor(a / b) would not.
template <class T, int N>
RL_INLINE Vec<T, N> floored_quotient(Vec<T, N> a, Vec<T, N> b) {
  using V = Vec<T, N>;
  const V rest = truncated_remainder(a, b);
  const V excess = where((rest != 0) & ((rest < 0) ^ (b < 0)), V(1), V(0));
  if constexpr (std::is_integral_v<T>) {
    return truncated_quotient(a, b) - excess;
  } else {
    const V nearly_whole = (a - rest) / b - excess, below = floor(nearly_whole);
    const V whole = where(nearly_whole - below > T(0.5), below + 1, below);
    return where(b == 0, a / b, where(whole == 0, copysign(whole, a / b), whole));
  }
}

}  // namespace RL_ISA
}  // namespace rushlight::simd

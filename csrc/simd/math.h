// Exponentials and logarithms of float32 and float64 vectors.
// A lane's value never depends on its neighbours: where a branch serves rare arguments, both of its
// sides give the usual ones the same bits. tests/pointwise/test_accuracy.py holds the ulp bounds.
#pragma once

#include "simd/piecewise.h"
#include "simd/rounding.h"

namespace rushlight::simd {
inline namespace RL_ISA {

template <class T, int N, size_t kCount>
RL_INLINE Vec<T, N> polynomial(Vec<T, N> x, const T (&coefficients)[kCount]) {
  Vec<T, N> sum = coefficients[0];
#pragma GCC unroll 32
  for (size_t i = 1; i < kCount; ++i) sum = multiply_add(sum, x, coefficients[i]);
  return sum;
}

// One instruction each. NaN passes through.
template <class T, int N>
RL_INLINE Vec<T, N> at_most(Vec<T, N> x, std::type_identity_t<Vec<T, N>> limit) {
#ifdef __AVX512F__
  if constexpr (std::is_same_v<Vec<T, N>, Vec<float>>) return _mm512_min_ps(limit.raw, x.raw);
  if constexpr (std::is_same_v<Vec<T, N>, Vec<double>>) return _mm512_min_pd(limit.raw, x.raw);
#endif
  return limit.raw < x.raw ? limit.raw : x.raw;
}
template <class T, int N>
RL_INLINE Vec<T, N> at_least(Vec<T, N> x, std::type_identity_t<Vec<T, N>> limit) {
#ifdef __AVX512F__
  if constexpr (std::is_same_v<Vec<T, N>, Vec<float>>) return _mm512_max_ps(limit.raw, x.raw);
  if constexpr (std::is_same_v<Vec<T, N>, Vec<double>>) return _mm512_max_pd(limit.raw, x.raw);
#endif
  return limit.raw > x.raw ? limit.raw : x.raw;
}

namespace math_detail {

inline constexpr double kLog2OfE = 1.4426950408889634, kLogOf2 = 0.6931471805599453;

// Adding this rounds to a whole number n, and leaves the biased exponent of 2^n in the low bits.
template <class T>
inline constexpr T kExponentShift = T(1.5) * kFirstWithoutFraction<T> + Coefficients<T>::kBias;
// Within this distance of zero, exp(x) is a normal number.
template <class T>
inline constexpr T kOrdinaryExponent = sizeof(T) == 4 ? 86 : 707;

template <class T, int N>
RL_INLINE Vec<T, N> power_of_two(Vec<T, N> shifted) {
  return Vec<T, N>::from_bits(shifted.bits() << Coefficients<T>::kFractionBits);
}

// x * 2^n in two steps, for a whole n whose power of two may be out of range.
template <class T, int N>
RL_INLINE Vec<T, N> scale_widely(Vec<T, N> x, Vec<T, N> n) {
#ifdef __AVX512F__
  if constexpr (sizeof x == 64 && sizeof(T) == 4) return _mm512_scalef_ps(x.raw, n.raw);
  if constexpr (sizeof x == 64 && sizeof(T) == 8) return _mm512_scalef_pd(x.raw, n.raw);
#endif
  const Vec<T, N> half = multiply_add(n, T(0.5), kExponentShift<T>);
  return x * power_of_two(half) * power_of_two(n - (half - kExponentShift<T>)+kExponentShift<T>);
}

template <class T, int N>
RL_INLINE Vec<T, N> expm1_near_zero(Vec<T, N> r) {
  return multiply_add(r * r, polynomial(r, Coefficients<T>::kExp), r);
}

// exp(x) = 2^n * (1 + excess).
template <class T, int N>
struct Exponential {
  Vec<T, N> shifted, n, excess;

  RL_INLINE explicit Exponential(Vec<T, N> x) {
    constexpr auto& kLn2 = Coefficients<T>::kLn2;
    shifted = multiply_add(x, T(kLog2OfE), kExponentShift<T>);
    n = shifted - kExponentShift<T>;
    excess = expm1_near_zero(multiply_add(n, -kLn2[1], multiply_add(n, -kLn2[0], x)));
  }

  // These two need 2^n to be a normal number.
  RL_INLINE Vec<T, N> value() const { return (excess + 1) * power_of_two(shifted); }
  RL_INLINE Vec<T, N> less_one() const {
    const Vec<T, N> scale = power_of_two(shifted);
    return multiply_add(excess, scale, scale - 1);
  }
};

// log(x) = exponent * log(2) + fraction - correction.
template <class T, int N>
struct Logarithm {
  using V = Vec<T, N>;
  using Words = Vec<typename Coefficients<T>::Word, N>;
  V exponent, fraction, correction;

  RL_INLINE explicit Logarithm(V x) {
#ifdef __AVX512F__
    if constexpr (std::is_same_v<V, Vec<float>>) {
      // These instructions take subnormal numbers apart too. Zero and infinity have an infinite
      // exponent, and a negative number has NaN for a mantissa.
      const V mantissa =
          _mm512_getmant_ps(x.raw, _MM_MANT_NORM_p75_1p5,
                            _MM_MANTISSA_SIGN_ENUM(int{_MM_MANT_SIGN_nan} | _MM_MANT_SIGN_zero));
      exponent = _mm512_getexp_ps(x.raw) - _mm512_getexp_ps(mantissa.raw);
      fraction = mantissa - 1;
      correction = fraction * fraction * polynomial(fraction, Coefficients<T>::kLogShortfall);
      return;
    }
#endif
    constexpr int kFractionBits = Coefficients<T>::kFractionBits;
    constexpr T kShift = kFirstWithoutFraction<T>;
    const auto words = [](V value) { return Words((typename Words::Raw)value.raw); };
    const auto value = [](Words lanes) { return V((typename V::Raw)lanes.raw); };
    V bias = kShift + Coefficients<T>::kBias;
    const auto is_subnormal = x < Coefficients<T>::kSmallestNormal;
    const bool is_rare = (is_subnormal | ~(x < kInfinity<T>)).any();
    const V normal = RL_UNLIKELY(is_rare) ? where(is_subnormal, x * kShift, x) : x;
    // The offset moves the split between exponents from 1 to sqrt(1/2).
    const Words lowest = words(T(0.7071067811865476));
    const Words moved = words(normal) + (words(1) - lowest);
    exponent = value(moved >> kFractionBits | words(kShift)) - bias;
    fraction = value((moved & (words(Coefficients<T>::kSmallestNormal) - 1)) + lowest) - 1;
    const V s = fraction / (fraction + 2), s2 = s * s, half_square = fraction * fraction * T(0.5);
    const V series = multiply_add(s2, polynomial(s2, Coefficients<T>::kLog), half_square);
    correction = multiply_add(-s, series, half_square);
    if (RL_UNLIKELY(is_rare)) {
      // An exponent that is not finite decides the sum.
      exponent = where(is_subnormal, exponent - kFractionBits, exponent);
      exponent = where(x == 0, V(-kInfinity<T>), where(x < 0, V(kNan<T>), exponent));
      exponent = where(x < kInfinity<T>, exponent, x);
    }
  }

  // log(x) + small.
  RL_INLINE V plus(V small) const {
    constexpr auto& kLn2 = Coefficients<T>::kLn2;
    return multiply_add(exponent, kLn2[0],
                        fraction + multiply_add(exponent, kLn2[1], small - correction));
  }
};

}  // namespace math_detail

template <class T, int N>
RL_INLINE Vec<T, N> exp(Vec<T, N> x) {
  using namespace math_detail;
  constexpr T kSaturated = kOrdinaryExponent<T> * T(1.25);
  const Exponential<T, N> parts(at_least(at_most(x, kSaturated), -kSaturated));
  // With AVX-512, the general way is one instruction.
  if (sizeof x < 64 && RL_LIKELY(!(abs(x) > kOrdinaryExponent<T>).any())) return parts.value();
  return scale_widely(parts.excess + 1, parts.n);
}

template <class T, int N>
RL_INLINE Vec<T, N> exp2(Vec<T, N> x) {
  using namespace math_detail;
  constexpr T kSaturated = Coefficients<T>::kBias * T(1.25);
  x = at_least(at_most(x, kSaturated), -kSaturated);
  const Vec<T, N> n = round(x);
  return scale_widely(expm1_near_zero((x - n) * T(kLogOf2)) + 1, n);
}

template <class T, int N>
RL_INLINE Vec<T, N> expm1(Vec<T, N> x) {
  using namespace math_detail;
  const Vec<T, N> usual = copysign(Exponential<T, N>(at_least(x, -50)).less_one(), x);
  return except_where(
      x > kOrdinaryExponent<T>, usual, [](double lane) { return __builtin_exp(lane); }, x);
}

template <class T, int N>
RL_INLINE Vec<T, N> log(Vec<T, N> x) {
  return math_detail::Logarithm<T, N>(x).plus(T(-0.0));
}

template <class T, int N>
RL_INLINE Vec<T, N> log2(Vec<T, N> x) {
  const math_detail::Logarithm<T, N> parts(x);
  return multiply_add(parts.fraction - parts.correction, T(math_detail::kLog2OfE), parts.exponent);
}

template <class T, int N>
RL_INLINE Vec<T, N> log1p(Vec<T, N> x) {
  using V = Vec<T, N>;
  // What rounding took from the sum comes back through the slope of the logarithm.
  const V sum = x + 1, lost = (x - (sum - 1)) / sum;
  const V result = math_detail::Logarithm<T, N>(sum).plus(where(lost == lost, lost, V(0)));
  return where(x == 0, x, result);
}

template <class T, int N>
RL_INLINE Vec<T, N> tanh(Vec<T, N> x) {
#ifdef __AVX512F__
  if constexpr (std::is_same_v<Vec<T, N>, Vec<float>>)
    return copysign(math_detail::tanh_of_size(at_most(abs(x), 10)), x);
#endif
  const Vec<T, N> size = at_most(abs(x), 22);
  const Vec<T, N> excess = math_detail::Exponential<T, N>(size + size).less_one();
  return copysign(excess / (excess + 2), x);
}

template <class T, int N>
RL_INLINE Vec<T, N> sigmoid(Vec<T, N> x) {
  const Vec<T, N> small = exp(-abs(x));
  return where(x < 0, small, Vec<T, N>(1)) / (small + 1);
}

template <class T, int N>
RL_INLINE Vec<T, N> rsqrt(Vec<T, N> x) {
  return 1 / sqrt(x);
}

}  // namespace RL_ISA
}  // namespace rushlight::simd

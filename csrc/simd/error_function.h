// The error function and its kin, on float32 and float64 vectors.
#pragma once

#include "simd/math.h"

namespace rushlight::simd {
inline namespace RL_ISA {
namespace math_detail {

inline constexpr double kSqrtOfHalf = 0.7071067811865476;

template <class T, int N>
RL_INLINE Vec<T, N> erf_near_zero(Vec<T, N> x) {
  return multiply_add(x, polynomial(x * x, Coefficients<T>::kErf), x);
}

template <class T, int N>
RL_INLINE Vec<T, N> erfcx_of_positive(Vec<T, N> x) {
  const Vec<T, N> inverse = 1 / (x + 2);
  return polynomial(multiply_add(inverse, -4, 1), Coefficients<T>::kErfcx) * inverse;
}

// exp(factor * x^2) for a power of two `factor`. Rounding the square would cost x^2 ulps.
template <class T, int N>
RL_NOINLINE Vec<T, N> exp_of_square(Vec<T, N> x, T factor) {
  using V = Vec<T, N>;
  x = at_most(abs(x), 64);
  const V square = x * x;
  V lost;
  if constexpr (kHasFusedMultiplyAdd) {
    lost = multiply_add(x, x, -square);
  } else {
    constexpr BitsOf<T> kLowHalf = (BitsOf<T>{1} << (Coefficients<T>::kFractionBits / 2 + 1)) - 1;
    const V head = V::from_bits(x.bits() & ~kLowHalf);
    lost = (head * head - square) + (x - head) * (x + head);
  }
  return exp(square * factor) * multiply_add(lost, factor, 1);
}

// erfinv(y) / y in -log(1 - y^2) - 2.5, up to 2.5, interpolated at Chebyshev nodes.
template <class T>
struct InverseErf;
template <>
struct InverseErf<float> {
  static constexpr float kTerms[] = {
      -8.931926e-09f, 2.3335968e-08f, 4.6813136e-07f, -3.4639852e-06f, -4.97242e-06f,
      0.00021834939f, -0.0012527264f, -0.004177393f,  0.24664028f,     1.5014094f};
};
template <>
struct InverseErf<double> {
  static constexpr double kTerms[] = {
      1.64533799430872e-19,    2.538203868845463e-18,  -2.6645648809770092e-17,
      -1.0138086192836234e-16, 1.8941456297431503e-15, -3.177077584174987e-15,
      -7.610626530191807e-14,  5.3717803411669e-13,    9.114669783363668e-13,
      -3.110795974484731e-11,  1.1960729171935375e-10, 9.073147838739175e-10,
      -1.0861169521763927e-08, 1.3416788811913557e-08, 4.78725219198754e-07,
      -3.416619584862394e-06,  -4.996079599279791e-06, 0.00021825026433935945,
      -0.0012527079078109066,  -0.004177317724382887,  0.246640276744167,
      1.501409351110792};
};

// The x >= 0 with erf(x) = y and erfc(x) = complement, from whichever is the more precise.
template <class T, int N>
RL_NOINLINE Vec<T, N> inverse_erf(Vec<T, N> y, Vec<T, N> complement) {
  using V = Vec<T, N>;
  constexpr T kHalfSqrtPi = T(0.886226925452758);
  constexpr int kSteps = sizeof(T) == 4 ? 2 : 3;
  const V offset = T(-2.5) - log(where(y < T(0.5), multiply_add(y, -y, 1),
                                       multiply_add(complement, y, complement)));
  const V near = y * polynomial(offset, InverseErf<T>::kTerms);
  const auto is_far = offset > T(2.5);
  if (!is_far.any()) return near;
  // Winitzki's estimate, refined by Halley's steps on log(erfc(x)), which is nearly a parabola.
  const V target = log(complement), scaled = (target + log(2 - complement)) * T(1 / 0.147);
  const V middle = multiply_add(scaled, T(0.147 / 2), T(4.330746750799873));
  V far = sqrt(sqrt(middle * middle - scaled) - middle);
#pragma GCC unroll 1
  for (int step = 0; step < kSteps; ++step) {
    const V tail = erfcx_of_positive(far), run = tail * kHalfSqrtPi;
    const V shortfall = (log(tail) - multiply_add(far, far, target)) * run;
    far += shortfall / multiply_add(shortfall, T(0.5) / run - far, 1);
  }
  return where(is_far, where(complement == 0, V(kInfinity<T>), far), near);
}

}  // namespace math_detail

template <class T, int N>
RL_NOINLINE Vec<T, N> erf(Vec<T, N> x) {
  using namespace math_detail;
  const auto is_far = abs(x) > 1;
  const Vec<T, N> near = erf_near_zero(x), size = at_most(abs(x), 7);
  if (!is_far.any()) return near;
  const Vec<T, N> tail = Exponential<T, N>(-size * size).value() * erfcx_of_positive(size);
  return where(is_far, copysign(1 - tail, x), near);
}

template <class T, int N>
RL_NOINLINE Vec<T, N> erfc(Vec<T, N> x) {
  using namespace math_detail;
  const Vec<T, N> tail = exp_of_square(x, T(-1)) * erfcx_of_positive(abs(x));
  return where(abs(x) < T(0.75), 1 - erf_near_zero(x), where(x < 0, 2 - tail, tail));
}

// exp(x^2) * erfc(x).
template <class T, int N>
RL_NOINLINE Vec<T, N> erfcx(Vec<T, N> x) {
  using namespace math_detail;
  const Vec<T, N> scaled = where(x == 0, Vec<T, N>(1), erfcx_of_positive(abs(x)));
  if (!(x < 0).any()) return scaled;
  return where(x < 0, 2 * exp_of_square(x, T(1)) - scaled, scaled);
}

// `ndtr` in one pass, for gelu, which is bound by the number of these instructions. The left tail
// loses the x^2 ulps that rounding the square costs.
template <class T, int N>
RL_INLINE Vec<T, N> quick_ndtr(Vec<T, N> x) {
  using namespace math_detail;
  using V = Vec<T, N>;
#ifdef __AVX512F__
  if constexpr (std::is_same_v<V, Vec<float>>) {
    // 2^f, for 0 <= f <= 1.
    static constexpr float kPowerOfTwo[] = {
        0.00021612915f, 0.0012467847f, 0.009675452f, 0.055485282f, 0.24022931f, 0.69314706f, 1};
    const V logarithm = log_of_normal_tail(at_most(abs(x), 15.5f));
    const V fraction = _mm512_reduce_ps(logarithm.raw, _MM_FROUND_FLOOR | _MM_FROUND_NO_EXC);
    // Scaling takes the floor of its exponent.
    const V tail = scale_widely(polynomial(fraction, kPowerOfTwo), logarithm);
    return where(x < 0, tail, 1 - tail);
  }
#endif
  const V half_inverse = 1 / multiply_add(abs(x), T(2 * kSqrtOfHalf), 4);
  const V half_erfcx =
      polynomial(multiply_add(half_inverse, -8, 1), Coefficients<T>::kErfcx) * half_inverse;
  const V exponent = at_least(x * x * T(-0.5), kOrdinaryExponent<T> * T(-1.25));
  const Exponential<T, N> parts(exponent);
  const V scaled = multiply_add(parts.excess, half_erfcx, half_erfcx);
  const bool is_ordinary = sizeof x < 64 && RL_LIKELY(!(exponent < -kOrdinaryExponent<T>).any());
  const V tail = is_ordinary ? scaled * power_of_two(parts.shifted) : scale_widely(scaled, parts.n);
  return where(x < 0, tail, 1 - tail);
}

// The standard normal distribution function.
template <class T, int N>
RL_NOINLINE Vec<T, N> ndtr(Vec<T, N> x) {
  using namespace math_detail;
  const Vec<T, N> scaled = x * T(kSqrtOfHalf);
  const auto is_far = abs(x) > 1;
  const Vec<T, N> near = multiply_add(erf_near_zero(scaled), T(0.5), T(0.5));
  if (!is_far.any()) return near;
  const Vec<T, N> tail = exp_of_square(x, T(-0.5)) * (erfcx_of_positive(abs(scaled)) * T(0.5));
  return where(is_far, where(x < 0, tail, 1 - tail), near);
}

template <class T, int N>
RL_INLINE Vec<T, N> erfinv(Vec<T, N> y) {
  return copysign(math_detail::inverse_erf(abs(y), 1 - abs(y)), y);
}

template <class T, int N>
RL_INLINE Vec<T, N> ndtri(Vec<T, N> p) {
  const Vec<T, N> centred = p + p - 1, tail = where(p < T(0.5), p, 1 - p);
  const Vec<T, N> size = math_detail::inverse_erf(abs(centred), tail + tail);
  return copysign(size * T(2 * math_detail::kSqrtOfHalf), centred);
}

}  // namespace RL_ISA
}  // namespace rushlight::simd

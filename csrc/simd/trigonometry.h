// Circular functions of float32 and float64 vectors, and their inverses.
#pragma once

#include "simd/math.h"

namespace rushlight::simd {
inline namespace RL_ISA {
namespace math_detail {

// The sine and cosine of what is left of an angle after whole quarter turns.
template <class T, int N>
struct Angle {
  using V = Vec<T, N>;
  using Bits = typename V::Bits;
  static constexpr int kSignBit = 8 * sizeof(T) - 1;
  V sine, cosine;
  Bits turns;  // in the lowest bits

  RL_INLINE explicit Angle(V x) {
    using C = Coefficients<T>;
    constexpr T kShift = T(1.5) * kFirstWithoutFraction<T>;
    const V shifted = multiply_add(x, T(0.6366197723675814), kShift), count = shifted - kShift;
    turns = shifted.bits();
    if constexpr (kHasFusedMultiplyAdd) x = less_multiple(x, count, C::kHalfPi);
    else x = less_multiple(x, count, C::kHalfPiInShortParts);
    set_remainder(x);
  }

  // The angle pi * x, whose quarter turns come out exactly.
  RL_INLINE static Angle of_half_turns(V x) {
    constexpr T kShift = T(1.5) * kFirstWithoutFraction<T>;
    const V reduced = except_where(
        abs(x) > kShift / 8, x,
        [](double lane) { return __builtin_isinf(lane) ? 0 : __builtin_fmod(lane, 2); }, x);
    const V shifted = multiply_add(reduced, 2, kShift);
    Angle angle;
    angle.turns = shifted.bits();
    angle.set_remainder(multiply_add(shifted - kShift, T(-0.5), reduced) * T(3.141592653589793));
    return angle;
  }

  // The sine of the angle plus `ahead` quarter turns.
  RL_INLINE V sine_ahead(int ahead) const {
    const Bits quadrant = turns + ahead;
    const V size = where((quadrant & 1) == 0, sine, cosine);
    return V::from_bits(size.bits() ^ (quadrant & 2) << (kSignBit - 1));
  }

  RL_INLINE V tangent() const {
    const auto is_even = (turns & 1) == 0;
    return where(is_even, sine, -cosine) / where(is_even, cosine, sine);
  }

 private:
  Angle() = default;

  RL_INLINE void set_remainder(V x) {
    using C = Coefficients<T>;
    const V square = x * x;
    sine = multiply_add(x * square, polynomial(square, C::kSin), x);
    cosine = multiply_add(square, multiply_add(square, polynomial(square, C::kCos), T(-0.5)), 1);
  }

  template <size_t kCount>
  RL_INLINE static V less_multiple(V x, V count, const T (&parts)[kCount]) {
#pragma GCC unroll 8
    for (size_t i = 0; i < kCount; ++i) x = multiply_add(count, -parts[i], x);
    return x;
  }
};

template <class T, int N>
RL_INLINE auto is_large_angle(Vec<T, N> x) {
  return abs(x) > Coefficients<T>::kLargestAngle;
}

// Negates the lanes in which `sign` is negative.
template <class T, int N>
RL_INLINE Vec<T, N> times_sign_of(Vec<T, N> x, Vec<T, N> sign) {
  return Vec<T, N>::from_bits(x.bits() ^ (sign.bits() & Vec<T, N>(T(-0.0)).bits()));
}

}  // namespace math_detail

template <class T, int N>
RL_INLINE Vec<T, N> sin(Vec<T, N> x) {
  using namespace math_detail;
  return except_where(
      is_large_angle(x), times_sign_of(Angle<T, N>(abs(x)).sine_ahead(0), x),
      [](double lane) { return __builtin_sin(lane); }, x);
}

template <class T, int N>
RL_INLINE Vec<T, N> cos(Vec<T, N> x) {
  using namespace math_detail;
  return except_where(
      is_large_angle(x), Angle<T, N>(x).sine_ahead(1),
      [](double lane) { return __builtin_cos(lane); }, x);
}

// sin(pi * x) and cos(pi * x). Infinity counts as even, like every number near it.
template <class T, int N>
RL_INLINE Vec<T, N> sin_pi(Vec<T, N> x) {
  return math_detail::Angle<T, N>::of_half_turns(x).sine_ahead(0);
}
template <class T, int N>
RL_INLINE Vec<T, N> cos_pi(Vec<T, N> x) {
  return math_detail::Angle<T, N>::of_half_turns(x).sine_ahead(1);
}

template <class T, int N>
RL_INLINE Vec<T, N> tan(Vec<T, N> x) {
  using namespace math_detail;
  return except_where(
      is_large_angle(x), times_sign_of(Angle<T, N>(abs(x)).tangent(), x),
      [](double lane) { return __builtin_tan(lane); }, x);
}

template <class T, int N>
RL_INLINE Vec<T, N> atan2(Vec<T, N> y, Vec<T, N> x) {
  using V = Vec<T, N>;
  constexpr auto& kHalfPi = Coefficients<T>::kHalfPi;
  const auto is_steep = abs(y) > abs(x);
  const V low = where(is_steep, abs(x), abs(y)), high = where(is_steep, abs(y), abs(x));
  // The angle is measured from the nearest axis or diagonal, in right angles plus atan(t).
  const auto is_diagonal = low + low > high;
  V t = where(is_diagonal, low - high, low) / where(is_diagonal, low + high, high);
  t = where(high == 0, low, t);
  V rest = multiply_add(t * t * t, polynomial(t * t, Coefficients<T>::kAtan), t);
  V right_angles = where(is_diagonal, V(T(0.5)), where(is_steep, V(1), V(0)));
  right_angles = where(signbit(x), 2 - right_angles, right_angles);
  rest = where(is_steep ^ signbit(x), -rest, rest);
  const V angle =
      multiply_add(right_angles, kHalfPi[0], multiply_add(right_angles, kHalfPi[1], rest));
  return except_where(
      low + high == kInfinity<T>, copysign(angle, y),
      [](double a, double b) { return __builtin_atan2(a, b); }, y, x);
}

template <class T, int N>
RL_INLINE Vec<T, N> atan(Vec<T, N> x) {
  return atan2(x, Vec<T, N>(1));
}

namespace math_detail {

// (asin(s) / s - 1) / s^2 in s^2, for |s| <= 1 / 2, interpolated at Chebyshev nodes.
template <class T>
struct Arcsine;
template <>
struct Arcsine<float> {
  static constexpr float kTerms[] = {0.033690847f, 0.017149238f, 0.031100662f,
                                     0.044599403f, 0.07500094f,  0.16666666f};
};
template <>
struct Arcsine<double> {
  static constexpr double kTerms[] = {
      0.028757851367421566, -0.014851887071247204, 0.01740087944269402,  0.005457506718640358,
      0.01032281435018578,  0.011479177415184906,  0.013971212973552933, 0.017352392720869973,
      0.02237217294214989,  0.030381944138531247,  0.04464285714635543,  0.07499999999998433,
      0.16666666666666669};
};

// asin(|x|), or where it `is_steep`, acos(|x|) by way of half of that angle.
template <class T, int N>
RL_INLINE Vec<T, N> angle_to_nearer_axis(Vec<T, N> x, Mask<BitsOf<T>, N> is_steep) {
  const Vec<T, N> square = where(is_steep, multiply_add(abs(x), T(-0.5), T(0.5)), x * x);
  const Vec<T, N> root = sqrt(square), size = where(is_steep, root + root, abs(x));
  return multiply_add(size * square, polynomial(square, Arcsine<T>::kTerms), size);
}

}  // namespace math_detail

template <class T, int N>
RL_INLINE Vec<T, N> asin(Vec<T, N> x) {
  constexpr auto& kHalfPi = Coefficients<T>::kHalfPi;
  const auto is_steep = abs(x) > T(0.5);
  const Vec<T, N> angle = math_detail::angle_to_nearer_axis(x, is_steep);
  return copysign(where(is_steep, (kHalfPi[0] - angle) + kHalfPi[1], angle), x);
}
template <class T, int N>
RL_INLINE Vec<T, N> acos(Vec<T, N> x) {
  using V = Vec<T, N>;
  constexpr auto& kHalfPi = Coefficients<T>::kHalfPi;
  const auto is_steep = abs(x) > T(0.5);
  const V angle = copysign(math_detail::angle_to_nearer_axis(x, is_steep), x);
  const V right_angles = where(is_steep, where(x < 0, V(2), V(0)), V(1));
  return multiply_add(right_angles, kHalfPi[0],
                      multiply_add(right_angles, kHalfPi[1], where(is_steep, angle, -angle)));
}

template <class T, int N>
RL_INLINE Vec<T, N> hypot(Vec<T, N> x, Vec<T, N> y) {
  constexpr T kSmallestSafe = Coefficients<T>::kSmallestNormal * kFirstWithoutFraction<T>;
  const Vec<T, N> squares = multiply_add(x, x, y * y);
  const auto underflows = (squares < kSmallestSafe) & ((x != 0) | (y != 0));
  return except_where(
      underflows | ~(squares < kInfinity<T>), sqrt(squares),
      [](double a, double b) { return __builtin_hypot(a, b); }, x, y);
}

}  // namespace RL_ISA
}  // namespace rushlight::simd

// Functions that work on the sign, exponent and fraction of float32 and float64 vectors.
#pragma once

#include "simd/math.h"

namespace rushlight::simd {
inline namespace RL_ISA {

// The large terms are products of short numbers, and so exact. That makes powers of ten exact too.
template <class T, int N>
RL_INLINE Vec<T, N> log10(Vec<T, N> x) {
  using V = Vec<T, N>;
  constexpr T kOfTwo[] = {T(1233.0 / 4096), T(4.605038981195214e-06)};
  constexpr T kOfE[] = {T(1779.0 / 4096), T(-3.168997174817235e-05)};
  constexpr BitsOf<T> kLowBits = (BitsOf<T>{1} << (Coefficients<T>::kFractionBits - 11)) - 1;
  const math_detail::Logarithm<T, N> parts(x);
  const V head = V::from_bits(parts.fraction.bits() & ~kLowBits);
  const V whole = parts.exponent * kOfTwo[0], part = head * kOfE[0], sum = whole + part;
  V small = multiply_add(parts.exponent, kOfTwo[1], (whole - sum) + part);
  small = multiply_add(head, kOfE[1], small);
  small = multiply_add((parts.fraction - head) - parts.correction, T(0.4342944819032518), small);
  return where(abs(whole) < kInfinity<T>, sum + small, whole);
}

template <class T, int N>
RL_INLINE Vec<T, N> next_after(Vec<T, N> from, Vec<T, N> towards) {
  using V = Vec<T, N>;
  using Bits = typename V::Bits;
  const Bits step = where((from < towards) ^ (from > 0), Bits(-1), Bits(1));
  const V size = V::from_bits(abs(from).bits() +
                              where(from == 0, Bits(1), where(from == from, step, Bits(0))));
  const V moved = copysign(size, where(from == 0, towards, from));
  return where((from < towards) | (from > towards), moved,
               where(from == towards, towards, from + towards));
}

// The exponent that frexp() gives.
template <class T, int N>
RL_INLINE Vec<T, N> binary_exponent(Vec<T, N> x) {
  using V = Vec<T, N>;
  using C = Coefficients<T>;
  const V shift = kFirstWithoutFraction<T>, size = abs(x);
  const V biased = V::from_bits(size.bits() >> C::kFractionBits | shift.bits()) - shift;
  const auto has_one = (size > 0) & (size < kInfinity<T>);
  return except_where(
      has_one & (size < C::kSmallestNormal), where(has_one, biased - (C::kBias - 1), V(0)),
      [](double lane) { return __builtin_logb(lane) + 1; }, x);
}

// x * 2^exponent for a whole exponent, whose power of two may be out of range.
template <class T, int N>
RL_INLINE Vec<T, N> times_power_of_two(Vec<T, N> x, Vec<T, N> exponent) {
  using namespace math_detail;
  return except_where(
      ~(abs(exponent) < Coefficients<T>::kBias), x * power_of_two(exponent + kExponentShift<T>),
      [](double lane, double n) {
        return __builtin_ldexp(lane, static_cast<int>(n > 9999 ? 9999 : n > -9999 ? n : -9999));
      },
      x, exponent);
}

}  // namespace RL_ISA
}  // namespace rushlight::simd

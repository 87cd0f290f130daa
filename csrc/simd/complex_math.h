// Elementary functions of complex numbers, computed out of line in complex128.
#pragma once

#include "simd/operators.h"

namespace rushlight::simd {

// X(name) for those that the C library has as c<name>.
#define RL_FOR_EACH_LIBRARY_COMPLEX_FUNCTION(X) \
  X(exp)                                        \
  X(log)                                        \
  X(sqrt)                                       \
  X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) X(sinh) X(cosh) X(tanh) X(asinh) X(acosh) X(atanh)
// `abs` gives a complex number whose imaginary part is zero.
#define RL_FOR_EACH_COMPLEX_FUNCTION(X)   \
  RL_FOR_EACH_LIBRARY_COMPLEX_FUNCTION(X) \
  X(exp2) X(expm1) X(log2) X(log10) X(log1p) X(rsqrt) X(sigmoid) X(abs) X(sgn)

namespace complex128 {
#define RL_DECLARE(name) Complex<double> name(Complex<double> z);
RL_FOR_EACH_COMPLEX_FUNCTION(RL_DECLARE)
#undef RL_DECLARE
Complex<double> power(Complex<double> base, Complex<double> exponent);
Complex<double> logaddexp(Complex<double> a, Complex<double> b);
}  // namespace complex128

inline namespace RL_ISA {

#define RL_DEFINE(name)                                      \
  template <class T>                                         \
  RL_INLINE Complex<T> name(Complex<T> z) {                  \
    return Complex<T>(complex128::name(Complex<double>(z))); \
  }
RL_FOR_EACH_COMPLEX_FUNCTION(RL_DEFINE)
#undef RL_DEFINE

// The squares of float32 parts neither overflow nor vanish in float64, and hypot is slow.
RL_INLINE double magnitude_of(Complex<float> z) {
  const double re = z.re, im = z.im, square = re * re + im * im;
  return square == square ? __builtin_sqrt(square) : __builtin_hypot(re, im);
}

RL_INLINE Complex<float> abs(Complex<float> z) { return static_cast<float>(magnitude_of(z)); }

RL_INLINE Complex<float> sgn(Complex<float> z) {
  const double size = magnitude_of(z);
  return Complex<float>(size == 0 ? Complex<double>(0) : Complex<double>(z.re / size, z.im / size));
}

template <class T>
RL_INLINE Complex<T> power(Complex<T> base, Complex<T> exponent) {
  return Complex<T>(complex128::power(Complex<double>(base), Complex<double>(exponent)));
}
template <class T>
RL_INLINE Complex<T> logaddexp(Complex<T> a, Complex<T> b) {
  return Complex<T>(complex128::logaddexp(Complex<double>(a), Complex<double>(b)));
}

template <class T>
RL_INLINE bool isinf(Complex<T> z) {
  return __builtin_isinf(z.re) || __builtin_isinf(z.im);
}

// Whether the real part of `a` is below that of `b`.
template <class T>
RL_INLINE bool lt(Complex<T> a, Complex<T> b) {
  return a.re < b.re;
}

}  // namespace RL_ISA
}  // namespace rushlight::simd

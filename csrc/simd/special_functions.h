// Special functions, computed out of line in float64. Formulas call them as `lanewise`.
#pragma once

#include "simd/vec.h"

namespace rushlight::simd {

namespace float64 {
double lgamma(double x);
double digamma(double x);
double digamma_derivative(double x, double order);
double zeta(double s, double q);
double igamma(double shape, double x);
double igammac(double shape, double x);
double i0(double x);
double i0e(double x);
double i1(double x);
double i1e(double x);
double orthogonal_polynomial(double x, double degree, double family);
}  // namespace float64

inline namespace RL_ISA {

#define RL_FOR_ONE_LANE(name)                                   \
  template <class T, class... Others>                           \
  RL_INLINE Vec<T, 1> name(Vec<T, 1> first, Others... others) { \
    return float64::name(first[0], others[0]...);               \
  }
RL_FOR_ONE_LANE(lgamma)
RL_FOR_ONE_LANE(digamma)
RL_FOR_ONE_LANE(zeta)
RL_FOR_ONE_LANE(igamma)
RL_FOR_ONE_LANE(igammac)
RL_FOR_ONE_LANE(i0)
RL_FOR_ONE_LANE(i0e)
RL_FOR_ONE_LANE(i1)
RL_FOR_ONE_LANE(i1e)
RL_FOR_ONE_LANE(orthogonal_polynomial)
#undef RL_FOR_ONE_LANE

// Below zero, the first derivative is the reflection formula with pi * x rounded to the dtype.
// That is PyTorch's value: large but finite at the poles, and less accurate far from zero.
template <class T>
Vec<T, 1> digamma_derivative(Vec<T, 1> x, Vec<T, 1> order) {
  if (order[0] != 1 || !(x[0] < 0)) return float64::digamma_derivative(x[0], order[0]);
  constexpr double kPi = 3.141592653589793;
  const double cosecant = kPi / __builtin_sin(static_cast<T>(kPi) * x[0]);
  return cosecant * cosecant - float64::digamma_derivative(1.0 - x[0], 1);
}

}  // namespace RL_ISA
}  // namespace rushlight::simd

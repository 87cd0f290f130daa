// Derivatives of any order of some special functions, computed out of line in float64.
#pragma once

#include "simd/rounding.h"

namespace rushlight::simd {

namespace float64 {
// `function` is numbered as in higher_derivatives.cpp, and `order` is at least 1.
double nth_derivative(double x, double function, double order);
}  // namespace float64

inline namespace RL_ISA {

template <class T>
RL_INLINE Vec<T, 1> nth_derivative(Vec<T, 1> x, Vec<T, 1> function, Vec<T, 1> order) {
  return float64::nth_derivative(x[0], function[0], order[0]);
}

template <class V>
RL_INLINE V estimated_derivative(V x, V function, V order, V estimate,
                                 typename V::Condition is_unsound) {
  return except_where(is_unsound, estimate, float64::nth_derivative, x, function, order);
}

}  // namespace RL_ISA
}  // namespace rushlight::simd

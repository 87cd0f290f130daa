// What only the formulas of activation functions need.
#pragma once

#include "simd/math.h"

namespace rushlight::simd {
inline namespace RL_ISA {

// For elu, which passes zero in place of each positive number (benchmarks/sweep.py).
template <class T, int N>
RL_INLINE Vec<T, N> expm1_of_mostly_zeros(Vec<T, N> x) {
  return (x != 0).any() ? expm1(x) : x;
}

// The anchor matters only to the graph.
template <class V>
RL_INLINE V tied_to(V gradient, V /*anchor*/) {
  return gradient;
}

}  // namespace RL_ISA
}  // namespace rushlight::simd

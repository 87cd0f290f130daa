// Vectors of complex numbers as they lie in memory, for formulas that only add and multiply.
#pragma once

#include <utility>

#include "simd/vec.h"

namespace rushlight::simd {
inline namespace RL_ISA {

// Each number is rounded as a Complex alone is.
template <class T>
struct ComplexVec {
  using value_type = Complex<T>;
  using Parts = Vec<T>;
  Parts parts;

  RL_INLINE ComplexVec(Parts interleaved) : parts(interleaved) {}
  RL_INLINE explicit ComplexVec(Complex<T> z) : parts(alternating(z.re, z.im)) {}
  RL_INLINE explicit ComplexVec(T real) : parts(alternating(real, 0)) {}

  RL_INLINE static ComplexVec load(const void* source, int64_t count) {
    return Parts::load(source, 2 * count);
  }
  RL_INLINE void store(void* target, int64_t count) const { parts.store(target, 2 * count); }

  RL_INLINE friend ComplexVec operator-(ComplexVec a) { return -a.parts; }
  RL_INLINE friend ComplexVec operator+(ComplexVec a, ComplexVec b) { return a.parts + b.parts; }
  RL_INLINE friend ComplexVec operator-(ComplexVec a, ComplexVec b) { return a.parts - b.parts; }
  RL_INLINE friend ComplexVec operator*(ComplexVec a, ComplexVec b) {
    const Parts straight = a.template picked<0, 0>() * b.parts;
    const Parts crossed = a.template picked<1, 1>() * b.template picked<1, 0>();
    return alternating(straight - crossed, straight + crossed);
  }

  RL_INLINE static Parts alternating(Parts reals, Parts imaginaries) {
    return [&]<size_t... kLane>(std::index_sequence<kLane...>) __attribute__((always_inline)) {
      return __builtin_shufflevector(reals.raw, imaginaries.raw,
                                     (kLane + kLane % 2 * Parts::size())...);
    }(std::make_index_sequence<Parts::size()>());
  }

  // Each number's two lanes become its parts of these numbers.
  template <int kFirst, int kSecond>
  RL_INLINE Parts picked() const {
    return [&]<size_t... kLane>(std::index_sequence<kLane...>) __attribute__((always_inline)) {
      return __builtin_shufflevector(parts.raw, parts.raw,
                                     (kLane / 2 * 2 + (kLane % 2 ? kSecond : kFirst))...);
    }(std::make_index_sequence<Parts::size()>());
  }
};

template <class T>
RL_INLINE ComplexVec<T> conjugated(ComplexVec<T> x) {
  return ComplexVec<T>::alternating(x.parts, -x.parts);
}
template <class T>
RL_INLINE ComplexVec<T> multiply_add(ComplexVec<T> a, ComplexVec<T> b, ComplexVec<T> c) {
  return a * b + c;
}

}  // namespace RL_ISA
}  // namespace rushlight::simd

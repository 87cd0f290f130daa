// Operators under the names of their operations, which is how declared formulas call them.
// A value is a Vec or a Complex; a condition is a Mask or, beside a Complex, a bool.
#pragma once

#include "simd/vec.h"

namespace rushlight::simd {
inline namespace RL_ISA {

#define RL_NAMED_OPERATOR(name, symbol) \
  template <class V>                    \
  RL_INLINE auto name(V a, V b) {       \
    return a symbol b;                  \
  }
RL_NAMED_OPERATOR(add, +)
RL_NAMED_OPERATOR(sub, -)
RL_NAMED_OPERATOR(mul, *)
RL_NAMED_OPERATOR(true_divide, /)
RL_NAMED_OPERATOR(eq, ==)
RL_NAMED_OPERATOR(ne, !=)
RL_NAMED_OPERATOR(lt, <)
RL_NAMED_OPERATOR(le, <=)
RL_NAMED_OPERATOR(gt, >)
RL_NAMED_OPERATOR(ge, >=)
RL_NAMED_OPERATOR(bitwise_and, &)
RL_NAMED_OPERATOR(bitwise_or, |)
RL_NAMED_OPERATOR(bitwise_xor, ^)
#undef RL_NAMED_OPERATOR

template <class V>
RL_INLINE V neg(V x) {
  return -x;
}
template <class V>
RL_INLINE V bitwise_not(V x) {
  return ~x;
}

RL_INLINE bool bitwise_and(bool a, bool b) { return a && b; }
RL_INLINE bool bitwise_or(bool a, bool b) { return a || b; }
RL_INLINE bool bitwise_xor(bool a, bool b) { return a != b; }
RL_INLINE bool bitwise_not(bool x) { return !x; }

template <class T>
RL_INLINE Complex<T> where(bool condition, Complex<T> a, Complex<T> b) {
  return condition ? a : b;
}
// `where`, which calls for the `rare` value only if some lane takes it.
template <class Condition, class Rare, class V>
RL_INLINE V seldom(Condition condition, const Rare& rare, V usual) {
  if constexpr (kIsComplex<V>) return condition ? rare() : usual;
  else return condition.any() ? where(condition, rare(), usual) : usual;
}

// The anchor matters only to the graph.
template <class V>
RL_INLINE V tied_to(V gradient, V /*anchor*/) {
  return gradient;
}

template <class T>
RL_INLINE Complex<T> conjugated(Complex<T> x) {
  return {x.re, -x.im};
}
template <class T>
RL_INLINE Complex<T> multiply_add(Complex<T> a, Complex<T> b, Complex<T> c) {
  return a * b + c;
}

}  // namespace RL_ISA
}  // namespace rushlight::simd

// How hand-written C++ calls a declared shortcut, which says whether it could do its work.
#pragma once

#include "python/binding/operation.h"

namespace rushlight::python {
namespace detail {

template <class Value>
bool is_special(const Value&) {
  return false;
}
inline bool is_special(const Tensor& tensor) {
  return tensor.defined() && tensor.has(TensorImpl::kSpecial);
}
inline bool is_special(const Operand& operand) {
  return operand.is_tensor() && is_special(operand.tensor());
}

template <class Value>
Object boxed(const Value& value) {
  return Object::steal(wrap(value));
}
inline Object boxed(const Operand& operand) {
  return operand.is_tensor() ? boxed(operand.tensor()) : boxed(operand.scalar());
}

template <class... Values>
RL_NOINLINE bool try_through_gate(DeclaredFunction& declared, const Values&... values) {
  return !(is_special(values) || ...) && declared({boxed(values).get()...}).get() == Py_True;
}

}  // namespace detail

// While anything watches, the call goes through the gate to the same kernel. With a special tensor
// it is never made, so `kFunction` must decline one too.
template <auto kFunction, class... Values>
RL_INLINE bool try_shortcut(DeclaredFunction& declared, const Values&... values) {
  if (RL_UNLIKELY(intercept_all_calls)) return detail::try_through_gate(declared, values...);
  return kFunction(values...);
}

}  // namespace rushlight::python

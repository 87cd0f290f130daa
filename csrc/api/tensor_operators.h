// C++ operators on tensors, and the methods and functions that libtorch has beyond operations.
#pragma once

#include <ostream>

#include "autograd/engine.h"
#include "generated/api.h"

namespace rushlight {

#define RL_TENSOR_OPERATOR(symbol, name)                                \
  template <class Left, class Right>                                    \
    requires std::is_same_v<Left, Tensor> ||                            \
             std::is_same_v<Right, Tensor>                              \
             auto operator symbol(const Left& left, const Right& right) \
                 ->decltype(name(Operand(left), Operand(right))) {      \
    return name(Operand(left), Operand(right));                         \
  }
#define RL_ARITHMETIC_OPERATOR(symbol, name)                                     \
  RL_TENSOR_OPERATOR(symbol, name)                                               \
  inline const Tensor& operator symbol## = (const Tensor& left, Operand right) { \
    return name##_(left, right);                                                 \
  }
RL_ARITHMETIC_OPERATOR(+, add)
RL_ARITHMETIC_OPERATOR(-, sub)
RL_ARITHMETIC_OPERATOR(*, mul)
RL_ARITHMETIC_OPERATOR(/, true_divide)
RL_ARITHMETIC_OPERATOR(&, bitwise_and)
RL_ARITHMETIC_OPERATOR(|, bitwise_or)
RL_ARITHMETIC_OPERATOR(^, bitwise_xor)
RL_TENSOR_OPERATOR(==, eq)
RL_TENSOR_OPERATOR(!=, ne)
RL_TENSOR_OPERATOR(<, lt)
RL_TENSOR_OPERATOR(<=, le)
RL_TENSOR_OPERATOR(>, gt)
RL_TENSOR_OPERATOR(>=, ge)
#undef RL_ARITHMETIC_OPERATOR
#undef RL_TENSOR_OPERATOR

inline Tensor operator-(const Tensor& input) { return neg(input); }
inline Tensor operator~(const Tensor& input) { return bitwise_not(input); }

inline std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  const Object text = Object::checked(PyObject_Repr(tensor.defined() ? tensor.object() : Py_None));
  const char* characters = PyUnicode_AsUTF8(text.get());
  if (!characters) fail_with_python_error();
  return stream << characters;
}

constexpr TensorOptions dtype(ScalarType value) { return value; }
constexpr TensorOptions device(Device value) { return value; }
constexpr TensorOptions requires_grad(bool value = true) {
  return TensorOptions().requires_grad(value);
}

inline Tensor Tensor::operator[](int64_t index) const { return rushlight::select(*this, 0, index); }

inline Tensor Tensor::to(TensorOptions options) const {
  RL_CHECK(
      !options.requires_grad_opt().value_or(false) && !options.pinned_memory_opt().value_or(false),
      "to(): requires_grad and pinned_memory cannot be changed here");
  return rushlight::to(*this, options.device_opt(), options.dtype_opt(), false, false,
                       options.memory_format_opt().value_or(MemoryFormat::Preserve));
}

inline void Tensor::backward(const Tensor& gradient, std::optional<bool> retain_graph,
                             bool create_graph) const {
  run_engine(object(), gradient.object(), nullptr, retain_graph.value_or(create_graph),
             create_graph, true);
}

}  // namespace rushlight

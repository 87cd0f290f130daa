// Python's operators on tensors.
#include "core/callback.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/blends.h"
#include "generated/ops/comparisons.h"
#include "generated/ops/division.h"
#include "generated/ops/elementary.h"
#include "generated/ops/integers.h"
#include "generated/ops/powers.h"
#include "generated/ops/products.h"
#include "python/binding/operation.h"
#include "python/tensor/tensor_type.h"

namespace rushlight::python {
namespace {

// The name of the method that does an operator's work, as a template argument.
template <size_t kLength>
struct Name {
  char text[kLength];

  constexpr Name(const char (&name)[kLength]) {
    for (size_t i = 0; i < kLength; ++i) text[i] = name[i];
  }
};

using Binary = Tensor (*)(Operand, Operand);
using BinaryInPlace = const Tensor& (*)(const Tensor&, Operand);

// Arrays, subclasses, modes, and operands that should get NotImplemented.
RL_COLD PyObject* call_slowly(const char* name, PyObject* left, PyObject* right) {
  static Callback handler("call_operator");
  return call(handler.get(), Object::checked(PyUnicode_FromString(name)).get(), left, right)
      .release();
}

RL_INLINE bool read_operand(PyObject* object, Operand& operand) {
  if (is_tensor(object)) return operand = Tensor::in(object), true;
  Scalar number;
  return read_number(object, number) && (operand = number, true);
}

// Straight to the gate with the method's first overload, which takes two operands in any order.
template <Name kName, bool kTakesNumbers = true>
RL_NOINLINE PyObject* call_specially(PyObject* left, PyObject* right) {
  static const Overload& overload = find_operation(kName.text, true).overloads[0];
  Operand a, b;
  if (read_operand(left, a) && read_operand(right, b) &&
      (kTakesNumbers || (a.is_tensor() && b.is_tensor()))) {
    const Arguments arguments(a, b);
    HandlerStack& stack = this_threads_handlers();
    if (!(arguments.tensor_flags() & TensorImpl::kOverridesFunctions) && !stack.has_function_mode())
      return pass_through_gate(stack, overload, arguments);
  }
  return call_slowly(kName.text, left, right);
}

template <Binary kFunction, Name kName>
PyObject* binary(PyObject* left, PyObject* right) {
  return guarded([&] {
    Operand a, b;
    if (RL_LIKELY(read_ordinary_operand(left, a) && read_ordinary_operand(right, b)))
      return kFunction(a, b).release();
    return call_specially<kName>(left, right);
  });
}

template <BinaryInPlace kFunction, Name kName>
PyObject* in_place(PyObject* self, PyObject* other) {
  return guarded([&] {
    Operand operand;
    if (RL_LIKELY(is_ordinary(Tensor::in(self)) && read_ordinary_operand(other, operand))) {
      return wrap(kFunction(Tensor::in(self), operand));
    }
    return call_specially<kName>(self, other);
  });
}

template <Tensor (*kFunction)(const Tensor&), Name kName>
PyObject* unary(PyObject* self) {
  return guarded([&] {
    if (RL_LIKELY(is_ordinary(Tensor::in(self)))) return kFunction(Tensor::in(self)).release();
    static const Operation& method = find_operation(kName.text, true);
    return call_operation(self, nullptr, 0, nullptr, method);
  });
}

RL_INLINE Tensor quotient(Operand input, Operand other) {
  const bool is_reflected = !input.is_tensor() && other.is_tensor();
  return is_reflected && other.tensor().requires_grad() ? number_over(input, other)
                                                        : true_divide(input, other);
}

PyObject* multiply_matrices(PyObject* left, PyObject* right) {
  return guarded([&] {
    if (RL_LIKELY(is_tensor(left) && is_tensor(right) && is_ordinary(Tensor::in(left)) &&
                  is_ordinary(Tensor::in(right)))) {
      return matmul(Tensor::in(left), Tensor::in(right)).release();
    }
    return call_specially<"matmul", false>(left, right);
  });
}

PyObject* compare(PyObject* self, PyObject* other, int comparison) {
  switch (comparison) {
    case Py_LT: return binary<lt, "lt">(self, other);
    case Py_LE: return binary<le, "le">(self, other);
    case Py_EQ: return binary<eq, "eq">(self, other);
    case Py_NE: return binary<ne, "ne">(self, other);
    case Py_GT: return binary<gt, "gt">(self, other);
    default: return binary<ge, "ge">(self, other);
  }
}

// Python passes a modulus to the power slots, for three-argument pow().
template <PyObject* (*kSlot)(PyObject*, PyObject*)>
PyObject* without_modulus(PyObject* left, PyObject* right, PyObject* modulus) {
  return modulus == Py_None ? kSlot(left, right) : Py_NewRef(Py_NotImplemented);
}

}  // namespace

void add_operator_slots(Slots& slots) {
#define RL_BINARY_OPERATOR(operator, name)                        \
  slots.push_back({Py_nb_##operator, slot(binary<name, #name>)}); \
  slots.push_back({Py_nb_inplace_##operator, slot(in_place<name##_, #name "_">)})
  RL_BINARY_OPERATOR(add, add);
  RL_BINARY_OPERATOR(subtract, sub);
  RL_BINARY_OPERATOR(multiply, mul);
  RL_BINARY_OPERATOR(floor_divide, floor_divide);
  RL_BINARY_OPERATOR(remainder, remainder);
  RL_BINARY_OPERATOR(and, bitwise_and);
  RL_BINARY_OPERATOR(or, bitwise_or);
  RL_BINARY_OPERATOR(xor, bitwise_xor);
  RL_BINARY_OPERATOR(lshift, bitwise_left_shift);
  RL_BINARY_OPERATOR(rshift, bitwise_right_shift);
#undef RL_BINARY_OPERATOR
  slots.push_back({Py_nb_true_divide, slot(binary<quotient, "true_divide">)});
  slots.push_back({Py_nb_inplace_true_divide, slot(in_place<true_divide_, "true_divide_">)});
  slots.push_back({Py_nb_matrix_multiply, slot(multiply_matrices)});
  slots.push_back({Py_nb_power, slot(without_modulus<binary<pow, "pow">>)});
  slots.push_back({Py_nb_inplace_power, slot(without_modulus<in_place<pow_, "pow_">>)});
  slots.push_back({Py_nb_positive, slot(unary<positive, "positive">)});
  slots.push_back({Py_nb_absolute, slot(unary<abs, "abs">)});
  slots.push_back({Py_nb_invert, slot(unary<bitwise_not, "bitwise_not">)});
  slots.push_back({Py_nb_negative, slot(unary<neg, "neg">)});
  slots.push_back({Py_tp_richcompare, slot(compare)});
}

}  // namespace rushlight::python

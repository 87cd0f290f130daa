// A declared operation as a Python function and a Tensor method. Generated bindings fill these.
#pragma once

#include "ops/pointwise/pointwise.h"
#include "python/binding/parser.h"
#include "python/binding/registration.h"
#include "python/binding/results.h"
#include "transforms/gate.h"

namespace rushlight::python {

struct Operation {
  const char* name;
  ArrayRef<Overload> overloads;
  // The function or method that was made at import, and what `__torch_function__` is shown for it.
  PyObject* callable = nullptr;
  mutable PyObject* published = nullptr;
};

// One Python name of an operation.
struct Binding {
  enum Form : uint8_t {
    kPublicFunction,
    kPrivateFunction,
    kMethod,
    kProperty,
    kAssignableProperty
  };

  Operation* operation;
  Form form;
  PyMethodDef definition;
};

void add_bindings(PyObject* module, Binding* bindings, int64_t count);

// The function, or else the method, that was declared under this name. Keep the result in a static.
const Operation& find_operation(std::string_view name, bool is_method);

// `self` is null for a function.
PyObject* call_operation(PyObject* self, PyObject* const* values, Py_ssize_t positional,
                         PyObject* keywords, const Operation& operation);

// How a slot or a property reaches the gate: by a private function that is declared for it.
class DeclaredFunction {
 public:
  constexpr explicit DeclaredFunction(const char* name) : name_(name) {}
  Object operator()(std::initializer_list<PyObject*> values);

 private:
  const char* name_;
  const Operation* operation_ = nullptr;
};

// Shortcuts past the parser for `f(x)`, `f(x, y)` and `x.f_(y)`, with it behind them.
PyObject* call_unary(PyObject* self, PyObject* const* values, Py_ssize_t positional,
                     PyObject* keywords, const Operation& operation, const PointwiseOp& op);
PyObject* call_binary(PyObject* self, PyObject* const* values, Py_ssize_t positional,
                      PyObject* keywords, const Operation& operation, const PointwiseOp& op);
PyObject* call_binary_in_place(PyObject* self, PyObject* const* values, Py_ssize_t positional,
                               PyObject* keywords, const Operation& operation,
                               const PointwiseOp& op);

// An ordinary tensor or a number.
RL_INLINE bool read_ordinary_operand(PyObject* object, Operand& operand) {
  if (is_tensor(object)) {
    operand = Tensor::in(object);
    return is_ordinary(operand.tensor());
  }
  Scalar number;
  if (!read_number(object, number)) return false;
  operand = number;
  return true;
}

}  // namespace rushlight::python

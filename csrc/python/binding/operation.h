// A declared operation as a Python function and a Tensor method. Generated bindings fill these.
#pragma once

#include "ops/pointwise/pointwise.h"
#include "python/binding/arguments.h"
#include "python/binding/registration.h"
#include "python/binding/results.h"

namespace rushlight::python {

struct Operation {
  // _dispatch.py reads these too.
  enum Trait : uint8_t {
    kHandlesMeta = 1 << 0,
    kNeedsData = 1 << 1,        // its result's shape or value depends on the elements
    kHandlesLazyBits = 1 << 2,  // takes tensors with the conjugate or negative bit as they are
    kMutates = 1 << 3,          // writes to its first argument
  };

  const char* name;
  ArrayRef<Overload> overloads;
  uint8_t traits;
  // The objects made at import, which the slow path hands to Python.
  PyObject* function = nullptr;
  PyObject* method = nullptr;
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

// kOverridesFunctions while a TorchFunctionMode or the profiler is on, which sends every call to
// the slow path at no further cost to the others.
extern uint32_t intercept_all_calls;

RL_INLINE bool is_ordinary(const Tensor& tensor) {
  return !((tensor.impl()->flags | intercept_all_calls) & TensorImpl::kSpecial);
}

// `self` is null for a function.
PyObject* call_operation(PyObject* self, PyObject* const* values, Py_ssize_t positional,
                         PyObject* keywords, const Operation& operation);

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

// Calls `handler(first, args, kwargs, last)` in Python, with the receiver among the args.
Object hand_to_python(PyObject* handler, PyObject* first, const Call& call, PyObject* last);

}  // namespace rushlight::python

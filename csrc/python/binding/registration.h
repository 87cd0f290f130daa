// How a file adds its types and functions to the module.
#pragma once

#include "core/object.h"

// Before Python 3.12, Python.h leaves this out, and it must come second.
#include <structmember.h>

namespace rushlight::python {

// Define one at namespace scope. It runs at import, after the Tensor type exists.
class Registration {
 public:
  explicit Registration(void (*run)(PyObject* module))
      : run_(run), next_(std::exchange(first_, this)) {}

  static void run_all(PyObject* module) {
    for (const Registration* next = first_; next; next = next->next_) next->run_(module);
  }

 private:
  static inline const Registration* first_ = nullptr;

  void (*run_)(PyObject*);
  const Registration* next_;
};

// Creates a heap type and adds it to the module under the last part of its name.
PyTypeObject* add_type(PyObject* module, PyType_Spec& spec, PyTypeObject* base = nullptr);

// For the tables of CPython, which hold functions of many types.
template <class Function>
void* slot(Function* function) {
  return reinterpret_cast<void*>(function);
}
template <class Function>
PyCFunction as_method(Function* function) {
  return reinterpret_cast<PyCFunction>(slot(function));
}

}  // namespace rushlight::python

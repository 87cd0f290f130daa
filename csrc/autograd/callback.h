// Calls to users' Python code, which may still be running when the process exits.
#pragma once

#include <unistd.h>

#include "core/object.h"

namespace rushlight {

// `enter_python` is one call to CPython, and so throws nothing. But at exit, CPython before 3.14
// ends a daemon thread by unwinding it, which would free tensors without the GIL. Later versions
// park the thread, and so do we.
template <class Call>
Object run_callback(const Call& enter_python) {
  PyObject* result;
  try {
    result = enter_python();
  } catch (...) {
    for (;;) pause();
  }
  return Object::checked(result);
}

template <class... Arguments>
Object call_back(PyObject* callable, Arguments... arguments) {
  PyObject* values[] = {nullptr, arguments...};
  return run_callback([&] {
    return PyObject_Vectorcall(callable, values + 1,
                               sizeof...(arguments) | PY_VECTORCALL_ARGUMENTS_OFFSET, nullptr);
  });
}

}  // namespace rushlight

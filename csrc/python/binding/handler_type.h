// The Python type of handlers, for those in C++ to derive from.
#pragma once

#include "transforms/gate.h"

namespace rushlight::python {

// Made on first use, since registrations run in no particular order.
PyTypeObject* handler_type(PyObject* module);

// A handler of `type` whose fields, beyond those of Handler, are zero.
Ref<Handler> make_handler(PyTypeObject* type, Handler::Rank rank, decltype(Handler::handle) handle);

// The slots, for a derived type to call.
int traverse_handler(PyObject* self, visitproc visit, void* arg);
int clear_handler(PyObject* self);

template <inquiry kClear>
void deallocate_handler(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  kClear(self);
  type->tp_free(self);
  Py_DECREF(type);
}

}  // namespace rushlight::python

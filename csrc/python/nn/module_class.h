// What the fast paths of `nn.Module` know of the class, so that they can yield to a patch.
#pragma once

#include "core/object.h"

namespace rushlight::python::modules {

inline constexpr int kHookKinds = 4;

// Given once by nn/modules/module.py, and kept for good.
struct Setup {
  PyTypeObject* module_type;
  PyObject* methods;       // Module's attributes before anything was patched
  PyObject* global_hooks;  // a tuple of dicts
};
inline Setup setup;

inline Interned parameters_name("_parameters"), buffers_name("_buffers"), modules_name("_modules");

// Owned, since the next look-up may run the `__eq__` of a key, which can change the dict.
inline Object item_of(PyObject* dict, Interned& name) {
  PyObject* item = PyDict_GetItemWithError(dict, name.get());
  if (!item && PyErr_Occurred()) fail_with_python_error();
  return Object::borrow(item);
}

inline Object dict_of(PyObject* module) {
  return Object::checked(PyObject_GenericGetDict(module, nullptr));
}

inline bool class_inherits(PyTypeObject* type, Interned& name) {
  return _PyType_Lookup(type, name.get()) == item_of(setup.methods, name).get();
}

// Whether neither the module's class nor its dict has replaced this attribute of Module.
inline bool is_original(PyObject* module, PyObject* dict, Interned& name) {
  return class_inherits(Py_TYPE(module), name) && !item_of(dict, name);
}

// The attribute slot of a class that has Module's `__getattr__` and object's `__getattribute__`.
PyObject* get_attribute(PyObject* module, PyObject* name);

}  // namespace rushlight::python::modules

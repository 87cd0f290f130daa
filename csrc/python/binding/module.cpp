#include "python/binding/registration.h"
#include "python/tensor/tensor_type.h"
#include "simd/instruction_set.h"

namespace rushlight::python {

PyTypeObject* add_type(PyObject* module, PyType_Spec& spec, PyTypeObject* base) {
  Object type = Object::checked(PyType_FromSpecWithBases(&spec, reinterpret_cast<PyObject*>(base)));
  check_status(PyModule_AddType(module, reinterpret_cast<PyTypeObject*>(type.get())));
  return reinterpret_cast<PyTypeObject*>(type.release());
}

static int fill_module(PyObject* module) {
  if (tensor_type) {
    PyErr_SetString(PyExc_ImportError, "Rushlight can be loaded only once in a process");
    return -1;
  }
  return guarded([&] {
    const Object loading =
        Object::checked(PyImport_ImportModule("rushlight._loading.lazy_modules"));
    module_loader = Object::checked(PyObject_GetAttrString(loading.get(), "load")).release();
    choose_instruction_set();
    check_status(PyModule_AddObjectRef(module, "__all__", Object::checked(PyList_New(0)).get()));
    add_tensor_type(module);
    Registration::run_all(module);
    return 0;
  });
}

}  // namespace rushlight::python

PyMODINIT_FUNC PyInit__C() {
  using namespace rushlight::python;
  // In two phases, or CPython would hand a second interpreter the objects of the first.
  static PyModuleDef_Slot slots[] = {{Py_mod_exec, slot(fill_module)}, {}};
  static PyModuleDef definition = {
      PyModuleDef_HEAD_INIT, "rushlight._C", "The native core.", 0, nullptr, slots};
  return PyModuleDef_Init(&definition);
}

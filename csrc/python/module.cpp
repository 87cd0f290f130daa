#include "python/registration.h"
#include "python/tensor_type.h"
#include "simd/instruction_set.h"

namespace rushlight::python {

PyTypeObject* add_type(PyObject* module, PyType_Spec& spec, PyTypeObject* base) {
  Object type = Object::checked(PyType_FromSpecWithBases(&spec, reinterpret_cast<PyObject*>(base)));
  check_status(PyModule_AddType(module, reinterpret_cast<PyTypeObject*>(type.get())));
  return reinterpret_cast<PyTypeObject*>(type.release());
}

}  // namespace rushlight::python

PyMODINIT_FUNC PyInit__C() {
  using namespace rushlight;
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "rushlight._C", "The native core.", -1};
  return guarded([] {
    choose_instruction_set();
    Object module = Object::checked(PyModule_Create(&definition));
    check_status(
        PyModule_AddObjectRef(module.get(), "__all__", Object::checked(PyList_New(0)).get()));
    python::add_tensor_type(module.get());
    python::Registration::run_all(module.get());
    return module.release();
  });
}

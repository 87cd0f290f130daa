// The exception that `linalg` exports as LinAlgError.
#include "python/binding/registration.h"

namespace rushlight::python {
namespace {

const Registration kRegistration([](PyObject* module) {
  const Object type = Object::checked(PyErr_NewExceptionWithDoc(
      "rushlight._C._LinAlgError", "A matrix is singular or indefinite, or an iteration failed.",
      PyExc_RuntimeError, nullptr));
  check_status(PyModule_AddObjectRef(module, "_LinAlgError", type.get()));
});

}  // namespace
}  // namespace rushlight::python

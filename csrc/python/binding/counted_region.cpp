#include "python/binding/counted_region.h"

#include "python/binding/registration.h"

RL_NOINLINE void rushlight_counted_region(const rushlight::function_ref<void()>& body) {
  body();
  // Not a tail call, so that callgrind sees this function return.
  asm volatile("");
}

namespace rushlight::python {
namespace {

PyObject* call_counted(PyObject*, PyObject* callable) {
  PyObject* result = nullptr;
  rushlight_counted_region([&] { result = PyObject_CallNoArgs(callable); });
  return result;
}

const Registration kRegistration([](PyObject* module) {
  static PyMethodDef functions[] = {{"_call_counted", call_counted, METH_O,
                                     "_call_counted(function, /)\n--\n\nCall a function where "
                                     "callgrind counts its instructions."},
                                    {}};
  check_status(PyModule_AddFunctions(module, functions));
});

}  // namespace
}  // namespace rushlight::python

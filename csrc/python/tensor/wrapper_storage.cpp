// Wrappers that stand for views of each other share a storage, and so a version counter.
#include "python/binding/registration.h"
#include "python/binding/results.h"

namespace rushlight::python {
namespace {

PyObject* share_storage(PyObject*, PyObject* const* values, Py_ssize_t count) {
  return guarded([&] {
    const auto is_wrapper = [](PyObject* object) {
      return is_tensor(object) && Tensor::in(object).has(TensorImpl::kWrapper) &&
             !is_tensor(Tensor::in(object).impl()->payload);
    };
    RL_CHECK_TYPE(count == 2 && is_wrapper(values[0]) && is_wrapper(values[1]),
                  "expected two wrappers");
    Tensor::in(values[0]).impl()->storage = Tensor::in(values[1]).storage();
    return none().release();
  });
}

const Registration kRegistration([](PyObject* module) {
  static PyMethodDef functions[] = {
      {"_share_storage", as_method(share_storage), METH_FASTCALL,
       "_share_storage(wrapper, other, /)\n--\n\nGive a wrapper the storage of another."},
      {}};
  check_status(PyModule_AddFunctions(module, functions));
});

}  // namespace
}  // namespace rushlight::python

// `tensor[...]`, `len(tensor)` and iteration.
#include "python/registration.h"
#include "python/tensor_type.h"

namespace rushlight::python {
namespace {

Py_ssize_t length(PyObject* self) {
  return guarded([&]() -> Py_ssize_t {
    RL_CHECK_TYPE(Tensor::in(self).dim() > 0, "len() of a 0-d tensor");
    return Tensor::in(self).sizes()[0];
  });
}

}  // namespace

void add_indexing_slots(Slots& slots) { slots.push_back({Py_mp_length, slot(length)}); }

}  // namespace rushlight::python

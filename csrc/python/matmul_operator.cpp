// The `@` operator.
#include "generated/ops/products.h"
#include "python/operation.h"
#include "python/tensor_type.h"

namespace rushlight::python {
namespace {

PyObject* matmul_operator(PyObject* left, PyObject* right) {
  return guarded([&] {
    if (RL_LIKELY(is_tensor(left) && is_tensor(right) && is_ordinary(Tensor::in(left)) &&
                  is_ordinary(Tensor::in(right)))) {
      return matmul(Tensor::in(left), Tensor::in(right)).release();
    }
    static Imported handler("rushlight._dispatch", "call_operator");
    static Interned name("matmul");
    return call(handler.get(), name.get(), left, right).release();
  });
}

}  // namespace

void add_matmul_slot(Slots& slots) {
  slots.push_back({Py_nb_matrix_multiply, slot(matmul_operator)});
}

}  // namespace rushlight::python

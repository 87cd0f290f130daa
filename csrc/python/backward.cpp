// The entry points of backward passes.
#include "autograd/engine.h"
#include "core/empty.h"
#include "generated/ops/gradients.h"
#include "generated/ops/views.h"
#include "ops/copy_elements.h"
#include "python/results.h"

namespace rushlight {
namespace {

// A tensor, or a sequence of tensors and None, as handles.
TensorVector read_tensors(PyObject* object, const char* what) {
  TensorVector tensors;
  if (!object) return tensors;
  if (is_tensor(object)) return {Tensor::in(object)};
  const Object items = Object::checked(PySequence_Tuple(object));
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(items.get()); ++i) {
    PyObject* item = PyTuple_GET_ITEM(items.get(), i);
    RL_CHECK_TYPE(item == Py_None || is_tensor(item), what, " must be Tensors, but got ",
                  Py_TYPE(item)->tp_name);
    tensors.push_back(item == Py_None ? Tensor() : Tensor::in(item));
  }
  return tensors;
}

SmallVector<Edge, 4> edges_of(TensorList tensors, const char* what) {
  SmallVector<Edge, 4> edges;
  for (int64_t i = 0; i < tensors.size(); ++i) {
    RL_CHECK_TYPE(tensors[i].defined(), what, " must be Tensors, but got None");
    RL_CHECK(tensors[i].requires_grad(), "element ", i, " of ", what,
             " does not require grad and does not have a grad_fn");
    edges.push_back(gradient_edge(tensors[i]));
  }
  return edges;
}

Tensor seed_for(const Tensor& output, const Tensor& given) {
  if (given.defined()) {
    RL_CHECK(given.sizes() == output.sizes() && given.is_complex() == output.is_complex(),
             "Mismatch in shape or dtype: grad_output is ", given.dtype(), " ", given.sizes(),
             " and its output is ", output.dtype(), " ", output.sizes());
    return resolve_neg(resolve_conj(given));
  }
  RL_CHECK(output.numel() == 1 && !output.is_complex(),
           "grad can be implicitly created only for real "
           "scalar outputs, not for ",
           output.dtype(), " ", output.sizes());
  Tensor one = allocate(output.sizes(), output.dtype(), output.device());
  fill_elements(one, 1);
  return one;
}

}  // namespace

TensorVector run_engine(PyObject* outputs, PyObject* grad_outputs, PyObject* inputs,
                        bool retain_graph, bool create_graph, bool accumulate) {
  const TensorVector roots = read_tensors(outputs, "outputs"),
                     wanted = read_tensors(inputs, "inputs");
  TensorVector seeds = read_tensors(grad_outputs, "gradients");
  RL_CHECK(!inputs || !wanted.empty(), "the inputs argument cannot be empty");
  if (!grad_outputs) seeds.resize(roots.size());
  RL_CHECK(seeds.size() == roots.size(), "got ", roots.size(), " tensors and ", seeds.size(),
           " gradients");
  const auto root_edges = edges_of(roots, "tensors"), input_edges = edges_of(wanted, "inputs");
  for (int64_t i = 0; i < roots.size(); ++i) seeds[i] = seed_for(roots[i], seeds[i]);
  return run_backward(root_edges, seeds, input_edges, {retain_graph, create_graph, accumulate});
}

const Tensor& requires_grad_(const Tensor& input, bool requires_grad) {
  grad_fn_of(input);
  return input.set_requires_grad(requires_grad);
}

void set_grad_mode(bool enabled) { grad_state().enabled = enabled; }

}  // namespace rushlight

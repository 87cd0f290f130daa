// The entry points of backward passes.
#include "autograd/engine.h"
#include "core/callback.h"
#include "core/empty.h"
#include "generated/ops/gradients.h"
#include "ops/shaping/copy_elements.h"
#include "python/autograd/node_type.h"
#include "python/binding/results.h"

namespace rushlight {
namespace {

using Edges = SmallVector<Edge, 4>;

bool is_true(PyObject* flag) {
  return flag && flag != Py_False && (flag == Py_True || check_status(PyObject_IsTrue(flag)));
}

BackwardOptions read_options(PyObject* retain_graph, PyObject* create_graph, bool accumulate) {
  const bool creates = is_true(create_graph);
  return {retain_graph ? is_true(retain_graph) : creates, creates, accumulate};
}

// An `autograd.graph.GradientEdge`, which starts with a node and the number of its output.
bool is_edge(PyObject* object) {
  return PyTuple_Check(object) && PyTuple_GET_SIZE(object) >= 2 &&
         python::is_node(PyTuple_GET_ITEM(object, 0));
}

// One tensor or edge, or any iterable of them. The values of a dict count.
class Items {
 public:
  explicit Items(PyObject* object) : single_(object) {
    if (!object || is_tensor(object) || is_edge(object)) return;
    const Object iterable =
        PyDict_Check(object) ? Object::checked(PyMapping_Values(object)) : Object::borrow(object);
    tuple_ = Object::checked(PySequence_Tuple(iterable.get()));
  }

  int64_t size() const { return tuple_ ? PyTuple_GET_SIZE(tuple_.get()) : single_ != nullptr; }
  PyObject* operator[](int64_t i) const {
    return tuple_ ? PyTuple_GET_ITEM(tuple_.get(), i) : single_;
  }

 private:
  PyObject* single_;
  Object tuple_;
};

RL_NOINLINE Edge read_edge(PyObject* object, const char* what) {
  RL_CHECK_TYPE(is_edge(object), what, " must be Tensors or GradientEdges, but got ",
                Py_TYPE(object)->tp_name);
  auto* node = reinterpret_cast<Node*>(PyTuple_GET_ITEM(object, 0));
  int64_t output = -1;
  python::read_small_int(PyTuple_GET_ITEM(object, 1), output);
  RL_CHECK(output >= 0 && output < node->outputs.size() &&
               node->outputs[output].dtype != ScalarType::Undefined &&
               is_differentiable(node->outputs[output].dtype),
           node->name, " has no differentiable output ", output);
  return {Ref<Node>::borrow(node), static_cast<uint32_t>(output)};
}

Edges edges_of(const Items& items, const char* what) {
  Edges edges;
  for (int64_t i = 0; i < items.size(); ++i) {
    PyObject* item = items[i];
    edges.push_back(is_tensor(item) ? gradient_edge(Tensor::in(item)) : read_edge(item, what));
    RL_CHECK(edges.back().node, "element ", i, " of ", what,
             " does not require grad and does not have a grad_fn");
  }
  return edges;
}

const OutputInfo& info_of(const Edge& edge) { return edge.node->outputs[edge.output]; }

Tensor filled(const OutputInfo& info, Scalar value) {
  Tensor result = allocate(info.sizes, info.dtype, info.is_meta ? kMeta : kCPU);
  fill_elements(result, value);
  return result;
}

RL_COLD OutputInfo batch_of(OutputInfo info, int64_t size) {
  if (size >= 0) info.sizes.insert(0, size);
  return info;
}

RL_COLD int64_t size_of_batch(PyObject* grad_outputs) {
  const Items given(grad_outputs);
  bool are_batches = given.size() > 0;
  for (int64_t i = 0; i < given.size(); ++i) {
    PyObject* item = given[i];
    are_batches &= is_tensor(item) && Tensor::in(item).dim() > 0;
  }
  RL_CHECK(are_batches,
           "grad(): with is_grads_batched=True, grad_outputs must be tensors whose first "
           "dimensions have one size");
  PyObject* first = given[0];
  return Tensor::in(first).sizes()[0];
}

Tensor seed_for(const OutputInfo& output, PyObject* object) {
  if (object == Py_None) {
    RL_CHECK(product(output.sizes) == 1 && !is_complex(output.dtype),
             "grad can be implicitly created only for ", is_complex(output.dtype) ? "real " : "",
             "scalar outputs, not for ", output.dtype, " ", output.sizes);
    return filled(output, 1);
  }
  RL_CHECK_TYPE(is_tensor(object), "gradients can be either Tensors or None, but got ",
                Py_TYPE(object)->tp_name);
  const Tensor& given = Tensor::in(object);
  RL_CHECK(given.sizes() == output.sizes && given.is_complex() == is_complex(output.dtype),
           "Mismatch in shape or dtype: grad_output is ", given.dtype(), " ", given.sizes(),
           " and its output is ", output.dtype, " ", output.sizes);
  return given;
}

TensorVector run(PyObject* outputs, PyObject* grad_outputs, const Edges& inputs,
                 BackwardOptions options) {
  const Items given(grad_outputs);
  const Edges roots = edges_of(Items(outputs), "tensors");
  RL_CHECK(!grad_outputs || given.size() == roots.size(), "got ", roots.size(), " tensors and ",
           given.size(), " gradients");
  TensorVector seeds;
  for (int64_t i = 0; i < roots.size(); ++i) {
    PyObject* seed = grad_outputs ? given[i] : Py_None;
    seeds.push_back(RL_LIKELY(options.batch_size < 0)
                        ? seed_for(info_of(roots[i]), seed)
                        : seed_for(batch_of(info_of(roots[i]), options.batch_size), seed));
  }
  return run_backward(roots, seeds, inputs, options);
}

TensorVector run_for(PyObject* outputs, PyObject* grad_outputs, PyObject* inputs,
                     BackwardOptions options) {
  if (!inputs) return run(outputs, grad_outputs, {}, options);
  const Items wanted(inputs);
  RL_CHECK(wanted.size() > 0, "the `inputs` argument to backward() cannot be empty");
  const Edges edges = edges_of(wanted, "inputs");
  for (int64_t i = 0; options.accumulate && i < wanted.size(); ++i) {
    if (PyObject* item = wanted[i]; is_tensor(item)) retain_grad(Tensor::in(item));
  }
  return run(outputs, grad_outputs, edges, options);
}

// `gradients`, under the keys of the dict `inputs`.
RL_COLD Object keyed_like(PyObject* inputs, const Object& gradients) {
  static Callback pair_up("keyed_like");
  return call(pair_up.get(), inputs, gradients.get());
}

}  // namespace

TensorVector run_engine(PyObject* outputs, PyObject* grad_outputs, PyObject* inputs,
                        bool retain_graph, bool create_graph, bool accumulate, int64_t batch_size) {
  RL_CHECK(batch_size < 0 || !accumulate, "a batch of gradients cannot be added to .grad");
  return run_for(outputs, grad_outputs, inputs,
                 {retain_graph, create_graph, accumulate, batch_size});
}

void backward_from(const Tensor& input, PyObject* gradient, PyObject* retain_graph,
                   PyObject* create_graph, PyObject* inputs) {
  run_for(input.object(), gradient, inputs, read_options(retain_graph, create_graph, true));
}

Object gradients_of(PyObject* outputs, PyObject* inputs, PyObject* grad_outputs,
                    PyObject* retain_graph, PyObject* create_graph, bool only_inputs,
                    PyObject* allow_unused, PyObject* is_grads_batched,
                    PyObject* materialize_grads) {
  RL_CHECK_TYPE(outputs && inputs, "grad(): outputs and inputs must be Tensors, but got None");
  if (!only_inputs) warn({"grad(): only_inputs=False is deprecated; use backward() to fill .grad"});
  BackwardOptions options = read_options(retain_graph, create_graph, false);
  const bool materializes = is_true(materialize_grads);
  const bool allows_unused = allow_unused ? is_true(allow_unused) : materializes;
  RL_CHECK_VALUE(allows_unused || !materializes,
                 "grad(): allow_unused must be True or None when materialize_grads=True");
  if (RL_UNLIKELY(is_true(is_grads_batched))) options.batch_size = size_of_batch(grad_outputs);
  const Edges edges = edges_of(Items(inputs), "inputs");
  RL_CHECK(!edges.empty(), "the `inputs` argument to grad() cannot be empty");
  TensorVector gradients = run(outputs, grad_outputs, edges, options);
  for (int64_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i].defined()) continue;
    RL_CHECK(allows_unused, "The differentiated Tensor at index ", i,
             " appears to not have been used in the graph. Set allow_unused=True if this is the "
             "desired behavior.");
    if (!materializes) continue;
    gradients[i] = filled(batch_of(info_of(edges[i]), options.batch_size), 0);
    gradients[i].set_requires_grad(options.create_graph);
  }
  Object result = Object::steal(python::wrap(gradients));
  return RL_UNLIKELY(PyDict_Check(inputs)) ? keyed_like(inputs, result) : result;
}

}  // namespace rushlight

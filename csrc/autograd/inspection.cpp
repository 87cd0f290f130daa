#include "autograd/inspection.h"

#include "autograd/accumulate.h"
#include "autograd/batches.h"
#include "autograd/hooks.h"
#include "autograd/pass_observer.h"
#include "core/callback.h"
#include "core/empty.h"

namespace rushlight {

bool detects_anomalies = false;
int node_watchers = 0;
int64_t saved_tensor_hook_scopes = 0;

void remember_origin(Node& node) {
  static Callback remember("remember_origin");
  call(remember.get(), &node.header);
}

Object announce(Node& node, const Backward& backward) {
  static Callback begin("begin_node");
  const Object needs = Object::checked(PyTuple_New(node.edges.size()));
  for (int64_t i = 0; i < node.edges.size(); ++i)
    PyTuple_SET_ITEM(needs.get(), i, PyBool_FromLong(backward.needs(i)));
  return call(begin.get(), &node.header, tuple_of({&backward.grad(), node.outputs.size()}).get(),
              needs.get());
}

void apply_watching(Node& node, Backward& backward, const Tensor* results, const Object& handlers) {
  static Callback end("end_node");
  static Callback check("check_gradient");
  static Callback report("report_origin");
  try {
    // A derivative may run passes of its own.
    const ObservePasses hidden(nullptr);
    apply_derivative(node, backward);
    if (hidden.outer()) hidden.outer()->ran(backward, results);
    for (int64_t i = 0; detects_anomalies && i < node.edges.size(); ++i) {
      if (!results[i].defined() || !backward.needs(i)) continue;
      call(check.get(), &node.header, Object::checked(PyLong_FromLongLong(i)).get(),
           results[i].object());
    }
  } catch (const std::exception&) {
    set_python_error();
    {
      // The first error matters more than a failure to explain it.
      const ErrorSetAside first_error;
      Object::steal(guarded([&] {
        call(end.get(), handlers.get(), &node.header, Py_None);
        return detects_anomalies ? call(report.get(), &node.header).release() : nullptr;
      }));
    }
    fail_with_python_error();
  }
  call(end.get(), handlers.get(), &node.header, tuple_of({results, node.edges.size()}).get());
}

// A packed value is a tuple: a function that gives the tensor back, and an input's edge.
void pack_saved(Node& node, int64_t slot) {
  static Callback pack("pack_saved_tensor");
  const Tensor tensor = Tensor::in(node.saved[slot].value);
  const Edge edge = gradient_edge(tensor);
  const Object unpack = call(pack.get(), tensor.object());
  if (unpack.get() == Py_None) return;
  node.saved[slot].value = Object::checked(
      Py_BuildValue("OOI", unpack.get(), edge.node ? edge.node.object() : Py_None, edge.output));
  node.flags |= Node::kHasPacked;
}

Tensor unpack_packed(Node& node, int64_t slot, bool differentiable) {
  const Saved saved = node.saved[slot];
  PyObject* const* parts = PySequence_Fast_ITEMS(saved.value.get());
  const Object unpacked = call(parts[0]);
  RL_CHECK_TYPE(is_tensor(unpacked.get()), "an unpack hook must return a Tensor, not ",
                Py_TYPE(unpacked.get())->tp_name);
  const bool is_constant = saved.output == Saved::kInput && parts[1] == Py_None;
  if (is_constant && !Tensor::in(unpacked).requires_grad()) return Tensor::in(unpacked);
  const Tensor tensor = without_lazy_bits(alias_for_graph(Tensor::in(unpacked)));
  if (!differentiable) return tensor;
  if (saved.output != Saved::kInput) {
    return alias_with_history(tensor,
                              {Ref<Node>::borrow(&node), static_cast<uint32_t>(saved.output)});
  }
  if (parts[1] == Py_None) return tensor;
  return alias_with_history(tensor, {Ref<Node>::borrow(reinterpret_cast<Node*>(parts[1])),
                                     static_cast<uint32_t>(PyLong_AsLong(parts[2]))});
}

Tensor alias_of_subclass(const Tensor& tensor) {
  static Callback copy("alias_of_subclass");
  const Object twin = call(copy.get(), tensor.object());
  RL_CHECK_TYPE(is_tensor(twin.get()), "expected a Tensor, not ", Py_TYPE(twin.get())->tp_name);
  return Tensor::in(twin);
}

Tensor alias_with_history(const Tensor& tensor, Edge edge) {
  Tensor result = alias_for_graph(tensor);
  result.impl()->track();
  result.impl()->flags |= TensorImpl::kRequiresGrad;
  result.impl()->output_index = edge.output;
  result.impl()->grad_fn = std::move(edge.node);
  return result;
}

}  // namespace rushlight

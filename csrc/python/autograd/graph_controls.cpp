// What Python may ask of the graph, and change in it, outside the operations that build it.
#include "autograd/accumulate.h"
#include "autograd/engine.h"
#include "autograd/inspection.h"
#include "autograd/record.h"
#include "core/callback.h"
#include "generated/ops/attributes.h"
#include "generated/ops/gradients.h"
#include "python/autograd/node_type.h"
#include "python/binding/registration.h"
#include "python/binding/results.h"

namespace rushlight {
namespace {

PyObject* current_graph_task_id(PyObject*, PyObject*) {
  return PyLong_FromLongLong(current_pass_number());
}

PyObject* is_checkpoint_valid(PyObject*, PyObject*) {
  return python::wrap(!current_pass_has_inputs());
}

PyObject* will_engine_execute_node(PyObject*, PyObject* node) {
  return guarded([&] {
    RL_CHECK_TYPE(python::is_node(node), "expected a grad_fn, not ", Py_TYPE(node)->tp_name);
    return python::wrap(current_pass_comes_to(*reinterpret_cast<Node*>(node)));
  });
}

PyObject* saved_tensor(PyObject*, PyObject* arguments) {
  PyObject* node;
  unsigned char slot;
  if (!PyArg_ParseTuple(arguments, "O!b", node_type, &node, &slot)) return nullptr;
  return guarded([&] {
    const Tensor tensor = unpack_saved(*reinterpret_cast<Node*>(node), slot, true);
    return Py_NewRef(tensor.defined() ? tensor.object() : Py_None);
  });
}

const python::Registration kRegistration([](PyObject* module) {
  static PyMethodDef functions[] = {
      {"_current_graph_task_id", current_graph_task_id, METH_NOARGS,
       "_current_graph_task_id()\n--\n\nThe number of this thread's backward pass, or -1."},
      {"_is_checkpoint_valid", is_checkpoint_valid, METH_NOARGS,
       "_is_checkpoint_valid()\n--\n\nFalse inside a backward pass that was given `inputs`."},
      {"_saved_tensor", saved_tensor, METH_VARARGS,
       "_saved_tensor(node, slot, /)\n--\n\nWhat the node keeps in this slot, or None."},
      {"_will_engine_execute_node", will_engine_execute_node, METH_O,
       "_will_engine_execute_node(node, /)\n--\n\nWhether this thread's backward pass comes to "
       "it."},
      {}};
  check_status(PyModule_AddFunctions(module, functions));
});

}  // namespace

const Tensor& requires_grad_(const Tensor& input, bool requires_grad) {
  grad_fn_of(input);
  return input.set_requires_grad(requires_grad);
}

const Tensor& detach_(const Tensor& input) {
  RL_CHECK(!input.base().defined(), "Can't detach views in-place. Use detach() instead.");
  input.impl()->flags &= ~(TensorImpl::kRequiresGrad | TensorImpl::kRetainsGrad);
  input.impl()->output_index = 0;
  input.impl()->grad_fn = {};
  return input;
}

void retain_grad(const Tensor& input) {
  static Callback retain("retain_grad");
  RL_CHECK(input.requires_grad(), "can't retain_grad on Tensor that has requires_grad=False");
  if (!grad_fn_of(input) || input.has(TensorImpl::kRetainsGrad)) return;
  call(retain.get(), input.object());
  input.impl()->flags |= TensorImpl::kRetainsGrad;
}

Tensor view_of_class(PyObject* cls, const Tensor& data) {
  Tensor view = alias_of_class(cls ? cls : Py_None, data);
  mark_view(view, data);
  if (should_record(data)) {
    Recording node("AliasBackward0", data);
    node.set_backward([](Backward& backward) { backward.set(0, backward.grad()); });
    node.attach_view(view);
  }
  return view;
}

void accumulate_retained(const Tensor& input, const Tensor& gradient) {
  accumulate_into_grad(input, gradient, is_grad_enabled());
}

Object edge_object(const Tensor& input) {
  const Edge edge = gradient_edge(input);
  return Object::checked(
      Py_BuildValue("OI", python::node_object(edge.node.get()).get(), edge.output));
}

bool reaches_leaf(const Tensor& input, int64_t since) {
  return leads_to_leaf(gradient_edge(input), since);
}

int64_t next_node_number() { return next_sequence_number(); }

void increment_version(const Tensor& input) { bump_version(input); }

void set_anomaly_mode(bool enabled) {
  node_watchers += enabled - std::exchange(detects_anomalies, enabled);
}

void count_saved_tensor_hooks(int64_t change) { saved_tensor_hook_scopes += change; }

void set_grad_mode(bool enabled) { grad_state().enabled = enabled; }

}  // namespace rushlight

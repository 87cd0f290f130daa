// `autograd.Function.apply`. The context object is the graph node; its class is in function.py.
#include <algorithm>
#include <functional>

#include "autograd/batches.h"
#include "autograd/inspection.h"
#include "autograd/record.h"
#include "core/callback.h"
#include "core/empty.h"
#include "generated/ops/attributes.h"
#include "generated/ops/gradients.h"
#include "ops/shaping/copy_elements.h"
#include "python/autograd/node_type.h"
#include "python/binding/operation.h"
#include "python/binding/overrides.h"
#include "transforms/wrappers.h"

namespace rushlight::python {
namespace {

using Objects = ArrayRef<PyObject*>;

Objects items_of(const Object& tuple) {
  if (!tuple) return {};
  return {PySequence_Fast_ITEMS(tuple.get()), PyTuple_GET_SIZE(tuple.get())};
}

// Sorted, since a Function may take and return a tensor for every parameter of a model.
class ObjectSet {
 public:
  explicit ObjectSet(Objects objects) : sorted_(objects) {
    if (sorted_.size() > 1) std::sort(sorted_.begin(), sorted_.end(), std::less<>());
  }
  bool contains(PyObject* object) const {
    return std::binary_search(sorted_.begin(), sorted_.end(), object, std::less<>());
  }

 private:
  SmallVector<PyObject*, 12> sorted_;
};

Object attribute(PyObject* object, Interned& name) {
  return Object::checked(PyObject_GetAttr(object, name.get()));
}

Object as_tuple(const Object& values) {
  return PyTuple_Check(values.get()) ? values : Object::checked(PyTuple_Pack(1, values.get()));
}

// Removes what a method such as `save_for_backward` left on the context.
Object take_tuple(Node& context, Interned& name) {
  const Object value =
      Object::borrow(context.dict ? PyDict_GetItem(context.dict, name.get()) : nullptr);
  if (!value || value.get() == Py_None) return {};
  check_status(PyDict_DelItem(context.dict, name.get()));
  return Object::checked(PySequence_Tuple(value.get()));
}

Object call_with(PyObject* function, PyObject* first, Objects rest) {
  SmallVector<PyObject*, 12> values{first};
  values.append(rest);
  return Object::checked(PyObject_Vectorcall(function, values.data(), values.size(), nullptr));
}

// Calls the Function's `backward`. The node has an edge for each argument that was a tensor.
struct CustomBackward {
  Object name;  // owns the text that the node points to
  SmallVector<bool, 24> is_tensor_argument;

  void operator()(Backward& backward) const {
    static Interned apply("apply");
    Node& node = backward.node();
    const Object grads = gather(backward);
    const Object method = attribute(&node.header, apply);
    const Object returned = call_over_batch(backward.batch_size(), method.get(), grads.get());
    scatter(items_of(as_tuple(returned)), backward);
  }

  static Object gather(Backward& backward) {
    static Interned materialize("materialize_grads");
    Node& node = backward.node();
    const Object grads = Object::checked(PyTuple_New(node.outputs.size()));
    for (int64_t i = 0; i < node.outputs.size(); ++i) {
      Tensor grad = backward.grad(i);
      const OutputInfo& output = node.outputs[i];
      if (!grad.defined() && output.dtype != ScalarType::Undefined &&
          check_status(PyObject_IsTrue(attribute(&node.header, materialize).get()))) {
        grad = allocate(backward.with_batch(output.sizes), output.dtype,
                        output.is_meta ? kMeta : kCPU);
        zero_elements(grad);
      }
      PyTuple_SET_ITEM(grads.get(), i, wrap(std::move(grad)));
    }
    return grads;
  }

  void scatter(Objects results, Backward& backward) const {
    const char* node_name = backward.node().name;
    const int64_t expected = is_tensor_argument.size();
    int64_t count = results.size();
    while (count > expected && results[count - 1] == Py_None) --count;
    RL_CHECK(count == expected, "function ", node_name,
             " returned an incorrect number of gradients (expected ", expected, ", got ",
             results.size(), ")");
    for (int64_t i = 0, edge = 0; i < count; edge += is_tensor_argument[i++]) {
      PyObject* result = results[i];
      if (result == Py_None) continue;
      RL_CHECK(is_tensor_argument[i], "function ", node_name,
               " returned a gradient different than None at position ", i + 1,
               ", but the corresponding forward input was not a Variable");
      RL_CHECK_TYPE(is_tensor(result), "function ", node_name,
                    " must return Tensors or None, but got ", Py_TYPE(result)->tp_name);
      backward.set(edge, Tensor::in(result));
    }
  }
};

Object run_forward(PyObject* function, PyObject* context, Objects arguments, bool sets_up) {
  static Interned forward("forward"), setup_context("setup_context");
  const NoGradGuard no_grad;
  const Object body = attribute(function, forward);
  if (!sets_up) return call_with(body.get(), context, arguments);
  const Object inputs = Object::checked(PyTuple_New(arguments.size()));
  for (int64_t i = 0; i < arguments.size(); ++i)
    PyTuple_SET_ITEM(inputs.get(), i, Py_NewRef(arguments[i]));
  Object result = Object::checked(PyObject_Call(body.get(), inputs.get(), nullptr));
  call(attribute(function, setup_context).get(), context, inputs.get(), result.get());
  return result;
}

Tensor alias_in_class(const Tensor& tensor) {
  if (tensor.has(TensorImpl::kDispatchesInPython)) return alias_of_subclass(tensor);
  if (!tensor.has(TensorImpl::kOverridesFunctions)) return alias(tensor);
  return alias_of_class(reinterpret_cast<PyObject*>(Py_TYPE(tensor.object())), tensor);
}

// The tensor that takes the Function's history in place of `output`. Nodes after the sequence
// number `start` were recorded inside `forward`.
Tensor own_output(const Tensor& output, bool is_argument, const Node& context, uint64_t start) {
  const Node* history = output.impl()->grad_fn.get();
  if (history == &context) return output;
  if (history && history->sequence > start && !is_argument && !output.base().defined()) {
    return alias_in_class(output);
  }
  Tensor owned = output;
  if (is_argument || output.has(TensorImpl::kRequiresGrad) || output.is_inference()) {
    owned = alias_in_class(output);
    mark_view(owned, output);
  }
  owned.impl()->flags &= ~TensorImpl::kFrozenView;
  return owned;
}

// Writing to a view would rebuild its history from its base's, and so skip the Function.
void freeze_if_view(const Tensor& output) {
  const Tensor& base = output.base();
  if (!base.defined()) return;
  if (Py_REFCNT(base.object()) == 1 && output.storage()->references == 2) output.impl()->base = {};
  else output.impl()->flags |= TensorImpl::kViewFromFunction;
}

void attach_written(Recording& recording, const Tensor& written, int64_t outputs) {
  RL_CHECK(outputs == 1 || !written.base().defined(), recording.node().name,
           ": a Function that modifies a view in place cannot return more than one Tensor");
  check_in_place(written, recording.node().name);
  recording.rebase(written);
}

void add_constant_output(Node& node, OutputInfo info) {
  if (node.outputs.empty()) node.sequence = next_sequence_number();
  node.outputs.push_back(std::move(info));
}

Object attach_outputs(Recording& recording, Objects outputs, Objects arguments, Objects dirty,
                      uint64_t start) {
  static Interned non_differentiable("non_differentiable");
  Node& node = recording.node();
  const Object marked = take_tuple(node, non_differentiable);
  const ObjectSet constants(items_of(marked)), written(dirty), given(arguments);
  const Object results = Object::checked(PyTuple_New(outputs.size()));
  for (int64_t i = 0; i < outputs.size(); ++i) {
    PyObject* object = outputs[i];
    if (!is_tensor(object)) {
      add_constant_output(node, {});
      PyTuple_SET_ITEM(results.get(), i, Py_NewRef(object));
      continue;
    }
    Tensor output = Tensor::borrow(object);
    if (!is_differentiable(output.dtype()) || constants.contains(object)) {
      add_constant_output(node, {output.sizes(), output.dtype(), is_logically_meta(output)});
      if (output.requires_grad()) output = alias_in_class(output);
    } else if (written.contains(object)) {
      attach_written(recording, output, outputs.size());
    } else {
      output = own_output(output, given.contains(object), node, start);
      freeze_if_view(output);
      recording.attach_view(output);
    }
    PyTuple_SET_ITEM(results.get(), i, output.release());
  }
  return results;
}

void save_tensors(Recording& recording) {
  static Interned to_save("to_save");
  const Object tuple = take_tuple(recording.node(), to_save);
  const Objects tensors = items_of(tuple);
  recording.node().saved.resize(tensors.size());
  for (int64_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i] == Py_None) continue;
    RL_CHECK_TYPE(is_tensor(tensors[i]), "save_for_backward can only save variables, but argument ",
                  i, " is of type ", Py_TYPE(tensors[i])->tp_name);
    recording.save_output(i, Tensor::in(tensors[i]));
  }
  // The engine is not to unpack them, since `saved_tensors` does.
  recording.node().flags &= ~Node::kHasPacked;
}

Object take_dirty(Node& context, Objects outputs) {
  static Interned dirty_tensors("dirty_tensors");
  Object dirty = take_tuple(context, dirty_tensors);
  if (!dirty) return dirty;
  const ObjectSet returned(outputs);
  for (PyObject* object : items_of(dirty)) {
    RL_CHECK_TYPE(is_tensor(object), "mark_dirty takes Tensors, not ", Py_TYPE(object)->tp_name);
    RL_CHECK(returned.contains(object), context.name,
             ": every tensor that is marked as dirty must be returned as an output");
    bump_version(Tensor::in(object));
  }
  return dirty;
}

Object apply_function(PyObject* function, Objects arguments, bool sets_up) {
  static Interned backward_class("_backward_cls"), needs_input_grad("needs_input_grad");
  const Object type = attribute(function, backward_class);
  auto* context_type = reinterpret_cast<PyTypeObject*>(type.get());
  RL_CHECK_TYPE(PyType_Check(type.get()) && PyType_IsSubtype(context_type, node_type),
                "apply() must be called on a subclass of Function");
  CustomBackward derivative{Object::checked(PyType_GetName(context_type))};
  const char* name = PyUnicode_AsUTF8(derivative.name.get());
  if (!name) fail_with_python_error();
  const Ref<Node> context = make_node("Function", context_type);

  const Object needs = Object::checked(PyTuple_New(arguments.size()));
  SmallVector<Edge, 3> edges;
  const bool grad_enabled = is_grad_enabled();
  bool records = false;
  for (int64_t i = 0; i < arguments.size(); ++i) {
    const bool takes_edge = is_tensor(arguments[i]);
    const bool needed = takes_edge && Tensor::in(arguments[i]).requires_grad();
    PyTuple_SET_ITEM(needs.get(), i, wrap(needed));
    derivative.is_tensor_argument.push_back(takes_edge);
    records |= needed && grad_enabled;
    if (takes_edge)
      edges.push_back(needed && grad_enabled ? gradient_edge(Tensor::in(arguments[i])) : Edge());
  }
  check_status(PyObject_SetAttr(context.object(), needs_input_grad.get(), needs.get()));

  const uint64_t start = next_sequence_number();
  const Object result = run_forward(function, context.object(), arguments, sets_up);
  const Object outputs = as_tuple(result);
  const Object dirty = take_dirty(*context.get(), items_of(outputs));
  if (!records) return result;

  Recording recording(context);
  context->name = name;
  context->edges = std::move(edges);
  context->flags |= Node::kRunsWithoutGradients | Node::kTakesBatches;
  recording.set_backward(std::move(derivative));
  const Object attached =
      attach_outputs(recording, items_of(outputs), arguments, items_of(dirty), start);
  save_tensors(recording);
  if (!PyTuple_Check(result.get())) return Object::borrow(items_of(attached)[0]);
  if (PyTuple_CheckExact(result.get())) return attached;
  static Callback rebuild("rebuild_like");
  return call(rebuild.get(), result.get(), attached.get());
}

PyObject* apply(PyObject*, PyObject* const* values, Py_ssize_t count, PyObject* keywords) {
  static Interned setup_context("setup_context");
  static Callback no_setup("no_setup_context");
  static Callback bind("bind_arguments");
  return guarded([&] {
    RL_CHECK_TYPE(count > 0, "apply() must be called on a subclass of Function");
    const bool sets_up = attribute(values[0], setup_context).get() != no_setup.get();
    if (!sets_up && !keywords && !intercept_all_calls)
      return apply_function(values[0], {values + 1, count - 1}, false).release();
    const Object bound =
        sets_up || keywords
            ? as_tuple(Object::checked(PyObject_Vectorcall(bind.get(), values, count, keywords)))
            : positional_tuple({nullptr, values + 1, count - 1, nullptr});
    if (!intercept_all_calls) return apply_function(values[0], items_of(bound), sets_up).release();
    static DeclaredFunction declared("_apply_bound");
    return declared({values[0], bound.get(), sets_up ? Py_True : Py_False}).release();
  });
}

PyObject* saved_tensors(PyObject*, PyObject* context) {
  return guarded([&] {
    RL_CHECK_TYPE(is_node(context), "expected the context of a Function");
    Node& node = *reinterpret_cast<Node*>(context);
    TensorVector tensors;
    for (int64_t i = 0; i < node.saved.size(); ++i) tensors.push_back(unpack_saved(node, i, true));
    return wrap(tensors);
  });
}

const Registration kRegistration([](PyObject* module) {
  static PyMethodDef functions[] = {
      {"_apply_function", as_method(apply), METH_FASTCALL | METH_KEYWORDS,
       "_apply_function(cls, /, *args, **kwargs)\n--\n\n"
       "Run `forward` on the arguments, and record `backward` as its derivative."},
      {"_saved_tensors", saved_tensors, METH_O,
       "_saved_tensors(context, /)\n--\n\nWhat `save_for_backward` was given."},
      {}};
  check_status(PyModule_AddFunctions(module, functions));
});

}  // namespace
}  // namespace rushlight::python

rushlight::Object rushlight::apply_bound(PyObject* function, PyObject* arguments, bool sets_up) {
  RL_CHECK_TYPE(function && arguments && PyTuple_Check(arguments),
                "expected a Function and a tuple");
  return python::apply_function(function, python::items_of(Object::borrow(arguments)), sets_up);
}

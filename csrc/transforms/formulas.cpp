#include "ops/formulas.h"

#include "autograd/accumulate.h"
#include "autograd/engine.h"
#include "autograd/record.h"
#include "core/callback.h"
#include "core/empty.h"
#include "generated/ops/delivery.h"
#include "generated/ops/views.h"
#include "transforms/gate.h"

namespace rushlight {
namespace {

using Objects = SmallVector<Object, 16>;

// Hides this thread's handlers, modes and overrides, for a scope.
class BeneathTheGate {
 public:
  BeneathTheGate() = default;
  ~BeneathTheGate() { stack_.honours = honours_; }

 private:
  HandlerStack& stack_ = this_threads_handlers();
  VisibleHandlers none_{stack_, 0};
  HandlerStack::Honours honours_ = std::exchange(stack_.honours, HandlerStack::Honours::Nothing);
};

// Turns on recording for a scope, even in a backward pass that was started in inference mode.
class RecordingAllowed {
 public:
  RecordingAllowed() { set_inference_mode(false); }
  ~RecordingAllowed() { set_inference_mode(was_inference_); }

 private:
  AutoGradMode grad_mode_{true};
  bool was_inference_ = is_inference_mode_enabled();
};

Object call_named(Imported& find, const char* name, Objects& arguments) {
  const Object function = call(find.get(), FormulaArgument(name).object().get());
  return Object::checked(PyObject_Vectorcall(
      function.get(), reinterpret_cast<PyObject**>(arguments.data()), arguments.size(), nullptr));
}

Object run_formula(const char* name, Objects first, FormulaArguments arguments,
                   int64_t batch_size = -1) {
  static Callback find("formula_named"), find_for_batch("formula_for_batches");
  if (batch_size >= 0) {
    first.insert(0, FormulaArgument(first.size()).object());
    first.insert(0, FormulaArgument(batch_size).object());
  }
  for (const FormulaArgument& each : arguments) first.push_back(each.object());
  const BeneathTheGate unseen;
  return call_named(batch_size >= 0 ? find_for_batch : find, name, first);
}

// Of a tensor, or of a sequence in which None stands for an undefined one.
TensorVector tensors_of(const Object& result, const char* name) {
  if (is_tensor(result.get())) return {Tensor::in(result)};
  const Object items = Object::checked(PySequence_Fast(result.get(), "a formula gave no tensors"));
  TensorVector tensors;
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(items.get()); ++i) {
    PyObject* item = PySequence_Fast_GET_ITEM(items.get(), i);
    RL_CHECK_TYPE(item == Py_None || is_tensor(item), name, " gave a ", Py_TYPE(item)->tp_name);
    tensors.push_back(item == Py_None ? Tensor() : Tensor::borrow(item));
  }
  return tensors;
}

// A tensor with an edge of its own keeps a derivative partial where one input came from another.
Tensor with_own_edge(const Tensor& input, bool keeps_history) {
  if (keeps_history && input.requires_grad()) return view(input, input.sizes());
  Tensor leaf = alias(input);
  leaf.impl()->flags |= TensorImpl::kRequiresGrad;
  return leaf;
}

}  // namespace

Tensor call_formula(const char* name, FormulaArguments arguments) {
  const Object result = run_formula(name, {}, arguments);
  RL_CHECK_TYPE(is_tensor(result.get()), name, " did not return a tensor");
  return without_lazy_bits(Tensor::in(result));
}

void differentiate_by_formula(Backward& backward, const char* name, FormulaArguments arguments) {
  const Node& node = backward.node();
  Objects first = {Object::checked(PyTuple_New(node.edges.size()))};
  for (int64_t i = 0; i < node.edges.size(); ++i)
    PyTuple_SET_ITEM(first[0].get(), i, PyBool_FromLong(backward.needs(i)));
  for (int64_t i = 0; i < node.outputs.size(); ++i)
    first.push_back(FormulaArgument(backward.grad(i)).object());
  TensorVector gradients =
      tensors_of(run_formula(name, std::move(first), arguments, backward.batch_size()), name);
  RL_CHECK(gradients.size() == node.edges.size(), name, " gave ", gradients.size(),
           " gradients for ", node.edges.size(), " inputs");
  for (int64_t i = 0; i < gradients.size(); ++i) {
    if (backward.needs(i) && gradients[i].defined())
      backward.set(i, without_lazy_bits(gradients[i]));
  }
}

void differentiate_decomposition(Backward& backward, const char* identifier,
                                 FormulaArguments arguments) {
  static Callback find("decomposition_named");
  const Node& node = backward.node();
  const bool creates_graph = backward.creates_graph();
  const BeneathTheGate unseen;
  const RecordingAllowed recording;
  Objects values;
  SmallVector<Edge, 8> inputs, roots;
  for (const FormulaArgument& each : arguments) {
    values.push_back(each.object());
    if (!each.is_tensor() || inputs.size() == node.edges.size()) continue;
    inputs.emplace_back();
    if (!backward.needs(inputs.size() - 1)) continue;
    Tensor input = with_own_edge(Tensor::in(each.object()), creates_graph);
    inputs.back() = gradient_edge(input);
    values.back() = Object::steal(input.release());
  }
  TensorVector grads;
  for (const Tensor& output : tensors_of(call_named(find, identifier, values), identifier)) {
    if (!output.defined()) continue;
    RL_CHECK(roots.size() < node.outputs.size(), identifier, " gave too many results");
    grads.push_back(backward.grad(roots.size()));
    roots.push_back(gradient_edge(output));
  }
  TensorVector gradients = run_backward(
      roots, grads, inputs,
      {.retain_graph = creates_graph, .create_graph = creates_graph, .accumulate = false});
  for (int64_t i = 0; i < gradients.size(); ++i) backward.set(i, std::move(gradients[i]));
}

TensorVector attach_formula(const char* node_name, TensorList inputs, TensorVector outputs,
                            TensorList saved, IntArrayRef options) {
  const TensorVector given = outputs;
  Recording node(node_name, inputs);
  node.take_batches();
  node.set_backward([count = saved.size(), options = Dims(options)](Backward& backward) {
    SmallVector<FormulaArgument, 8> arguments;
    for (int64_t slot = 0; slot < count; ++slot) arguments.push_back(backward.saved(slot));
    for (int64_t option : options) arguments.push_back(option);
    differentiate_by_formula(backward, backward.node().name, arguments);
  });
  for (Tensor& output : outputs) node.attach(output);
  for (int64_t slot = 0; slot < saved.size(); ++slot) {
    int64_t index = 0;
    while (index < given.size() && !given[index].is_same(saved[slot])) ++index;
    if (index < given.size()) node.save_output(slot, outputs[index]);
    else node.save(slot, saved[slot]);
  }
  return outputs;
}

TensorVector with_formula(std::string_view node_name, TensorList inputs, TensorList outputs,
                          TensorList saved, IntArrayRef options) {
  if (!should_record(inputs)) return outputs;
  // A node only points at its name, so one copy of each is kept for good.
  static PyObject* const names = Object::checked(PyDict_New()).release();
  const Object name =
      Object::checked(PyUnicode_FromStringAndSize(node_name.data(), node_name.size()));
  PyObject* kept = PyDict_SetDefault(names, name.get(), name.get());
  if (!kept) fail_with_python_error();
  return attach_formula(PyUnicode_AsUTF8(kept), inputs, outputs, saved, options);
}

}  // namespace rushlight

#include "autograd/record.h"

#include "autograd/accumulate.h"
#include "autograd/inspection.h"
#include "autograd/view_history.h"
#include "core/empty.h"
#include "generated/ops/factories.h"

namespace rushlight {
namespace {

RL_INLINE uint32_t add_output(Node& node, const Tensor& output) {
  const int64_t index = node.outputs.size();
  // A wrapper has meta's storage, whatever its device.
  const uint32_t kind = output.impl()->flags & (TensorImpl::kMeta | TensorImpl::kWrapper);
  node.outputs.emplace_back(output.sizes(), output.dtype(), kind == TensorImpl::kMeta);
  if (index == 0) node.sequence = next_sequence_number();
  return static_cast<uint32_t>(index);
}

RL_INLINE bool describes(const OutputInfo& output, const Tensor& tensor) {
  return output.dtype == tensor.dtype() && output.sizes == tensor.sizes();
}

// A derivative takes its input's shape from the edge, but `.data =` and the like change a tensor
// and not its history. A node in between has the new shape, and the engine checks what it passes.
RL_NOINLINE Edge edge_after_reshaping(const Tensor& input) {
  Edge edge = gradient_edge(input);
  if (!edge.node || describes(edge.node->outputs[edge.output], input)) return edge;
  Ref<Node> node = make_node("SetDataBackward0");
  node->edges.push_back(edge);
  node->apply = [](void*, Backward& backward) { backward.set(0, backward.grad()); };
  add_output(*node.get(), input);
  return {std::move(node)};
}

RL_NOINLINE Ref<Node> make_accumulator(const Tensor& leaf) {
  Ref<Node> node = make_node("AccumulateGrad");
  node->saved.emplace_back(Object::borrow(leaf.object()));
  add_output(*node.get(), leaf);
  node->flags |= Node::kAccumulates;
  leaf.impl()->accumulator = node.get();
  return node;
}

RL_INLINE void save_in(Node& node, int64_t slot, Object value, int32_t output) {
  const Tensor& tensor = Tensor::in(value);
  RL_CHECK(!tensor.is_inference(), node.name,
           ": Inference tensors cannot be saved for backward; clone() it outside inference mode");
  const StorageImpl* storage = tensor.storage().get();
  const uint64_t form = form_of(tensor);
  while (node.saved.size() < slot) node.saved.emplace_back();
  if (RL_LIKELY(node.saved.size() == slot))
    node.saved.emplace_back(std::move(value), storage, storage->version, output, form);
  else node.saved[slot] = {std::move(value), storage, storage->version, output, form};
  if (RL_UNLIKELY(saved_tensor_hook_scopes) && !node.outputs.empty()) pack_saved(node, slot);
}

// A hook may change the operands or the result, so it runs once that is computed and described.
RL_COLD void pack_saved_inputs(Node& node) {
  for (int64_t slot = 0; slot < node.saved.size(); ++slot) {
    if (node.saved[slot].value) pack_saved(node, slot);
  }
}

}  // namespace

Node* grad_fn_of(const Tensor& tensor) {
  TensorImpl* impl = tensor.impl();
  if (RL_UNLIKELY(impl->base && impl->view_version != impl->storage->version))
    rebuild_view_history(tensor);
  return impl->grad_fn.get();
}

Edge gradient_edge(const Tensor& tensor) {
  TensorImpl* impl = tensor.impl();
  if (Node* node = grad_fn_of(tensor)) return {Ref<Node>::borrow(node), impl->output_index};
  if (!tensor.has(TensorImpl::kRequiresGrad)) return {};
  // The accumulator may be dead, if CPython has put off freeing it, or made for an earlier `.data`.
  Node* node = impl->accumulator;
  if (node && Py_REFCNT(&node->header) > 0 &&
      (!tensor.has(TensorImpl::kReshaped) || describes(node->outputs[0], tensor))) {
    return {Ref<Node>::borrow(node)};
  }
  return {make_accumulator(tensor)};
}

void Recording::add_input(const Tensor& input) {
  if (!any_requires_grad(input)) return node_->edges.emplace_back();
  const bool is_reshaped = input.has(TensorImpl::kReshaped);
  node_->edges.push_back(RL_UNLIKELY(is_reshaped) ? edge_after_reshaping(input)
                                                  : gradient_edge(input));
}

void Recording::save(int64_t slot, const Tensor& tensor) {
  if (tensor.defined()) save_in(node(), slot, Object::borrow(tensor.object()), Saved::kInput);
}

void Recording::save_output(int64_t slot, const Tensor& output) {
  if (output.impl()->grad_fn.get() != node_.get()) return save(slot, output);
  save_in(node(), slot, Object::steal(alias_for_graph(output).release()),
          output.impl()->output_index);
}

void Recording::attach(Tensor& result) {
  // An implementation may hand back an input, or a view of one of its temporaries.
  if (RL_UNLIKELY(Py_REFCNT(result.object()) != 1 || result.impl()->base)) result = alias(result);
  attach_view(result);
}

void Recording::attach_view(const Tensor& view) {
  const uint32_t index = add_output(node(), view);
  if (RL_UNLIKELY(saved_tensor_hook_scopes) && index == 0) pack_saved_inputs(node());
  if (!is_differentiable(view.dtype())) return;
  TensorImpl* impl = view.impl();
  impl->track();
  impl->flags |= TensorImpl::kRequiresGrad;
  impl->output_index = index;
  impl->view_version = impl->storage->version;
  impl->grad_fn = node_;
  if (RL_UNLIKELY(detects_anomalies)) remember_origin(node());
}

void Recording::rebase(const Tensor& written) {
  const Edge previous{written.impl()->grad_fn, written.impl()->output_index};
  attach_view(written);
  if (!is_differentiable(written.dtype())) return;
  if (written.has(TensorImpl::kRetainsGrad)) move_retained_grad(written, previous);
  if (written.base().defined()) pass_history_to_base(written);
}

void detail::check_restricted_storage(const Tensor& tensor, const char* operation) {
  RL_CHECK(!(tensor.storage()->flags & StorageImpl::kReadOnly), operation,
           ": the tensor's memory is read-only; clone() it first");
  RL_CHECK(is_inference_mode_enabled(), operation,
           ": Inplace update to inference tensor outside InferenceMode is not allowed; clone() it "
           "first");
}

void check_in_place(const Tensor& tensor, const char* operation) {
  check_writable(tensor, operation);
  if (const Tensor& base = tensor.base(); base.defined()) {
    RL_CHECK(!tensor.has(TensorImpl::kViewWithoutGrad), operation,
             ": A view was created in no_grad mode and is being modified inplace with grad mode "
             "enabled");
    RL_CHECK(!tensor.has(TensorImpl::kViewAmongOutputs), operation,
             ": this is one of several views that a function returned, and is being modified "
             "inplace; use an out-of-place operation");
    RL_CHECK(!tensor.has(TensorImpl::kViewFromFunction), operation,
             ": this view was created inside a custom Function and is being modified inplace; "
             "clone() the Function's output");
    RL_CHECK(
        !tensor.requires_grad() || base.impl()->grad_fn, operation,
        ": a view of a leaf Variable that requires grad is being used in an in-place operation.");
    bypass_hooks_of_view(tensor);
  }
  RL_CHECK(!tensor.requires_grad() || grad_fn_of(tensor), operation,
           ": a leaf Variable that requires grad is being used in an in-place operation.");
}

void check_out(const Tensor& out, bool inputs_require_grad, const char* operation) {
  check_writable(out, operation);
  RL_CHECK(!((inputs_require_grad || out.requires_grad()) && is_grad_enabled()), operation,
           "(): functions with out=... arguments don't support automatic differentiation, but one "
           "of the arguments requires grad.");
}

void detail::record_overwrite(const Tensor& tensor) {
  Recording node("FillBackward0", tensor);
  bump_version(tensor);
  node.set_backward([](Backward& backward) { backward.set(0, zeros_like(backward.grad())); });
  node.rebase(tensor);
}

}  // namespace rushlight

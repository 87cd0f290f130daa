// How an operation joins the graph. This is the only autograd header that operations include.
#pragma once

#include "autograd/node.h"

namespace rushlight {

RL_INLINE bool any_requires_grad(const Tensor& tensor) {
  return tensor.defined() && tensor.requires_grad();
}
RL_INLINE bool any_requires_grad(Operand operand) {
  return operand.is_tensor() && operand.tensor().requires_grad();
}
inline bool any_requires_grad(TensorList tensors) {
  for (const Tensor& tensor : tensors) {
    if (any_requires_grad(tensor)) return true;
  }
  return false;
}

template <class... Inputs>
RL_INLINE bool should_record(const Inputs&... inputs) {
  return (any_requires_grad(inputs) || ...) && is_grad_enabled();
}

// Builds one node. Grad mode is off while it lives, so compute the result inside its scope:
//
//   Recording node("MmBackward0", a, b);
//   if (node.needs(1)) node.save(0, a);
//   Tensor result = ...;
//   node.set_backward([](Backward& backward) { ... });
//   node.attach(result);
class Recording {
 public:
  explicit Recording(Ref<Node> node) : node_(std::move(node)) {}
  // Inputs are tensors, which may be undefined, operands, or lists that count once per tensor.
  template <class... Inputs>
  explicit Recording(const char* name, const Inputs&... inputs) : node_(make_node(name)) {
    (add_input(inputs), ...);
  }

  void add_input(const Tensor& input);
  void add_input(Operand input) {
    input.is_tensor() ? add_input(input.tensor()) : add_input(Tensor());
  }
  void add_input(TensorList inputs) {
    for (const Tensor& input : inputs) add_input(input);
  }
  bool needs(int64_t input) const { return static_cast<bool>(node_->edges[input].node); }

  // Says that the derivative is right for a batch of gradients too.
  void take_batches() { node_->flags |= Node::kTakesBatches; }

  // An input or an intermediate value; it may be undefined.
  void save(int64_t slot, const Tensor& tensor);
  // Call this after attach() or rebase().
  void save_output(int64_t slot, const Tensor& output);

  // `derivative` takes a Backward&. It may capture numbers and Dims, but never a Tensor: only
  // saved tensors are checked for writes, released, and seen by the cycle collector.
  template <class Derivative>
  void set_backward(Derivative derivative) {
    if constexpr (sizeof(Derivative) > Node::kClosureBytes || alignof(Derivative) > 8) {
      set_backward(Boxed<Derivative>(std::move(derivative)));
    } else {
      new (node_->closure) Derivative(std::move(derivative));
      node_->apply = [](void* closure, Backward& backward) {
        (*static_cast<Derivative*>(closure))(backward);
      };
      if constexpr (!std::is_trivially_destructible_v<Derivative>) {
        node_->destroy_closure = [](void* closure) {
          static_cast<Derivative*>(closure)->~Derivative();
        };
      }
    }
  }

  // Makes `result` the node's next output. One of integer dtype takes a number and no history.
  void attach(Tensor& result);
  // The same for a result on which mark_view() has been called.
  void attach_view(const Tensor& view);
  // The same for a tensor that was written in place, which passes the history on to its base.
  void rebase(const Tensor& written);

  Node& node() const { return *node_.get(); }

 private:
  template <class Derivative>
  struct Boxed {
    Derivative* derivative;

    explicit Boxed(Derivative&& value) : derivative(new Derivative(std::move(value))) {}
    Boxed(Boxed&& other) : derivative(std::exchange(other.derivative, nullptr)) {}
    ~Boxed() { delete derivative; }
    void operator()(Backward& backward) const { (*derivative)(backward); }
  };

  Ref<Node> node_;
  NoGradGuard no_grad_;
};

// Records that `view` shows the memory of `source`. Call it before grad mode is turned off.
RL_INLINE void mark_view(const Tensor& view, const Tensor& source) {
  if (source.is_inference()) return;
  TensorImpl *impl = view.impl(), *from = source.impl();
  impl->flags |= from->flags & TensorImpl::kFrozenView;
  if (source.requires_grad() && !is_grad_enabled()) impl->flags |= TensorImpl::kViewWithoutGrad;
  impl->base = Ref<TensorImpl>::borrow(from->base ? from->base.get() : from);
  impl->view_version = impl->storage->version;
  impl->track();
}

namespace detail {
void check_restricted_storage(const Tensor& tensor, const char* operation);
}

// Before any write to an existing tensor: refuses read-only memory and inference tensors.
RL_INLINE void check_writable(const Tensor& tensor, const char* operation) {
  if (RL_UNLIKELY(tensor.storage()->flags & (StorageImpl::kReadOnly | StorageImpl::kInference))) {
    detail::check_restricted_storage(tensor, operation);
  }
}
// Before a write that will be recorded: refuses leaves and views that cannot take a history.
void check_in_place(const Tensor& tensor, const char* operation);
// Before writing to `out=`, which autograd cannot follow.
void check_out(const Tensor& out, bool inputs_require_grad, const char* operation);
// After any write to an existing tensor.
RL_INLINE void bump_version(const Tensor& tensor) {
  tensor.storage()->version += !tensor.has(TensorImpl::kUnversioned);
}

namespace detail {
void record_overwrite(const Tensor& tensor);
}

// Calls `write`, which sets every element of `tensor` whatever it was, with those checks around
// it. The gradient of the old values is zero.
template <class Write>
const Tensor& overwrite(const Tensor& tensor, const char* operation, const Write& write) {
  check_writable(tensor, operation);
  const bool records = should_record(tensor);
  if (records) check_in_place(tensor, operation);
  write();
  if (records) detail::record_overwrite(tensor);
  else bump_version(tensor);
  return tensor;
}

}  // namespace rushlight

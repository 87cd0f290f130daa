// The engine's calls into the Python objects, defined in _core/hooks.py, that hold the hooks
// of a node or a leaf. What a hook returns is checked here, since kernels trust a gradient's shape.
#pragma once

#include "autograd/node.h"

namespace rushlight {

inline PyObject* leaf_hooks(const Node& node) {
  return node.flags & Node::kAccumulates ? Tensor::in(node.saved[0].value).impl()->hooks.get()
                                         : nullptr;
}
inline bool has_hooks(const Node& node) { return node.hooks || leaf_hooks(node); }

// With None for an undefined tensor.
Object tuple_of(TensorList tensors);

// `hooks.on_gradients(grads)`: the hooks of the node's outputs, even if the node does not run.
void run_tensor_hooks(Node& node, Tensor* grads, int64_t batch_size);
// `hooks.before_node(grads)`.
void run_pre_hooks(Node& node, Tensor* grads, int64_t batch_size);
// `hooks.after_accumulation(leaf)` for a leaf, and `hooks.after_node(results, grads)`.
void run_post_hooks(Node& node, Tensor* results, const Tensor* grads, int64_t batch_size);

}  // namespace rushlight

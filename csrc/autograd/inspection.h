// Anomaly mode and saved-tensor hooks: Python's view of the graph while it is built and run.
#pragma once

#include "autograd/node.h"
#include "core/empty.h"

namespace rushlight {

extern bool detects_anomalies;
// Anomaly mode, and the handlers of any thread that are told of each node that runs.
extern int node_watchers;
// Over all threads. Python knows which of them have hooks.
extern int64_t saved_tensor_hook_scopes;

// Keeps the Python stack in the node's metadata.
RL_COLD void remember_origin(Node& node);
// Tells this thread's handlers that the node is about to run, and returns those that want to know.
RL_COLD Object announce(Node& node, const Backward& backward);
// Runs the node's derivative, and tells those handlers that it has ended. In anomaly mode, it
// raises for NaN, and says where a failing node was made.
RL_COLD void apply_watching(Node& node, Backward& backward, const Tensor* results,
                            const Object& handlers);

// Hands a saved tensor to this thread's pack hook, if it has one, and keeps the result instead.
RL_COLD void pack_saved(Node& node, int64_t slot);
inline bool is_packed(const Saved& saved) { return !is_tensor(saved.value.get()); }
RL_COLD Tensor unpack_packed(Node& node, int64_t slot, bool differentiable);

// `alias`, for the graph to keep or hand out. A subclass with a `__torch_dispatch__` stays whole.
RL_COLD Tensor alias_of_subclass(const Tensor& tensor);
RL_INLINE Tensor alias_for_graph(const Tensor& tensor) {
  if (RL_UNLIKELY(tensor.has(TensorImpl::kDispatchesInPython))) return alias_of_subclass(tensor);
  return alias(tensor);
}

// Another tensor over the memory of `tensor`, whose gradient goes along `edge`.
Tensor alias_with_history(const Tensor& tensor, Edge edge);

}  // namespace rushlight

// Anomaly mode and saved-tensor hooks: Python's view of the graph while it is built and run.
#pragma once

#include "autograd/node.h"

namespace rushlight {

extern bool detects_anomalies;
// Over all threads. Python knows which of them have hooks.
extern int64_t saved_tensor_hook_scopes;

// Keeps the Python stack in the node's metadata.
RL_COLD void remember_origin(Node& node);
// Runs the node's derivative, raising if it gives NaN, and says where a failing node was made.
RL_COLD void apply_watching(Node& node, Backward& backward, const Tensor* results);

// Hands a saved tensor to this thread's pack hook, if it has one, and keeps the result instead.
RL_COLD void pack_saved(Node& node, int64_t slot);
inline bool is_packed(const Saved& saved) { return !is_tensor(saved.value.get()); }
RL_COLD Tensor unpack_packed(Node& node, int64_t slot, bool differentiable);

// Another tensor over the memory of `tensor`, whose gradient goes along `edge`.
Tensor alias_with_history(const Tensor& tensor, Edge edge);

}  // namespace rushlight

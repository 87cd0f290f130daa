// Runs backward passes. It is a loop, and is re-entrant: a pass keeps all of its state to itself.
#pragma once

#include "autograd/node.h"

namespace rushlight {

struct BackwardOptions {
  bool retain_graph = false;
  bool create_graph = false;
  // Add into `.grad`, as backward() does, rather than return the gradients, as grad() does.
  bool accumulate = true;
  // Unless it is negative, every gradient is a batch of this many. Nothing accumulates then.
  int64_t batch_size = -1;
};

// Sends each of `grads` along its root. With `inputs`, only nodes that lead to one of them run.
// Unless accumulating, returns each input's gradient, undefined where none arrived.
TensorVector run_backward(ArrayRef<Edge> roots, TensorList grads, ArrayRef<Edge> inputs,
                          BackwardOptions options);

// A number that is unique to this thread's innermost pass, or -1 outside any.
int64_t current_pass_number();
bool current_pass_has_inputs();
// Whether that pass runs the node or takes its gradient. Raises outside any.
bool current_pass_comes_to(const Node& node);

// Whether a pass along `root` would come to a leaf that still requires grad, or to an operation
// that was recorded before the sequence number `since`.
bool leads_to_leaf(const Edge& root, uint64_t since = 0);

}  // namespace rushlight

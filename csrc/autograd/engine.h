// Runs backward passes. It is a loop, and is re-entrant: a pass keeps all of its state to itself.
#pragma once

#include "autograd/node.h"

namespace rushlight {

struct BackwardOptions {
  bool retain_graph = false;
  bool create_graph = false;
  // Add into `.grad`, as backward() does, rather than return the gradients, as grad() does.
  bool accumulate = true;
};

// Sends each of `grads` along its root. With `inputs`, only nodes that lead to one of them run.
// Unless accumulating, returns each input's gradient, undefined where none arrived.
TensorVector run_backward(ArrayRef<Edge> roots, TensorList grads, ArrayRef<Edge> inputs,
                          BackwardOptions options);

// Whether a pass along `root` would come to a leaf that still requires grad.
bool leads_to_leaf(const Edge& root);

}  // namespace rushlight

// What the engine does differently when each gradient is a batch of them, along a first dimension.
#pragma once

#include "autograd/node.h"

namespace rushlight {

// conform_gradient for a batch.
Tensor conform_batch(Tensor gradient, const OutputInfo& expected, int64_t size, const char* source);

// Runs a derivative that takes no batches once for each of their gradients.
void apply_to_each(Node& node, Backward& backward);

// Calls Python's `function(*arguments)` once, with the tensors in them shown as under `vmap`.
Object call_over_batch(int64_t size, PyObject* function, PyObject* arguments);

}  // namespace rushlight

// What the engine does differently when each gradient is a batch of them, along a first dimension.
#pragma once

#include "autograd/node.h"

namespace rushlight {

// conform_gradient for a batch. Throughout, a negative size means that there is none.
Tensor conform_batch(Tensor gradient, const OutputInfo& expected, int64_t size, const char* source);

// Runs the derivative: for each gradient of a batch in turn, unless it takes batches.
void apply_derivative(Node& node, Backward& backward);

// Calls Python's `function(*arguments)` once, with the tensors in them shown as under `vmap`.
Object call_over_batch(int64_t size, PyObject* function, PyObject* arguments);

}  // namespace rushlight

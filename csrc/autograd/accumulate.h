// Adding gradients together, and into `.grad`.
#pragma once

#include "autograd/node.h"

namespace rushlight {

// Whether this handle is the only way to the tensor's memory, all of which it shows.
bool is_sole_owner(const Tensor& tensor);
// The same values without a conjugate or negative bit, which kernels would overlook.
Tensor without_lazy_bits(const Tensor& tensor);

// Makes `gradient` fit `expected`: resolves lazy bits, sums over broadcast dimensions and casts.
// Raises if it cannot. `source` names the node or hook that produced it.
Tensor conform_gradient(Tensor gradient, const OutputInfo& expected, const char* source);

// total += gradient, in place where nothing else can see `total`.
void add_gradient(Tensor& total, Tensor gradient, bool creates_graph);

// A sparse gradient is a wrapper. It reaches a leaf or a custom Function as it is, and is made
// dense for a native derivative.
bool can_stay_wrapped(const Tensor& gradient, const Node& node, int64_t output);
Tensor with_memory(Tensor gradient);

// tensor.grad += gradient. A new `.grad` has the tensor's layout and shares memory with nothing.
void accumulate_into_grad(const Tensor& tensor, Tensor gradient, bool creates_graph);

// Tells the hooks that a tensor with retain_grad() has a new grad_fn.
void move_retained_grad(const Tensor& tensor, const Edge& previous);

}  // namespace rushlight

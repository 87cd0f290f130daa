// A slope that is constant in pieces has a derivative of zero, rather than none. Otherwise a
// penalty on the gradient of such an operation would be refused, as not depending on the input.
#pragma once

#include "autograd/node.h"

namespace rushlight {

// `gradient`, which under create_graph also depends on the node's first input.
Tensor tied_to_input(const Backward& backward, Tensor gradient);

}  // namespace rushlight

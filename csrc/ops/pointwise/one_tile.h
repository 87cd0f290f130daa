// The middle path of a pointwise operation. A small row-major result whose inputs are strided,
// broadcast or of other dtypes is one kernel call over gathered inputs, with no TensorIterator.
#pragma once

#include "ops/pointwise/pointwise.h"

namespace rushlight {

// Undefined if the operands are not of that kind, in which case nothing has been written.
Tensor compute_in_one_tile(const PointwiseOp& op, const Operand* inputs, ScalarType common,
                           const Tensor* output);

}  // namespace rushlight

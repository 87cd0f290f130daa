// Helpers of the sums' derivatives.
#pragma once

#include "core/tensor.h"

namespace rushlight {

// Repeats `grad` along the dimensions of `sizes` that were reduced.
Tensor sum_backward(const Tensor& grad, IntArrayRef sizes, std::optional<IntArrayRef> dim);

}  // namespace rushlight

// Helpers of the derivatives of sums and products.
#pragma once

#include "core/tensor.h"

namespace rushlight {

// Repeats `grad` along the dimensions of `sizes` that were reduced.
Tensor sum_backward(const Tensor& grad, IntArrayRef sizes, OptionalIntArrayRef dim);
// The same, shared out among the repeats.
Tensor mean_backward(const Tensor& grad, IntArrayRef sizes, OptionalIntArrayRef dim);
Tensor nansum_backward(const Tensor& grad, const Tensor& input, OptionalIntArrayRef dim);
Tensor prod_backward(const Tensor& grad, const Tensor& input, const Tensor& result,
                     std::optional<int64_t> dim);

}  // namespace rushlight

// Helpers of the views and their derivatives.
#pragma once

#include "core/tensor.h"

namespace rushlight {

// `shape` with its -1 worked out. Raises unless it has `numel` elements.
Dims infer_shape(IntArrayRef shape, int64_t numel, const char* operation);
// Whether `input` can be viewed with `shape`, and if so with which strides.
bool strides_for_view(const Tensor& input, IntArrayRef shape, int64_t* strides);

Dims inverse_permutation(IntArrayRef dims);
Tensor select_backward(const Tensor& grad, IntArrayRef sizes, int64_t dim, int64_t index);
Tensor slice_backward(const Tensor& grad, IntArrayRef sizes, int64_t dim, int64_t start,
                      int64_t end, int64_t step);
Tensor diagonal_backward(const Tensor& grad, IntArrayRef sizes, int64_t offset, int64_t dim1,
                         int64_t dim2);

}  // namespace rushlight

// Helpers of the views and their derivatives.
#pragma once

#include "core/tensor.h"

namespace rushlight {

// One end of a slice, counted from the front and kept within the dimension, as Python does.
RL_INLINE int64_t clamp_bound(int64_t bound, int64_t size) {
  if (bound < 0) bound += size;
  return bound < 0 ? 0 : bound > size ? size : bound;
}

// A stride or an offset that was computed from strides. It can only have overflowed if it is never
// used, in an empty tensor or along a dimension of one element, but must not be negative even so.
constexpr int64_t without_overflow(int64_t step) { return step & INT64_MAX; }

// Drops leading dimensions of one element while there are more than `ndim`, as assignment does.
Tensor drop_leading_ones(const Tensor& input, int64_t ndim);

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

// Large tensors whose elements are evenly spaced, as those of a column are, can be read in place.
#pragma once

#include "core/parallel.h"
#include "core/tensor.h"

namespace rushlight {

// How far apart the elements are, if they are many, in order, and all equally far. Otherwise 0.
inline int64_t even_step(const Tensor& input) {
  if (input.numel() < kGrainSize / 8 || input.has(TensorImpl::kLazyBits | TensorImpl::kMeta))
    return 0;
  int64_t step = -1, count = 1;
  for (int64_t d = input.dim() - 1; d >= 0; count *= input.sizes()[d--]) {
    if (input.sizes()[d] == 1) continue;
    if (step < 0) step = input.strides()[d];
    if (input.strides()[d] != step * count) return 0;
  }
  return step;
}

// A copy that is contiguous and of `dtype`, unknown to autograd.
Tensor packed_copy(const Tensor& input, ScalarType dtype);

// The elements of a tensor in order, `step` apart. They are copied unless they are so already.
struct SpacedElements {
  Tensor tensor;
  int64_t step = 1;

  RL_INLINE SpacedElements(const Tensor& input, ScalarType dtype) : tensor(input) {
    if (RL_UNLIKELY(!input.is_contiguous() || input.dtype() != dtype)) find_step_or_copy(dtype);
  }
  RL_INLINE explicit SpacedElements(const Tensor& input) : SpacedElements(input, input.dtype()) {}

 private:
  RL_NOINLINE void find_step_or_copy(ScalarType dtype) {
    if (tensor.dtype() == dtype && (step = even_step(tensor)) > 0) return;
    tensor = packed_copy(tensor, dtype);
    step = 1;
  }
};

}  // namespace rushlight

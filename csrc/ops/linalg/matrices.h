// Tensors seen as matrices, or as batches of them.
#pragma once

#include "core/tensor.h"
#include "kernels/gemm.h"

namespace rushlight {

// The caller has checked that T is the element type.
template <class T>
RL_INLINE T* elements_of(const Tensor& tensor) {
  return reinterpret_cast<T*>(tensor.bytes());
}

// All dimensions but the last `trailing`.
RL_INLINE IntArrayRef leading_sizes(const Tensor& tensor, int64_t trailing = 2) {
  return tensor.sizes().slice(0, tensor.dim() > trailing ? tensor.dim() - trailing : 0);
}

// Whether one step walks through the first `count` dimensions in order, and if so which.
RL_INLINE bool find_single_step(const Tensor& tensor, int64_t count, int64_t& step) {
  int64_t covered = 1;
  step = 0;
  for (int64_t d = count - 1; d >= 0; --d) {
    const int64_t size = tensor.sizes()[d], stride = tensor.strides()[d];
    if (size == 1) continue;
    if (covered == 1) step = stride;
    else if (stride != step * covered) return false;
    covered *= size;
  }
  return true;
}

// Where the matrix at position `index` of `batch` starts, in elements, in a tensor whose first
// `own` dimensions broadcast to `batch`.
inline int64_t batch_offset(const Tensor& tensor, int64_t own, IntArrayRef batch, int64_t index) {
  int64_t offset = 0;
  for (int64_t d = own - 1, at = batch.size() - 1; d >= 0 && index > 0; --d, --at) {
    if (tensor.sizes()[d] != 1) offset += index % batch[at] * tensor.strides()[d];
    index /= batch[at];
  }
  return offset;
}

}  // namespace rushlight

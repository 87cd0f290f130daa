// Products that are worth packing a factor for, or sharing between threads.
#pragma once

#include "core/scalar_type.h"
#include "simd/instruction_set.h"

namespace rushlight {

// A matrix of any floating dtype. Steps count elements, and a step of zero repeats.
struct AnyMatrix {
  void* data = nullptr;
  ScalarType dtype = kFloat;
  int64_t row_step = 0, column_step = 1;
  // Unless this is zero, rows come in runs of so many, as the pixels of a batch of images do.
  int64_t run = 0, run_step = 0;
};

template <class T>
RL_INLINE AnyMatrix any_matrix(const T* data, int64_t row_step, int64_t column_step = 1) {
  return {const_cast<T*>(data), kScalarTypeOf<T>, row_step, column_step};
}

// result = addend + scale * left @ right. No size is zero, and the result overlaps neither factor.
struct LargeProduct {
  int64_t rows, columns, depth;
  // The result is float32 or float64, and so are these, except that float32 can take factors in
  // half precision. Only the right one can have runs.
  AnyMatrix left, right;
  // One of its steps is 1. It can have runs if that is the row step.
  AnyMatrix result;
  // Null for none. Where the result has its step of 1, this has 1 or 0.
  AnyMatrix addend = {};
  double scale = 1;
  // Both or neither. They replace the steps of `left`: an element is at the sum of two offsets.
  const int64_t *row_offsets = nullptr, *depth_offsets = nullptr;

  // In multiply-adds, counting the traffic of a thin product as that of a few more rows or columns.
  RL_INLINE double work() const { return (rows + 16.0) * (columns + 8.0) * (depth + 8.0); }
};

namespace kernels {

// The result does not depend on the number of threads.
RL_WIDE_KERNEL(void, multiply_large, (const LargeProduct& product))

}  // namespace kernels
}  // namespace rushlight

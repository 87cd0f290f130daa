// Matrix products on raw memory, on one thread. Callers want ops/linalg/gemm.h.
#pragma once

#include <cstdint>

#include "simd/instruction_set.h"

namespace rushlight {

// A matrix, or a batch of them. Steps count elements, and a step of zero repeats.
template <class T>
struct Matrix {
  T* data = nullptr;
  int64_t row_step = 0;
  int64_t column_step = 1;
  int64_t batch_step = 0;

  T& operator()(int64_t row, int64_t column) const {
    return data[row * row_step + column * column_step];
  }
  Matrix from(int64_t row, int64_t column) const {
    return {data + row * row_step + column * column_step, row_step, column_step, batch_step};
  }
  Matrix in_batch(int64_t index) const {
    return {data + index * batch_step, row_step, column_step, batch_step};
  }
  Matrix transposed() const { return {data, column_step, row_step, batch_step}; }
  operator Matrix<const T>() const { return {data, row_step, column_step, batch_step}; }
};

// result = addend + scale * left @ right, for each of `count` matrices.
template <class T>
struct Product {
  int64_t rows, columns, depth;
  Matrix<const T> left;   // rows x depth
  Matrix<const T> right;  // depth x columns
  // Its column step is 1, and it overlaps neither factor.
  Matrix<T> result;
  // Null for none, `result` to accumulate, or a bias with a row step of 0. Its column step is 1.
  Matrix<const T> addend = {};
  T scale = T(1);
  int64_t count = 1;
};

namespace kernels {

// A piece of the result. An element's value does not depend on the piece that it is computed in.
struct Region {
  int64_t first_row, last_row, first_column, last_column;
};

// A null region is the whole result, which is not empty.
RL_WIDE_KERNEL(void, multiply_floats, (const Product<float>& product, const Region* region))
RL_WIDE_KERNEL(void, multiply_doubles, (const Product<double>& product, const Region* region))

}  // namespace kernels
}  // namespace rushlight

// Spectra and exponentials of small real matrices, computed in float64.
//
// Each kernel takes the matrices from `first` to `last` of a batch. A result does not depend on
// which others are computed with it. False means a value that is not finite, or no convergence.
#pragma once

#include <cstdint>

#include "simd/instruction_set.h"

namespace rushlight::kernels {

// A batch of float32 or float64 matrices. A result that is not wanted has no data.
struct RealMatrices {
  char* data = nullptr;
  bool is_float = false;
  int64_t batch_step = 0, row_step = 0, column_step = 0;

  RL_INLINE double get(int64_t index, int64_t row, int64_t column) const {
    const int64_t at = index * batch_step + row * row_step + column * column_step;
    return is_float ? reinterpret_cast<float*>(data)[at] : reinterpret_cast<double*>(data)[at];
  }
  RL_INLINE void set(int64_t index, int64_t row, int64_t column, double value) const {
    const int64_t at = index * batch_step + row * row_step + column * column_step;
    if (is_float) reinterpret_cast<float*>(data)[at] = static_cast<float>(value);
    else reinterpret_cast<double*>(data)[at] = value;
  }
  RL_INLINE RealMatrices transposed() const {
    return {data, is_float, batch_step, column_step, row_step};
  }
  // Where these are the real parts of complex numbers.
  RL_INLINE RealMatrices imaginary() const {
    return {data + (is_float ? 4 : 8), is_float, batch_step, row_step, column_step};
  }
};

// Values are one row, and vectors are columns.
struct SingularProblem {
  int64_t rows, columns, left_columns;  // with no fewer rows than columns
  RealMatrices input, values, left, right;
};

struct SquareProblem {
  int64_t size;
  RealMatrices input, values, matrix;
};

RL_WIDE_KERNEL(bool, find_singular_values,
               (const SingularProblem& problem, int64_t first, int64_t last))

// Reads the lower triangle. The matrix is that of eigenvectors.
RL_WIDE_KERNEL(bool, find_symmetric_eigenvalues,
               (const SquareProblem& problem, int64_t first, int64_t last))

// Both results are complex.
RL_WIDE_KERNEL(bool, find_general_eigenvalues,
               (const SquareProblem& problem, int64_t first, int64_t last))

// Writes only the matrix.
RL_WIDE_KERNEL(bool, find_exponentials, (const SquareProblem& problem, int64_t first, int64_t last))

}  // namespace rushlight::kernels

// Products of a sparse matrix and a dense one. Each element sums its terms in the entries' order.
#pragma once

#include "core/scalar_type.h"
#include "simd/instruction_set.h"

namespace rushlight::kernels {

// All arrays are contiguous. Indices are not trusted: a kernel returns false at a bad one.
struct SparseProduct {
  ScalarType dtype;        // float32, float64 or int64
  ScalarType index_dtype;  // int32 or int64
  const void *rows, *columns, *values;
  int64_t entries, row_count, column_count, width;
  const void* dense;  // a row of `width` for each column
  void* result;       // the same for each row
};

// Writes some rows of the result. `rows` holds offsets.
RL_KERNEL(bool, multiply_rows, (const SparseProduct& job, int64_t first, int64_t last))

struct SparseShare {
  int64_t first_row, last_row;
  int64_t first_entry, last_entry;
  bool has_only_its_rows;  // so an entry of another row counts as bad, and is not passed over
  bool columns_are_offsets;
};

// Writes some rows of the result, from entries in any order.
RL_KERNEL(bool, scatter_products, (const SparseProduct& job, const SparseShare& share))

// For some entries, or all those of some rows, the dot product of a row of `left` and a row of
// `dense`. The job has no `values`.
RL_KERNEL(bool, sample_products,
          (const SparseProduct& job, const void* left, bool by_rows, int64_t first, int64_t last))

}  // namespace rushlight::kernels

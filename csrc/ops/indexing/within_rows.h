// Look-ups whose contiguous index picks from each contiguous row of a table, with no table of
// offsets to write and read again (benchmarks/sweep.py). They leave anything else to the general
// path, as they do an index that is out of range.
#pragma once

#include "ops/indexing/lookup.h"

namespace rushlight {

// Undefined if it declines.
Tensor read_within_rows(const Tensor& table, Addressing addressing, TensorList indices);
// False if it declines.
bool write_within_rows(const Tensor& table, Addressing addressing, TensorList indices,
                       const Tensor& values, Combine combine);

}  // namespace rushlight

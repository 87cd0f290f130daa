// Resampling along one dimension, where each new slice is a weighted sum of a few old ones.
#pragma once

#include "core/scalar_type.h"
#include "simd/instruction_set.h"

namespace rushlight::kernels {

// Contiguous slabs of `old_length` slices become slabs of `new_length`.
struct Resampling {
  ScalarType dtype;  // float32, float64 or uint8
  int64_t old_length, new_length, slice;
  // The taps of new slice `i` are those from `starts[i]` to `starts[i + 1]`.
  const int64_t *starts, *positions;
  // For uint8 they are int32, with `fraction_bits` bits after the point.
  const char* weights;
  int fraction_bits;
  const char* input;
  char* output;
};

// The new slices from `first` to `last`, counted through all slabs.
RL_KERNEL(void, resample_slices, (const Resampling& job, int64_t first, int64_t last))
// The same values for whole slabs, which is quicker where slices are narrower than a vector.
// `slots` has a vector for each element of an old slab and of a new one.
RL_KERNEL(void, resample_slabs, (const Resampling& job, int64_t first, int64_t last, char* slots))

}  // namespace rushlight::kernels

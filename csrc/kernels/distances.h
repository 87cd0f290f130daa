// Sums over the differences between two sets of points, in float32 or float64.
#pragma once

#include "core/scalar_type.h"
#include "simd/instruction_set.h"

namespace rushlight::kernels {

// Points are contiguous rows of `width` coordinates.
struct PointPairs {
  ScalarType dtype;
  int64_t rows, columns, width;
  const char* own;     // `rows` points
  const char* others;  // `columns` points
  char* pairs;         // a value for each pair
  int64_t pair_step;   // between its rows
  char* scratch;       // room for the others, or for a padding's worth of their coordinates
};

// The scratch has room for a multiple of this many points.
inline constexpr int64_t kPointPadding = 32;

// Writes each pair's distance, which depends on nothing but its two points.
RL_WIDE_KERNEL(void, pair_distances, (const PointPairs& job))

// Adds to each of the `rows` contiguous totals its differences, with `pairs` as their weights.
RL_WIDE_KERNEL(void, add_weighted_differences, (const PointPairs& job, char* totals))

}  // namespace rushlight::kernels

// Reductions over the middle axis of a contiguous array.
#pragma once

#include "core/scalar_type.h"
#include "simd/instruction_set.h"

namespace rushlight {

// A contiguous array of outer x length x inner elements. A line runs along `length`.
struct Extents {
  int64_t outer = 1, length = 1, inner = 1;

  int64_t lines() const { return outer * inner; }
  int64_t slab() const { return length * inner; }
};

// All take float32 and float64. The first four take int64 too, and Max and Min take bytes.
enum class Reducer : uint8_t {
  Sum,
  Product,
  Max,
  Min,
  Numbers,
  Magnitudes,
  Deviations,
  SquaredDeviations
};

// What joins the partial results of `reducer`.
constexpr Reducer combiner_of(Reducer reducer) {
  return reducer > Reducer::Min ? Reducer::Sum : reducer;
}

namespace kernels {

struct Reduce {
  Reducer reducer;
  ScalarType dtype;
  char* results;
  const char* input;
  const char* centers;  // one for each line, from which deviations are taken; null for zeros
  Extents extents;
  int64_t columns;  // how many of the inner positions to do: all, unless `outer` is 1
  double divisor;   // of each floating-point result
};

// A line's result depends on its length and on `inner`, but not on where the line is.
RL_KERNEL(void, reduce, (const Reduce& job))

// Finds the first place in each line that equals its target, where NaN equals NaN. If none
// does, the place is still within the line.
RL_KERNEL(void, locate,
          (int64_t* places, const char* input, const char* targets, ScalarType dtype,
           const Extents& extents))

// How many bytes of each row are not zero.
RL_KERNEL(void, count_true, (int64_t* counts, const char* flags, int64_t rows, int64_t length))

// Fills each line with its value over `divisor`. Takes float32 and float64.
RL_KERNEL(void, spread,
          (char* output, const char* values, ScalarType dtype, const Extents& extents,
           double divisor))

}  // namespace kernels
}  // namespace rushlight

// Reading images and volumes at given points, and the gradients of that.
#pragma once

#include "core/scalar_type.h"
#include "simd/instruction_set.h"

namespace rushlight::kernels {

enum class Outside : uint8_t { Zeros, Border, Reflection };

// Everything is contiguous. A plane has fewer pixels than an integer as wide as `dtype` can count.
struct GridSampling {
  ScalarType dtype;  // float32 or float64
  int rank;
  int taps;  // along each axis: 1 for the nearest pixel, 2 for linear and 4 for cubic weights
  Outside outside;
  bool aligns_corners;
  int64_t sizes[3];  // in the order of a point's coordinates, so the width is first
  int64_t channels, plane, points;
  const char* input;  // batch x channels x plane
  const char* grid;   // batch x points x rank
  const char* grad;   // batch x channels x points, for the gradients
};

// Each works on one image, and takes the start of the whole batch's result.

// These two take the points from `first` to `last`.
RL_KERNEL(void, sample_points,
          (const GridSampling& job, int64_t image, int64_t first, int64_t last, char* output))
RL_KERNEL(void, sample_points_grid_gradient,
          (const GridSampling& job, int64_t image, int64_t first, int64_t last, char* grid_grad))
// This takes channels, and adds to what is there.
RL_KERNEL(void, sample_points_input_gradient,
          (const GridSampling& job, int64_t image, int64_t first, int64_t last, char* input_grad))

}  // namespace rushlight::kernels

// Pooling of float32 or float64, with a channel in each lane.
#pragma once

#include "core/scalar_type.h"
#include "simd/instruction_set.h"

namespace rushlight::kernels {

// The part of a window that lies inside the input, and what it counts for in a mean.
struct Span {
  int64_t begin, end, count;
  bool is_whole = false;  // it has every element of the kernel
};

// Spread is the adjoint of Mean: it reads windows' values and adds to the pixels.
enum class Pool : uint8_t { Maximum, Mean, Spread };

// A plane has fewer than 2 ** 31 pixels.
struct Pooling {
  Pool kind;
  ScalarType dtype;
  struct {
    const Span* spans;
    int64_t pixels, windows, dilation;
  } axes[3];
  int64_t divisor;  // of every sum, or 0 for each window's count
  const char* input;
  char* output;
  int64_t* indices;  // of the maxima
};

// The contiguous planes from `first` to `last`. `slots` has a vector for each pixel of a plane, and
// three for each window.
RL_WIDE_KERNEL(void, pool_planes, (const Pooling& job, int64_t first, int64_t last, char* slots))
// The channels from `first` to `last` of one image that has its `channels` last. For Spread, the
// output starts as zeros.
RL_WIDE_KERNEL(void, pool_channels,
               (const Pooling& job, int64_t image, int64_t channels, int64_t first, int64_t last))

}  // namespace rushlight::kernels

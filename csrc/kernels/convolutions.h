// The forms of convolution that are no single matrix product, in float32 and float64.
#pragma once

#include "core/scalar_type.h"
#include "kernels/patch_geometry.h"
#include "simd/instruction_set.h"

namespace rushlight {

// A convolution over dense memory. No size is zero. Padding may be negative, and then crops.
struct DenseConvolution {
  ScalarType dtype;
  Patches patches;
  int64_t samples, groups;
  int64_t channels, filters;  // in each group
  void *images, *weight, *responses;
  const void* bias;    // or null
  bool channels_last;  // the layout of the images and the responses
  bool weight_is_channels_last;

  RL_INLINE double work() const {
    return 1.0 * samples * groups * filters * channels * patches.taps() * patches.positions();
  }
};

namespace kernels {

// For groups of too few filters to fill a vector: the lanes hold neighbouring positions. Nothing is
// channels-last.
RL_WIDE_KERNEL(void, convolve_planes, (const DenseConvolution& convolution))
// The same, finding the weight from the other two.
RL_WIDE_KERNEL(void, correlate_planes, (const DenseConvolution& convolution))
// For channels-last images with one channel and one filter in each group.
RL_WIDE_KERNEL(void, convolve_pixels, (const DenseConvolution& convolution))

// Winograd's F(4x4, 3x3), for float32 in two dimensions, without stride or dilation. False if it
// met a value that is not finite, which it would have spread to responses that do not depend on it.
RL_WIDE_KERNEL(bool, convolve_by_winograd, (const DenseConvolution& convolution))

}  // namespace kernels
}  // namespace rushlight

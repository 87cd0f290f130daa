// Helpers of the derivatives of copies that move elements.
#pragma once

#include "core/tensor.h"

namespace rushlight {

// The sum of the copies of a tensor of shape `sizes` that `repeat` laid out in `tiled`.
Tensor sum_of_tiles(const Tensor& tiled, IntArrayRef sizes, IntArrayRef repeats);
// The padding that undoes `pad`.
Dims opposite_padding(IntArrayRef pad);

}  // namespace rushlight

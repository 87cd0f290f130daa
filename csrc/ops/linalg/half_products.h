// Products of float16 or bfloat16 factors, which are summed in float32.
#pragma once

#include "core/tensor.h"

namespace rushlight {

// `left @ right` in float32, plus a contiguous bias if that is defined, unknown to autograd. The
// factors have been checked. A large matrix is read in its own dtype, and not copied.
Tensor multiply_in_float(const Tensor& left, const Tensor& right, const Tensor& bias = Tensor());

}  // namespace rushlight

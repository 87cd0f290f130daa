// Copies and fills that know nothing of autograd or versions. Meta targets are left alone.
#pragma once

#include "core/tensor.h"

namespace rushlight {

// Broadcasts, casts, and resolves conjugate and negative bits. Checks for overlap.
void copy_elements(const Tensor& target, const Tensor& source);
// Casts `value` without checking that it fits.
void fill_elements(const Tensor& target, Scalar value);
void zero_elements(const Tensor& target);

}  // namespace rushlight

// Sums of exponentials along lines of float32 or float64.
#pragma once

#include "kernels/reduce.h"

namespace rushlight::kernels {

// The last has one result for each line, and the others one for each element.
enum class Softmax : uint8_t { Plain, Log, LogSumExp };

// A probability this close to 1 has lost too many digits of its distance from it.
inline constexpr double kNearCertainty = 0x1p-7;

RL_WIDE_KERNEL(void, softmax,
               (Softmax form, char* results, const char* input, ScalarType dtype,
                const Extents& extents))

// The gradient of the input of Plain or Log, from its results and their gradient.
RL_WIDE_KERNEL(void, softmax_backward,
               (Softmax form, char* input_grad, const char* grad, const char* results,
                ScalarType dtype, const Extents& extents))

// The same for the plain form and up to kSoftmaxColumns neighbouring lines of one tall slab.
inline constexpr int64_t kSoftmaxColumns = 1024;
RL_WIDE_KERNEL(void, softmax_backward_of_columns,
               (char* input_grad, const char* grad, const char* results, ScalarType dtype,
                const Extents& extents, int64_t columns))

}  // namespace rushlight::kernels

// The one shape that every pointwise loop has.
#pragma once

#include "core/scalar_type.h"

namespace rushlight {

// Computes `count` contiguous results. Input k is contiguous too, or one element if bit k of
// `repeated` is set. Strides and casts are the caller's business, so they cost no instantiation.
using PointwiseKernel = void (*)(char* output, const char* const* inputs, uint32_t repeated,
                                 int64_t count);

// The dtypes that kernels exist for; the rest are cast to one of these, a chunk at a time.
inline constexpr ScalarType kKernelTypes[] = {kBool,   kInt,          kLong,         kFloat,
                                              kDouble, kComplexFloat, kComplexDouble};

// One operation's kernels, in that order. Null where it has none.
using PointwiseKernels = PointwiseKernel[sizeof kKernelTypes];

constexpr ScalarType kernel_type_for(ScalarType type) {
  return type == kByte || type == kChar || type == kShort ? kInt : widen_half(type);
}

}  // namespace rushlight

// Tables of roots of unity in float32 or float64. They cost more than a transform, so recent ones
// are kept. These functions need the GIL.
#pragma once

#include <memory>

#include "core/scalar_type.h"

namespace rushlight {

using RootTable = std::shared_ptr<const char[]>;

// The first `count` of `exp(-2 pi i k / length)`.
RootTable roots_of_unity(ScalarType dtype, int64_t length, int64_t count);
// `kernels::Fourier::twiddles`. Columns beyond the last repeat it.
RootTable twiddles_of_matrix(ScalarType dtype, int64_t height, int64_t width);
// `kernels::Fourier::chirp`, for a transform of `count` by way of ones of `padded`.
RootTable chirp_and_filter(ScalarType dtype, int64_t count, int64_t padded);

}  // namespace rushlight

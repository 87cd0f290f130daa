// Moving and casting elements.
#pragma once

#include "core/scalar_type.h"
#include "simd/instruction_set.h"

namespace rushlight::kernels {

// Rows of elements. Both steps are in bytes.
struct Block {
  char* data;
  int64_t column_step;
  int64_t row_step;
};

// The blocks are the same or do not overlap. A step of zero in `from` repeats it.
RL_KERNEL(void, copy_block,
          (const Block& to, const Block& from, int64_t columns, int64_t rows,
           int64_t element_bytes))

// Casts `count` contiguous elements. Both dtypes are castable.
RL_KERNEL(void, cast_elements,
          (char* to, ScalarType to_type, const char* from, ScalarType from_type, int64_t count))

// The same between float32 and half precision.
RL_WIDE_KERNEL(void, narrow_floats,
               (void* to, ScalarType to_type, const float* from, int64_t count))
RL_WIDE_KERNEL(void, widen_to_floats,
               (float* to, const void* from, ScalarType from_type, int64_t count))

}  // namespace rushlight::kernels

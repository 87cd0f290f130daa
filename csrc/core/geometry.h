// Arithmetic on sizes and strides.
#pragma once

#include "core/tensor.h"

namespace rushlight {

// The number of elements. Raises for a negative size or a count that overflows.
int64_t checked_numel(IntArrayRef sizes);
// The elements from the first to one past the last that the geometry reaches. Raises on overflow.
int64_t checked_span(IntArrayRef sizes, IntArrayRef strides);

Dims contiguous_strides(IntArrayRef sizes);
// Raises unless the rank suits the format.
Dims strides_for(IntArrayRef sizes, MemoryFormat format);
// Strides without gaps or overlap that keep the dimensions in the same order in memory.
Dims dense_strides_like(IntArrayRef sizes, IntArrayRef strides);

constexpr int64_t rank_of(MemoryFormat format) {
  return format == MemoryFormat::ChannelsLast ? 4 : 5;
}
bool is_channels_last(IntArrayRef sizes, IntArrayRef strides);
bool is_dense(IntArrayRef sizes, IntArrayRef strides);
// A channels-last format if the strides are ordered like one, even with gaps; else contiguous.
MemoryFormat suggest_memory_format(const Tensor& tensor);

// Fills `order` with the dimensions from the fastest-moving to the slowest. `strides` holds
// `operands` values for each dimension; earlier operands decide first, and a zero abstains.
void order_dimensions(IntArrayRef sizes, const int64_t* strides, int operands, int* order);

// The shape that both broadcast to. Raises if there is none.
Dims broadcast_shapes(IntArrayRef a, IntArrayRef b, const char* operation);
bool is_expandable_to(IntArrayRef sizes, IntArrayRef target);

enum class Overlap { None, Full, Partial, Unknown };
// Unknown means that the address ranges meet, but one tensor has gaps that the other may fall in.
Overlap overlap(const Tensor& a, const Tensor& b);
// Raises if several elements of `output` are one memory location.
void check_no_internal_overlap(const Tensor& output, const char* operation);
[[noreturn]] RL_COLD void fail_overlap(const char* operation);

}  // namespace rushlight

#include "ops/reductions/reduction.h"

#include "core/dispatch.h"
#include "generated/ops/views.h"
#include "ops/shaping/copy_elements.h"

namespace rushlight {
namespace {

// Whether the memory of `input` already is its lines in order, as that of a transpose may be.
bool find_extents_in_memory(const Tensor& input, DimSet dims, Extents& extents) {
  const IntArrayRef sizes = input.sizes(), strides = input.strides();
  Extents found;
  int64_t last_kept = input.dim();
  for (int64_t stride = 1; stride < input.numel();) {
    int64_t d = input.dim() - 1;
    while (d >= 0 && (sizes[d] == 1 || strides[d] != stride)) --d;
    if (d < 0 || (dims.has(d) ? found.outer > 1 : d > last_kept)) return false;
    if (!dims.has(d)) last_kept = d;
    (dims.has(d) ? found.length : found.length > 1 ? found.outer : found.inner) *= sizes[d];
    stride *= sizes[d];
  }
  extents = found;
  return input.numel() > 0;
}

}  // namespace

DimSet DimSet::several(IntArrayRef dims, int64_t ndim) {
  uint64_t chosen = 0;
  for (int64_t d : dims) {
    const uint64_t bit = only(d, ndim).bits_;
    RL_CHECK(!(chosen & bit), "dim ", d, " appears multiple times in the list of dims ", dims);
    chosen |= bit;
  }
  return DimSet(chosen);
}

Dims DimSet::reduced_shape(IntArrayRef sizes, bool keepdim) const {
  Dims shape;
  for (int64_t d = 0; d < sizes.size(); ++d) {
    if (!has(d) || keepdim) shape.push_back(has(d) ? 1 : sizes[d]);
  }
  return shape;
}

int64_t DimSet::count(IntArrayRef sizes) const {
  int64_t total = 1;
  for (int64_t d = 0; d < sizes.size(); ++d) total *= has(d) ? sizes[d] : 1;
  return total;
}

Tensor packed_copy(const Tensor& input, ScalarType dtype) {
  Tensor copy = allocate(input.sizes(), dtype, input.device());
  copy_elements(copy, input);
  return copy;
}

Lines::Lines(const Tensor& input, DimSet dims) : input_(input), dims_(dims) {
  step_ = input.is_contiguous() ? 1 : even_step(input);
  if (step_ > 0 && find_extents(input.sizes(), dims, extents)) return;
  step_ = 1;
  arrange(input.dtype());
}

void Lines::arrange(ScalarType dtype) {
  if (input_.dtype() == dtype && find_extents_in_memory(input_, dims_, extents)) return;
  if (find_extents(input_.sizes(), dims_, extents)) {
    copy_ = packed_copy(input_, dtype);
    return;
  }
  Dims sizes, strides;
  extents = {};
  for (const bool reduced : {false, true}) {
    for (int64_t d = 0; d < input_.dim(); ++d) {
      if (dims_.has(d) != reduced) continue;
      sizes.push_back(input_.sizes()[d]);
      strides.push_back(input_.strides()[d]);
      (reduced ? extents.length : extents.outer) *= sizes.back();
    }
  }
  copy_ = packed_copy(alias(input_, sizes, strides, input_.impl()->byte_offset), dtype);
}

Tensor reduce_as(const Tensor& input, DimSet dims, ScalarType rounded, ScalarType wide,
                 Reducer reducer, bool keepdim, double divisor) {
  if (is_widened_in_pieces(input) && !is_complex(wide))
    return Lines(input, dims).reduce_widened(rounded, wide, reducer, keepdim, divisor);
  const bool is_rounded = rounded != input.dtype() && rounded != wide;
  return Lines(is_rounded ? packed(input, rounded) : input, dims, wide)
      .reduce(reducer, keepdim, divisor);
}

Tensor reduced_on_meta(const Tensor& input, DimSet dims, ScalarType dtype, bool keepdim) {
  return allocate(dims.reduced_shape(input.sizes(), keepdim), dtype, kMeta);
}

ScalarType accumulator_of(ScalarType dtype, const char* operation) {
  if (index_of(dtype) >= kComputeTypes) fail_unsupported_dtype(operation, dtype);
  return is_integral(dtype) ? kLong : widen_half(dtype);
}

void check_lines_not_empty(const Tensor& input, DimSet dims, const char* operation) {
  if (RL_LIKELY(input.numel() > 0)) return;
  RL_CHECK(!dims.is_all(), operation,
           "(): Expected reduction dim to be specified for an input with no elements, of shape ",
           input.sizes());
  for (int64_t d = 0; d < input.dim(); ++d) {
    RL_CHECK_INDEX(!dims.has(d) || input.size(d) > 0, operation, "(): Expected reduction dim ", d,
                   " of shape ", input.sizes(), " to have non-zero size");
  }
}

Tensor unreduced(const Tensor& result, IntArrayRef sizes, DimSet dims) {
  if (result.dim() == 0 || result.dim() == sizes.size()) return result;
  return reshape(result, dims.reduced_shape(sizes, true));
}

Tensor unreduced(const Tensor& result, IntArrayRef sizes, OptionalIntArrayRef dims) {
  return unreduced(result, sizes, DimSet::of(dims, sizes.size()));
}

}  // namespace rushlight

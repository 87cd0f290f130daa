#include "ops/reductions/extremes.h"

#include "autograd/record.h"
#include "core/dispatch.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/comparisons.h"
#include "generated/ops/elementary.h"
#include "generated/ops/extremes.h"
#include "generated/ops/factories.h"
#include "generated/ops/indexed.h"
#include "generated/ops/sums.h"
#include "generated/ops/views.h"
#include "ops/indexing/lookup.h"
#include "ops/reductions/reduction.h"
#include "ops/scratch.h"

namespace rushlight {
namespace {

// Checks the input, and gives the dtype in which the kernels compare it.
RL_INLINE ScalarType compared_as(const Tensor& input, DimSet dims, const char* operation) {
  const ScalarType dtype = input.dtype();
  if (RL_UNLIKELY(input.numel() == 0)) check_lines_not_empty(input, dims, operation);
  if (RL_LIKELY(dtype == kFloat || dtype == kDouble || dtype == kBool || dtype == kByte)) {
    return dtype;
  }
  if (is_complex(dtype)) fail_unsupported_dtype(operation, dtype);
  return accumulator_of(dtype, operation);
}

Tensor extreme(const Tensor& input, Reducer reducer, DimSet dims, bool keepdim, const char* name) {
  const ScalarType wide = compared_as(input, dims, name);
  if (RL_UNLIKELY(input.is_meta())) return reduced_on_meta(input, dims, input.dtype(), keepdim);
  if (RL_LIKELY(wide == input.dtype() && input.is_contiguous()))
    return Lines(input, dims, wide).reduce(reducer, keepdim);
  return packed(reduce_as(input, dims, wide, wide, reducer, keepdim), input.dtype());
}

RL_NOINLINE ValuesAndIndices widened_extremes(const Tensor& input, Reducer reducer, DimSet dims,
                                              ScalarType wide, bool keepdim) {
  const auto [values, indices] = Lines(input, dims).locate_widened(wide, reducer, keepdim);
  return {packed(values, input.dtype()), indices};
}

// Writes each line's extreme to `targets`, and returns where they are.
RL_INLINE Tensor locate_extremes(const Lines& lines, Reducer reducer, char* targets, bool keepdim) {
  lines.reduce_into(targets, reducer);
  Tensor indices = lines.allocate_results(kLong, keepdim);
  const ScalarType dtype = lines.elements().dtype();
  const Extents& extents = lines.extents;
  const char* elements = lines.elements().bytes();
  int64_t* places = indices.data_ptr<int64_t>();
  for_each_slab(extents, [&](int64_t first, int64_t count) {
    const int64_t line = first * extents.inner, size = element_size(dtype);
    kernels::locate(places + line, elements + line * extents.length * size, targets + line * size,
                    dtype, Extents{count, extents.length, extents.inner});
  });
  return indices;
}

ValuesAndIndices extreme_and_place(const Tensor& input, Reducer reducer, DimSet dims, bool keepdim,
                                   const char* name) {
  const ScalarType wide = compared_as(input, dims, name);
  if (RL_UNLIKELY(input.is_meta())) {
    return {reduced_on_meta(input, dims, input.dtype(), keepdim),
            reduced_on_meta(input, dims, kLong, keepdim)};
  }
  if (RL_UNLIKELY(is_widened_in_pieces(input)))
    return widened_extremes(input, reducer, dims, wide, keepdim);
  const Lines lines(input, dims, wide);
  const Tensor values = lines.allocate_results(lines.elements().dtype(), keepdim);
  Tensor indices = locate_extremes(lines, reducer, values.bytes(), keepdim);
  return {packed(values, input.dtype()), std::move(indices)};
}

Tensor place_of_extreme(const Tensor& input, Reducer reducer, std::optional<int64_t> dim,
                        bool keepdim, const char* name) {
  RL_CHECK(input.dtype() != kBool, name, "(): does not support bool input");
  RL_CHECK_INDEX(dim || input.numel() > 0, name,
                 "(): Expected reduction dim to be specified for an input with no elements");
  // An index in the flattened tensor needs the elements in their logical order.
  if (!dim && !input.is_contiguous() && !even_step(input)) {
    return place_of_extreme(packed_copy(input, input.dtype()), reducer, dim, keepdim, name);
  }
  const DimSet dims = dim ? DimSet::only(*dim, input.dim()) : DimSet::all();
  const ScalarType wide = compared_as(input, dims, name);
  if (RL_UNLIKELY(input.is_meta())) return reduced_on_meta(input, dims, kLong, keepdim);
  if (RL_UNLIKELY(is_widened_in_pieces(input)))
    return std::get<1>(widened_extremes(input, reducer, dims, wide, keepdim));
  const Lines lines(input, dims, wide);
  Scratch<int64_t, 64> targets(lines.extents.lines());
  return locate_extremes(lines, reducer, reinterpret_cast<char*>(targets.data()), keepdim);
}

}  // namespace

Tensor native::amax(const Tensor& input, OptionalIntArrayRef dim, bool keepdim) {
  return extreme(input, Reducer::Max, DimSet::of(dim, input.dim()), keepdim, "amax");
}

Tensor native::amin(const Tensor& input, OptionalIntArrayRef dim, bool keepdim) {
  return extreme(input, Reducer::Min, DimSet::of(dim, input.dim()), keepdim, "amin");
}

Tensor native::max(const Tensor& input) {
  return extreme(input, Reducer::Max, DimSet::all(), false, "max");
}

Tensor native::min(const Tensor& input) {
  return extreme(input, Reducer::Min, DimSet::all(), false, "min");
}

Tensor max(const Tensor& input, const Tensor& other) { return maximum(input, other); }

Tensor min(const Tensor& input, const Tensor& other) { return minimum(input, other); }

ValuesAndIndices max(const Tensor& input, int64_t dim, bool keepdim) {
  const DimSet dims = DimSet::only(dim, input.dim());
  return record_choice("MaxBackward0", input, dim,
                       extreme_and_place(input, Reducer::Max, dims, keepdim, "max"));
}

ValuesAndIndices min(const Tensor& input, int64_t dim, bool keepdim) {
  const DimSet dims = DimSet::only(dim, input.dim());
  return record_choice("MinBackward0", input, dim,
                       extreme_and_place(input, Reducer::Min, dims, keepdim, "min"));
}

Tensor argmax(const Tensor& input, std::optional<int64_t> dim, bool keepdim) {
  return place_of_extreme(input, Reducer::Max, dim, keepdim, "argmax");
}

Tensor argmin(const Tensor& input, std::optional<int64_t> dim, bool keepdim) {
  return place_of_extreme(input, Reducer::Min, dim, keepdim, "argmin");
}

Tensor share_among(const Tensor& grad, const Tensor& input, const Tensor& result,
                   OptionalIntArrayRef dim) {
  const Tensor target = unreduced(result, input.sizes(), dim);
  const Tensor chosen =
      bitwise_or(eq(input, target), bitwise_and(ne(input, input), ne(target, target)));
  return where(chosen, true_divide(unreduced(grad, input.sizes(), dim), sum(chosen, dim, true)), 0);
}

ValuesAndIndices record_choice(const char* node_name, const Tensor& input, int64_t dim,
                               ValuesAndIndices chosen) {
  if (RL_LIKELY(!should_record(input))) return chosen;
  Recording node(node_name, input);
  node.save(0, std::get<1>(chosen));
  node.set_backward([dim](Backward& backward) {
    Tensor grad = backward.grad(), indices = backward.saved(0);
    const Dims& sizes = backward.input(0).sizes;
    if (sizes.empty()) return backward.set(0, reshape(grad, sizes));
    if (grad.dim() < sizes.size()) grad = unsqueeze(grad, dim), indices = unsqueeze(indices, dim);
    Tensor total = zeros(sizes, grad.options());
    if (indices.numel() < kGrainSize)
      return backward.set(0, scatter_add_(total, dim, indices, grad));
    const auto addressing =
        Addressing::along("scatter_add", Addressing::kElements, wrap_dim(dim, sizes.size()));
    write_at(total, addressing.with_own_table(), indices, grad, Combine::Add,
             "ScatterAddBackward0");
    backward.set(0, std::move(total));
  });
  node.attach(std::get<0>(chosen));
  return chosen;
}

}  // namespace rushlight

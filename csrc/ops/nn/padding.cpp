// Padding with the input's own elements, which are selected along one dimension at a time.
#include <algorithm>

#include "autograd/record.h"
#include "core/geometry.h"
#include "generated/ops/assembling.h"
#include "generated/ops/copies.h"
#include "generated/ops/indexed.h"
#include "generated/ops/joining.h"
#include "generated/ops/views.h"
#include "ops/reductions/reduction.h"

namespace rushlight {
namespace {

// A tensor that another dimension leaves empty needs no positions, however many there would be.
Tensor resized_empty(const Tensor& input, int64_t dim, int64_t length) {
  Dims sizes(input.sizes());
  sizes[wrap_dim(dim, input.dim())] = length;
  return clone(view(input, sizes));
}

template <class Position>
Tensor positions_of(int64_t length, Device device, const Position& position) {
  Tensor index = allocate(length, kLong, device);
  if (RL_UNLIKELY(index.is_meta())) return index;
  int64_t* places = index.data_ptr<int64_t>();
  parallel_for(0, length, kGrainSize, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) places[i] = position(i);
  });
  return index;
}

template <class Position>
Tensor select_each(const Tensor& input, int64_t dim, int64_t length, const Position& position) {
  if (input.numel() == 0) return resized_empty(input, dim, length);
  return index_select(input, dim, positions_of(length, input.device(), position));
}

Tensor pad_along(const Tensor& input, int64_t dim, int64_t before, int64_t after,
                 std::string_view mode) {
  const bool reflects = mode == "reflect", wraps = mode == "circular";
  const int64_t size = input.size(dim), most = std::max(before, after);
  int64_t length, kept;
  RL_CHECK(size > 0 && !__builtin_add_overflow(size, before, &length) &&
               !__builtin_add_overflow(length, after, &length) &&
               !__builtin_add_overflow(size + std::min<int64_t>(before, 0),
                                       std::min<int64_t>(after, 0), &kept) &&
               length >= !wraps && (reflects ? most < size : !wraps || most <= kept),
           "pad: a dimension of size ", size, " cannot be padded by (", before, ", ", after,
           ") in ", mode, " mode");
  const auto position = [&](int64_t i) {
    const int64_t at = i - before;
    if (reflects) return size - 1 - std::abs(size - 1 - std::abs(at));
    if (!wraps) return std::clamp<int64_t>(at, 0, size - 1);
    const int64_t first = std::max<int64_t>(-before, 0);
    return at < first ? at + kept : at >= first + kept ? at - kept : at;
  };
  if (input.numel() < kGrainSize || before < 0 || after < 0 || !input.is_contiguous() ||
      should_record(input)) {
    return select_each(input, dim, length, position);
  }
  // Most of a large result is the input, which is quicker to copy by rows (benchmarks/sweep.py).
  const auto position_after = [&](int64_t i) { return position(before + size + i); };
  return cat({select_each(input, dim, before, position), input,
              select_each(input, dim, after, position_after)},
             dim);
}

}  // namespace

bool is_like_channels_last(const Tensor& input) {
  return suggest_memory_format(input) != MemoryFormat::Contiguous;
}

Tensor pad_with_input(const Tensor& input, IntArrayRef pad, std::string_view mode) {
  RL_CHECK_AS(NotImplemented, mode == "reflect" || mode == "replicate" || mode == "circular",
              "pad: Unrecognised padding mode '", mode, "'");
  const int64_t padded = pad.size() / 2, others = input.dim() - padded;
  RL_CHECK(pad.size() % 2 == 0 && others >= 0, "pad: the padding ", pad,
           " must have two amounts for each of the last dimensions of ", input.sizes());
  RL_CHECK_AS(NotImplemented, padded >= 1 && padded <= 3 && others >= 1 && others <= 2,
              "pad: ", mode,
              " mode pads one to three dimensions that follow channels and perhaps a batch, ",
              "but got padding ", pad, " for shape ", input.sizes());
  const bool wraps = mode == "circular";
  Tensor result = wraps ? input : with_tied_gradient(input);
  for (int64_t i = 0; i < padded; ++i)
    result = pad_along(result, -1 - i, pad[2 * i], pad[2 * i + 1], mode);
  if (wraps || others != 2 || !is_like_channels_last(input)) return result;
  return to(result, result.dtype(), false, false, suggest_memory_format(input));
}

}  // namespace rushlight

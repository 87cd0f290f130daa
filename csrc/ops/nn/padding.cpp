// Padding with the input's own elements, which are selected along one dimension at a time.
#include <algorithm>

#include "autograd/record.h"
#include "core/geometry.h"
#include "generated/ops/assembling.h"
#include "generated/ops/copies.h"
#include "generated/ops/indexed.h"
#include "generated/ops/views.h"
#include "ops/reductions/reduction.h"
#include "ops/shaping/copy_elements.h"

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

// The padding of one dimension.
struct Border {
  int64_t dim, size, before, after, length, kept;
  bool reflects, wraps;

  Border(const Tensor& input, int64_t padded_dim, int64_t first, int64_t second,
         std::string_view mode)
      : dim(padded_dim),
        size(input.size(dim)),
        before(first),
        after(second),
        reflects(mode == "reflect"),
        wraps(mode == "circular") {
    const int64_t most = std::max(before, after);
    RL_CHECK(size > 0 && !__builtin_add_overflow(size, before, &length) &&
                 !__builtin_add_overflow(length, after, &length) &&
                 !__builtin_add_overflow(size + std::min<int64_t>(before, 0),
                                         std::min<int64_t>(after, 0), &kept) &&
                 length >= !wraps && (reflects ? most < size : !wraps || most <= kept),
             "pad: a dimension of size ", size, " cannot be padded by (", before, ", ", after,
             ") in ", mode, " mode");
  }

  // Which slice of the input is at `i`.
  int64_t operator()(int64_t i) const {
    const int64_t at = i - before;
    if (reflects) return size - 1 - std::abs(size - 1 - std::abs(at));
    if (!wraps) return std::clamp<int64_t>(at, 0, size - 1);
    const int64_t first = std::max<int64_t>(-before, 0);
    return at < first ? at + kept : at >= first + kept ? at - kept : at;
  }

  Tensor inside(const Tensor& padded) const { return slice(padded, dim, before, before + size); }
  // Calls `visit(edge of padded, positions of its slices in the input)`.
  template <class Visit>
  void for_each_edge(const Tensor& padded, const Visit& visit) const {
    for (const auto& [start, count] : {std::pair{int64_t{0}, before}, {before + size, after}}) {
      if (count == 0) continue;
      const auto position = [this, first = start](int64_t i) { return (*this)(first + i); };
      visit(slice(padded, dim, start, start + count), positions_of(count, kCPU, position));
    }
  }
};

using Borders = SmallVector<Border, 3>;

Tensor folded_edges(const Tensor& grad, const Borders& borders) {
  Tensor total = clone(grad);
  for (const Border& border : borders) {
    const Tensor inside = border.inside(total);
    border.for_each_edge(total, [&](const Tensor& edge, const Tensor& positions) {
      index_add_(inside, border.dim, positions, clone(edge));
    });
    total = inside;
  }
  return total;
}

// Most of a large result is the input, which is copied once and by rows (benchmarks/sweep.py).
Tensor pad_around_copy(const Tensor& input, const Borders& borders) {
  std::optional<Recording> node;
  if (should_record(input)) node.emplace("PadBackward0", input);
  Dims sizes(input.sizes());
  for (const Border& border : borders) sizes[wrap_dim(border.dim, input.dim())] = border.length;
  Tensor result = allocate(sizes, input.dtype());
  // Each region is the one before without one dimension's edges.
  Tensor regions[4] = {alias(result)};
  for (int64_t i = 0; i < borders.size(); ++i) regions[i + 1] = borders[i].inside(regions[i]);
  copy_elements(regions[borders.size()], input);
  for (int64_t i = borders.size() - 1; i >= 0; --i) {
    borders[i].for_each_edge(regions[i], [&](const Tensor& edge, const Tensor& positions) {
      copy_elements(edge, index_select(regions[i + 1], borders[i].dim, positions));
    });
  }
  if (!node) return result;
  node->set_backward(
      [borders](Backward& backward) { backward.set(0, folded_edges(backward.grad(), borders)); });
  node->attach(result);
  return result;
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
  Borders borders;
  for (int64_t i = 0; i < padded; ++i)
    borders.push_back({input, -1 - i, pad[2 * i], pad[2 * i + 1], mode});
  if (input.numel() >= kGrainSize / 8 && input.size(-1) >= 32 && !input.is_meta() &&
      *std::min_element(pad.begin(), pad.end()) >= 0) {
    result = pad_around_copy(result, borders);
  } else {
    for (const Border& border : borders)
      result = select_each(result, border.dim, border.length, border);
  }
  if (wraps || others != 2 || !is_like_channels_last(input)) return result;
  return to(result, result.dtype(), false, false, suggest_memory_format(input));
}

}  // namespace rushlight

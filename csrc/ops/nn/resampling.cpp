// Padding and resizing, which work out positions along one dimension and select them.
#include <algorithm>

#include "autograd/record.h"
#include "core/dispatch.h"
#include "core/geometry.h"
#include "generated/ops/assembling.h"
#include "generated/ops/copies.h"
#include "generated/ops/indexed.h"
#include "generated/ops/joining.h"
#include "generated/ops/views.h"
#include "ops/elements.h"
#include "ops/nn/taps.h"
#include "ops/reductions/reduction.h"
#include "ops/scratch.h"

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

// The last position along `dim`.
int64_t checked_last(const Tensor& input, int64_t dim, double step) {
  RL_CHECK(input.size(dim) > 0 && step >= 0 && step <= __FLT_MAX__,
           "interpolate: cannot take steps of ", step, " along dimension ", dim, " of shape ",
           input.sizes());
  return input.size(dim) - 1;
}

// A position that is not negative, rounded down and no later than `last`.
int64_t floor_within(double position, int64_t last) {
  return position < static_cast<double>(last) ? static_cast<int64_t>(position) : last;
}

// The two slices that output slice `i` blends, and the weight of the second.
template <class T>
struct Blend {
  int64_t left, right;
  T fraction;

  Blend(int64_t i, int64_t last, double step, bool align_corners) {
    const T shift = align_corners ? 0 : 0.5;
    const T scaled = (static_cast<T>(i) + shift) * static_cast<T>(step);
    const T centre = std::clamp<T>(scaled - shift, 0, static_cast<T>(last));
    left = floor_within(centre, last);
    right = std::min(left + 1, last);
    fraction = centre - static_cast<T>(left);
  }
};

template <class T>
RL_INLINE void blend_rows(T* __restrict out, const T* left, const T* right, T fraction,
                          int64_t count) {
  int64_t i = 0;
  // A fixed count is what lets the compiler vectorise at -O2.
  for (; i + 8 <= count; i += 8) {
    for (int j = 0; j < 8; ++j) out[i + j] = left[i + j] * (1 - fraction) + right[i + j] * fraction;
  }
  for (; i < count; ++i) out[i] = left[i] * (1 - fraction) + right[i] * fraction;
}

// One pass in place of five operations, unknown to autograd (benchmarks/sweep.py).
template <class T>
Tensor blend_directly(const Tensor& input, int64_t dim, int64_t length, double step,
                      bool align_corners) {
  const Tensor source = packed(input, input.dtype());
  Dims sizes(source.sizes());
  const int64_t size = std::exchange(sizes[dim], length);
  const int64_t inner = product(source.sizes().slice(dim + 1));
  Tensor result = allocate(sizes, source.dtype());
  Scratch<Blend<T>, 64> table(length);
  Blend<T>* const blends = table.data();
  parallel_for(0, length, kGrainSize, [=](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) blends[i] = Blend<T>(i, size - 1, step, align_corners);
  });
  const T* const slabs = source.data_ptr<T>();
  T* const results = result.data_ptr<T>();
  const Extents extents = {product(source.sizes().slice(0, dim)), length, inner};
  for_each_slab(extents, [=](int64_t first, int64_t count) {
    for (int64_t slab = first; slab < first + count; ++slab) {
      const T* in = slabs + slab * size * inner;
      T* out = results + slab * length * inner;
      for (int64_t i = 0; inner == 1 && i < length; ++i) {
        const auto [left, right, fraction] = blends[i];
        blend_rows(out + i, in + left, in + right, fraction, 1);
      }
      for (int64_t i = 0; inner > 1 && i < length; ++i) {
        const auto [left, right, fraction] = blends[i];
        blend_rows(out + i * inner, in + left * inner, in + right * inner, fraction, inner);
      }
    }
  });
  return result;
}

Taps linear_taps(const Tensor& input, int64_t length, int64_t last, double step,
                 bool align_corners) {
  Taps taps{allocate({length, 2}, kLong, input.device()),
            allocate({length, 2}, input.dtype(), input.device())};
  dispatch<kFloatTypes>(input.dtype(), "interpolate", [&]<class T>() {
    if (input.is_meta()) return;
    int64_t* positions = taps.positions.data_ptr<int64_t>();
    T* weights = taps.weights.data_ptr<T>();
    parallel_for(0, length, kGrainSize, [=](int64_t first, int64_t end) {
      for (int64_t i = first; i < end; ++i) {
        const auto [left, right, fraction] = Blend<T>(i, last, step, align_corners);
        positions[2 * i] = left, positions[2 * i + 1] = right;
        weights[2 * i] = 1 - fraction, weights[2 * i + 1] = fraction;
      }
    });
  });
  return taps;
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

Tensor resize_nearest(const Tensor& input, int64_t dim, int64_t length, double step, bool exact) {
  const int64_t last = checked_last(input, dim, step);
  // In float32, as PyTorch has it, since rounding decides between neighbours.
  const float shift = exact ? 0.5f : 0, scale = static_cast<float>(step);
  const auto position = [&](int64_t i) {
    return floor_within((static_cast<float>(i) + shift) * scale, last);
  };
  if (!should_record(input) || input.numel() == 0) return select_each(input, dim, length, position);
  Recording node("UpsampleBackward0", input);
  const Tensor positions = positions_of(length, input.device(), position);
  Tensor result = index_select(input, dim, positions);
  attach_taps(node, wrap_dim(dim, input.dim()), {unsqueeze(positions, 1), {}}, result);
  return result;
}

Tensor resize_linear(const Tensor& input, int64_t dim, int64_t length, double step,
                     bool align_corners) {
  const int64_t last = checked_last(input, dim, step);
  dim = wrap_dim(dim, input.dim());
  if (input.numel() == 0) return resized_empty(input, dim, length);
  const auto taps = [&] { return linear_taps(input, length, last, step, align_corners); };
  const auto compute = [&] {
    if (input.has(kNotPlainData)) return sum_of_taps(input, dim, taps());
    return dispatch<kFloatTypes>(input.dtype(), "interpolate", [&]<class T>() {
      return blend_directly<T>(input, dim, length, step, align_corners);
    });
  };
  if (!should_record(input)) return compute();
  Recording node("UpsampleBackward0", input);
  Tensor result = compute();
  attach_taps(node, dim, taps(), result);
  return result;
}

}  // namespace rushlight

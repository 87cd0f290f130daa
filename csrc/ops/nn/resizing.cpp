// The filters of `interpolate`, along one dimension.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "autograd/record.h"
#include "core/dispatch.h"
#include "core/geometry.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/assembling.h"
#include "generated/ops/indexed.h"
#include "generated/ops/views.h"
#include "ops/indexing/walk.h"
#include "ops/nn/channels_last.h"
#include "ops/nn/taps.h"
#include "ops/recent_tables.h"
#include "ops/reductions/reduction.h"

namespace rushlight {
namespace {

struct Axis {
  int64_t old_length, new_length;
  double step;  // in old pixels, from one new pixel to the next

  Axis(const Tensor& input, int64_t dim, int64_t length, double pixels)
      : old_length(input.size(dim)), new_length(length), step(pixels) {
    RL_CHECK(old_length > 0 && length > 0 && step >= 0 && step <= __FLT_MAX__,
             "interpolate: cannot take ", length, " steps of ", step, " along dimension ", dim,
             " of shape ", input.sizes());
    Dims sizes(input.sizes());
    sizes[wrap_dim(dim, input.dim())] = length;
    checked_numel(sizes);
  }

  // Rounded towards zero, and then brought within 0 and `most`.
  static int64_t within(double position, int64_t most) {
    return position >= static_cast<double>(most) ? most : position > 0 ? int64_t(position) : 0;
  }
  int64_t pixel_at(double position) const { return within(position, old_length - 1); }

  // `add_row(taps, i)` adds about `terms` taps for new pixel `i`.
  template <class AddRow>
  SharedTaps taps_for(int64_t terms, const AddRow& add_row) const {
    int64_t total;
    RL_CHECK(!__builtin_mul_overflow(new_length, terms, &total) && total < int64_t{1} << 56,
             "interpolate: the size ", new_length, " is too large");
    const auto taps = std::make_shared<Taps>();
    taps->reserve(new_length, terms);
    run_serially(total, [&] {
      for (int64_t i = 0; i < new_length; ++i) add_row(*taps, i), taps->end_row();
    });
    return taps;
  }
};

// Keys's kernel, for distances from 0 to 2.
template <class T>
T cubic_weight(T distance, T slope) {
  if (distance <= 1) return ((slope + 2) * distance - (slope + 3)) * distance * distance + 1;
  return ((distance - 5) * distance + 8) * distance * slope - 4 * slope;
}

template <class T>
T sinc(T x) {
  return x == 0 ? 1 : std::sin(x * std::numbers::pi_v<T>) / (x * std::numbers::pi_v<T>);
}

// A tap beyond the border reads the border. In fixed point it `merges` with the one that is there.
template <class T>
SharedTaps plain_taps(Axis axis, int64_t radius, bool align_corners, bool merges) {
  const T shift = align_corners ? 0 : 0.5, last = static_cast<T>(axis.old_length - 1);
  return axis.taps_for(2 * radius, [=](Taps& taps, int64_t i) {
    const T centre = (static_cast<T>(i) + shift) * static_cast<T>(axis.step) - shift;
    const T kept = radius == 1 ? std::clamp<T>(centre, 0, last) : centre;
    const T left = radius == 1 ? static_cast<T>(axis.pixel_at(kept)) : std::floor(kept);
    const T fraction = kept - left;
    for (int64_t k = 1 - radius; k <= radius; ++k) {
      const T weight = radius > 1 ? cubic_weight<T>(std::abs(k - fraction), -0.75)
                       : k == 0   ? 1 - fraction
                                  : fraction;
      const int64_t position = axis.pixel_at(static_cast<double>(left) + k);
      if (merges && k > 1 - radius && taps.positions.back() == position)
        taps.weights.back() += weight;
      else taps.add(position, weight);
    }
  });
}

// The filter is widened to cover all that a pixel of a smaller image has to stand for.
template <class T>
SharedTaps antialiased_taps(Axis axis, int64_t radius) {
  const T step = static_cast<T>(axis.step), stretch = std::max<T>(step, 1), half = 0.5;
  const T reach = radius * stretch;
  const auto filter = [radius](T distance) -> T {
    if (distance >= radius) return 0;
    if (radius == 3) return sinc(distance) * sinc(distance / 3);
    return radius == 2 ? cubic_weight<T>(distance, -0.5) : 1 - distance;
  };
  const int64_t terms = Axis::within(2 * reach + 1, axis.old_length);
  return axis.taps_for(terms, [=](Taps& taps, int64_t i) {
    const T centre = (static_cast<T>(i) + half) * step;
    const int64_t first = axis.pixel_at(centre - reach + half);
    const int64_t end = std::max(Axis::within(centre + reach + half, axis.old_length), first + 1);
    double total = 0;
    for (int64_t position = first; position < end; ++position) {
      taps.add(position, filter(std::abs((static_cast<T>(position) - centre + half) / stretch)));
      total += taps.weights.back();
    }
    for (auto weight = taps.weights.end() - (end - first); weight != taps.weights.end(); ++weight)
      *weight /= total == 0 ? 1 : total;
  });
}

// `index_select` that leaves packed channels last, and is unknown to autograd.
Tensor select_slices(const Tensor& input, int64_t dim, const Tensor& positions) {
  if (dim < 2 || !has_packed_channels_last(input)) return index_select(input, dim, positions);
  const auto with_dim_moved = [](const Tensor& tensor, int64_t from, int64_t to) {
    Dims sizes(tensor.sizes()), strides(tensor.strides());
    sizes.erase(from), sizes.insert(to, tensor.size(from));
    strides.erase(from), strides.insert(to, tensor.stride(from));
    return alias(tensor, sizes, strides, tensor.impl()->byte_offset);
  };
  const int64_t last = input.dim() - 1;
  return with_dim_moved(index_select(with_dim_moved(input, 1, last), dim - 1, positions), last, 1);
}

// In float32, as PyTorch has it, since rounding decides between neighbours.
Tensor nearest_positions(Axis axis, bool exact) {
  Tensor positions = allocate(axis.new_length, kLong);
  int64_t* places = positions.data_ptr<int64_t>();
  const float shift = exact ? 0.5f : 0, step = static_cast<float>(axis.step);
  parallel_for(0, axis.new_length, kGrainSize, [=](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i)
      places[i] = axis.pixel_at((static_cast<float>(i) + shift) * step);
  });
  return positions;
}

// Both dimensions in one pass, of planes whose elements are `step` apart.
Tensor pick_pixels(const Tensor& input, int64_t step, Axis down, Axis across, bool exact) {
  Dims sizes(input.sizes());
  const int64_t rows = sizes[input.dim() - 2] = down.new_length;
  const int64_t columns = sizes.back() = across.new_length;
  Tensor result = allocate(sizes, input.dtype());
  const Tensor positions[] = {nearest_positions(down, exact), nearest_positions(across, exact)};
  const int64_t *row_of = positions[0].data_ptr<int64_t>(),
                *column_of = positions[1].data_ptr<int64_t>();
  dispatch_by_size(input.element_size(), [&]<class T>() {
    const T* from = reinterpret_cast<const T*>(input.bytes());
    T* to = reinterpret_cast<T*>(result.bytes());
    parallel_pass(result.numel() / columns, grain_for(columns), [=](int64_t first, int64_t last) {
      for (int64_t line = first, plane = first / rows, row = first % rows; line < last; ++line) {
        T* out = to + line * columns;
        const T* in = from + (plane * down.old_length + row_of[row]) * across.old_length * step;
        if (line > first && row > 0 && row_of[row] == row_of[row - 1]) {
          std::copy_n(out - columns, columns, out);
        } else {
#pragma GCC unroll 4
          for (int64_t j = 0; j < columns; ++j) out[j] = in[column_of[j] * step];
        }
        if (++row == rows) row = 0, ++plane;
      }
    });
  });
  return result;
}

// The same for images with packed channels last, where a pixel is a run.
Tensor pick_runs(const Tensor& input, Axis down, Axis across, bool exact) {
  const int64_t rows = down.new_length, columns = across.new_length, channels = input.size(1);
  const int64_t bytes = input.element_size(), pixel = channels * bytes;
  Tensor result = allocate({input.size(0), channels, rows, columns}, input.dtype(), kCPU,
                           MemoryFormat::ChannelsLast);
  const Tensor offsets =
      add(mul(unsqueeze(nearest_positions(down, exact), 1), across.old_length * pixel),
          nearest_positions(across, exact), pixel);
  Walk walk;
  walk.add({input.size(0), input.stride(0) * bytes, rows * columns * pixel, 0});
  walk.add({rows * columns, 0, pixel, 1});
  walk.add({channels, bytes, bytes, 0});
  walk.read(result.bytes(), input.bytes(), bytes, offsets.data_ptr<int64_t>());
  return result;
}

}  // namespace

Tensor resize_planes_nearest(const Tensor& input, int64_t rows, double row_step, int64_t columns,
                             double column_step, bool exact) {
  const Axis down(input, -2, rows, row_step), across(input, -1, columns, column_step);
  if (const int64_t step = even_step(input); step > 0 && !should_record(input))
    return pick_pixels(input, step, down, across, exact);
  if (input.dim() == 4 && has_packed_channels_last(input) && input.numel() > 0 &&
      !input.has(TensorImpl::kLazyBits | TensorImpl::kMeta) && !should_record(input)) {
    return pick_runs(input, down, across, exact);
  }
  // Whole rows are quicker to move than pixels, so pixels are picked where the rows are fewest.
  if (rows < down.old_length) {
    return resize_nearest(resize_nearest(input, -2, rows, row_step, exact), -1, columns,
                          column_step, exact);
  }
  return resize_nearest(resize_nearest(input, -1, columns, column_step, exact), -2, rows, row_step,
                        exact);
}

Tensor resize_nearest(const Tensor& input, int64_t dim, int64_t length, double step, bool exact) {
  const Axis axis(input, dim, length, step);
  dim = wrap_dim(dim, input.dim());
  if (input.numel() == 0 || input.is_meta()) return sum_of_taps(input, dim, length, nullptr);
  const Tensor positions = nearest_positions(axis, exact);
  const int64_t* places = positions.data_ptr<int64_t>();
  if (!should_record(input)) return select_slices(input, dim, positions);
  Recording node("UpsampleBackward0", input);
  Tensor result = select_slices(input, dim, positions);
  attach_taps(node, dim, axis.taps_for(1, [=](Taps& taps, int64_t i) { taps.add(places[i], 1); }),
              result);
  return result;
}

Tensor resize_filtered(const Tensor& input, int64_t dim, int64_t length, double step,
                       int64_t radius, bool align_corners, bool antialias) {
  const Axis axis(input, dim, length, step);
  const ScalarType dtype = input.dtype();
  if (dtype != kFloat && dtype != kDouble && dtype != kByte)
    fail_unsupported_dtype("interpolate", dtype);
  RL_CHECK(radius >= 1 && radius <= 2 + antialias, "interpolate: no filter has radius ", radius);
  const auto taps = [&]<class T>(T) {
    return antialias ? antialiased_taps<T>(axis, radius)
                     : plain_taps<T>(axis, radius, align_corners, dtype == kByte);
  };
  dim = wrap_dim(dim, input.dim());
  if (input.numel() == 0 || input.is_meta()) return sum_of_taps(input, dim, length, nullptr);
  const std::tuple key{axis.old_length, length, step, radius, align_corners, antialias, dtype};
  static auto& recent = *new RecentTables<std::remove_const_t<decltype(key)>, SharedTaps>;
  const double most_taps = 2 * radius * (antialias ? std::max(step, 1.0) : 1) + antialias;
  const int64_t bytes = Axis::within((16 * most_taps + 8) * length, INT32_MAX);
  return sum_of_taps(input, dim, length, recent.get(key, bytes, [&] {
    return dtype == kFloat ? taps(float{}) : taps(double{});
  }));
}

}  // namespace rushlight

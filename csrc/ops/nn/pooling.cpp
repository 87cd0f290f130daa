#include "generated/ops/pooling.h"

#include "autograd/record.h"
#include "core/dispatch.h"
#include "core/geometry.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/assembling.h"
#include "generated/ops/comparisons.h"
#include "generated/ops/copies.h"
#include "generated/ops/factories.h"
#include "generated/ops/indexed.h"
#include "generated/ops/sums.h"
#include "generated/ops/views.h"
#include "kernels/counts.h"
#include "kernels/pooling.h"
#include "kernels/slots.h"
#include "ops/elements.h"
#include "ops/nn/channels_last.h"
#include "ops/nn/flat_slopes.h"
#include "ops/reductions/reduction.h"
#include "ops/shaping/copy_elements.h"

namespace rushlight {
namespace {

constexpr TypeSet kPooledTypes = type_set(kLong) | kFloatTypes;
constexpr int kAxes = 3;
// In a window of this many elements, a new maximum is rare enough to branch on.
constexpr int64_t kLargeWindow = 128;

using kernels::kMostLanes;
using kernels::Pool;
using kernels::Span;

struct Axis {
  int64_t input = 1, output = 1;
  int64_t kernel = 1, stride = 1, padding = 0, dilation = 1;
};

// Signals count as images of one row.
bool is_batch_with_channels_last(const Tensor& input, int64_t rank) {
  if (input.dim() != rank + 2 || input.strides()[1] > input.strides().back()) return false;
  return is_like_channels_last(rank == 1 ? unsqueeze(alias(input), 2) : input);
}

// Windows over the last three dimensions, of which the first ones may be stand-ins of size 1.
struct Windows {
  const char* name;
  Dims input_shape, output_shape;
  Axis axes[kAxes];
  bool is_adaptive = false, counts_padding = false;
  int64_t divisor = 0;             // of every sum, or 0 for each window's count
  bool has_channels_last = false;  // in the results

  Windows(const char* operation, const Tensor& input, int64_t rank, bool needs_channels = true)
      : name(operation), input_shape(input.sizes()), output_shape(input.sizes()) {
    RL_CHECK(rank >= 1 && rank <= kAxes && (input.dim() == rank + 1 || input.dim() == rank + 2) &&
                 product(input.sizes().slice(input.dim() - rank - needs_channels)) > 0,
             name, rank, "d: expected channels and ", rank,
             " more dimensions, none empty, after an optional batch, but got shape ",
             input.sizes());
    for (int64_t d = 1; d <= rank; ++d) axes[kAxes - d].input = input.size(-d);
    has_channels_last = rank < 3 && is_batch_with_channels_last(input, rank);
  }

  void set_output(int64_t axis, int64_t size) {
    output_shape[output_shape.size() - kAxes + axis] = axes[axis].output = size;
  }
  int64_t input_plane() const { return axes[0].input * axes[1].input * axes[2].input; }
  int64_t output_plane() const { return axes[0].output * axes[1].output * axes[2].output; }
  int64_t planes() const { return product(input_shape) / input_plane(); }

  Span span(const Axis& axis, int64_t index) const {
    if (is_adaptive) {
      const int64_t begin = index * axis.input / axis.output;
      const int64_t end = ((index + 1) * axis.input + axis.output - 1) / axis.output;
      return {begin, end, end - begin};
    }
    int64_t begin = index * axis.stride - axis.padding;
    int64_t end = begin + (axis.kernel - 1) * axis.dilation + 1;
    if (end > axis.input + axis.padding) end = axis.input + axis.padding;
    const int64_t padded = end - begin;
    const bool is_whole = begin >= 0 && begin + (axis.kernel - 1) * axis.dilation < axis.input;
    if (begin < 0) begin += (axis.dilation - 1 - begin) / axis.dilation * axis.dilation;
    if (end > axis.input) end = axis.input;
    return {begin, end, counts_padding ? padded : end - begin, is_whole};
  }
};

// One window of one plane.
struct Window {
  const Axis* axes;
  int64_t plane_start;
  const Span &depth, &height, &width;
  IntArrayRef offsets;  // of the elements of any whole window from its first, or none

  // Calls `visit` with the index in the plane of each element.
  template <class Visit>
  RL_INLINE void each(const Visit& visit) const {
    if (RL_LIKELY(!offsets.empty())) {
      const int64_t first =
          (depth.begin * axes[1].input + height.begin) * axes[2].input + width.begin;
      for (const int64_t offset : offsets) visit(first + offset);
      return;
    }
    each_row([&](int64_t row) __attribute__((always_inline)) {
      for (int64_t w = width.begin; w < width.end; w += axes[2].dilation) visit(row + w);
    });
  }

  // The same for the start of each row of the plane that the window crosses.
  template <class Visit>
  RL_INLINE void each_row(const Visit& visit) const {
    for (int64_t d = depth.begin; d < depth.end; d += axes[0].dilation) {
      for (int64_t h = height.begin; h < height.end; h += axes[1].dilation)
        visit((d * axes[1].input + h) * axes[2].input);
    }
  }
  int64_t count() const { return depth.count * height.count * width.count; }
};

// Empty if no window can be whole.
Dims whole_window_offsets(const Windows& windows) {
  Span spans[kAxes];
  for (int i = 0; i < kAxes; ++i) {
    const Axis& axis = windows.axes[i];
    spans[i] = {0, (axis.kernel - 1) * axis.dilation + 1, axis.kernel};
    if (spans[i].end > axis.input) return {};
  }
  Dims offsets;
  Window{windows.axes, 0, spans[0], spans[1], spans[2], {}}.each(
      [&](int64_t index) { offsets.push_back(index); });
  return offsets;
}

struct Spans {
  SmallVector<Span, 16> along[kAxes];

  explicit Spans(const Windows& windows) {
    run_serially(windows.output_plane(), [&] {
      for (int axis = 0; axis < kAxes; ++axis) {
        along[axis].reserve(windows.axes[axis].output);
        for (int64_t i = 0; i < windows.axes[axis].output; ++i)
          along[axis].push_back(windows.span(windows.axes[axis], i));
      }
    });
  }
};

// Calls `body(output_index, window)`. One thread does the whole of a plane.
template <class Body>
void for_each_window(const Windows& windows, const Body& body) {
  if (product(windows.output_shape) == 0) return;
  const Spans all(windows);
  const auto& spans = all.along;
  const Dims offsets = whole_window_offsets(windows);
  const int64_t grain = grain_for(4 * (windows.input_plane() + windows.output_plane()));
  parallel_for(0, windows.planes(), grain, [&](int64_t first, int64_t last) {
    // A local copy cannot be changed by the stores, and so stays in registers.
    const Axis axes[kAxes] = {windows.axes[0], windows.axes[1], windows.axes[2]};
    const int64_t plane_size = windows.input_plane();
    const IntArrayRef whole = offsets;
    for (int64_t plane = first, at = first * windows.output_plane(); plane < last; ++plane) {
      for (const Span& depth : spans[0]) {
        for (const Span& height : spans[1]) {
          for (const Span& width : spans[2]) {
            const bool is_whole = depth.is_whole & height.is_whole & width.is_whole;
            body(at++, Window{axes, plane * plane_size, depth, height, width,
                              is_whole ? whole : IntArrayRef()});
          }
        }
      }
    }
  });
}

Windows sliding(const char* name, const Tensor& input, int64_t rank, IntArrayRef kernel,
                OptionalIntArrayRef stride, IntArrayRef padding, IntArrayRef dilation,
                bool ceil_mode) {
  Windows windows(name, input, rank);
  for (int64_t d = 0; d < rank; ++d) {
    const auto read = [&](IntArrayRef values, const char* what, int64_t least) {
      RL_CHECK(values.size() == 1 || values.size() == rank, name, rank, "d: ", what,
               " must be one int or ", rank, ", but got ", values);
      const int64_t value = values[values.size() == 1 ? 0 : d];
      RL_CHECK(value >= least && value <= INT32_MAX, name, rank, "d: ", what, " must be from ",
               least, " to ", INT32_MAX, ", but got ", values);
      return value;
    };
    Axis& axis = windows.axes[kAxes - rank + d];
    axis.kernel = read(kernel, "kernel_size", 1);
    axis.stride = stride && !stride->empty() ? read(*stride, "stride", 1) : axis.kernel;
    axis.padding = read(padding, "padding", 0);
    axis.dilation = read(dilation, "dilation", 1);
    RL_CHECK(axis.padding <= axis.kernel / 2, name, rank, "d: padding ", padding,
             " must be at most half of kernel_size ", kernel);
    const int64_t room = axis.input + 2 * axis.padding - (axis.kernel - 1) * axis.dilation - 1 +
                         (ceil_mode ? axis.stride - 1 : 0);
    RL_CHECK(room >= 0, name, rank, "d: an input of shape ", input.sizes(),
             " is too small for kernel_size ", kernel, " with dilation ", dilation);
    const int64_t last = room / axis.stride;
    // A window may not start in the padding at the end.
    windows.set_output(kAxes - rank + d, last + (last * axis.stride < axis.input + axis.padding));
  }
  return windows;
}

Windows adaptive(const char* name, const Tensor& input, int64_t rank, IntArrayRef output_size) {
  Windows windows(name, input, rank, false);
  RL_CHECK(output_size.size() == rank, name, rank, "d: output_size must be ", rank,
           " ints, but got ", output_size);
  for (int64_t d = 0; d < rank; ++d) windows.set_output(kAxes - rank + d, output_size[d]);
  checked_numel(windows.output_shape);
  windows.is_adaptive = true;
  return windows;
}

// The result in `dtype`, and with channels last if the windows keep them so.
Tensor laid_out(const Tensor& result, ScalarType dtype, const Windows& windows) {
  if (RL_LIKELY(!windows.has_channels_last)) return packed(result, dtype);
  Dims strides(result.dim(), 1);
  int64_t stride = result.size(1);
  for (int64_t d = result.dim() - 1; d > 1; stride *= result.size(d--)) strides[d] = stride;
  strides[0] = stride;
  Tensor copy = allocate_strided(result.sizes(), strides, dtype, result.device());
  copy_elements(copy, result);
  return copy;
}

ScalarType pooled_as(const Tensor& input, const char* name) {
  if (input.dtype() == kBool) fail_unsupported_dtype(name, kBool);
  return accumulator_of(input.dtype(), name);
}

// Whether there are enough channels of floats to give each a lane. The values are the same.
bool fills_lanes(const Windows& windows, const Tensor& input) {
  // A few large planes would need working memory of several times their size.
  const int64_t most = windows.planes() >= kMostLanes ? 1 << 24 : 1 << 21;
  return input.is_floating_point() && !input.is_meta() && windows.planes() >= 3 &&
         windows.output_plane() > 0 && windows.output_plane() < most - windows.input_plane();
}

// The values and, for maxima, their indices.
std::tuple<Tensor, Tensor> pool_in_lanes(const Windows& windows, const Tensor& input, Pool kind) {
  const ScalarType wide = pooled_as(input, windows.name);
  const bool is_interleaved =
      windows.has_channels_last && wide == input.dtype() && has_packed_channels_last(input);
  const Tensor source = is_interleaved ? input : packed(input, wide);
  const Dims& shape = kind == Pool::Spread ? windows.input_shape : windows.output_shape;
  const MemoryFormat format =
      is_interleaved ? suggest_memory_format(input) : MemoryFormat::Contiguous;
  const Tensor values = allocate(shape, wide, kCPU, format);
  const Tensor indices = kind == Pool::Maximum ? allocate(shape, kLong, kCPU, format) : Tensor();
  const Spans spans(windows);
  kernels::Pooling job{kind,
                       wide,
                       {},
                       windows.divisor,
                       source.bytes(),
                       values.bytes(),
                       indices.defined() ? indices.data_ptr<int64_t>() : nullptr};
  for (int i = 0; i < kAxes; ++i) {
    const Axis& axis = windows.axes[i];
    job.axes[i] = {spans.along[i].data(), axis.input, axis.output, axis.dilation};
  }
  const int64_t work = windows.input_plane() + 3 * windows.output_plane();
  if (is_interleaved) {
    constexpr int64_t kBand = 64;
    if (kind == Pool::Spread) zero_elements(values);
    const int64_t channels = shape[1], bands = pieces_of(channels, kBand);
    parallel_for(0, shape[0] * bands, grain_for(kBand * work), [&](int64_t first, int64_t last) {
      for (int64_t at = first; at < last; ++at) {
        const int64_t channel = at % bands * kBand;
        kernels::pool_channels(job, at / bands, channels, channel,
                               smaller(channel + kBand, channels));
      }
    });
    return {values, indices};
  }
  const int64_t planes = windows.planes();
  parallel_for(0, pieces_of(planes, kMostLanes), grain_for(kMostLanes * work / 2),
               [&](int64_t first, int64_t last) {
                 kernels::Slots slots(work);
                 kernels::pool_planes(job, kMostLanes * first, smaller(kMostLanes * last, planes),
                                      slots.data());
               });
  return {laid_out(values, input.dtype(), windows),
          indices.defined() ? laid_out(indices, kLong, windows) : indices};
}

// A window that dilation has left wholly in the padding gives the least value, and index -1.
std::tuple<Tensor, Tensor> greatest(const Windows& windows, const Tensor& input) {
  if (fills_lanes(windows, input)) return pool_in_lanes(windows, input, Pool::Maximum);
  const Tensor source = packed(input, pooled_as(input, windows.name));
  const Tensor values = allocate(windows.output_shape, source.dtype(), source.device());
  const Tensor indices = allocate(windows.output_shape, kLong, source.device());
  dispatch<kPooledTypes>(source.dtype(), windows.name, [&]<class T>() {
    if (source.is_meta()) return;
    T least;
    if constexpr (std::is_floating_point_v<T>) least = -__builtin_inff();
    else least = input.dtype() == kByte ? 0 : INT64_MIN >> (64 - 8 * input.element_size());
    const T* in = source.data_ptr<T>();
    T* out = values.data_ptr<T>();
    int64_t* places = indices.data_ptr<int64_t>();
    for_each_window(windows, [=](int64_t at, const Window& window) {
      const T* plane = in + window.plane_start;
      T best = least;
      int64_t place = -1;
      bool has_nan = false;
      if (window.count() >= kLargeWindow) {
        window.each([&](int64_t index) {
          const T x = plane[index];
          if (RL_LIKELY(x <= best && place >= 0)) return;
          if (x != x) has_nan = true;
          else best = x, place = index;
        });
      } else {
        window.each([&](int64_t index) {
          const T x = plane[index];
          // Arithmetic, since a branch on which is greater is mispredicted half of the time.
          const T higher = x > best ? x : best;
          place += (index - place) & -static_cast<int64_t>((higher > best) | (place < 0));
          best = higher;
          has_nan |= x != x;
        });
      }
      if (RL_UNLIKELY(has_nan)) {
        window.each([&](int64_t index) {
          if (plane[index] != plane[index]) best = plane[place = index];
        });
      }
      out[at] = best;
      places[at] = place;
    });
  });
  return {laid_out(values, input.dtype(), windows), laid_out(indices, kLong, windows)};
}

std::tuple<Tensor, Tensor> record_greatest(const Windows& windows, const Tensor& input) {
  if (!should_record(input)) return greatest(windows, input);
  Recording node("MaxPoolBackward0", input);
  auto pooled = greatest(windows, input);
  node.save(0, std::get<1>(pooled));
  const bool may_be_empty =
      windows.axes[0].dilation > 1 || windows.axes[1].dilation > 1 || windows.axes[2].dilation > 1;
  node.set_backward([planes = windows.planes(), inputs = windows.input_plane(),
                     outputs = windows.output_plane(), may_be_empty](Backward& backward) {
    Tensor grad = reshape(backward.grad(), {planes, outputs});
    Tensor indices = reshape(backward.saved(0), {planes, outputs});
    if (may_be_empty) {
      const Tensor is_empty = lt(indices, 0);
      grad = where(is_empty, 0, grad), indices = where(is_empty, 0, indices);
    }
    const Tensor spread = zeros({planes, inputs}, grad.options());
    scatter_add_(spread, 1, indices, grad);
    backward.set(0, tied_to_input(backward, view(spread, backward.input(0).sizes)));
  });
  node.attach(std::get<0>(pooled));
  return pooled;
}

// The means of the windows or, if `transposed`, the adjoint of that map.
Tensor means_of(const Windows& windows, const Tensor& input, bool transposed) {
  if (windows.is_adaptive && windows.output_plane() == 1 && !windows.has_channels_last &&
      input.is_floating_point() && input.numel() > 0) {
    const int64_t pixels = windows.input_plane();
    const Tensor planes = reshape(input, {windows.planes(), transposed ? 1 : pixels});
    const Tensor result = transposed ? contiguous(expand(true_divide(planes, pixels), {-1, pixels}))
                                     : mean(planes, IntArrayRef{1}, false);
    const Dims& shape = transposed ? windows.input_shape : windows.output_shape;
    return alias(result, shape, contiguous_strides(shape), 0);
  }
  if (fills_lanes(windows, input))
    return std::get<0>(pool_in_lanes(windows, input, transposed ? Pool::Spread : Pool::Mean));
  const Tensor source = packed(input, pooled_as(input, windows.name));
  Tensor result = allocate(transposed ? windows.input_shape : windows.output_shape, source.dtype(),
                           source.device());
  if (transposed) zero_elements(result);
  dispatch<kPooledTypes>(source.dtype(), windows.name, [&]<class T>() {
    if (source.is_meta()) return;
    const T* in = source.data_ptr<T>();
    T* out = result.data_ptr<T>();
    for_each_window(windows, [=, fixed = windows.divisor](int64_t at, const Window& window) {
      const int64_t divisor = fixed ? fixed : window.count();
      if (transposed) {
        const T share = in[at] / static_cast<T>(divisor);
        T* const plane = out + window.plane_start;
        const int64_t begin = window.width.begin, length = window.width.end - begin;
        if (length < 8) return window.each([&](int64_t index) { plane[index] += share; });
        return window.each_row(
            [&](int64_t row) { add_to_each(plane + row + begin, length, share); });
      }
      std::conditional_t<std::is_integral_v<T>, int64_t, double> total = 0;
      window.each([&](int64_t index) { total += in[window.plane_start + index]; });
      // The least integer over -1 would trap.
      out[at] = static_cast<T>(divisor == -1 ? -total : total / divisor);
    });
  });
  return laid_out(result, input.dtype(), windows);
}

Tensor average(const Windows& windows, const Tensor& input, bool transposed) {
  if (!should_record(input)) return means_of(windows, input, transposed);
  Recording node("AvgPoolBackward0", input);
  Tensor result = means_of(windows, input, transposed);
  node.set_backward([windows, transposed](Backward& backward) {
    Tensor gradient = average(windows, backward.grad(), !transposed);
    backward.set(0,
                 transposed ? std::move(gradient) : tied_to_input(backward, std::move(gradient)));
  });
  node.attach(result);
  return result;
}

}  // namespace

std::tuple<Tensor, Tensor> max_pool(const Tensor& input, int64_t rank, IntArrayRef kernel_size,
                                    OptionalIntArrayRef stride, IntArrayRef padding,
                                    IntArrayRef dilation, bool ceil_mode) {
  Windows windows =
      sliding("max_pool", input, rank, kernel_size, stride, padding, dilation, ceil_mode);
  // As in PyTorch: unlike other pools, it keeps a volume's layout, and a signal's only in training.
  windows.has_channels_last =
      (rank > 1 || should_record(input)) && is_batch_with_channels_last(input, rank);
  return record_greatest(windows, input);
}

Tensor avg_pool(const Tensor& input, int64_t rank, IntArrayRef kernel_size,
                OptionalIntArrayRef stride, IntArrayRef padding, bool ceil_mode,
                bool count_include_pad, std::optional<int64_t> divisor_override) {
  RL_CHECK(divisor_override != 0, "avg_pool", rank, "d: divisor_override cannot be zero");
  Windows windows = sliding("avg_pool", input, rank, kernel_size, stride, padding, 1, ceil_mode);
  int64_t area = 1;
  for (const Axis& axis : windows.axes) {
    RL_CHECK(!__builtin_mul_overflow(area, axis.kernel, &area), "avg_pool", rank, "d: kernel_size ",
             kernel_size, " has too many elements to count");
  }
  windows.counts_padding = count_include_pad;
  windows.divisor = divisor_override.value_or(0);
  return average(windows, input, false);
}

std::tuple<Tensor, Tensor> adaptive_max_pool(const Tensor& input, int64_t rank,
                                             IntArrayRef output_size) {
  return record_greatest(adaptive("adaptive_max_pool", input, rank, output_size), input);
}

Tensor adaptive_avg_pool(const Tensor& input, int64_t rank, IntArrayRef output_size) {
  if (is_integral(input.dtype())) fail_unsupported_dtype("adaptive_avg_pool", input.dtype());
  return average(adaptive("adaptive_avg_pool", input, rank, output_size), input, false);
}

}  // namespace rushlight

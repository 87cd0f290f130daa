#include "ops/nn/convolution_forms.h"

#include <cmath>
#include <numeric>

#include "core/dispatch.h"
#include "core/empty.h"
#include "core/geometry.h"
#include "core/parallel.h"
#include "core/tasks.h"
#include "generated/ops/copies.h"
#include "generated/ops/views.h"
#include "kernels/convolutions.h"
#include "kernels/counts.h"
#include "kernels/large_products.h"
#include "ops/linalg/matrices.h"
#include "ops/shaping/copy_elements.h"

namespace rushlight {
namespace {

using Axis = Patches::Axis;
constexpr MemoryFormat kContiguous = MemoryFormat::Contiguous;

int64_t reach_of(const Axis& axis) { return (axis.positions - 1) * axis.stride + axis.span(); }

// A batch, or a weight, as a matrix with a row for each pixel and a column for each channel.
AnyMatrix by_pixels(const Tensor& dense, bool channels_last, int64_t sample, int64_t channel) {
  const int64_t channels = dense.size(1), pixels = product(dense.sizes().slice(2));
  const int64_t start = sample * channels * pixels + channel * (channels_last ? 1 : pixels);
  char* data = dense.bytes() + start * dense.element_size();
  if (channels_last) return {data, dense.dtype(), channels, 1};
  return {data, dense.dtype(), 1, pixels, pixels, channels * pixels};
}

// The matrix of patches, without making it: tap `j` of response `i` is at `positions[i] + taps[j]`.
class GatheredPatches {
 public:
  GatheredPatches(const Convolution& convolution, const Tensor& images, MemoryFormat format,
                  bool channels_inside_taps)
      : images_(padded(convolution, images, format)),
        positions_(convolution.samples * convolution.patches.positions() * sizeof(int64_t)),
        taps_(convolution.channels * convolution.patches.taps() * sizeof(int64_t)) {
    const Patches& patches = convolution.patches;
    int64_t steps[3] = {};
    for (int64_t d = 0; d < patches.rank; ++d) steps[3 - patches.rank + d] = images_.stride(2 + d);
    const auto& [z, y, x] = patches.axes;
    list(positions_, {{convolution.samples, images_.stride(0)},
                      {z.positions, z.stride * steps[0]},
                      {y.positions, y.stride * steps[1]},
                      {x.positions, x.stride * steps[2]}});
    const Level channels = {convolution.channels, images_.stride(1)};
    const Level deep = {z.kernel, z.dilation * steps[0]}, down = {y.kernel, y.dilation * steps[1]},
                across = {x.kernel, x.dilation * steps[2]};
    if (channels_inside_taps) list(taps_, {deep, down, across, channels});
    else list(taps_, {channels, deep, down, across});
  }

  AnyMatrix from_channel(int64_t channel) const {
    return {images_.bytes() + channel * images_.stride(1) * images_.element_size(),
            images_.dtype()};
  }
  const int64_t* positions() const { return static_cast<const int64_t*>(positions_.data()); }
  const int64_t* taps() const { return static_cast<const int64_t*>(taps_.data()); }

 private:
  struct Level {
    int64_t count, step;
  };

  static void list(const Workspace& table, const Level (&levels)[4]) {
    int64_t* offsets = static_cast<int64_t*>(table.data());
    offsets[0] = 0;
    for (int64_t d = 3, length = 1; d >= 0; length *= levels[d--].count) {
      const int64_t step = levels[d].step;
      for (int64_t i = length, end = length * levels[d].count; i < end; ++i)
        offsets[i] = offsets[i - length] + step;
    }
  }

  // The images from the first tap of the first response on.
  static Tensor padded(const Convolution& convolution, const Tensor& images, MemoryFormat format) {
    const Patches& patches = convolution.patches;
    Dims shape(images.sizes());
    Tensor source = images;
    bool is_inside = true;
    for (int64_t d = 0; d < patches.rank; ++d) {
      const Axis& axis = patches.axis(d);
      shape[2 + d] = reach_of(axis);
      const int64_t end = shape[2 + d] - axis.padding;
      is_inside &= axis.padding <= 0 && end <= axis.image;
      if (axis.padding < 0 || end < axis.image)
        source = slice(source, 2 + d, axis.padding < 0 ? -axis.padding : 0, end > 0 ? end : 0, 1);
    }
    if (is_inside) return source;
    const Tensor result = allocate(shape, images.dtype(), images.device(), format);
    zero_elements(result);
    if (source.numel() == 0) return result;
    Tensor inside = result;
    for (int64_t d = 0; d < patches.rank; ++d) {
      const int64_t padding = patches.axis(d).padding;
      inside = narrow(inside, 2 + d, padding > 0 ? padding : 0, source.size(2 + d));
    }
    copy_elements(inside, source);
    return result;
  }

  const Tensor images_;
  const Workspace positions_, taps_;
};

// The products are described first, while this thread holds the GIL.
template <class Describe>
void multiply_each(int64_t count, const Describe& describe) {
  SmallVector<LargeProduct, 2> products;
  for (int64_t i = 0; i < count; ++i) products.push_back(describe(i));
  share_jobs(count, products[0].work(), [&](int64_t i) { kernels::multiply_large(products[i]); });
}

DenseConvolution describe(const Convolution& c, const Tensor& images, const Tensor& weight,
                          const Tensor& responses, const Tensor& bias, bool channels_last) {
  return {images.dtype(),    c.patches,
          c.samples,         c.groups,
          c.channels,        c.filters,
          images.bytes(),    weight.bytes(),
          responses.bytes(), bias.defined() ? bias.bytes() : nullptr,
          channels_last,     !weight.is_contiguous()};
}

// Whether neighbouring responses fill the lanes better than a group's filters would.
bool suits_planes(const Convolution& c) {
  const Axis& across = c.patches.axes[2];
  return across.stride <= 8 && c.filters < 12 && across.positions >= c.filters;
}

// Sums of whole numbers are exact when formed directly, and a zero in a mask keeps a response free
// of that pixel. Winograd's form has neither property, so the first filter is searched for both.
bool suits_winograd(const Convolution& c, const Tensor& weight) {
  const auto& [z, y, x] = c.patches.axes;
  const auto is_plain = [](const Axis& a) {
    return a.kernel == 3 && a.stride == 1 && a.dilation == 1;
  };
  if (weight.dtype() != kFloat || c.patches.rank != 2 || !is_plain(y) || !is_plain(x)) return false;
  const int64_t tiles = pieces_of(y.positions, 4) * pieces_of(x.positions, 4);
  if (c.channels < 16 || c.filters < 16 || c.samples * tiles < 8 ||
      c.patches.positions() < 8 * tiles)
    return false;
  const float* taps = elements_of<float>(weight);
  for (int64_t i = 0; i < 9 * c.channels; ++i) {
    if (!(std::abs(taps[i]) < 0x1p23f) || taps[i] == static_cast<int32_t>(taps[i])) return false;
  }
  return true;
}

// A kernel of one tap needs no table. Without padding, its stride is a view of the images.
bool has_one_tap(const Patches& patches) {
  for (const Axis& a : patches.axes) {
    if (a.kernel != 1 || a.padding != 0 || a.positions != pieces_of(a.image, a.stride))
      return false;
  }
  return true;
}

Tensor at_strides(const Patches& patches, Tensor images) {
  for (int64_t d = 0; d < patches.rank; ++d) {
    const Axis& axis = patches.axis(d);
    if (axis.stride > 1) images = slice(images, 2 + d, 0, axis.image, axis.stride);
  }
  return images;
}

AnyMatrix without_runs(AnyMatrix matrix) {
  return {matrix.data, matrix.dtype, matrix.row_step, matrix.column_step};
}

// The responses as patches times filters.
void multiply_patches(const Convolution& c, const Tensor& responses, MemoryFormat format,
                      const Tensor& images, const Tensor& weight, const Tensor& bias) {
  const bool channels_last = format != kContiguous;
  const int64_t positions = c.patches.positions(), depth = c.channels * c.patches.taps();
  const int64_t size = weight.element_size();
  const auto product_for = [&](int64_t group, int64_t sample, int64_t rows, const AnyMatrix& left) {
    const int64_t filter = group * c.filters;
    return LargeProduct{
        rows,
        c.filters,
        depth,
        left,
        {weight.bytes() + filter * depth * size, weight.dtype(), 1, depth},
        by_pixels(responses, channels_last, sample, filter),
        {bias.defined() ? bias.bytes() + filter * size : nullptr, weight.dtype(), 0, 1}};
  };
  if (has_one_tap(c.patches) && (channels_last || positions >= 64 || c.samples == 1)) {
    const Tensor dense = contiguous(at_strides(c.patches, images), format);
    const int64_t parts = channels_last ? 1 : c.samples;
    return multiply_each(parts * c.groups, [&](int64_t i) {
      const int64_t group = i % c.groups, sample = i / c.groups;
      LargeProduct product =
          product_for(group, sample, c.samples / parts * positions,
                      without_runs(by_pixels(dense, channels_last, sample, group * c.channels)));
      product.result = without_runs(product.result);
      return product;
    });
  }
  const GatheredPatches patches(c, images, format, !weight.is_contiguous());
  multiply_each(c.groups, [&](int64_t group) {
    LargeProduct product =
        product_for(group, 0, c.samples * positions, patches.from_channel(group * c.channels));
    product.row_offsets = patches.positions();
    product.depth_offsets = patches.taps();
    return product;
  });
}

// The taps of a kernel that reach the pixels `phase + stride * i` of an image. Taken backwards,
// they are a convolution of the responses, without stride.
struct Phase {
  Axis axis;
  int64_t last_tap = 0, tap_step;

  Phase(const Axis& whole, int64_t phase)
      : tap_step(whole.stride / std::gcd(whole.stride, whole.dilation)) {
    const auto lag = [&](int64_t tap) { return tap * whole.dilation - whole.padding - phase; };
    int64_t count = 0;
    for (int64_t tap = 0; tap < whole.kernel; ++tap) {
      if (lag(tap) % whole.stride == 0) last_tap = tap, ++count;
    }
    axis = {whole.positions,
            count,
            pieces_of(whole.image - phase, whole.stride),
            1,
            whole.dilation * tap_step / whole.stride,
            lag(last_tap) / whole.stride};
  }
};

// The weight of that convolution, in which channels and filters have changed places.
Tensor mirrored_weight(const Convolution& c, const Convolution& mirror, const Phase (&phases)[3],
                       const Tensor& weight) {
  const auto& [z, y, x] = phases;
  const int64_t taps = mirror.patches.taps();
  SmallVector<int64_t, 64> sources;
  int64_t steps[3] = {};
  for (int64_t d = 0; d < c.patches.rank; ++d) steps[3 - c.patches.rank + d] = weight.stride(2 + d);
  for (int64_t i = 0; i < z.axis.kernel; ++i) {
    for (int64_t j = 0; j < y.axis.kernel; ++j) {
      for (int64_t k = 0; k < x.axis.kernel; ++k) {
        sources.push_back((z.last_tap - i * z.tap_step) * steps[0] +
                          (y.last_tap - j * y.tap_step) * steps[1] +
                          (x.last_tap - k * x.tap_step) * steps[2]);
      }
    }
  }
  const Tensor result = allocate(mirror.shape_of(kWeight), weight.dtype());
  const int64_t filter_step = weight.stride(0), channel_step = weight.stride(1);
  dispatch<kFloatTypes>(weight.dtype(), c.name, [&]<class T>() {
    const T* from = elements_of<T>(weight);
    T* to = elements_of<T>(result);
    const int64_t* source = sources.data();
    const int64_t filters = c.filters, channels = c.channels;
    parallel_for(
        0, c.groups * channels, grain_for(filters * taps), [=](int64_t first, int64_t last) {
          // A few filters at a time, whose lines stay in cache from one channel to the next.
          for (int64_t start = 0; start < filters; start += 8) {
            for (int64_t row = first; row < last; ++row) {
              const T* own =
                  from + row / channels * filters * filter_step + row % channels * channel_step;
              for (int64_t f = start; f < smaller(start + 8, filters); ++f) {
                for (int64_t tap = 0; tap < taps; ++tap)
                  to[(row * filters + f) * taps + tap] = own[f * filter_step + source[tap]];
              }
            }
          }
        });
  });
  return result;
}

}  // namespace

Dims Convolution::shape_of(Role role) const {
  Dims shape = role == kWeight ? Dims{groups * filters, channels}
                               : Dims{samples, groups * (role == kImages ? channels : filters)};
  for (int64_t d = 0; d < patches.rank; ++d) {
    const Axis& axis = patches.axis(d);
    shape.push_back(role == kImages ? axis.image : role == kWeight ? axis.kernel : axis.positions);
  }
  return shape;
}

MemoryFormat format_of(const Tensor& tensor) {
  return tensor.is_contiguous() ? kContiguous : suggest_memory_format(tensor);
}

Tensor trim_taps(Convolution& convolution, Tensor weight) {
  for (int64_t d = 0; d < convolution.patches.rank; ++d) {
    Axis& axis = convolution.patches.axis(d);
    const int64_t short_of_image = axis.padding - (axis.positions - 1) * axis.stride;
    if (short_of_image <= 0 && axis.span() <= axis.padding + axis.image) continue;
    const int64_t first = short_of_image > 0 ? pieces_of(short_of_image, axis.dilation) : 0;
    const int64_t end = smaller(axis.kernel, pieces_of(axis.padding + axis.image, axis.dilation));
    if (first >= end) continue;
    axis.kernel = end - first;
    axis.padding -= first * axis.dilation;
    weight = slice(weight, 2 + d, first, end, 1);
  }
  return weight;
}

bool has_fast_form(const Convolution& convolution, Role wanted) {
  double padded = 1, phases = 1;
  for (const Axis& axis : convolution.patches.axes) {
    padded *= wanted == kImages ? axis.image + 1.0 * axis.span()
                                : (axis.positions - 1.0) * axis.stride + axis.span();
    phases *= axis.stride;
  }
  const Patches& patches = convolution.patches;
  const double used = patches.pixels() + 1.0 * patches.positions() * patches.taps();
  // Each phase rearranges the weight, which a few responses do not repay.
  const int64_t most_phases = convolution.samples * patches.positions() > 128 ? 16 : 1;
  return padded <= 4 * used + 256 && (wanted != kImages || phases <= most_phases);
}

void find_responses(const Convolution& c, const Tensor& responses, MemoryFormat format,
                    const Tensor& images, const Tensor& weight, const Tensor& bias) {
  const bool channels_last = format != kContiguous;
  if (channels_last && c.channels == 1 && c.filters == 1 && c.groups >= 8) {
    return kernels::convolve_pixels(
        describe(c, contiguous(images, format), contiguous(weight), responses, bias, true));
  }
  // A shallow product would spend its time on turning filters' lanes into planes.
  const bool is_shallow = !channels_last && c.channels * c.patches.taps() <= 32 &&
                          c.patches.axes[2].positions >= 12 && c.patches.axes[2].stride <= 8;
  if ((suits_planes(c) || is_shallow) && !(has_one_tap(c.patches) && c.channels >= 8)) {
    const Tensor planes =
        channels_last ? allocate(responses.sizes(), responses.dtype()) : responses;
    kernels::convolve_planes(
        describe(c, contiguous(images), contiguous(weight), planes, bias, false));
    if (channels_last) copy_elements(responses, planes);
    return;
  }
  const Tensor filters = contiguous(weight, format_of(weight));
  if (suits_winograd(c, filters) &&
      kernels::convolve_by_winograd(
          describe(c, contiguous(images, format), filters, responses, bias, channels_last))) {
    return;
  }
  multiply_patches(c, responses, format, images, filters, bias);
}

void find_images(const Convolution& c, const Tensor& images, MemoryFormat format,
                 const Tensor& weight, const Tensor& responses, const Tensor& bias) {
  const auto& [z, y, x] = c.patches.axes;
  const int64_t count = z.stride * y.stride * x.stride, rank = c.patches.rank;
  const Tensor dense = contiguous(responses, format);
  for (int64_t index = 0; index < count; ++index) {
    const int64_t starts[] = {index / x.stride / y.stride, index / x.stride % y.stride,
                              index % x.stride};
    if (starts[0] >= z.image || starts[1] >= y.image || starts[2] >= x.image) continue;
    const Phase phases[] = {{z, starts[0]}, {y, starts[1]}, {x, starts[2]}};
    const Convolution mirror = {c.name,    {rank, {phases[0].axis, phases[1].axis, phases[2].axis}},
                                c.samples, c.groups,
                                c.filters, c.channels};
    Tensor target = images;
    for (int64_t d = 0; d < rank && count > 1; ++d)
      target =
          slice(target, 2 + d, starts[3 - rank + d], images.size(2 + d), c.patches.axis(d).stride);
    if (mirror.patches.taps() == 0) {
      Dims column = {c.groups * c.channels};
      for (int64_t d = 0; d < rank; ++d) column.push_back(1);
      if (bias.defined()) copy_elements(target, reshape(bias, column));
      else zero_elements(target);
      continue;
    }
    const Tensor part =
        count == 1 ? images : allocate(target.sizes(), images.dtype(), images.device(), format);
    find_responses(mirror, part, format, dense, mirrored_weight(c, mirror, phases, weight), bias);
    if (count > 1) copy_elements(target, part);
  }
}

void find_weight(const Convolution& c, const Tensor& weight, const Tensor& images,
                 const Tensor& responses) {
  if (suits_planes(c)) {
    return kernels::correlate_planes(
        describe(c, contiguous(images), weight, contiguous(responses), Tensor(), false));
  }
  const MemoryFormat format = format_of(responses);
  const Tensor slopes = contiguous(responses, format);
  const GatheredPatches patches(c, images, format_of(images), false);
  const int64_t depth = c.channels * c.patches.taps();
  multiply_each(c.groups, [&](int64_t group) {
    const int64_t filter = group * c.filters;
    return LargeProduct{
        depth,
        c.filters,
        c.samples * c.patches.positions(),
        patches.from_channel(group * c.channels),
        by_pixels(slopes, format != kContiguous, 0, filter),
        {weight.bytes() + filter * depth * weight.element_size(), weight.dtype(), 1, depth},
        {},
        1,
        patches.taps(),
        patches.positions()};
  });
}

}  // namespace rushlight

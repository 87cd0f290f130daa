// The geometry of patches, and `unfold` and `fold`.
#include "ops/nn/patches.h"

#include "autograd/record.h"
#include "core/dispatch.h"
#include "core/empty.h"
#include "core/geometry.h"
#include "core/parallel.h"
#include "generated/ops/convolution.h"
#include "generated/ops/copies.h"
#include "ops/linalg/matrices.h"
#include "ops/shaping/copy_elements.h"

namespace rushlight {
namespace {

// `unfold` if it `gathers`, else `fold`. Each is the other's derivative.
Tensor move_patches(const Tensor& input, const Patches& patches, bool gathers) {
  const ScalarType dtype = input.dtype();
  if (type_set(dtype) & (kHalfTypes | type_set(kBool))) {
    return to(move_patches(to(input, kFloat), patches, gathers), dtype);
  }
  if (should_record(input)) {
    Recording node(gathers ? "Im2ColBackward0" : "Col2ImBackward0", input);
    Tensor result = move_patches(input, patches, gathers);
    node.set_backward([patches, gathers](Backward& backward) {
      backward.set(0, move_patches(backward.grad(), patches, !gathers));
    });
    node.attach(result);
    return result;
  }
  const Tensor source = contiguous(input);
  const int64_t taps = patches.taps(), positions = patches.positions();
  Dims shape(leading_sizes(input, 2));
  if (gathers) shape.back() = checked_numel({shape.back(), taps}), shape.push_back(positions);
  else shape.append({input.size(-2) / taps, patches.axis(0).image, patches.axis(1).image});
  Tensor result = allocate(shape, dtype, source.device());
  if (!gathers) zero_elements(result);
  const Tensor &images = gathers ? source : result, &columns = gathers ? result : source;
  dispatch<kFloatTypes | kComplexTypes>(dtype, gathers ? "unfold" : "fold", [&]<class T>() {
    if (result.is_meta()) return;
    const int64_t planes = product(leading_sizes(images));
    parallel_for(0, planes, grain_for(taps * positions), [&](int64_t first, int64_t last) {
      // A few planes at a time stay in cache while every tap passes over them.
      for (int64_t plane = first; plane < last; plane += 8) {
        const int64_t count = last - plane < 8 ? last - plane : 8;
        T* image = elements_of<T>(images) + plane * patches.pixels();
        const Matrix<T> matrix = {elements_of<T>(columns) + plane * taps * positions, positions};
        if (gathers) gather_patches<T>(patches, image, count, 0, positions, matrix);
        else scatter_patches<T>(patches, image, count, 0, positions, matrix);
      }
    });
  });
  return result;
}

Dims as_pair(IntArrayRef values, const char* setting, const char* name) {
  return {setting_for_axis(values, 0, 2, 1, setting, name),
          setting_for_axis(values, 1, 2, 1, setting, name)};
}

}  // namespace

int64_t setting_for_axis(IntArrayRef values, int64_t d, int64_t rank, int64_t least,
                         const char* setting, const char* name) {
  RL_CHECK(values.size() == 1 || values.size() == rank, name, ": expected ", setting,
           " to be one integer or ", rank, " of them, but got ", values);
  const int64_t value = values[values.size() == 1 ? 0 : d];
  RL_CHECK(value >= least && value <= INT32_MAX, name, ": ", setting, " must be between ", least,
           " and ", INT32_MAX, ", but got ", values);
  return value;
}

Patches read_patches(IntArrayRef kernel, IntArrayRef stride, IntArrayRef padding,
                     IntArrayRef dilation, const char* name) {
  Patches patches = {kernel.size(), {}};
  for (int64_t d = 0; d < patches.rank; ++d) {
    Patches::Axis& axis = patches.axis(d);
    axis.kernel = setting_for_axis(kernel, d, patches.rank, 1, "the kernel size", name);
    axis.stride = setting_for_axis(stride, d, patches.rank, 1, "stride", name);
    axis.padding = setting_for_axis(padding, d, patches.rank, 0, "padding", name);
    axis.dilation = setting_for_axis(dilation, d, patches.rank, 1, "dilation", name);
  }
  return patches;
}

void fit_to_image(Patches& patches, IntArrayRef image, const char* name) {
  Dims positions;
  for (int64_t d = 0; d < patches.rank; ++d) {
    Patches::Axis& axis = patches.axis(d);
    axis.image = image[d];
    const int64_t padded = axis.image + 2 * axis.padding;
    RL_CHECK(padded >= axis.span(), name, ": Kernel size can't be greater than actual input size",
             ", but it spans ", axis.span(), " of ", padded, " in dimension ", d, " of ", image);
    axis.positions = (padded - axis.span()) / axis.stride + 1;
    positions.push_back(axis.positions);
  }
  checked_numel(positions);
}

Tensor im2col(const Tensor& input, IntArrayRef kernel_size, IntArrayRef dilation,
              IntArrayRef padding, IntArrayRef stride) {
  const char* name = "unfold";
  RL_CHECK(
      (input.dim() == 3 || input.dim() == 4) && product(input.sizes().slice(input.dim() - 3)) > 0,
      name, ": expected a 3D or 4D input that only its batch can make empty, but got shape ",
      input.sizes());
  Patches patches =
      read_patches(as_pair(kernel_size, "kernel_size", name), stride, padding, dilation, name);
  fit_to_image(patches, input.sizes().slice(input.dim() - 2), name);
  return move_patches(input, patches, true);
}

Tensor col2im(const Tensor& input, IntArrayRef output_size, IntArrayRef kernel_size,
              IntArrayRef dilation, IntArrayRef padding, IntArrayRef stride) {
  const char* name = "fold";
  Patches patches =
      read_patches(as_pair(kernel_size, "kernel_size", name), stride, padding, dilation, name);
  fit_to_image(patches, as_pair(output_size, "output_size", name), name);
  RL_CHECK((input.dim() == 2 || input.dim() == 3) && input.size(-2) > 0 &&
               input.size(-2) % patches.taps() == 0 && input.size(-1) == patches.positions(),
           name, ": expected a 2D or 3D input with a multiple of ", patches.taps(), " rows and ",
           patches.positions(), " columns, but got shape ", input.sizes());
  return move_patches(input, patches, false);
}

}  // namespace rushlight

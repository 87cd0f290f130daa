#include "kernels/grid_sample.h"

#include "generated/ops/warping.h"
#include "kernels/counts.h"
#include "ops/nn/layers.h"
#include "ops/reductions/reduction.h"
#include "ops/shaping/copy_elements.h"

namespace rushlight {
namespace {

using namespace kernels;

// By their numbers.
constexpr int kTapsOfMode[] = {2, 1, 4};

struct Modes {
  int64_t interpolation, padding;
  bool aligns_corners;
};

// The operands as the kernels take them.
class Sampling {
 public:
  Sampling(const Tensor& input, const Tensor& grid, Modes modes)
      : plane_(product(input.sizes().slice(2))),
        input_(packed(input, plane_ < 1 << 30 ? input.dtype() : kDouble)),
        grid_(packed(grid, input_.dtype())),
        job_{input_.dtype(), static_cast<int>(input.dim() - 2), kTapsOfMode[modes.interpolation],
             static_cast<Outside>(modes.padding), modes.aligns_corners} {
    for (int axis = 0; axis < job_.rank; ++axis) job_.sizes[axis] = input.size(-1 - axis);
    job_.channels = input.size(1), job_.plane = plane_;
    job_.points = product(grid.sizes().slice(1, job_.rank));
    job_.input = input_.bytes(), job_.grid = grid_.bytes();
  }

  void set_grad(const Tensor& grad) { job_.grad = (grad_ = packed(grad, job_.dtype)).bytes(); }

  Tensor samples(IntArrayRef shape) const {
    const Tensor result = allocate(shape, job_.dtype);
    if (result.numel() > 0)
      split(job_.points, job_.channels, result, RL_FOR_INSTRUCTION_SET(sample_points));
    return result;
  }

  Tensor grid_gradient() const {
    const Tensor result = allocate(grid_.sizes(), job_.dtype);
    split(job_.points, job_.channels, result, RL_FOR_INSTRUCTION_SET(sample_points_grid_gradient));
    return result;
  }

  // One thread adds up a whole channel, so the order of the sums is fixed.
  Tensor input_gradient() const {
    const Tensor result = allocate(input_.sizes(), job_.dtype);
    zero_elements(result);
    split(job_.channels, job_.points, result, RL_FOR_INSTRUCTION_SET(sample_points_input_gradient));
    return result;
  }

 private:
  using Kernel = void (*)(const GridSampling&, int64_t, int64_t, int64_t, char*);

  // Over `parts` in each image, each of which takes `samples` samples.
  void split(int64_t parts, int64_t samples, const Tensor& result, Kernel kernel) const {
    char* const data = result.bytes();
    const int64_t grain = grain_for((samples + 2) * job_.taps * job_.taps * 2);
    parallel_for(0, input_.size(0) * parts, grain, [&](int64_t first, int64_t last) {
      for (int64_t image = first / parts; first < last; first = ++image * parts)
        kernel(job_, image, first - image * parts, smaller(last - image * parts, parts), data);
    });
  }

  int64_t plane_;
  Tensor input_, grid_, grad_;
  GridSampling job_;
};

void differentiate(Backward& backward, Modes modes) {
  const Tensor input = backward.saved(0), grid = backward.saved(1);
  if (backward.creates_graph()) {
    return differentiate_decomposition(
        backward, "sample_at_points",
        {input, grid, modes.interpolation, modes.padding, modes.aligns_corners});
  }
  if (input.is_meta()) return set_gradients_on_meta(backward);
  Sampling sampling(input, grid, modes);
  sampling.set_grad(backward.grad());
  if (backward.needs(0)) backward.set(0, sampling.input_gradient());
  if (backward.needs(1)) backward.set(1, sampling.grid_gradient());
}

}  // namespace

Tensor sample_at_points(const Tensor& input, const Tensor& grid, int64_t interpolation_mode,
                        int64_t padding_mode, bool align_corners) {
  RL_CHECK(
      interpolation_mode >= 0 && interpolation_mode < 3 && padding_mode >= 0 && padding_mode < 3,
      "grid_sample: modes are numbered from 0 to 2, but got ", interpolation_mode, " and ",
      padding_mode);
  const int64_t rank = input.dim() - 2;
  RL_CHECK((rank == 2 || (rank == 3 && interpolation_mode != 2)) && grid.dim() == input.dim() &&
               grid.size(0) == input.size(0) && grid.size(-1) == rank &&
               product(input.sizes().slice(2)) > 0,
           "grid_sample: an input of shape ", input.sizes(),
           " cannot be sampled on a grid of shape ", grid.sizes());
  RL_CHECK(input.dtype() == grid.dtype() && is_single_or_double(input.dtype()),
           "grid_sample: expected float32 or float64 twice, but got ", input.dtype(), " and ",
           grid.dtype());
  const Modes modes{interpolation_mode, padding_mode, align_corners};
  Dims shape(input.sizes().slice(0, 2));
  shape.append(grid.sizes().slice(1, rank));
  const auto compute = [&] {
    if (input.is_meta()) return allocate(shape, input.dtype(), kMeta);
    return packed(Sampling(input, grid, modes).samples(shape), input.dtype());
  };
  if (!should_record(input, grid)) return compute();
  Recording node(rank == 2 ? "GridSampler2DBackward0" : "GridSampler3DBackward0", input, grid);
  node.save(0, input);
  node.save(1, grid);
  Tensor result = compute();
  node.set_backward([modes](Backward& backward) { differentiate(backward, modes); });
  node.attach(result);
  return result;
}

}  // namespace rushlight

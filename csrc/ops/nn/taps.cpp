#include "ops/nn/taps.h"

#include <algorithm>

#include "autograd/record.h"
#include "core/geometry.h"
#include "generated/ops/assembling.h"
#include "kernels/counts.h"
#include "kernels/resample.h"
#include "kernels/slots.h"
#include "ops/nn/channels_last.h"
#include "ops/reductions/reduction.h"

namespace rushlight {
namespace {

using kernels::kMostLanes;

// Slabs share vectors if there are this many, and their slices are narrower than this.
constexpr int64_t kFewestSlabs = 4, kNarrowSlice = 8;

Taps transposed(const Taps& taps, int64_t columns) {
  Taps result{std::vector<int64_t>(columns + 2), taps.positions, taps.weights};
  for (const int64_t position : taps.positions) ++result.starts[position + 2];
  for (int64_t i = 2; i < columns + 2; ++i) result.starts[i] += result.starts[i - 1];
  for (size_t row = 0; row + 1 < taps.starts.size(); ++row) {
    for (int64_t k = taps.starts[row]; k < taps.starts[row + 1]; ++k) {
      const int64_t place = result.starts[taps.positions[k] + 1]++;
      result.positions[place] = row, result.weights[place] = taps.weights[k];
    }
  }
  result.starts.pop_back();
  return result;
}

// As many fractional bits as leave every weight in 16, which is how PyTorch and Pillow round.
int to_fixed_point(const std::vector<double>& weights, std::vector<int32_t>& whole) {
  const double largest = *std::max_element(weights.begin(), weights.end());
  int bits = 0;
  while (bits < 22 && 0.5 + largest * (2 << bits) < 1 << 15) ++bits;
  whole.reserve(weights.size());
  for (const double weight : weights)
    whole.push_back(static_cast<int32_t>(weight * (1 << bits) + (weight < 0 ? -0.5 : 0.5)));
  return bits;
}

void run(kernels::Resampling job, int64_t slabs, const Taps& taps) {
  std::vector<float> singles;
  std::vector<int32_t> whole;
  const void* weights = taps.weights.data();
  if (job.dtype == kFloat) {
    singles.assign(taps.weights.begin(), taps.weights.end());
    weights = singles.data();
  } else if (job.dtype == kByte) {
    job.fraction_bits = to_fixed_point(taps.weights, whole);
    weights = whole.data();
  }
  job.starts = taps.starts.data(), job.positions = taps.positions.data();
  job.weights = static_cast<const char*>(weights);
  const int64_t work = (std::ssize(taps.positions) + job.new_length) * job.slice;
  if (slabs < kFewestSlabs || job.slice >= kNarrowSlice) {
    return parallel_for(0, slabs * job.new_length, grain_for(work / job.new_length / 2),
                        [&](int64_t at, int64_t end) { kernels::resample_slices(job, at, end); });
  }
  parallel_for(0, pieces_of(slabs, kMostLanes), grain_for(kMostLanes * work / 2),
               [&](int64_t first, int64_t last) {
                 kernels::Slots slots((job.old_length + job.new_length) * job.slice);
                 kernels::resample_slabs(job, kMostLanes * first, smaller(kMostLanes * last, slabs),
                                         slots.data());
               });
}

Tensor compute(const Tensor& input, int64_t dim, int64_t length, const Taps* taps) {
  const ScalarType wide = widen_half(input.dtype());
  const bool is_interleaved = dim > 1 && wide == input.dtype() && has_packed_channels_last(input);
  Dims sizes(input.sizes());
  sizes[dim] = length;
  const Tensor result =
      allocate(sizes, wide, input.device(),
               is_interleaved ? suggest_memory_format(input) : MemoryFormat::Contiguous);
  if (result.numel() > 0 && !result.is_meta()) {
    const Tensor source = is_interleaved ? input : packed(input, wide);
    const int64_t slice = product(input.sizes().slice(dim + 1)) * (is_interleaved ? sizes[1] : 1);
    kernels::Resampling job{to_real(wide), input.size(dim), length, slice << is_complex(wide)};
    job.input = source.bytes(), job.output = result.bytes();
    run(job, result.numel() / (length * slice), *taps);
  }
  return is_interleaved ? result : packed(result, input.dtype());
}

}  // namespace

Tensor sum_of_taps(const Tensor& input, int64_t dim, int64_t length, const SharedTaps& taps) {
  if (!should_record(input)) return compute(input, dim, length, taps.get());
  Recording node("UpsampleBackward0", input);
  Tensor result = compute(input, dim, length, taps.get());
  attach_taps(node, dim, taps, result);
  return result;
}

void attach_taps(Recording& node, int64_t dim, SharedTaps taps, Tensor& result) {
  node.set_backward([dim, taps = std::move(taps)](Backward& backward) {
    const int64_t length = backward.input(0).sizes[dim];
    const SharedTaps adjoint = taps ? std::make_shared<Taps>(transposed(*taps, length)) : nullptr;
    backward.set(0, sum_of_taps(backward.grad(), dim, length, adjoint));
  });
  node.attach(result);
}

Tensor spread_by_weights(const Tensor& input, int64_t dim, const Tensor& weights) {
  RL_CHECK(input.is_floating_point() && input.dim() > 0 && input.size(dim) == 1 &&
               weights.dim() == 1 && weights.numel() > 0,
           "spread_by_weights: expected one slice of floats and a vector, but got shapes ",
           input.sizes(), " and ", weights.sizes());
  RL_CHECK(!should_record(weights), "spread_by_weights is not differentiable in its weights");
  std::shared_ptr<Taps> taps;
  if (!input.is_meta()) {
    const Tensor values = packed(weights, kDouble);
    taps = std::make_shared<Taps>();
    for (const double weight : ArrayRef<double>(values.data_ptr<double>(), values.numel()))
      taps->add(0, weight), taps->end_row();
  }
  return sum_of_taps(input, wrap_dim(dim, input.dim()), weights.numel(), taps);
}

}  // namespace rushlight

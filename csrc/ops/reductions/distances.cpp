#include "generated/ops/distances.h"

#include "autograd/record.h"
#include "core/geometry.h"
#include "generated/ops/views.h"
#include "generated/ops/weighting.h"
#include "kernels/counts.h"
#include "kernels/distances.h"
#include "ops/reductions/reduction.h"
#include "ops/scratch.h"
#include "ops/shaping/copy_elements.h"

namespace rushlight {
namespace {

using kernels::kPointPadding;
using kernels::PointPairs;

// A kernel takes this many points, and as many of the others as stay in the cache.
constexpr int64_t kBandRows = 120, kBlockBytes = 128 << 10, kMostColumns = 1024;
constexpr int64_t kSummedColumns = 256;

int64_t padded(int64_t count) { return pieces_of(count, kPointPadding) * kPointPadding; }

IntArrayRef batch_of(const Tensor& points) { return points.sizes().slice(0, points.dim() - 2); }

Tensor over_batch(const Tensor& points, Dims shape) {
  shape.append(points.sizes().slice(points.dim() - 2));
  return expand(points, shape);
}

void check_points(const Tensor& own, const Tensor& others) {
  RL_CHECK(own.dim() >= 2 && others.dim() >= 2 && batch_of(own) == batch_of(others) &&
               own.size(-1) == others.size(-1),
           "cdist: the points of shapes ", own.sizes(), " and ", others.sizes(), " do not match");
  RL_CHECK(own.dtype() == others.dtype() && (own.dtype() == kFloat || own.dtype() == kDouble),
           "cdist: expected float32 or float64, but got ", own.dtype(), " and ", others.dtype());
}

// Calls `run(job, first_point)` for blocks that cover the pairs, which are not empty. The blocks of
// one point run in order on one thread if the kernel `sums` over them.
template <class Run>
void for_each_block(const Tensor& own, const Tensor& others, const Tensor& pairs, bool sums,
                    const Run& run) {
  const ScalarType dtype = own.dtype();
  const int64_t rows = own.size(-2), columns = others.size(-2), width = own.size(-1);
  const int64_t size = element_size(dtype), point = width * size;
  const int64_t fitting = padded(kBlockBytes / (padded(width + 1) * size) + 1);
  const int64_t block = smaller(sums ? kSummedColumns : smaller(fitting, kMostColumns), columns);
  const int64_t span = sums ? columns : block, spans = pieces_of(columns, span);
  const int64_t bands = pieces_of(rows, kBandRows), tasks = product(batch_of(own)) * bands * spans;
  const char *own_data = own.bytes(), *other_data = others.bytes();
  char* pair_data = pairs.bytes();
  const int64_t grain = grain_for(smaller(rows, kBandRows) * span * (1 + width / 8));
  parallel_for(0, tasks, grain, [&](int64_t first, int64_t last) {
    Scratch<char, 4096> scratch(padded(block) * (sums ? kPointPadding : width) * size);
    for (int64_t task = first; task < last; ++task) {
      const int64_t sample = task / spans / bands, row = task / spans % bands * kBandRows;
      const int64_t start = task % spans * span, at = sample * rows + row;
      for (int64_t column = start; column < smaller(start + span, columns); column += block) {
        run(PointPairs{dtype, smaller(kBandRows, rows - row), smaller(block, columns - column),
                       width, own_data + at * point,
                       other_data + (sample * columns + column) * point,
                       pair_data + (at * columns + column) * size, columns, scratch.data()},
            at);
      }
    }
  });
}

Tensor compute_distances(const Tensor& x1, const Tensor& x2) {
  const ScalarType dtype = x1.dtype();
  // The others fill the lanes of vectors, so they should be the many.
  if (x2.size(-2) < 16 && x1.size(-2) >= 64)
    return packed_copy(transpose(compute_distances(x2, x1), -1, -2), dtype);
  Dims shape(x1.sizes());
  shape.back() = x2.size(-2);
  Tensor result = allocate(shape, dtype, x1.device());
  if (result.numel() == 0 || result.is_meta()) return result;
  for_each_block(packed(x1, dtype), packed(x2, dtype), result, false,
                 [](const PointPairs& job, int64_t) { kernels::pair_distances(job); });
  return result;
}

}  // namespace

Tensor euclidean_distances(const Tensor& x1, const Tensor& x2) {
  if (x1.dim() >= 2 && x2.dim() >= 2 && batch_of(x1) != batch_of(x2)) {
    const Dims batch = broadcast_shapes(batch_of(x1), batch_of(x2), "cdist");
    return euclidean_distances(over_batch(x1, batch), over_batch(x2, batch));
  }
  check_points(x1, x2);
  if (!should_record(x1, x2)) return compute_distances(x1, x2);
  Recording node("CdistBackward0", x1, x2);
  node.save(0, x1);
  node.save(1, x2);
  Tensor result = compute_distances(x1, x2);
  node.set_backward([](Backward& backward) {
    const Tensor x1 = backward.saved(0), x2 = backward.saved(1);
    const Tensor weights = quotient_or_zero(backward.grad(), backward.saved(2));
    if (backward.needs(0)) backward.set(0, weighted_differences(weights, x1, x2));
    if (backward.needs(1))
      backward.set(1, weighted_differences(transpose(weights, -1, -2), x2, x1));
  });
  node.attach(result);
  node.save_output(2, result);
  return result;
}

Tensor native::weighted_differences(const Tensor& weights, const Tensor& own,
                                    const Tensor& others) {
  check_points(own, others);
  RL_CHECK(weights.dim() == own.dim() && batch_of(weights) == batch_of(own) &&
               weights.size(-2) == own.size(-2) && weights.size(-1) == others.size(-2),
           "cdist: a gradient of shape ", weights.sizes(), " does not fit points of shapes ",
           own.sizes(), " and ", others.sizes());
  const ScalarType dtype = own.dtype();
  Tensor result = allocate(own.sizes(), dtype, own.device());
  zero_elements(result);
  if (result.numel() == 0 || weights.numel() == 0 || result.is_meta()) return result;
  char* totals = result.bytes();
  const int64_t point = own.size(-1) * element_size(dtype);
  for_each_block(packed(own, dtype), packed(others, dtype), packed(weights, dtype), true,
                 [&](const PointPairs& job, int64_t first) {
                   kernels::add_weighted_differences(job, totals + first * point);
                 });
  return result;
}

}  // namespace rushlight

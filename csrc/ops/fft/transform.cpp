// The Fourier transform along one dimension.
#include <bit>

#include "autograd/record.h"
#include "core/dispatch.h"
#include "core/empty.h"
#include "core/parallel.h"
#include "generated/ops/copies.h"
#include "generated/ops/fourier.h"
#include "kernels/counts.h"
#include "kernels/fourier.h"
#include "kernels/slots.h"
#include "ops/fft/roots.h"
#include "ops/shaping/copy_elements.h"

namespace rushlight {
namespace {

using kernels::Form;

constexpr int64_t kLongest = int64_t{1} << 40;
// Lines get a lane each, unless they are too few to fill a vector or too long for the cache.
constexpr int64_t kFewestLines = 4, kShortestSplit = 64, kLongestInLanes = 2048;

// A linear map along `dim`. A tensor's line is cut, or padded with zeros, to suit its form.
struct Transform {
  int64_t dim, length;
  Form from, to;
  bool is_inverse;
  double scale;

  Transform adjoint() const { return {dim, length, to, from, !is_inverse, scale}; }
  // How many elements of a line of `size` take part.
  int64_t used(Form form, int64_t size) const {
    return smaller(form == Form::kReal || form == Form::kComplex ? length : length / 2 + 1, size);
  }
};

// The length of the transforms that compute one of `count`.
int64_t factored_length(int64_t count) {
  for (int64_t rest = count, radix; rest > 1; rest /= radix) {
    if ((radix = kernels::next_radix(rest)) <= kernels::kLargestRadix) continue;
    const int64_t least = 2 * count - 1, eighth = std::bit_ceil<uint64_t>(least) / 8;
    return eighth * (5 * eighth >= least ? 5 : 6 * eighth >= least ? 6 : 8);
  }
  return count;
}

// The width of the squarest matrix of `count` numbers, or 1 if lines are not to be split.
int64_t split_width(int64_t count, int64_t lines) {
  if (count < kShortestSplit || (lines >= kFewestLines && count <= kLongestInLanes)) return 1;
  auto width = static_cast<int64_t>(__builtin_sqrt(static_cast<double>(count)));
  while (count % width != 0) --width;
  return width;
}

// The other dimensions, with neighbours joined where both tensors allow. Steps count real numbers.
struct Batch {
  Dims sizes, from_steps, to_steps;

  Batch(const Tensor& from, const Tensor& to, int64_t dim) {
    for (int64_t d = 0; d < to.dim(); ++d) {
      int64_t size = to.sizes()[d];
      if (d == dim || size == 1) continue;
      const int64_t from_step = step_of(from, d), to_step = step_of(to, d);
      if (!sizes.empty() && from_steps.back() == size * from_step &&
          to_steps.back() == size * to_step) {
        size *= sizes.back();
        sizes.pop_back(), from_steps.pop_back(), to_steps.pop_back();
      }
      sizes.push_back(size), from_steps.push_back(from_step), to_steps.push_back(to_step);
    }
  }

  static int64_t step_of(const Tensor& tensor, int64_t dim) {
    return tensor.strides()[dim] << tensor.is_complex();
  }
};

// The result has `size` elements along the transform's dimension.
Tensor compute(const Transform& transform, const Tensor& input, int64_t size) {
  const int64_t length = transform.length, dim = transform.dim;
  const ScalarType real = to_real(input.dtype());
  Dims shape(input.sizes());
  shape[dim] = size;
  Tensor result =
      allocate(shape, transform.to == Form::kReal ? real : to_complex(real), input.device());
  if (result.numel() == 0 || result.is_meta()) return result;
  if (input.numel() == 0 || transform.used(transform.to, size) < size) zero_elements(result);
  if (input.numel() == 0) return result;
  RL_CHECK(length <= kLongest, "fft: the length ", length, " is too large");
  const Batch batch(input, result, dim);
  const auto lines_of = [&](const Tensor& tensor, Form form, const Dims& steps) {
    return kernels::FourierLines{tensor.bytes(), form, transform.used(form, tensor.sizes()[dim]),
                                 Batch::step_of(tensor, dim), steps.data()};
  };
  const bool halves =
      length % 2 == 0 && (transform.from == Form::kReal || transform.to == Form::kReal);
  const int64_t count = factored_length(length >> halves), lines = product(batch.sizes);
  const int64_t width = split_width(count, lines), height = count / width;
  const RootTable halving = halves ? roots_of_unity(real, length, length / 4 + 1) : nullptr;
  const RootTable columns = roots_of_unity(real, height, height);
  const RootTable rows = width > 1 ? roots_of_unity(real, width, width) : nullptr;
  const RootTable twiddles = width > 1 ? twiddles_of_matrix(real, height, width) : nullptr;
  const RootTable chirp =
      count != length >> halves ? chirp_and_filter(real, length >> halves, count) : nullptr;
  const kernels::Fourier job{real,
                             length,
                             transform.is_inverse,
                             transform.scale,
                             lines_of(input, transform.from, batch.from_steps),
                             lines_of(result, transform.to, batch.to_steps),
                             batch.sizes.size(),
                             batch.sizes.data(),
                             halving.get(),
                             {height, columns.get()},
                             {width, rows.get()},
                             twiddles.get(),
                             chirp.get()};
  const int64_t group = width > 1 ? 1 : kernels::kMostLanes;
  parallel_for(
      0, pieces_of(lines, group), grain_for(2 * group * count), [&](int64_t first, int64_t last) {
        kernels::Slots slots(job.slots());
        kernels::transform_lines(job, first * group, smaller(last * group, lines), slots.data());
      });
  return result;
}

Tensor compute_and_record(const Transform& transform, const Tensor& input, int64_t size) {
  if (!should_record(input)) return compute(transform, input, size);
  Recording node(transform.from == Form::kReal ? "FftR2CBackward0"
                 : transform.to == Form::kReal ? "FftC2RBackward0"
                                               : "FftC2CBackward0",
                 input);
  Tensor result = compute(transform, input, size);
  node.set_backward(
      [adjoint = transform.adjoint(), own = input.size(transform.dim)](Backward& backward) {
        backward.set(0, compute_and_record(adjoint, backward.grad(), own));
      });
  node.attach(result);
  return result;
}

}  // namespace

TensorVector fourier_transform(const Tensor& input, std::optional<int64_t> n, int64_t dim,
                               bool takes_real, bool gives_real, bool is_inverse, double power) {
  if (!(type_set(input.dtype()) & (kFloatTypes | kComplexTypes)) || dim < -input.dim() ||
      dim >= input.dim() || (input.is_complex() && takes_real)) {
    return {};
  }
  const int64_t length = n ? *n : gives_real ? 2 * (input.size(dim) - 1) : input.size(dim);
  if (length < 1) return {};
  const Form whole = input.is_complex() ? Form::kComplex : Form::kReal;
  const Transform transform = {wrap_dim(dim, input.dim()),
                               length,
                               gives_real ? Form::kDoubledHalf : whole,
                               gives_real   ? Form::kReal
                               : takes_real ? Form::kHalf
                                            : Form::kComplex,
                               is_inverse,
                               power == 0 ? 1 : __builtin_pow(length, -power)};
  const Tensor source =
      gives_real && !input.is_complex() ? to(input, to_complex(input.dtype())) : input;
  return {compute_and_record(transform, source, transform.used(transform.to, length))};
}

}  // namespace rushlight

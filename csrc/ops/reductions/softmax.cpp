#include "generated/ops/softmax.h"

#include "autograd/record.h"
#include "core/dispatch.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/blends.h"
#include "generated/ops/comparisons.h"
#include "generated/ops/copies.h"
#include "generated/ops/division.h"
#include "generated/ops/elementary.h"
#include "generated/ops/sums.h"
#include "generated/ops/views.h"
#include "generated/ops/weighting.h"
#include "kernels/counts.h"
#include "kernels/softmax.h"
#include "ops/formulas.h"
#include "ops/reductions/reduction.h"

namespace rushlight {
namespace {

using kernels::Softmax;

// An exponential takes about as long as this many additions.
constexpr int64_t kCostOfExp = 4;

RL_INLINE ScalarType exponentiated_as(ScalarType dtype, const char* operation) {
  const ScalarType wide = widen_half(dtype);
  if (RL_UNLIKELY(wide != kFloat && wide != kDouble)) fail_unsupported_dtype(operation, dtype);
  return wide;
}

RL_INLINE void run_kernel(Softmax form, const Tensor& results, const Tensor& source,
                          const Extents& extents) {
  char* out = results.bytes();
  const char* in = source.bytes();
  const ScalarType dtype = source.dtype();
  const int64_t slab = extents.slab() * element_size(dtype);
  const int64_t written = form == Softmax::LogSumExp ? extents.inner * element_size(dtype) : slab;
  const auto body = [&](int64_t first, int64_t count) {
    kernels::softmax(form, out + first * written, in + first * slab, dtype,
                     Extents{count, extents.length, extents.inner});
  };
  for_each_slab(extents, body, kCostOfExp);
}

// The kernels walk down a few columns at a time, which misses the cache on every row of these.
// Whole passes in the order of memory are then faster.
bool is_tall_and_wide(const Extents& extents) {
  return extents.inner >= 64 && extents.length >= 64 && extents.slab() >= 2 * kGrainSize;
}

RL_NOINLINE Tensor normalized_in_passes(Softmax form, const Tensor& source, int64_t dim) {
  const DimSet dims = DimSet::only(dim, source.dim());
  const Tensor shifted =
      sub(source, Lines(source, dims, source.dtype()).reduce(Reducer::Max, true));
  if (form == Softmax::Plain) return true_divide_(shifted, sum(exp_(shifted), dim, true));
  const Tensor powers = exp(shifted), total = sum(powers, dim, true);
  const Tensor is_certain = lt(total, 1 + kernels::kNearCertainty);
  if (!*any(is_certain).bytes()) return sub_(shifted, log(total));
  // The peak's term is exactly 1, beside which the others lose their digits.
  return sub_(shifted, where(is_certain, log1p(sum(frac_(powers), dim, true)), log(total)));
}

RL_INLINE Tensor normalized(Softmax form, const Tensor& input, int64_t dim) {
  const ScalarType wide =
      exponentiated_as(input.dtype(), form == Softmax::Log ? "log_softmax" : "softmax");
  const Tensor source = packed(input, wide);
  const Extents extents = extents_along(source, dim);
  if (RL_UNLIKELY(source.is_meta())) return allocate(source.sizes(), input.dtype(), kMeta);
  if (RL_UNLIKELY(is_tall_and_wide(extents))) {
    return packed(normalized_in_passes(form, source, dim), input.dtype());
  }
  const Tensor result = allocate_like_contiguous(source.impl(), wide);
  if (result.numel() > 0) run_kernel(form, result, source, extents);
  return packed(result, input.dtype());
}

Tensor sum_along(const Tensor& terms, DimSet dims) {
  const Dims shape = dims.reduced_shape(terms.sizes(), true);
  return IntArrayRef(shape) == terms.sizes() ? terms : sum_to_size(terms, shape);
}

Tensor gradient_in_passes(Softmax form, const Tensor& grad, const Tensor& result, DimSet dims) {
  // The sums of empty lines may be too many to hold.
  if (result.numel() == 0) return mul(grad, result);
  if (form == Softmax::Log) return less_expected(grad, result, sum_along(grad, dims));
  const Tensor mean = sum_along(weighted_excess(grad, 0, result), dims);
  const Tensor excess = weighted_excess(grad, mean, result);
  return addcmul_(excess, sum_along(excess, dims), result, -1);
}

// Unknown to autograd.
Tensor plain_gradient(Softmax form, const Tensor& grad, const Tensor& result, DimSet dims) {
  Extents extents;
  if (grad.numel() == 0 || grad.is_meta() || grad.sizes() != result.sizes() ||
      !find_extents(grad.sizes(), dims, extents) ||
      (form == Softmax::Log && is_tall_and_wide(extents))) {
    return gradient_in_passes(form, grad, result, dims);
  }
  const ScalarType wide = exponentiated_as(result.dtype(), "softmax");
  const Tensor incoming = packed(grad, wide), results = packed(result, wide);
  Tensor outgoing = allocate_like_contiguous(results.impl(), wide);
  char* out = outgoing.bytes();
  const char *g = incoming.bytes(), *y = results.bytes();
  if (RL_UNLIKELY(is_tall_and_wide(extents))) {
    const int64_t inner = extents.inner, shares = pieces_of(get_num_threads(), extents.outer);
    const int64_t width = smaller(pieces_of(inner, 64 * shares) * 64, kernels::kSoftmaxColumns);
    const int64_t blocks = pieces_of(inner, width);
    parallel_pass(extents.outer * blocks, 0, [&](int64_t task, int64_t) {
      const int64_t column = task % blocks * width;
      const int64_t at = (task / blocks * extents.slab() + column) * element_size(wide);
      kernels::softmax_backward_of_columns(out + at, g + at, y + at, wide, extents,
                                           smaller(inner - column, width));
    });
    return outgoing;
  }
  for_each_slab(extents, [&](int64_t first, int64_t count) {
    const int64_t at = first * extents.slab() * element_size(wide);
    kernels::softmax_backward(form, out + at, g + at, y + at, wide,
                              Extents{count, extents.length, extents.inner});
  });
  return outgoing;
}

// `values` less their mean under `weights`, with nothing from those that have no weight.
Tensor centered(const Tensor& values, const Tensor& weights, DimSet dims) {
  return sub(where(eq(weights, 0), 0, values),
             sum_along(weighted_excess(values, 0, weights), dims));
}

Tensor gradient_of(Softmax form, const Tensor& grad, const Tensor& result, DimSet dims) {
  if (RL_LIKELY(!should_record(grad, result))) return plain_gradient(form, grad, result, dims);
  if (form == Softmax::Log) return gradient_in_passes(form, grad, result, dims);
  Recording node("SoftmaxBackwardDataBackward0", grad, result);
  node.save(0, grad);
  node.save(1, result);
  Tensor gradient = packed(plain_gradient(form, grad, result, dims), result.dtype());
  node.set_backward([dims](Backward& backward) {
    const Tensor weights = backward.saved(1);
    if (backward.needs(0))
      backward.set(0, gradient_of(Softmax::Plain, backward.grad(), weights, dims));
    // This is off by a constant in each line, which weights that sum to 1 do not pass on.
    if (backward.needs(1)) {
      backward.set(1, mul(centered(backward.grad(), weights, dims),
                          centered(backward.saved(0), weights, dims)));
    }
  });
  node.attach(gradient);
  return gradient;
}

RL_INLINE void attach_weights(Recording& node, Softmax form, Tensor& result, DimSet dims) {
  node.take_batches();
  node.set_backward([form, dims](Backward& backward) {
    const Tensor& grad = backward.grad();
    if (RL_LIKELY(!backward.is_batched()))
      return backward.set(0, gradient_of(form, grad, backward.saved(0), dims));
    const Tensor weights = expand(backward.saved(0), grad.sizes());
    if (grad.dim() == 1) return backward.set(0, mul(sub(grad, grad), weights));
    backward.set(0, gradient_of(form, grad, weights, DimSet(dims.bits() << 1)));
  });
  node.attach(result);
  node.save_output(0, result);
}

RL_NOINLINE Tensor recorded(Softmax form, const Tensor& input, int64_t dim) {
  if (RL_LIKELY(!should_record(input))) return normalized(form, input, dim);
  Recording node(form == Softmax::Log ? "LogSoftmaxBackward0" : "SoftmaxBackward0", input);
  Tensor result = normalized(form, input, dim);
  attach_weights(node, form, result, DimSet::only(dim, input.dim()));
  return result;
}

// The rows of a small contiguous tensor go straight to the kernel.
RL_INLINE Tensor softmax_as(Softmax form, const Tensor& input, int64_t dim) {
  const int64_t numel = input.numel(), ndim = input.dim();
  const ScalarType dtype = input.dtype();
  if (ndim == 0 || (dim != -1 && dim != ndim - 1) || (dtype != kFloat && dtype != kDouble) ||
      !input.is_contiguous() || numel == 0 || numel >= kGrainSize / kCostOfExp ||
      input.requires_grad() || input.is_meta()) {
    return recorded(form, input, dim);
  }
  const char* in = input.bytes();
  Tensor result = allocate_like_contiguous(input.impl(), dtype);
  kernels::softmax(form, result.unchecked_bytes(), in, dtype,
                   Extents{product(input.sizes().slice(0, ndim - 1)), input.sizes().back(), 1});
  return result;
}

Tensor log_of_sum(const Tensor& input, DimSet dims, bool keepdim) {
  const ScalarType dtype = is_integral(input.dtype()) ? get_default_dtype() : input.dtype();
  const ScalarType wide = exponentiated_as(dtype, "logsumexp");
  if (RL_UNLIKELY(input.is_meta())) return reduced_on_meta(input, dims, dtype, keepdim);
  const Lines lines(input, dims, wide);
  const Tensor result = lines.allocate_results(wide, keepdim);
  run_kernel(Softmax::LogSumExp, result, lines.elements(), lines.extents);
  return packed(result, dtype);
}

// `grad` times the softmax, which is zero in a line of minus infinities. Shares of a large `total`
// are all off by its rounding error, so they are divided by their own sum.
Tensor log_of_sum_gradient(const Tensor& grad, const Tensor& input, const Tensor& total,
                           DimSet dims) {
  std::optional<Recording> node;
  if (should_record(input)) node.emplace("SoftmaxBackward0", input);
  const Tensor shares = share(input, total), sums = sum_along(shares, dims);
  if (!node) return weighted_excess(quotient_or_zero(grad, sums), 0, shares);
  Tensor weights = quotient_or_zero(shares, sums);
  attach_weights(*node, Softmax::Plain, weights, dims);
  node.reset();
  return weighted_excess(grad, 0, weights);
}

}  // namespace

Tensor softmax(const Tensor& input, int64_t dim, std::optional<ScalarType> dtype) {
  return dtype ? softmax(to(input, *dtype), dim) : softmax_as(Softmax::Plain, input, dim);
}

Tensor log_softmax(const Tensor& input, int64_t dim, std::optional<ScalarType> dtype) {
  return dtype ? log_softmax(to(input, *dtype), dim) : softmax_as(Softmax::Log, input, dim);
}

Tensor logsumexp(const Tensor& input, IntArrayRef dim, bool keepdim) {
  const DimSet dims = DimSet::of(dim, input.dim());
  if (input.is_complex()) {
    return call_formula("complex_logsumexp", {input, static_cast<int64_t>(dims.bits()), keepdim});
  }
  if (RL_LIKELY(!should_record(input))) return log_of_sum(input, dims, keepdim);
  Recording node("LogsumexpBackward0", input);
  node.save(0, input);
  Tensor result = log_of_sum(input, dims, keepdim);
  node.set_backward([dims](Backward& backward) {
    const Tensor input = backward.saved(0);
    backward.set(0, log_of_sum_gradient(unreduced(backward.grad(), input.sizes(), dims), input,
                                        unreduced(backward.saved(1), input.sizes(), dims), dims));
  });
  node.attach(result);
  node.save_output(1, result);
  return result;
}

}  // namespace rushlight

// Normal and Bernoulli draws whose parameters are tensors, and dropout.
#include "autograd/record.h"
#include "core/empty.h"
#include "core/geometry.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/copies.h"
#include "generated/ops/random.h"
#include "ops/deliver.h"
#include "ops/random/fills.h"
#include "ops/shaping/copy_elements.h"

namespace rushlight {
namespace {

void check_deviations(const Tensor& deviations) {
  RL_CHECK(!deviations.is_complex(), "normal expects standard deviation to be non-complex");
  Tensor reals;
  if (deviations.is_floating_point()) {
    reals = contiguous_reals(deviations, deviations.sizes(), "normal");
  } else {
    reals = allocate(deviations.sizes(), kDouble, deviations.device());
    copy_elements(reals, deviations);
  }
  check_each(reals, [](double deviation) {
    RL_CHECK(deviation >= 0, "normal expects all elements of std >= 0.0, but found ", deviation);
  });
}

Tensor scaled_normals(IntArrayRef sizes, const Tensor& like, const Tensor& deviations,
                      GeneratorImpl* generator) {
  check_deviations(deviations);
  Tensor result = allocate(sizes, like.dtype(), like.is_meta() ? kMeta : deviations.device());
  fill_normal(result, 0, 1, or_default(generator), "normal");
  mul_(result, deviations);
  return result;
}

void fill_bernoulli(const Tensor& target, double p, double success, GeneratorImpl& generator,
                    const char* operation) {
  check_dtype_among(kRealTypes, target.dtype(), operation);
  RL_CHECK(p >= 0 && p <= 1, operation, " expects p to be in [0, 1], but got p=", p);
  // A float holds every outcome of any other dtype.
  if (target.dtype() != kDouble && target.numel() >= 16) {
    return fill_through(target, kFloat, generator, operation, [&](const Tensor& dense) {
      generator.fill_trials(dense.data_ptr<float>(), dense.numel(), p, static_cast<float>(success));
    });
  }
  // A table, since a branch on a random outcome is mispredicted.
  const double outcomes[] = {0, success};
  fill_with_draws(target, generator, operation, [&] { return outcomes[generator.uniform() < p]; });
}

void fill_bernoulli(const Tensor& target, const Tensor& p, GeneratorImpl& generator,
                    const char* operation) {
  check_dtype_among(kRealTypes, target.dtype(), operation);
  const bool has_data = !target.is_meta();
  Tensor chances = contiguous_reals(has_data ? p : to(alias(p), kMeta), target.sizes(), operation);
  if (!has_data) return;
  if (!target.is_contiguous() || overlap(target, chances) != Overlap::None) {
    Tensor in_memory_order = allocate_like(target, chances.dtype(), kCPU);
    copy_elements(in_memory_order, chances);
    chances = std::move(in_memory_order);
  }
  const Reals values(chances);
  check_each(chances, [operation](double chance) {
    RL_CHECK(chance >= 0 && chance <= 1, operation,
             " expects every probability to be in [0, 1], but got ", chance);
  });
  const bool is_double = chances.dtype() == kDouble;
  int64_t next = 0;
  fill_with_draws(target, generator, operation, [&] {
    return (is_double ? generator.uniform() : generator.uniform_float()) < values[next++];
  });
}

// Undefined if nothing is to be dropped.
Tensor dropout_mask(const Tensor& input, double p, bool train) {
  RL_CHECK(p >= 0 && p <= 1, "dropout probability has to be between 0 and 1, but got ", p);
  if (!train || p == 0 || input.numel() == 0) return {};
  if (p == 1) return allocate_scalar(0, input.dtype());
  RL_CHECK(!is_integral(input.dtype()), "dropout needs a floating dtype, but got ", input.dtype());
  Tensor mask = allocate_like(input, input.dtype(), input.device());
  const double scale = input.dtype() == kDouble ? 1 / (1 - p) : 1 / static_cast<float>(1 - p);
  fill_bernoulli(mask, 1 - p, scale, *default_generator, "dropout");
  return mask;
}

}  // namespace

Tensor native::normal(const Tensor& mean, const Tensor& std, GeneratorImpl* generator) {
  const Dims sizes = broadcast_shapes(mean.sizes(), std.sizes(), "normal");
  return add_(scaled_normals(sizes, mean, std, generator), mean);
}

Tensor native::normal(double mean, const Tensor& std, GeneratorImpl* generator) {
  return add_(scaled_normals(std.sizes(), std, std, generator), mean);
}

Tensor native::normal(const Tensor& mean, double std, GeneratorImpl* generator) {
  const Tensor result = allocate(mean.sizes(), mean.dtype(), mean.device());
  fill_normal(result, 0, std, or_default(generator), "normal");
  return add_(result, mean);
}

Tensor normal_around_out(Operand mean, Operand std, const Tensor& out, GeneratorImpl* generator) {
  if (!out.defined()) {
    if (!std.is_tensor()) return normal(mean.tensor(), std.scalar().toDouble(), generator);
    return mean.is_tensor() ? normal(mean.tensor(), std.tensor(), generator)
                            : normal(mean.scalar().toDouble(), std.tensor(), generator);
  }
  check_out(out, any_requires_grad(mean) || any_requires_grad(std), "normal");
  const auto apart_from_out = [&](Operand parameter) {
    if (!parameter.is_tensor()) return Tensor();
    const Tensor& given = parameter.tensor();
    return overlap(given, out) == Overlap::None ? given : clone(given);
  };
  const Tensor means = apart_from_out(mean), deviations = apart_from_out(std);
  if (deviations.defined()) check_deviations(deviations);
  const Dims sizes =
      broadcast_shapes((means.defined() ? means : deviations).sizes(),
                       (deviations.defined() ? deviations : means).sizes(), "normal");
  return fill_out(out, sizes, {}, "normal", [&] {
    const double scale = deviations.defined() ? 1 : std.scalar().toDouble();
    fill_normal(out, 0, scale, or_default(generator), "normal");
    if (deviations.defined()) mul_(out, deviations);
    add_(out, means.defined() ? Operand(means) : mean);
  });
}

Tensor native::bernoulli(const Tensor& input, GeneratorImpl* generator) {
  Tensor result = allocate(input.sizes(), input.dtype(), input.device());
  fill_bernoulli(result, input, or_default(generator), "bernoulli");
  return result;
}

Tensor native::bernoulli(const Tensor& input, double p, GeneratorImpl* generator) {
  Tensor result = allocate(input.sizes(), input.dtype(), input.device());
  fill_bernoulli(result, p, 1, or_default(generator), "bernoulli");
  return result;
}

Tensor bernoulli_out(const Tensor& input, const Tensor& out, GeneratorImpl* generator) {
  if (!out.defined()) return bernoulli(input, generator);
  check_out(out, input.requires_grad(), "bernoulli");
  // Zeros and ones fit any dtype, so no cast is refused.
  const Tensor chances = alias(input);
  return fill_out(out, chances.sizes(), {}, "bernoulli",
                  [&] { fill_bernoulli(out, chances, or_default(generator), "bernoulli"); });
}

const Tensor& bernoulli_(const Tensor& input, const Tensor& p, GeneratorImpl* generator) {
  return overwrite(input, "bernoulli_",
                   [&] { fill_bernoulli(input, p, or_default(generator), "bernoulli_"); });
}

const Tensor& bernoulli_(const Tensor& input, double p, GeneratorImpl* generator) {
  return overwrite(input, "bernoulli_",
                   [&] { fill_bernoulli(input, p, 1, or_default(generator), "bernoulli_"); });
}

Tensor dropout(const Tensor& input, double p, bool train) {
  const Tensor mask = dropout_mask(input, p, train);
  return mask.defined() ? mul(input, mask) : input;
}

const Tensor& dropout_(const Tensor& input, double p, bool train) {
  const Tensor mask = dropout_mask(input, p, train);
  return mask.defined() ? mul_(input, mask) : input;
}

}  // namespace rushlight

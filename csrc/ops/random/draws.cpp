// Random factories and in-place fills, whose parameters are numbers.
#include "generated/ops/random.h"

#include <cmath>

#include "autograd/record.h"
#include "core/empty.h"
#include "generated/ops/factories.h"
#include "ops/deliver.h"
#include "ops/random/fills.h"

namespace rushlight {
namespace {

void fill_permutation(const Tensor& target, GeneratorImpl& stream) {
  const int64_t n = target.numel();
  check_dtype_among(kRealTypes & ~type_set(kBool), target.dtype(), "randperm");
  RL_CHECK(n - 1 <= last_exact_integer(target.dtype(), "randperm"), "randperm: ", target.dtype(),
           " cannot hold every number below n=", n);
  fill_through(target, kLong, stream, "randperm", [&](const Tensor& dense) {
    int64_t* items = dense.data_ptr<int64_t>();
    for (int64_t i = 0; i < n; ++i) items[i] = i;
    // The remainder of a single word is visibly uneven once n nears its range.
    const bool is_long = n >= UINT32_MAX / 20;
    for (int64_t i = 0; i + 1 < n; ++i) {
      const uint64_t step = is_long ? stream.double_word() % static_cast<uint64_t>(n - i)
                                    : stream.word() % static_cast<uint32_t>(n - i);
      std::swap(items[i], items[i + step]);
    }
  });
}

TensorOptions int64_unless_set(TensorOptions options) {
  return options.has_dtype() ? options : options.dtype(kLong);
}

}  // namespace

Tensor rand(IntArrayRef size, GeneratorImpl* generator, TensorOptions options) {
  Tensor result = empty(size, options);
  fill_uniform(result, 0, 1, or_default(generator), "rand");
  return result;
}

Tensor randn(IntArrayRef size, GeneratorImpl* generator, TensorOptions options) {
  Tensor result = empty(size, options);
  fill_normal(result, 0, 1, or_default(generator), "randn");
  return result;
}

Tensor normal(double mean, double std, IntArrayRef size, GeneratorImpl* generator,
              TensorOptions options) {
  Tensor result = empty(size, options);
  fill_normal(result, mean, std, or_default(generator), "normal");
  return result;
}

Tensor randint(int64_t low, int64_t high, IntArrayRef size, GeneratorImpl* generator,
               TensorOptions options) {
  Tensor result = empty(size, int64_unless_set(options));
  fill_integers(result, low, high, or_default(generator), "randint");
  return result;
}

Tensor randperm(int64_t n, GeneratorImpl* generator, TensorOptions options) {
  RL_CHECK(n >= 0, "randperm: n must be non-negative, but got ", n);
  Tensor result = empty({n}, int64_unless_set(options));
  fill_permutation(result, or_default(generator));
  return result;
}

// The dtype and the layout of `out` decide which numbers are drawn, so these draw straight into it.

Tensor rand_out(IntArrayRef size, const Tensor& out, GeneratorImpl* generator,
                TensorOptions options) {
  if (!out.defined()) return rand(size, generator, options);
  return fill_out(out, size, options, "rand",
                  [&] { fill_uniform(out, 0, 1, or_default(generator), "rand"); });
}

Tensor randn_out(IntArrayRef size, const Tensor& out, GeneratorImpl* generator,
                 TensorOptions options) {
  if (!out.defined()) return randn(size, generator, options);
  return fill_out(out, size, options, "randn",
                  [&] { fill_normal(out, 0, 1, or_default(generator), "randn"); });
}

Tensor normal_out(double mean, double std, IntArrayRef size, const Tensor& out,
                  GeneratorImpl* generator, TensorOptions options) {
  if (!out.defined()) return normal(mean, std, size, generator, options);
  return fill_out(out, size, options, "normal",
                  [&] { fill_normal(out, mean, std, or_default(generator), "normal"); });
}

Tensor randint_out(int64_t low, int64_t high, IntArrayRef size, const Tensor& out,
                   GeneratorImpl* generator, TensorOptions options) {
  if (!out.defined()) return randint(low, high, size, generator, options);
  return fill_out(out, size, options, "randint",
                  [&] { fill_integers(out, low, high, or_default(generator), "randint"); });
}

Tensor randperm_out(int64_t n, const Tensor& out, GeneratorImpl* generator, TensorOptions options) {
  if (!out.defined()) return randperm(n, generator, options);
  return fill_out(out, n, options, "randperm",
                  [&] { fill_permutation(out, or_default(generator)); });
}

Tensor rand_like(const Tensor& input, GeneratorImpl* generator, TensorOptions options) {
  Tensor result = empty_like(input, options);
  fill_uniform(result, 0, 1, or_default(generator), "rand_like");
  return result;
}

Tensor randn_like(const Tensor& input, GeneratorImpl* generator, TensorOptions options) {
  Tensor result = empty_like(input, options);
  fill_normal(result, 0, 1, or_default(generator), "randn_like");
  return result;
}

Tensor randint_like(const Tensor& input, int64_t low, int64_t high, GeneratorImpl* generator,
                    TensorOptions options) {
  Tensor result = empty_like(input, options);
  fill_integers(result, low, high, or_default(generator), "randint_like");
  return result;
}

const Tensor& uniform_(const Tensor& input, double from_, double to, GeneratorImpl* generator) {
  return overwrite(input, "uniform_",
                   [&] { fill_uniform(input, from_, to, or_default(generator), "uniform_"); });
}

const Tensor& normal_(const Tensor& input, double mean, double std, GeneratorImpl* generator) {
  return overwrite(input, "normal_",
                   [&] { fill_normal(input, mean, std, or_default(generator), "normal_"); });
}

const Tensor& random_(const Tensor& input, int64_t from_, std::optional<int64_t> to,
                      GeneratorImpl* generator) {
  return overwrite(input, "random_",
                   [&] { fill_integers(input, from_, to, or_default(generator), "random_"); });
}

const Tensor& random_(const Tensor& input, GeneratorImpl* generator) {
  if (input.dtype() != kInt) return random_(input, 0, std::nullopt, generator);
  // One word is enough here, though an explicit range of this size takes two.
  GeneratorImpl& stream = or_default(generator);
  return overwrite(input, "random_", [&] {
    fill_with_draws(input, stream, "random_", [&] { return stream.word() & INT32_MAX; });
  });
}

const Tensor& exponential_(const Tensor& input, double lambd, GeneratorImpl* generator) {
  return overwrite(input, "exponential_",
                   [&] { fill_exponential(input, lambd, or_default(generator), "exponential_"); });
}

const Tensor& cauchy_(const Tensor& input, double median, double sigma, GeneratorImpl* generator) {
  RL_CHECK(input.is_floating_point(), "cauchy_ needs a floating dtype, but got ", input.dtype());
  RL_CHECK(sigma > 0, "cauchy_ expects sigma > 0.0, but found sigma=", sigma);
  GeneratorImpl& stream = or_default(generator);
  return overwrite(input, "cauchy_", [&] {
    fill_with_draws(input, stream, "cauchy_", [&] {
      return std::fma(sigma, std::tan(M_PI * (stream.uniform() - 0.5)), median);
    });
  });
}

const Tensor& log_normal_(const Tensor& input, double mean, double std, GeneratorImpl* generator) {
  check_dtype_among(kFloatTypes | kHalfTypes, input.dtype(), "log_normal_");
  RL_CHECK(std > 0, "log_normal_ expects std > 0.0, but found std=", std);
  GeneratorImpl& stream = or_default(generator);
  return overwrite(input, "log_normal_", [&] {
    fill_with_draws(input, stream, "log_normal_",
                    [&] { return std::exp(std::fma(stream.normal(), std, mean)); });
  });
}

const Tensor& geometric_(const Tensor& input, double p, GeneratorImpl* generator) {
  check_dtype_among(kRealTypes & ~type_set(kBool), input.dtype(), "geometric_");
  RL_CHECK(p > 0 && p < 1, "geometric_ expects p to be in (0, 1), but got p=", p);
  GeneratorImpl& stream = or_default(generator);
  const double log_failure = std::log1p(-p);
  return overwrite(input, "geometric_", [&] {
    fill_with_draws(input, stream, "geometric_",
                    [&] { return std::ceil(std::log(stream.uniform()) / log_failure); });
  });
}

}  // namespace rushlight

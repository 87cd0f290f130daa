// Poisson, binomial, gamma and Dirichlet draws.
#include "generated/ops/random_rejection.h"

#include <cfloat>
#include <cmath>

#include "core/empty.h"
#include "core/geometry.h"
#include "ops/random/fills.h"
#include "simd/special_functions.h"

namespace rushlight {
namespace {

// Below this mean, counting events one by one is the quicker method.
constexpr double kSmallMean = 10;

double log_factorial(double k) { return simd::float64::lgamma(k + 1); }

// Hörmann, "The transformed rejection method for generating Poisson random variables", 1993.
double poisson_by_rejection(double rate, GeneratorImpl& generator) {
  const double b = 0.931 + 2.53 * std::sqrt(rate), a = -0.059 + 0.02483 * b;
  const double hat = 1.1239 + 1.1328 / (b - 3.4), squeeze = 0.9277 - 3.6224 / (b - 2);
  while (true) {
    const double u = generator.uniform() - 0.5, v = generator.uniform(), edge = 0.5 - std::fabs(u);
    const double k = std::floor((2 * a / edge + b) * u + rate + 0.43);
    if (edge >= 0.07 && v <= squeeze) return k;
    if (k < 0 || (edge < 0.013 && v > edge)) continue;
    const double log_mass = k * std::log(rate) - rate - log_factorial(k);
    if (std::log(v * hat / (a / (edge * edge) + b)) <= log_mass) return k;
  }
}

double draw_poisson(double rate, GeneratorImpl& generator) {
  if (rate == 0 || rate == INFINITY) return rate;
  if (rate >= kSmallMean) return poisson_by_rejection(rate, generator);
  const double threshold = std::exp(-rate);
  double events = 0;
  for (double product = generator.uniform(); product > threshold; ++events) {
    product *= generator.uniform();
  }
  return events;
}

// Hörmann, "The generation of binomial random variates", 1993. For p up to one half.
double binomial_by_rejection(double n, double p, GeneratorImpl& generator) {
  const double deviation = std::sqrt(n * p * (1 - p)), mode = std::floor((n + 1) * p);
  const double b = 1.15 + 2.53 * deviation, a = -0.0873 + 0.0248 * b + 0.01 * p;
  const double hat = (2.83 + 5.1 / b) * deviation, squeeze = 0.92 - 4.2 / b;
  while (true) {
    const double u = generator.uniform() - 0.5, v = generator.uniform(), edge = 0.5 - std::fabs(u);
    const double k = std::floor((2 * a / edge + b) * u + n * p + 0.5);
    if (k < 0 || k > n) continue;
    if (edge >= 0.07 && v <= squeeze) return k;
    const double log_mass_over_mode = log_factorial(mode) - log_factorial(k) +
                                      log_factorial(n - mode) - log_factorial(n - k) +
                                      (k - mode) * std::log(p / (1 - p));
    if (std::log(v * hat / (a / (edge * edge) + b)) <= log_mass_over_mode) return k;
  }
}

double draw_binomial(double n, double p, GeneratorImpl& generator) {
  if (n <= 0 || p <= 0) return 0;
  if (p >= 1) return n;
  if (!std::isfinite(n * p)) return n * p;
  if (p > 0.5) return n - draw_binomial(n, 1 - p, generator);
  if (n * p >= kSmallMean) return binomial_by_rejection(n, p, generator);
  // The waits between successes are geometric.
  const double log_failure = std::log1p(-p);
  for (double successes = 0, trials = 0;; ++successes) {
    trials += std::ceil(std::log(generator.uniform()) / log_failure);
    if (trials > n) return successes;
  }
}

// Marsaglia and Tsang, "A simple method for generating gamma variables", 2000. The constants and
// the steps in T are rounded as PyTorch's stream needs.
template <class T>
double draw_gamma(T concentration, GeneratorImpl& generator) {
  // A negative one, which another thread could write after the check, would never be accepted.
  if (concentration <= 0 || !std::isfinite(concentration)) return concentration;
  double scale = 1;
  if (concentration < 1) {
    scale = std::pow(1 - generator.uniform(), 1 / concentration);
    concentration += 1;
  }
  const double d = concentration - T(1.0f / 3), c = 1 / std::sqrt(9 * d);
  while (true) {
    const double x = generator.normal(), root = 1 + c * x;
    if (root <= 0) continue;
    const double cube = root * root * root, square = x * x, u = 1 - generator.uniform();
    if (u < 1 - 0.0331f * square * square ||
        std::log(u) < 0.5 * square + d * (1 - cube + std::log(cube))) {
      return scale * d * cube;
    }
  }
}

Tensor checked_concentrations(const Tensor& input, const char* operation) {
  Tensor reals = contiguous_reals(input, input.sizes(), operation);
  check_each(reals, [operation](double value) {
    RL_CHECK(!(value < 0), operation, ": a concentration must not be negative, but got ", value);
  });
  return reals;
}

// Draws are kept off the ends of their support, where log-densities are infinite. NaN passes.
double at_least_smallest_normal(double value, ScalarType dtype) {
  const double smallest = dtype == kDouble ? DBL_MIN : dtype == kHalf ? 0x1p-14 : FLT_MIN;
  return value < smallest ? smallest : value;
}

}  // namespace

Tensor native::poisson(const Tensor& input, GeneratorImpl* generator) {
  const Tensor reals = contiguous_reals(input, input.sizes(), "poisson");
  if (RL_UNLIKELY(input.is_meta())) return allocate_beside(input, input.dtype());
  const Reals rates(reals);
  check_each(reals, [](double rate) {
    RL_CHECK(rate >= 0, "invalid Poisson rate, expected rate to be non-negative, but got ", rate);
  });
  Tensor result = allocate(input.sizes(), input.dtype());
  int64_t next = 0;
  fill_with_draws(result, or_default(generator), "poisson",
                  [&] { return draw_poisson(rates[next++], or_default(generator)); });
  return result;
}

Tensor binomial(const Tensor& count, const Tensor& prob, GeneratorImpl* generator) {
  RL_CHECK_VALUE(count.is_floating_point() && prob.is_floating_point(),
                 "binomial only supports floating-point dtypes, but got ", count.dtype(), " and ",
                 prob.dtype());
  RL_CHECK(count.dtype() == prob.dtype(), "binomial: count and prob must have one dtype, but got ",
           count.dtype(), " and ", prob.dtype());
  const Dims sizes = broadcast_shapes(count.sizes(), prob.sizes(), "binomial");
  if (RL_UNLIKELY(count.is_meta() || prob.is_meta())) return allocate(sizes, count.dtype(), kMeta);
  const Tensor all_counts = contiguous_reals(count, sizes, "binomial");
  const Tensor all_chances = contiguous_reals(prob, sizes, "binomial");
  const Reals counts(all_counts), chances(all_chances);
  Tensor result = allocate(sizes, count.dtype());
  int64_t next = 0;
  fill_with_draws(result, or_default(generator), "binomial", [&] {
    const int64_t i = next++;
    return draw_binomial(counts[i], chances[i], or_default(generator));
  });
  return result;
}

Tensor native::standard_gamma(const Tensor& input, GeneratorImpl* generator) {
  const Tensor reals = checked_concentrations(input, "_standard_gamma");
  if (RL_UNLIKELY(input.is_meta())) return allocate_beside(input, input.dtype());
  const Reals concentrations(reals);
  Tensor result = allocate(input.sizes(), input.dtype());
  int64_t next = 0;
  fill_with_draws(result, or_default(generator), "_standard_gamma", [&] {
    const double concentration = concentrations[next++];
    const double draw = reals.dtype() == kDouble
                            ? draw_gamma(concentration, or_default(generator))
                            : draw_gamma(static_cast<float>(concentration), or_default(generator));
    return at_least_smallest_normal(draw, input.dtype());
  });
  return result;
}

Tensor sample_dirichlet(const Tensor& input, GeneratorImpl* generator) {
  const Tensor reals = checked_concentrations(input, "_sample_dirichlet");
  if (RL_UNLIKELY(input.is_meta())) return allocate_beside(input, input.dtype());
  const Reals concentrations(reals);
  const int64_t length = input.dim() > 0 ? input.size(-1) : 1;
  const double below_one =
      1 - 1 / static_cast<double>(last_exact_integer(input.dtype(), "_sample_dirichlet"));
  Tensor result = allocate(input.sizes(), input.dtype());
  SmallVector<double, 32> gammas(input.numel() > 0 ? length : 0);
  int64_t next = 0, column = length;
  double total = 0;
  fill_with_draws(result, or_default(generator), "_sample_dirichlet", [&] {
    if (column == length) {
      column = 0, total = 0;
      for (double& gamma : gammas) {
        gamma = draw_gamma(concentrations[next++], or_default(generator));
        total += gamma = at_least_smallest_normal(gamma, kDouble);
      }
    }
    const double share = at_least_smallest_normal(gammas[column++] / total, input.dtype());
    return share > below_one ? below_one : share;
  });
  return result;
}

}  // namespace rushlight

// Implicit gradients of gamma and beta draws: minus the derivative of the distribution function by
// the parameter, over the density. See Figurnov et al., "Implicit reparameterization gradients".
#include <cmath>

#include "autograd/record.h"
#include "core/empty.h"
#include "core/geometry.h"
#include "generated/ops/random_rejection.h"
#include "ops/random/fills.h"
#include "ops/reductions/reduction.h"
#include "simd/special_functions.h"

namespace rushlight {
namespace {

constexpr double kTolerance = 1e-15;
// The terms needed grow as the root of the concentration, and past this one the leading term of the
// expansion in its reciprocal is used.
constexpr double kLargeConcentration = 1e7;
constexpr int kMostTerms = 100000;

using simd::float64::digamma;

// A value and its derivative by the parameter.
struct Dual {
  double value, slope;

  Dual(double value, double slope = 0) : value(value), slope(slope) {}
  friend Dual operator+(Dual a, Dual b) { return {a.value + b.value, a.slope + b.slope}; }
  friend Dual operator-(Dual a, Dual b) { return {a.value - b.value, a.slope - b.slope}; }
  friend Dual operator*(Dual a, Dual b) {
    return {a.value * b.value, a.slope * b.value + a.value * b.slope};
  }
  friend Dual operator/(Dual a, Dual b) {
    const double quotient = a.value / b.value;
    return {quotient, (a.slope - quotient * b.slope) / b.value};
  }
};

// 1 / (b0 + a1 / (b1 + a2 / (b2 + ...))), by Lentz's method.
class ContinuedFraction {
 public:
  explicit ContinuedFraction(Dual first) : inverse_(first), upper_(first) {}

  // Returns whether the term changed neither the value nor its derivative.
  bool add_term(Dual numerator, Dual denominator) {
    lower_ = 1 / nonzero(denominator + numerator * lower_);
    upper_ = nonzero(denominator + numerator / upper_);
    const Dual factor = upper_ * lower_;
    inverse_ = inverse_ * factor;
    return std::fabs(factor.value - 1) < kTolerance && std::fabs(factor.slope) < kTolerance;
  }
  // The derivative of (weight * fraction), over the weight.
  double weighted_slope(double log_weight_slope) const {
    const Dual fraction = 1 / inverse_;
    return fraction.value * log_weight_slope + fraction.slope;
  }

 private:
  static Dual nonzero(Dual x) { return x.value == 0 ? Dual(1e-100, x.slope) : x; }

  Dual inverse_, upper_, lower_ = 0;
};

double gamma_slope(double a, double x) {
  if (x == 0) return 0;
  if (!(a > 0 && x > 0 && std::isfinite(a + x))) return NAN;
  if (a > kLargeConcentration) return x == a ? 1 : x * std::log1p((x - a) / a) / (x - a);
  if (x < a + 1) {
    double term = 1, factor = std::log(x) - digamma(a + 1), sum = factor;
    for (int n = 1; n < kMostTerms && term > kTolerance; ++n) {
      term *= x / (a + n);
      factor -= 1 / (a + n);
      sum += term * factor;
    }
    return -x / a * sum;
  }
  const Dual alpha(a, 1);
  ContinuedFraction upper_tail(x + 1 - alpha);
  for (double n = 1; n < kMostTerms; ++n) {
    if (upper_tail.add_term(n * (alpha - n), x + 2 * n + 1 - alpha)) break;
  }
  return x * upper_tail.weighted_slope(std::log(x) - digamma(a));
}

// The fraction of the incomplete beta function, for x below (a + 1) / (a + b + 2).
ContinuedFraction beta_fraction(Dual a, Dual b, double x) {
  ContinuedFraction fraction(1);
  for (double m = 0; m < kMostTerms; ++m) {
    const Dual base = a + 2 * m;
    const bool is_settled = fraction.add_term((a + m) * (a + b + m) * -x / (base * (base + 1)), 1);
    const Dual even = (m + 1) * (b - m - 1) * x / ((base + 1) * (base + 2));
    if (fraction.add_term(even, 1) && is_settled) break;
  }
  return fraction;
}

double beta_slope_over_rest(double x, double a, double b) {
  if (x == 0) return 0;
  if (!(x > 0 && x <= 1 && a > 0 && b >= 0 && std::isfinite(a + b))) return NAN;
  // A single category always takes the whole, so nothing moves.
  if (b == 0) return 0;
  const double log_slope = std::log(x) - digamma(a) + digamma(a + b);
  if (x < (a + 1) / (a + b + 2)) {
    return -x / a * beta_fraction({a, 1}, b, x).weighted_slope(log_slope - 1 / a);
  }
  return x / b * beta_fraction(b, {a, 1}, 1 - x).weighted_slope(log_slope);
}

// A tensor of `slope(i)` for each position.
template <class Slope>
Tensor slopes(IntArrayRef sizes, ScalarType dtype, const Slope& slope) {
  // A series or a continued fraction takes about as long as this many additions.
  constexpr int64_t kCost = 256;
  const Tensor wide = allocate(sizes, widen_half(dtype));
  const Reals values(wide);
  parallel_for(0, wide.numel(), grain_for(kCost), [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) values.set(i, slope(i));
  });
  return packed(wide, dtype);
}

// Second derivatives of a draw raise, where leaving them out would be silently wrong.
Tensor refusing_derivative(Tensor result, const char* name, TensorList inputs) {
  if (!should_record(inputs)) return result;
  Recording node("NotImplemented", inputs);
  node.set_backward([name](Backward&) {
    RL_FAIL(NotImplemented, "the derivative of ", name, " is not implemented");
  });
  node.attach(result);
  return result;
}

}  // namespace

Tensor standard_gamma_grad(const Tensor& input, const Tensor& output) {
  constexpr const char* kName = "_standard_gamma_grad";
  const Dims sizes = broadcast_shapes(input.sizes(), output.sizes(), kName);
  const Tensor parts[] = {contiguous_reals(input, sizes, kName),
                          contiguous_reals(output, sizes, kName)};
  if (RL_UNLIKELY(input.is_meta()))
    return refusing_derivative(allocate(sizes, input.dtype(), kMeta), kName, {input, output});
  const Reals concentrations(parts[0]), draws(parts[1]);
  Tensor result = slopes(sizes, input.dtype(),
                         [&](int64_t i) { return gamma_slope(concentrations[i], draws[i]); });
  return refusing_derivative(std::move(result), kName, {input, output});
}

Tensor dirichlet_grad(const Tensor& x, const Tensor& alpha, const Tensor& total) {
  constexpr const char* kName = "_dirichlet_grad";
  const Dims sizes =
      broadcast_shapes(broadcast_shapes(x.sizes(), alpha.sizes(), kName), total.sizes(), kName);
  const Tensor parts[] = {contiguous_reals(x, sizes, kName), contiguous_reals(alpha, sizes, kName),
                          contiguous_reals(total, sizes, kName)};
  if (RL_UNLIKELY(x.is_meta()))
    return refusing_derivative(allocate(sizes, x.dtype(), kMeta), kName, {x, alpha, total});
  const Reals draws(parts[0]), concentrations(parts[1]), totals(parts[2]);
  Tensor result = slopes(sizes, x.dtype(), [&](int64_t i) {
    return beta_slope_over_rest(draws[i], concentrations[i], totals[i] - concentrations[i]);
  });
  return refusing_derivative(std::move(result), kName, {x, alpha, total});
}

}  // namespace rushlight

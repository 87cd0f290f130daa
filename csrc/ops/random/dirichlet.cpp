// The Dirichlet log-density of a few rows as one node, by the textbook formula in float64.
#include <cmath>
#include <limits>

#include "core/geometry.h"
#include "generated/ops/densities.h"
#include "generated/ops/views.h"
#include "ops/nn/layers.h"
#include "simd/special_functions.h"

namespace rushlight {
namespace {

using simd::float64::digamma;

// Beyond this, the vector kernels of the general path are faster.
constexpr int64_t kMostElements = 128;

// The concentration is one row for all, or one for each.
template <class T>
struct Rows {
  Tensor values, concentrations;
  int64_t length = values.size(-1), count = values.numel() / length;

  const T* value(int64_t row) const { return elements_of<T>(values) + row * length; }
  const T* concentration(int64_t row) const {
    return elements_of<T>(concentrations) + (concentrations.dim() > 1 ? row * length : 0);
  }
};

template <class T>
Tensor forward(const Tensor& value, const Tensor& concentration) {
  // Up to this total, the log-gammas cancel in digits that the result does not have.
  constexpr double kMostTotal = sizeof(T) == 4 ? 1e5 : 32;
  const Rows<T> rows{contiguous(value), contiguous(concentration)};
  Tensor result = allocate(value.sizes().slice(0, value.dim() - 1), value.dtype(), value.device());
  if (RL_UNLIKELY(result.is_meta())) return result;
  for (int64_t r = 0; r < rows.count; ++r) {
    const T *x = rows.value(r), *a = rows.concentration(r);
    double sum = 0, total = 0, slack = -1;
    for (int64_t i = 0; i < rows.length; ++i) {
      if (!(x[i] > 0 && a[i] > 0)) return {};
      sum += (a[i] - 1.0) * std::log(double{x[i]}) - simd::float64::lgamma(a[i]);
      total += a[i];
      slack += x[i];
    }
    if (total > kMostTotal) return {};
    // As in the general path, a sum within two roundings of one counts as one.
    if (std::fabs(slack) <= 2 * std::numeric_limits<T>::epsilon()) sum -= total * slack;
    elements_of<T>(result)[r] = static_cast<T>(sum + simd::float64::lgamma(total));
  }
  return result;
}

template <class T>
void fused_backward(Backward& backward) {
  constexpr ScalarType kType = kScalarTypeOf<T>;
  const Rows<T> rows{contiguous(backward.saved(0)), contiguous(backward.saved(1))};
  const Tensor grad = contiguous(backward.grad());
  if (RL_UNLIKELY(grad.is_meta())) return set_gradients_on_meta(backward);
  for (int64_t input : {0, 1}) {
    if (!backward.needs(input)) continue;
    Tensor result = allocate(rows.values.sizes(), kType);
    T* slope = elements_of<T>(result);
    for (int64_t r = 0; r < rows.count; ++r) {
      const T *x = rows.value(r), *a = rows.concentration(r);
      const double scale = elements_of<T>(grad)[r];
      double total = 0;
      for (int64_t i = 0; i < rows.length; ++i) total += a[i];
      const double of_total = input ? digamma(total) : 0;
      for (int64_t i = 0; i < rows.length; ++i) {
        *slope++ = static_cast<T>(scale * (input ? std::log(double{x[i]}) + of_total - digamma(a[i])
                                                 : (a[i] - 1.0) / x[i]));
      }
    }
    backward.set(input, std::move(result));
  }
}

}  // namespace

Tensor small_dirichlet_log_prob(const Tensor& value, const Tensor& concentration) {
  const ScalarType dtype = value.dtype();
  if (!is_single_or_double(dtype) || concentration.dtype() != dtype || value.dim() == 0 ||
      value.numel() == 0 || value.numel() > kMostElements) {
    return {};
  }
  if (concentration.sizes() != value.sizes() &&
      concentration.sizes() != value.sizes().slice(value.dim() - 1, 1)) {
    if (concentration.dim() == 0 || concentration.size(-1) != value.size(-1)) return {};
    const Dims sizes = broadcast_shapes(value.sizes(), concentration.sizes(), "Dirichlet.log_prob");
    return small_dirichlet_log_prob(expand(value, sizes), expand(concentration, sizes));
  }
  const auto run = dtype == kFloat ? forward<float> : forward<double>;
  if (!should_record(value, concentration)) return run(value, concentration);
  Recording node("DirichletLogProbBackward0", value, concentration);
  Tensor result = run(value, concentration);
  if (!result.defined()) return result;
  node.save(0, value);
  node.save(1, concentration);
  node.set_backward([](Backward& backward) {
    if (backward.creates_graph()) {
      return differentiate_decomposition(backward, "small_dirichlet_log_prob",
                                         {backward.saved(0), backward.saved(1)});
    }
    (backward.grad().dtype() == kFloat ? fused_backward<float> : fused_backward<double>)(backward);
  });
  node.attach(result);
  return result;
}

}  // namespace rushlight

#include "generated/ops/moments.h"

#include "autograd/record.h"
#include "core/dispatch.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/copies.h"
#include "generated/ops/elementary.h"
#include "generated/ops/powers.h"
#include "generated/ops/representation.h"
#include "generated/ops/sums.h"
#include "generated/ops/trigonometry.h"
#include "generated/ops/views.h"
#include "generated/ops/weighting.h"
#include "ops/formulas.h"
#include "ops/reductions/reduction.h"
#include "simd/rescaled.h"
#include "simd/vec.h"

namespace rushlight {
namespace {

template <class T>
RL_INLINE bool are_sound(const T* sums, int64_t count) {
  using V = simd::Vec<T>;
  int64_t i = 0;
  // A few were just stored one at a time, and a vector load would wait for all of them.
  for (; count > 16 && i + V::size() <= count; i += V::size()) {
    const V sum = V::load(sums + i);
    if (!((sum >= simd::kLeastSoundSum<T>)&(sum < __builtin_inff())).all()) return false;
  }
  for (; i < count; ++i) {
    if (!simd::is_sound_sum(sums[i])) return false;
  }
  return true;
}

template <class T>
RL_INLINE void take_square_roots(T* values, int64_t count) {
  using V = simd::Vec<T>;
  int64_t i = 0;
  for (; count > 16 && i + V::size() <= count; i += V::size())
    sqrt(V::load(values + i)).store(values + i);
  for (; i < count; ++i) values[i] = static_cast<T>(__builtin_sqrt(values[i]));
}

// Calls `retry(index, elements)` for each line whose sum overflowed or may have underflowed.
// Lines of zeros are common, and are told apart at the speed of a sum.
template <class T, class Retry>
RL_NOINLINE void retry_unsound(const Lines& lines, const T* sums, const Retry& retry) {
  const auto [outer, length, inner] = lines.extents;
  constexpr ScalarType kType = kScalarTypeOf<T>;
  Tensor magnitudes;
  for (int64_t line = 0; line < outer * inner; ++line) {
    if (simd::is_sound_sum(sums[line])) continue;
    const char* first =
        lines.elements().bytes() + (line / inner * length * inner + line % inner) * sizeof(T);
    T magnitude = 1;
    if (sums[line] == 0 && inner == 1 && length >= 64) {
      kernels::reduce(kernels::Reduce{Reducer::Magnitudes,
                                      kType,
                                      reinterpret_cast<char*>(&magnitude),
                                      first,
                                      nullptr,
                                      {1, length, 1},
                                      1,
                                      1});
    } else if (sums[line] == 0) {
      if (!magnitudes.defined()) magnitudes = lines.reduce(Reducer::Magnitudes, false);
      magnitude = magnitudes.data_ptr<T>()[line];
    }
    if (magnitude != 0) retry(line, simd::Runs{kType, first, length, inner});
  }
}

struct Dispersion {
  Tensor spreads, means;
};

// Two passes in float64, so that a large mean does not swamp a small spread.
Dispersion dispersion_in_double(const Tensor& input, DimSet dims, bool keepdim, double freedom,
                                bool takes_root) {
  if (input.is_complex()) {
    const Dispersion re = dispersion_in_double(real(input), dims, keepdim, freedom, takes_root);
    const Dispersion im = dispersion_in_double(imag(input), dims, keepdim, freedom, takes_root);
    return {takes_root ? hypot(re.spreads, im.spreads) : add(re.spreads, im.spreads),
            from_parts(re.means, im.means)};
  }
  if (RL_UNLIKELY(input.is_meta())) {
    return {reduced_on_meta(input, dims, kDouble, keepdim),
            reduced_on_meta(input, dims, kDouble, keepdim)};
  }
  const Lines lines(input, dims, kDouble);
  const double count = static_cast<double>(lines.extents.length);
  Tensor means = lines.reduce(Reducer::Sum, keepdim, count);
  // Taking back the mean's rounding error makes the variance of equal elements exactly zero.
  if (input.dtype() == kDouble)
    add_(means, lines.reduce(Reducer::Deviations, keepdim, count, means.bytes()));
  Tensor spreads = lines.reduce(Reducer::SquaredDeviations, keepdim, freedom, means.bytes());
  double *values = spreads.data_ptr<double>(), *centers = means.data_ptr<double>();
  if (RL_LIKELY(input.dtype() != kDouble || are_sound(values, spreads.numel()) || freedom == 0)) {
    if (takes_root) take_square_roots(values, spreads.numel());
    return {std::move(spreads), std::move(means)};
  }
  const Tensor variances = packed_copy(spreads, kDouble);
  if (takes_root) take_square_roots(values, spreads.numel());
  retry_unsound(lines, variances.data_ptr<double>(), [&](int64_t line, const simd::Runs& runs) {
    // No deviation from a mean of this size is small enough to underflow.
    if (values[line] == 0 && __builtin_fabs(centers[line]) > 1e-100) return;
    if (simd::Moments moments; simd::find_rescaled_moments(runs, true, moments)) {
      const double root = moments.deviation * __builtin_sqrt(count / freedom);
      values[line] = takes_root ? root : root * root;
      centers[line] = moments.mean;
    }
  });
  return {std::move(spreads), std::move(means)};
}

Tensor recorded_dispersion(const Tensor& input, DimSet dims, bool keepdim, double freedom,
                           bool takes_root) {
  std::optional<Recording> node;
  if (should_record(input)) node.emplace(takes_root ? "StdBackward0" : "VarBackward0", input);
  auto [result, means] = dispersion_in_double(input, dims, keepdim, freedom, takes_root);
  result = packed(result, to_real(input.dtype()));
  if (!node) return std::move(result);
  node->save(0, input);
  node->save(2, packed(means, widen_half(input.dtype())));
  node->set_backward([dims, freedom, takes_root](Backward& backward) {
    const Tensor input = backward.saved(0), means = backward.saved(2);
    const IntArrayRef sizes = input.sizes();
    const Tensor grad = to(backward.grad(), to_real(means.dtype()));
    const Tensor slope = takes_root ? quotient_or_zero(grad, backward.saved(1)) : mul(grad, 2);
    // The saved mean is a rounded constant. What is left of it carries the mean's gradient.
    const Tensor deviations = sub(to(input, means.dtype()), unreduced(means, sizes, dims));
    const Tensor rest =
        true_divide(sum_to_size(deviations, dims.reduced_shape(sizes, true)), dims.count(sizes));
    backward.set(
        0, weighted_excess(deviations, rest, unreduced(true_divide(slope, freedom), sizes, dims)));
  });
  node->attach(result);
  if (takes_root) node->save_output(1, result);
  return std::move(result);
}

Tensor dispersion(const Tensor& input, OptionalIntArrayRef dim, double correction, bool keepdim,
                  bool takes_root) {
  const char* name = takes_root ? "std" : "var";
  RL_CHECK(!is_integral(input.dtype()), name,
           "(): only floating point and complex dtypes are supported, but got ", input.dtype());
  accumulator_of(input.dtype(), name);
  const DimSet dims = DimSet::of(dim, input.dim());
  const int64_t count = dims.count(input.sizes());
  const double freedom = count > correction ? static_cast<double>(count) - correction : 0;
  Tensor result = recorded_dispersion(input, dims, keepdim, freedom, takes_root);
  // Last, since a warning can run code that changes the input.
  if (freedom == 0) {
    warn({name, "(): degrees of freedom is <= 0, with ", count, " elements and a correction of ",
          correction});
  }
  return result;
}

// The roots of the `sums` of the powers of `lines`.
RL_NOINLINE Tensor careful_roots(const Lines& lines, const Tensor& sums, double ord) {
  Tensor roots = pow(sums, 1 / ord);
  dispatch<kFloatTypes>(sums.dtype(), "vector_norm", [&]<class T>() {
    T* values = roots.data_ptr<T>();
    retry_unsound(lines, sums.data_ptr<T>(), [&](int64_t line, const simd::Runs& runs) {
      if (values[line] != values[line]) return;
      if (double norm; simd::find_rescaled_norm(runs, ord, norm))
        values[line] = static_cast<T>(norm);
    });
  });
  return roots;
}

RL_INLINE Tensor real_norm(const Tensor& input, ScalarType wide, double ord, DimSet dims,
                           bool keepdim) {
  if (ord != 1 && ord != 2) {
    const Tensor powers = pow(abs(to(input, wide)), ord);
    return careful_roots(Lines(input, dims, wide),
                         Lines(powers, dims, wide).reduce(Reducer::Sum, keepdim), ord);
  }
  const Reducer reducer = ord == 1 ? Reducer::Magnitudes : Reducer::SquaredDeviations;
  Tensor sums = RL_LIKELY(input.numel() < 2 * kGrainSize)
                    ? Lines(input, dims, wide).reduce(reducer, keepdim)
                    : reduce_as(input, dims, wide, wide, reducer, keepdim);
  if (ord == 1) return sums;
  const bool is_done = dispatch<kFloatTypes>(wide, "vector_norm", [&]<class T>() {
    T* values = sums.data_ptr<T>();
    if (RL_UNLIKELY(!are_sound(values, sums.numel()))) return false;
    take_square_roots(values, sums.numel());
    return true;
  });
  return is_done ? std::move(sums) : careful_roots(Lines(input, dims, wide), sums, ord);
}

Tensor compute_norm(const Tensor& input, double ord, DimSet dims, bool keepdim) {
  const ScalarType wide = accumulator_of(input.dtype(), "vector_norm");
  if (RL_UNLIKELY(input.is_meta()))
    return reduced_on_meta(input, dims, to_real(input.dtype()), keepdim);
  if (ord == 0 || __builtin_isinf(ord)) {
    const Dims shape = dims.reduced_shape(input.sizes(), keepdim);
    const ScalarType dtype = to_real(input.dtype());
    const Tensor kept = call_formula("norm_without_powers",
                                     {packed(input, wide), ord, static_cast<int64_t>(dims.bits())});
    return packed_copy(reshape(kept, shape), dtype);
  }
  if (input.is_complex()) return compute_norm(abs(input), ord, dims, keepdim);
  return packed(real_norm(input, wide, ord, dims, keepdim), input.dtype());
}

}  // namespace

Tensor var_of_all(const Tensor& input, bool unbiased) { return var(input, std::nullopt, unbiased); }

Tensor var(const Tensor& input, OptionalIntArrayRef dim, bool unbiased, bool keepdim) {
  return dispersion(input, dim, unbiased, keepdim, false);
}

Tensor var_corrected(const Tensor& input, OptionalIntArrayRef dim, std::optional<double> correction,
                     bool keepdim) {
  return dispersion(input, dim, correction.value_or(1), keepdim, false);
}

Tensor std_of_all(const Tensor& input, bool unbiased) {
  return standard_deviation(input, std::nullopt, unbiased);
}

Tensor standard_deviation(const Tensor& input, OptionalIntArrayRef dim, bool unbiased,
                          bool keepdim) {
  return dispersion(input, dim, unbiased, keepdim, true);
}

Tensor std_corrected(const Tensor& input, OptionalIntArrayRef dim, std::optional<double> correction,
                     bool keepdim) {
  return dispersion(input, dim, correction.value_or(1), keepdim, true);
}

Tensor linalg_vector_norm(const Tensor& input, double ord, OptionalIntArrayRef dim, bool keepdim,
                          std::optional<ScalarType> dtype) {
  RL_CHECK(!is_integral(input.dtype()),
           "vector_norm: expected a floating point or complex tensor, but got ", input.dtype());
  if (dtype && *dtype != input.dtype()) {
    RL_CHECK(category(*dtype) == category(input.dtype()) &&
                 promote_types(*dtype, input.dtype()) == *dtype,
             "vector_norm: dtype ", *dtype, " must be of the same kind as the input's ",
             input.dtype(), ", and no narrower");
    return linalg_vector_norm(to(input, *dtype), ord, dim, keepdim);
  }
  const DimSet dims = DimSet::of(dim, input.dim());
  RL_CHECK(
      input.numel() > 0 || (ord >= 0 && ord != __builtin_inf()) || dims.count(input.sizes()) > 0,
      "vector_norm: the norm of order ", ord, " has no value over an empty dimension of shape ",
      input.sizes());
  if (RL_LIKELY(!should_record(input))) return compute_norm(input, ord, dims, keepdim);
  Recording node("LinalgVectorNormBackward0", input);
  node.save(0, input);
  Tensor result = compute_norm(input, ord, dims, keepdim);
  node.set_backward([dims, ord](Backward& backward) {
    const Tensor input = backward.saved(0);
    const Tensor grad = unreduced(backward.grad(), input.sizes(), dims);
    const Tensor result = unreduced(backward.saved(1), input.sizes(), dims);
    // Dividing first keeps a tiny norm from overflowing the quotient.
    backward.set(0, ord == 2 ? mul(quotient_or_zero(input, result), grad)
                             : call_formula("vector_norm_backward", {grad, input, result, ord}));
  });
  node.attach(result);
  node.save_output(1, result);
  return result;
}

Tensor norm(const Tensor& input, std::optional<double> p, OptionalIntArrayRef dim, bool keepdim,
            std::optional<ScalarType> dtype) {
  return linalg_vector_norm(input, p.value_or(2), dim, keepdim, dtype);
}

Tensor norm(const Tensor& input, std::string_view p, OptionalIntArrayRef dim, bool keepdim,
            std::optional<ScalarType> dtype) {
  RL_CHECK(p == "fro" || p == "nuc", "norm: p must be a number, 'fro' or 'nuc', but got '", p, "'");
  if (p == "fro") {
    RL_CHECK(!dim || dim->size() <= 2, "norm: 'fro' takes at most two dimensions, but got ", *dim);
    return linalg_vector_norm(input, 2, dim, keepdim, dtype);
  }
  RL_CHECK_VALUE(!dtype, "norm: 'nuc' takes no dtype");
  RL_CHECK((dim ? dim->size() : input.dim()) == 2,
           "norm: 'nuc' needs a matrix or two dimensions, but got shape ", input.sizes());
  return call_formula("nuclear_norm", {input, dim ? (*dim)[0] : 0, dim ? (*dim)[1] : 1, keepdim});
}

}  // namespace rushlight

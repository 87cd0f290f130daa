#include "generated/ops/moments.h"

#include "autograd/record.h"
#include "core/dispatch.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/comparisons.h"
#include "generated/ops/copies.h"
#include "generated/ops/sums.h"
#include "generated/ops/views.h"
#include "ops/python_formula.h"
#include "ops/reduction.h"

namespace rushlight {
namespace {

void take_square_roots(const Tensor& values) {
  dispatch<kFloatTypes>(values.dtype(), "sqrt", [&]<class T>() {
    T* value = values.data_ptr<T>();
    for (int64_t i = 0; i < values.numel(); ++i)
      value[i] = static_cast<T>(__builtin_sqrt(value[i]));
  });
}

// Two passes in float64, so that a large mean does not swamp a small spread.
Tensor variance_in_double(const Tensor& input, DimSet dims, bool keepdim, double freedom) {
  if (input.is_complex()) {
    return add(variance_in_double(real(input), dims, keepdim, freedom),
               variance_in_double(imag(input), dims, keepdim, freedom));
  }
  const Lines lines(input, dims, kDouble);
  const double count = static_cast<double>(lines.extents.length);
  const Tensor means = lines.reduce(Reducer::Sum, keepdim, count);
  // Taking back the mean's rounding error makes the variance of equal elements exactly zero.
  if (input.dtype() == kDouble)
    add_(means, lines.reduce(Reducer::Deviations, keepdim, count, means.bytes()));
  return lines.reduce(Reducer::SquaredDeviations, keepdim, freedom, means.bytes());
}

Tensor mean_over(const Tensor& input, DimSet dims) {
  return true_divide(sum_to_size(input, dims.reduced_shape(input.sizes(), true)),
                     dims.count(input.sizes()));
}

// `grad / result`, or zero where `result` is: the subgradient of a root.
Tensor over_root(const Tensor& grad, const Tensor& result, bool creates_graph) {
  const Tensor is_zero = eq(result, 0);
  return where(is_zero, 0, true_divide(grad, creates_graph ? where(is_zero, 1, result) : result));
}

Tensor recorded_dispersion(const Tensor& input, DimSet dims, bool keepdim, double freedom,
                           bool takes_root) {
  std::optional<Recording> node;
  if (should_record(input)) node.emplace(takes_root ? "StdBackward0" : "VarBackward0", input);
  Tensor result = variance_in_double(input, dims, keepdim, freedom);
  if (takes_root) take_square_roots(result);
  result = packed(result, to_real(input.dtype()));
  if (!node) return result;
  node->save(0, input);
  node->set_backward([dims, freedom, takes_root](Backward& backward) {
    const Tensor input = backward.saved(0);
    const Tensor slope =
        takes_root ? over_root(backward.grad(), backward.saved(1), backward.creates_graph())
                   : mul(backward.grad(), 2);
    backward.set(0, mul(sub(input, mean_over(input, dims)),
                        unreduced(true_divide(slope, freedom), input.sizes(), dims)));
  });
  node->attach(result);
  if (takes_root) node->save_output(1, result);
  return result;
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

Tensor compute_norm(const Tensor& input, double ord, DimSet dims, bool keepdim) {
  const ScalarType wide = accumulator_of(input.dtype(), "vector_norm");
  if (input.is_complex() || (ord != 2 && ord != 1)) {
    const Dims shape = dims.reduced_shape(input.sizes(), keepdim);
    const ScalarType dtype = to_real(input.dtype());
    const Tensor kept = python_formula(
        "vector_norm", {packed(input, wide), ord, static_cast<int64_t>(dims.bits())});
    return packed_copy(reshape(kept, shape), dtype);
  }
  const Tensor result =
      Lines(input, dims, wide)
          .reduce(ord == 2 ? Reducer::SquaredDeviations : Reducer::Magnitudes, keepdim);
  if (ord == 2) take_square_roots(result);
  return packed(result, input.dtype());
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
    backward.set(0, ord == 2 ? mul(over_root(input, result, backward.creates_graph()), grad)
                             : python_formula("vector_norm_backward", {grad, input, result, ord}));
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
  return python_formula("nuclear_norm", {input, dim ? (*dim)[0] : 0, dim ? (*dim)[1] : 1, keepdim});
}

}  // namespace rushlight

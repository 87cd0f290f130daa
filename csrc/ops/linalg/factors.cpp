// The LU and Cholesky factorisations, and determinants.
#include "core/empty.h"
#include "generated/ops/comparisons.h"
#include "generated/ops/linalg.h"
#include "kernels/tiny_systems.h"
#include "ops/linalg/factorize.h"
#include "ops/linalg/support.h"
#include "simd/rescaled.h"

namespace rushlight {
namespace {

using namespace factorize;

// Calls `body(matrix, index)` for each matrix of `input`, perhaps without the GIL.
template <class Body>
RL_INLINE void for_each_matrix(const Tensor& input, const char* name, const Body& body) {
  if (input.is_meta()) return;
  const IntArrayRef batch = leading_sizes(input);
  const int64_t grain = matrices_per_thread(input.sizes().back(), 0);
  dispatch<kLinalgTypes>(input.dtype(), name, [&]<class T>() {
    parallel_for(0, product(batch), grain, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) body(matrix_at<T>(input, batch, i), i);
    });
  });
}

Tensor allocate_batch(const Tensor& input, IntArrayRef each, ScalarType dtype) {
  Dims shape(leading_sizes(input));
  shape.append(each);
  return allocate(shape, dtype, input.device());
}

bool suits_lanes(const Tensor& input) {
  return kernels::suits_tiny_systems(product(leading_sizes(input)), input.sizes().back()) &&
         !input.is_complex() && !input.is_meta();
}

bool factor_across_lanes(const Tensor& input, const Tensor& factor, bool upper) {
  if (!suits_lanes(input)) return false;
  const int64_t count = product(leading_sizes(input)), size = input.sizes().back();
  return dispatch<kFloatTypes>(input.dtype(), "linalg.cholesky", [&]<class T>() {
    const Matrix<T> factors = {elements_of<T>(factor), size, 1, size * size};
    Matrix<const T> matrices;
    return find_even_batch(input, 2, count, 0, matrices) &&
           kernels::factor_tiny_matrices(upper ? factors.transposed() : factors,
                                         upper ? matrices.transposed() : matrices, count, size);
  });
}

std::tuple<Tensor, Tensor> cholesky_factor(const Tensor& input, bool upper, bool check_errors,
                                           const char* name) {
  const int64_t size = check_square(input, name);
  Tensor factor = allocate(input.sizes(), input.dtype(), input.device());
  Tensor info = allocate_info(input);
  if (!factor_across_lanes(input, factor, upper)) {
    for_each_matrix(input, name, [&]<class T>(Matrix<const T> matrix, int64_t index) {
      elements_of<int32_t>(info)[index] =
          factor_cholesky(elements_of<T>(factor) + index * size * size, matrix, size, upper);
    });
  }
  if (check_errors) check_info(info, Failure::Indefinite, name);
  if (should_record(input)) {
    factor = attach_formula("LinalgCholeskyExBackward0", input, {factor}, factor, {upper})[0];
  }
  return {std::move(factor), std::move(info)};
}

std::tuple<Tensor, Tensor, Tensor> lu_factors(const Tensor& input, bool pivot, bool check_errors,
                                              const char* name) {
  check_matrices(input, name);
  RL_CHECK(pivot, name, ": LU without pivoting is not implemented on the CPU");
  const int64_t rows = input.size(-2), columns = input.size(-1);
  const int64_t steps = rows < columns ? rows : columns;
  RL_CHECK(rows <= INT32_MAX, name, ": pivots are int32, and cannot number ", rows, " rows");
  Tensor lu = allocate(input.sizes(), input.dtype(), input.device());
  Tensor pivots = allocate_batch(input, steps, kInt), info = allocate_info(input);
  for_each_matrix(input, name, [&]<class T>(Matrix<const T> matrix, int64_t index) {
    elements_of<int32_t>(info)[index] =
        factor_lu<T>({elements_of<T>(lu) + index * rows * columns, columns}, matrix, rows, columns,
                     elements_of<int32_t>(pivots) + index * steps);
  });
  if (check_errors) check_info(info, Failure::Singular, name);
  if (should_record(input)) {
    lu = attach_formula("LinalgLuFactorExBackward0", input, {lu}, {lu, pivots})[0];
  }
  return {std::move(lu), std::move(pivots), std::move(info)};
}

// Calls `visit` with numbers whose product is the determinant.
template <class T, class Visit>
RL_INLINE void visit_determinant(Matrix<const T> matrix, int64_t size, const KeptFactors& kept,
                                 int64_t index, const Visit& visit) {
  const bool is_kept = kept.lu.defined();
  const int64_t step = size < 64 || is_kept ? size : size + 16;
  Scratch<T> own_lu(is_kept ? 0 : size * step);
  Scratch<int32_t> own_pivots(size);
  T* lu = is_kept ? elements_of<T>(kept.lu) + index * size * size : own_lu.data();
  int32_t* pivots = is_kept ? elements_of<int32_t>(kept.pivots) + index * size : own_pivots.data();
  if (!is_kept) factor_lu<T>({lu, step}, matrix, size, size, pivots);
  for (int64_t i = 0; i < size; ++i) visit(lu[i * step + i] * T(pivots[i] == i + 1 ? 1 : -1));
}

RL_INLINE KeptFactors factors_for_derivative(const Tensor& input, const char* name) {
  return should_record(input) ? factors_worth_keeping(input, name) : KeptFactors();
}

template <class T>
double magnitude(T value) {
  if constexpr (kIsComplex<T>) return __builtin_hypot(value.re, value.im);
  else return __builtin_fabs(value);
}

template <class T>
T times_power_of_two(T value, int exponent) {
  if constexpr (kIsComplex<T>)
    return {std::ldexp(value.re, exponent), std::ldexp(value.im, exponent)};
  else return std::ldexp(value, exponent);
}

// A product that keeps its exponent apart once that would leave the range.
template <class T>
class WideProduct {
 public:
  RL_INLINE void multiply(T factor) {
    const T product = fraction_ * factor;
    if (RL_LIKELY(simd::is_sound_sum(pivot_size(product)))) fraction_ = product;
    else fraction_ = without_exponent(fraction_) * without_exponent(factor);
  }
  T value() const { return exponent_ == 0 ? fraction_ : times_power_of_two(fraction_, exponent_); }

 private:
  RL_COLD T without_exponent(T number) {
    int exponent = 0;
    if (std::isfinite(magnitude(number))) std::frexp(magnitude(number), &exponent);
    exponent_ += exponent;
    return times_power_of_two(number, -exponent);
  }

  T fraction_ = T(1);
  int exponent_ = 0;
};

bool find_determinants_across_lanes(const Tensor& input, const Tensor& result) {
  const int64_t count = result.numel(), size = input.sizes().back();
  if (!suits_lanes(input)) return false;
  return dispatch<kFloatTypes>(input.dtype(), "linalg.det", [&]<class T>() {
    kernels::TinySystems<T> systems = {count, size, 0, {}, {}, nullptr, elements_of<T>(result)};
    bool is_done = find_even_batch(input, 2, count, 0, systems.matrices);
    if (is_done)
      run_serially(input.numel(), [&] { is_done = kernels::solve_tiny_systems(systems); });
    return is_done;
  });
}

// Calls `write(index, sign, logarithm)` for the determinant of each matrix.
template <class Write>
void find_log_determinants(const Tensor& input, const KeptFactors& kept, const char* name,
                           const Write& write) {
  const int64_t size = input.sizes().back();
  for_each_matrix(input, name, [&]<class T>(Matrix<const T> matrix, int64_t index) {
    T sign = T(1);
    double logarithm = 0;
    visit_determinant(matrix, size, kept, index, [&](T factor) {
      const double length = magnitude(factor);
      logarithm += __builtin_log(length);
      if constexpr (kIsComplex<T>) sign *= length == 0 ? T(0) : factor / T(length);
      else sign *= static_cast<T>((factor > 0) - (factor < 0));
    });
    write(index, sign == T(0) ? T(0) : sign, static_cast<decltype(real_part(sign))>(logarithm));
  });
}

}  // namespace

KeptFactors factors_worth_keeping(const Tensor& matrices, const char* name) {
  if (check_square(matrices, name) < 32) return {};
  const AutoGradMode no_history(false);
  auto [lu, pivots, info] = lu_factors(matrices, true, false, name);
  return {std::move(lu), std::move(pivots), std::move(info)};
}

Tensor linalg_cholesky(const Tensor& input, bool upper) {
  return std::get<0>(cholesky_factor(input, upper, true, "linalg.cholesky"));
}

std::tuple<Tensor, Tensor> linalg_cholesky_ex(const Tensor& input, bool upper, bool check_errors) {
  return cholesky_factor(input, upper, check_errors, "linalg.cholesky_ex");
}

std::tuple<Tensor, Tensor> linalg_lu_factor(const Tensor& A, bool pivot) {
  auto [lu, pivots, info] = lu_factors(A, pivot, true, "linalg.lu_factor");
  return {std::move(lu), std::move(pivots)};
}

std::tuple<Tensor, Tensor, Tensor> linalg_lu_factor_ex(const Tensor& A, bool pivot,
                                                       bool check_errors) {
  return lu_factors(A, pivot, check_errors, "linalg.lu_factor_ex");
}

std::tuple<Tensor, Tensor, Tensor> linalg_lu(const Tensor& A, bool pivot) {
  const auto [lu, pivots, info] = lu_factors(A, pivot, false, "linalg.lu");
  return lu_unpack(lu, pivots);
}

std::tuple<Tensor, Tensor, Tensor> lu_unpack(const Tensor& LU_data, const Tensor& LU_pivots,
                                             bool unpack_data, bool unpack_pivots) {
  const char* name = "lu_unpack";
  check_matrices(LU_data, name);
  const int64_t rows = LU_data.size(-2), columns = LU_data.size(-1);
  const int64_t steps = rows < columns ? rows : columns;
  const auto allocate_part = [&](bool is_wanted, IntArrayRef each) {
    return is_wanted ? allocate_batch(LU_data, each, LU_data.dtype())
                     : allocate({0}, LU_data.dtype(), LU_data.device());
  };
  const Tensor pivots = unpack_pivots ? checked_pivots(LU_data, LU_pivots, name) : Tensor();
  const Tensor permutation = allocate_part(unpack_pivots, {rows, rows});
  const Tensor lower = allocate_part(unpack_data, {rows, steps});
  const Tensor upper = allocate_part(unpack_data, {steps, columns});
  const auto unpack = [&]<class T>(Matrix<const T> lu, int64_t index) {
    if (unpack_pivots) {
      Scratch<int32_t> order(rows);
      for (int32_t i = 0; i < rows; ++i) order.data()[i] = i;
      exchange_rows<int32_t>({order.data(), 1}, 1, elements_of<int32_t>(pivots) + index * steps,
                             steps);
      T* matrix = elements_of<T>(permutation) + index * rows * rows;
      std::memset(static_cast<void*>(matrix), 0, rows * rows * sizeof(T));
      for (int64_t i = 0; i < rows; ++i) matrix[order.data()[i] * rows + i] = T(1);
    }
    if (!unpack_data || steps == 0) return;
    T* left = elements_of<T>(lower) + index * rows * steps;
    T* right = elements_of<T>(upper) + index * steps * columns;
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < steps; ++j) *left++ = j < i ? lu(i, j) : T(i == j);
      for (int64_t j = 0; i < steps && j < columns; ++j) *right++ = j >= i ? lu(i, j) : T(0);
    }
  };
  if (permutation.numel() > 0 || lower.numel() > 0) for_each_matrix(LU_data, name, unpack);
  if (!unpack_data || !should_record(LU_data)) return {permutation, lower, upper};
  const TensorVector parts =
      attach_formula("LuUnpackBackward0", LU_data, {lower, upper}, {}, {rows, columns});
  return {permutation, parts[0], parts[1]};
}

Tensor linalg_det(const Tensor& A) {
  const int64_t size = check_square(A, "linalg.det");
  Tensor result = allocate(leading_sizes(A), A.dtype(), A.device());
  const KeptFactors kept = factors_for_derivative(A, "linalg.det");
  if (!find_determinants_across_lanes(A, result)) {
    for_each_matrix(A, "linalg.det", [&]<class T>(Matrix<const T> matrix, int64_t index) {
      WideProduct<T> total;
      visit_determinant(matrix, size, kept, index, [&](T factor) { total.multiply(factor); });
      elements_of<T>(result)[index] = total.value();
    });
  }
  if (!should_record(A)) return result;
  return attach_formula("LinalgDetBackward0", A, {result}, {A, result, kept.lu, kept.pivots})[0];
}

std::tuple<Tensor, Tensor> linalg_slogdet(const Tensor& A) {
  check_square(A, "linalg.slogdet");
  const Tensor signs = allocate(leading_sizes(A), A.dtype(), A.device());
  const Tensor logarithms = allocate(leading_sizes(A), to_real(A.dtype()), A.device());
  const KeptFactors kept = factors_for_derivative(A, "linalg.slogdet");
  find_log_determinants(A, kept, "linalg.slogdet",
                        [&]<class T, class Real>(int64_t i, T sign, Real log) {
                          elements_of<T>(signs)[i] = sign;
                          elements_of<Real>(logarithms)[i] = log;
                        });
  if (!should_record(A)) return {signs, logarithms};
  const TensorVector parts = attach_formula("LinalgSlogdetBackward0", A, {signs, logarithms},
                                            {A, signs, kept.lu, kept.pivots});
  return {parts[0], parts[1]};
}

Tensor logdet(const Tensor& input) {
  check_square(input, "logdet");
  Tensor result = allocate(leading_sizes(input), input.dtype(), input.device());
  const KeptFactors kept = factors_for_derivative(input, "logdet");
  find_log_determinants(
      input, kept, "logdet", [&]<class T, class Real>(int64_t i, T sign, Real log) {
        if constexpr (kIsComplex<T>)
          elements_of<T>(result)[i] = T(log, __builtin_atan2(sign.im, sign.re));
        else elements_of<T>(result)[i] = sign < 0 ? static_cast<T>(__builtin_nan("")) : log;
      });
  if (!should_record(input)) return result;
  // A mask stands in for the result, which the caller may write to.
  return attach_formula("LogdetBackward0", input, {result},
                        {input, ne(result, result), kept.lu, kept.pivots})[0];
}

}  // namespace rushlight

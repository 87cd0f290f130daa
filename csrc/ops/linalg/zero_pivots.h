// Tells a zero pivot of a singular matrix from one that is only the work of rounding.
//
// The last pivot of a nearly singular matrix is the difference of two rounded numbers that agree
// to a few places of the last digit, so it is exactly zero one time in five. Such a pivot is found
// again from the original matrix, in twice the precision.
#pragma once

#include <cmath>

#include "ops/linalg/gemm.h"
#include "ops/scratch.h"

namespace rushlight::factorize {

// Ogita, Rump and Oishi's compensated sum of products.
class PreciseSum {
 public:
  void add_product(double a, double b) {
    const double product = a * b, total = sum_ + product, taken = total - sum_;
    error_ += std::fma(a, b, -product) + ((sum_ - (total - taken)) + (product - taken));
    sum_ = total;
  }
  double value() const { return sum_ + error_; }

 private:
  double sum_ = 0, error_ = 0;
};

// The largest entry of column `k` of the exact Schur complement, or zero if none stands out from
// the error of finding it. Row `i` of the factors came from row `order[i]` of `source`.
template <class T>
T precise_pivot(Matrix<const T> lu, Matrix<const T> source, const int64_t* order, int64_t rows,
                int64_t k) {
  using Wide = std::conditional_t<kIsComplex<T>, Complex<double>, double>;
  // The 1.5th power of the dtype's precision: far below a true pivot, and far above that error.
  constexpr double kNoise = sizeof(T) == (kIsComplex<T> ? 8 : 4) ? 0x1p-36 : 0x1p-79;
  const auto size_of = [](Wide x) {
    if constexpr (kIsComplex<T>) return std::fabs(x.re) + std::fabs(x.im);
    else return std::fabs(x);
  };
  Scratch<Wide, 32> null_memory(k + 1), residual_memory(rows);
  Scratch<double, 32> scale_memory(rows);
  Wide *null = null_memory.data(), *residuals = residual_memory.data(), best = 0;
  double* scales = scale_memory.data();
  // The combination of the columns so far that the factors take to be zero.
  null[k] = 1;
  for (int64_t i = k - 1; i >= 0; --i) {
    Wide sum = 0;
    for (int64_t j = i + 1; j <= k; ++j) sum -= Wide(lu(i, j)) * null[j];
    null[i] = sum / Wide(lu(i, i));
  }
  // What it really is, put through the same elimination.
  for (int64_t i = 0; i < rows; ++i) {
    PreciseSum re, im;
    scales[i] = 0;
    for (int64_t j = 0; j <= k; ++j) {
      const Wide a = Wide(source(order[i], j)), z = null[j];
      scales[i] += size_of(a) * size_of(z);
      if constexpr (kIsComplex<T>) {
        re.add_product(a.re, z.re), re.add_product(-a.im, z.im);
        im.add_product(a.re, z.im), im.add_product(a.im, z.re);
      } else {
        re.add_product(a, z);
      }
    }
    if constexpr (kIsComplex<T>) residuals[i] = {re.value(), im.value()};
    else residuals[i] = re.value();
    double scale = scales[i];
    for (int64_t j = 0; j < i && j < k; ++j) {
      residuals[i] -= Wide(lu(i, j)) * residuals[j];
      scale = std::fmax(scale, size_of(Wide(lu(i, j))) * scales[j]);
    }
    const double size = size_of(residuals[i]);
    if (i >= k && size > kNoise * scale && size > size_of(best)) best = residuals[i];
  }
  return T(best);
}

// Replaces the zero pivots from `first_zero` on, up to a true one. Returns its position, or 0.
template <class T>
RL_COLD int32_t mend_zero_pivots(Matrix<T> lu, Matrix<const T> source, int64_t rows,
                                 int64_t columns, const int32_t* pivots, int32_t first_zero) {
  const int64_t steps = rows < columns ? rows : columns;
  Scratch<int64_t, 32> memory(rows);
  int64_t* order = memory.data();
  for (int64_t i = 0; i < rows; ++i) order[i] = i;
  for (int64_t i = 0; i < steps; ++i) std::swap(order[i], order[pivots[i] - 1]);
  for (int64_t k = first_zero - 1; k < steps; ++k) {
    if (!(lu(k, k) == T(0))) continue;
    const T pivot = precise_pivot<T>(lu, source, order, rows, k);
    if (pivot == T(0)) return static_cast<int32_t>(k + 1);
    lu(k, k) = pivot;
  }
  return 0;
}

}  // namespace rushlight::factorize

#include "ops/linalg/real_products.h"

#include <algorithm>
#include <cmath>

#include "core/parallel.h"
#include "core/tasks.h"
#include "ops/linalg/gemm.h"

namespace rushlight {
namespace {

// Calls `visit(row, column)` for each element. Rows are shared among threads.
template <class Visit>
RL_INLINE void for_each_element(int64_t rows, int64_t columns, const Visit& visit) {
  parallel_for(0, rows, grain_for(columns), [=](int64_t first, int64_t last) {
    // A few columns at a time, in case it is those that are contiguous.
    for (int64_t start = 0; start < columns; start += 64) {
      for (int64_t i = first; i < last; ++i) {
        for (int64_t j = start; j < std::min(start + 64, columns); ++j) visit(i, j);
      }
    }
  });
}

template <class T>
auto parts_of(Matrix<T> dense_rows) {
  using R =
      std::conditional_t<std::is_const_v<T>, const typename T::value_type, typename T::value_type>;
  return Matrix<R>{reinterpret_cast<R*>(dense_rows.data), 2 * dense_rows.row_step};
}

// The real parts of a few rows, and then the imaginary ones, meet the right factor where it lies.
template <class R>
void multiply_few_rows(const Product<Complex<R>>& product) {
  using T = Complex<R>;
  const int64_t rows = product.rows, columns = product.columns, depth = product.depth;
  const Workspace memory(2 * rows * (columns * sizeof(T) + depth * sizeof(R)));
  const Matrix<T> sums = {static_cast<T*>(memory.data()), columns};
  const Matrix<R> parts = {reinterpret_cast<R*>(&sums(2 * rows, 0)), depth};
  for_each_element(rows, depth, [parts, rows, left = product.left](int64_t i, int64_t k) {
    parts(i, k) = left(i, k).re, parts(rows + i, k) = left(i, k).im;
  });
  gemm<R>({2 * rows,
           2 * columns,
           depth,
           parts,
           parts_of(product.right),
           parts_of(sums),
           {},
           product.scale.re});
  for_each_element(rows, columns, [&](int64_t i, int64_t j) {
    const T straight = sums(i, j), turned = sums(rows + i, j);
    const T sum = {straight.re - turned.im, straight.im + turned.re};
    product.result(i, j) = product.addend.data ? product.addend(i, j) + sum : sum;
  });
}

// Returns the greatest size of an element.
double copy_as_doubles(double* to, Matrix<const int64_t> from, int64_t rows, int64_t columns) {
  double greatest = 0;
  run_serially(rows * columns, [&] {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j)
        greatest = std::max(greatest, std::abs(*to++ = static_cast<double>(from(i, j))));
    }
  });
  return greatest;
}

}  // namespace

// A row's parts, side by side, meet a 2 x 2 block for each element of the right factor.
template <class R>
bool multiply_as_reals(const Product<Complex<R>>& product) {
  using T = Complex<R>;
  const int64_t rows = product.rows, columns = product.columns, depth = product.depth;
  if (product.scale.im != 0) return false;
  if (rows < 8 && columns >= 8 && product.right.column_step == 1)
    return multiply_few_rows(product), true;
  if (rows < 4) return false;
  const bool copies_left = product.left.column_step != 1;
  const Workspace block_memory(2 * depth * columns * sizeof(T));
  const Workspace left_memory(copies_left * rows * depth * sizeof(T));
  const Matrix<T> blocks = {static_cast<T*>(block_memory.data()), columns};
  const Matrix<T> copy = {static_cast<T*>(left_memory.data()), depth};
  for_each_element(depth, columns, [blocks, right = product.right](int64_t k, int64_t j) {
    const T z = right(k, j);
    blocks(2 * k, j) = z, blocks(2 * k + 1, j) = {-z.im, z.re};
  });
  for_each_element(copies_left ? rows : 0, depth,
                   [copy, left = product.left](int64_t i, int64_t k) { copy(i, k) = left(i, k); });
  gemm<R>({rows, 2 * columns, 2 * depth, parts_of<const T>(copies_left ? copy : product.left),
           parts_of<const T>(blocks), parts_of(product.result), parts_of(product.addend),
           product.scale.re});
  return true;
}

template bool multiply_as_reals(const Product<Complex<float>>&);
template bool multiply_as_reals(const Product<Complex<double>>&);

// Whole numbers below 2^53 add and multiply exactly in float64.
bool multiply_as_reals(const Product<int64_t>& product) {
  const int64_t rows = product.rows, columns = product.columns, depth = product.depth;
  if (rows < 4 || columns < 4 || product.addend.data || product.scale != 1) return false;
  const Workspace memory((rows * depth + depth * columns + rows * columns) * sizeof(double));
  double *left = static_cast<double*>(memory.data()), *right = left + rows * depth;
  const Matrix<double> sums = {right + depth * columns, columns};
  const double bound = copy_as_doubles(left, product.left, rows, depth) *
                       copy_as_doubles(right, product.right, depth, columns) * depth;
  if (bound >= 0x1p52) return false;
  gemm<double>({rows, columns, depth, {left, depth}, {right, columns}, sums});
  for_each_element(rows, columns, [sums, result = product.result](int64_t i, int64_t j) {
    result(i, j) = static_cast<int64_t>(sums(i, j));
  });
  return true;
}

}  // namespace rushlight

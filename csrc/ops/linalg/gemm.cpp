#include "ops/linalg/gemm.h"

#include "core/parallel.h"
#include "core/tasks.h"
#include "kernels/counts.h"
#include "kernels/large_products.h"
#include "ops/linalg/real_products.h"

namespace rushlight {
namespace {

using kernels::Region;

// Multiply-adds that are worth handing to another thread.
constexpr int64_t kWorkPerThread = 1 << 19;

void multiply(const Product<float>& product, const Region& region) {
  kernels::multiply_floats(product, &region);
}

void multiply(const Product<double>& product, const Region& region) {
  kernels::multiply_doubles(product, &region);
}

template <class T>
void multiply(const Product<T>& product, const Region& region) {
  constexpr int64_t kWidth = 32;
  for (int64_t index = 0; index < product.count; ++index) {
    const Matrix<const T> left = product.left.in_batch(index);
    const Matrix<const T> right = product.right.in_batch(index);
    for (int64_t first = region.first_column; first < region.last_column; first += kWidth) {
      const int64_t width = smaller(region.last_column - first, kWidth);
      for (int64_t row = region.first_row; row < region.last_row; ++row) {
        T sums[kWidth];
        for (int64_t j = 0; j < width; ++j) sums[j] = T(0);
        for (int64_t k = 0; k < product.depth; ++k) {
          const T weight = left(row, k);
          for (int64_t j = 0; j < width; ++j) sums[j] += weight * right(k, first + j);
        }
        for (int64_t j = 0; j < width; ++j) {
          T value = product.scale == T(1) ? sums[j] : sums[j] * product.scale;
          if (product.addend.data) value += product.addend.in_batch(index)(row, first + j);
          product.result.in_batch(index)(row, first + j) = value;
        }
      }
    }
  }
}

template <class T>
Product<T> part_of_batch(Product<T> product, int64_t first, int64_t count) {
  product.left = product.left.in_batch(first);
  product.right = product.right.in_batch(first);
  product.result = product.result.in_batch(first);
  if (product.addend.data) product.addend = product.addend.in_batch(first);
  product.count = count;
  return product;
}

// One column is the same memory as one row, along which the kernels can use whole vectors.
template <class T>
Product<T> with_long_rows(Product<T> product) {
  const bool is_dense =
      product.result.row_step == 1 && (!product.addend.data || product.addend.row_step == 1);
  if (product.columns == 1 && product.rows > 1 && product.left.row_step == 1 && is_dense) {
    const Matrix<const T> left = product.left;
    product.left = product.right.transposed();
    product.right = left.transposed();
    product.columns = product.rows;
    product.rows = 1;
  }
  return product;
}

template <class T>
AnyMatrix any_matrix(const Matrix<T>& matrix, int64_t index) {
  if (!matrix.data) return {};
  return rushlight::any_matrix(matrix.in_batch(index).data, matrix.row_step, matrix.column_step);
}

// The small kernels are better at a few long dot products, at a tiny or narrow right factor, and at
// one vector with a matrix that stays in cache.
template <class T>
bool is_large(const Product<T>& product) {
  const int64_t rows = product.rows, columns = product.columns, depth = product.depth;
  if (detail::is_small_product(rows * columns, depth) || rows * columns <= 2) return false;
  if (depth == 1 && (columns >= 64 || (columns == 1 && product.result.row_step == 1))) return true;
  if (rows == 1 || columns == 1)
    return depth > 4 && 1.0 * rows * columns * depth * sizeof(T) > 1 << 19;
  const bool is_narrow = columns * sizeof(T) <= 32 && depth <= 64 && product.right.column_step == 1;
  return !is_narrow && (columns > 4 || depth > 4);
}

template <class T>
void multiply_each_large(const Product<T>& product) {
  const auto part = [&](int64_t i) {
    return LargeProduct{product.rows,
                        product.columns,
                        product.depth,
                        any_matrix(product.left, i),
                        any_matrix(product.right, i),
                        any_matrix(product.result, i),
                        any_matrix(product.addend, i),
                        product.scale};
  };
  share_jobs(product.count, part(0).work(), [&](int64_t i) { kernels::multiply_large(part(i)); });
}

template <class T>
void multiply_by_regions(const Product<T>& product) {
  const int64_t rows = product.rows, columns = product.columns;
  // A narrow product is bound by memory, and takes as long as one a few vectors wide.
  const auto steps_worth_a_thread = [&](int64_t height, int64_t width) {
    // In floating point, since the depth of an expanded factor is not bounded by memory.
    const double work = (height + 3.0) * (width + 3.0) * (product.depth + 1.0);
    const double steps = kWorkPerThread / (std::is_floating_point_v<T> ? work : 16 * work);
    // As from grain_for, zero lets other threads run during a single long step.
    return steps < 1.0 / 32 ? 0 : 1 + static_cast<int64_t>(steps);
  };
  if (product.count >= 4) {
    return parallel_for(
        0, product.count, steps_worth_a_thread(rows, columns), [&](int64_t first, int64_t last) {
          multiply(part_of_batch(product, first, last - first), {0, rows, 0, columns});
        });
  }
  // Pieces that share rows would each pack the same panels, so columns are split if they suffice.
  const bool splits_columns = columns >= rows || columns >= 512;
  const int64_t length = splits_columns ? columns : rows, unit = splits_columns ? 64 : 48;
  const int64_t grain = steps_worth_a_thread(splits_columns ? rows : columns, unit);
  parallel_for(0, pieces_of(length, unit), grain, [&](int64_t first, int64_t last) {
    const int64_t begin = first * unit, end = smaller(last * unit, length);
    multiply(product,
             splits_columns ? Region{0, rows, begin, end} : Region{begin, end, 0, columns});
  });
}

// Whether copies of the factors are repaid. That of an expanded one might not fit in memory.
template <class T>
bool suits_reals(const Product<T>& product) {
  const auto is_expanded = [](const Matrix<const T>& factor, int64_t rows) {
    return (factor.row_step == 0 && rows > 1) || factor.column_step == 0;
  };
  return product.depth >= 4 && 1.0 * product.rows * product.columns * product.depth >= 512 &&
         !is_expanded(product.left, product.rows) && !is_expanded(product.right, product.depth);
}

}  // namespace

template <class T>
void detail::general_gemm(const Product<T>& given) {
  if (given.count == 0 || given.rows == 0 || given.columns == 0) return;
  const Product<T> product = with_long_rows(given);
  if constexpr (std::is_floating_point_v<T>) {
    if (is_large(product)) return multiply_each_large(product);
  } else if (suits_reals(product)) {
    const double work = 4.0 * (product.rows + 16) * (product.columns + 8) * product.depth;
    return share_jobs(product.count, work, [&](int64_t index) {
      const Product<T> one = part_of_batch(product, index, 1);
      if (!multiply_as_reals(one)) multiply_by_regions(one);
    });
  }
  multiply_by_regions(product);
}

template void detail::general_gemm(const Product<float>&);
template void detail::general_gemm(const Product<double>&);
template void detail::general_gemm(const Product<int64_t>&);
template void detail::general_gemm(const Product<Complex<float>>&);
template void detail::general_gemm(const Product<Complex<double>>&);

}  // namespace rushlight

// LU and Cholesky factors on raw memory: plain loops when small, else blocks over gemm.
//
// What they overwrite has a column step of 1. They touch no Tensor.
#pragma once

#include <cstring>

#include "ops/linalg/substitution.h"
#include "ops/linalg/zero_pivots.h"
#include "ops/scratch.h"

#define RL_UNROLL_TINY _Pragma("GCC unroll 4")

namespace rushlight::factorize {

using rushlight::Scratch;

// LAPACK's measure of a pivot, so that the same rows are chosen.
template <class T>
RL_INLINE auto pivot_size(T value) {
  if constexpr (kIsComplex<T>) return pivot_size(value.re) + pivot_size(value.im);
  else if constexpr (sizeof(T) == 4) return __builtin_fabsf(value);
  else return __builtin_fabs(value);
}

// Loops over a size that the compiler knows unroll into straight code (benchmarks/linalg.py).
template <class T, class Body>
RL_INLINE auto with_tiny_size_known(int64_t size, const Body& body) {
  if constexpr (!kIsComplex<T>) {
    if (size == 2) return body(2);
    if (size == 3) return body(3);
    if (size == 4) return body(4);
  }
  return body(size);
}

template <class T>
RL_INLINE void swap_rows(T* row, T* other, int64_t columns) {
  if (columns >= 16 && row == other) return;
  int64_t j = 0;
  for (constexpr int64_t kCount = 16 / sizeof(T); j + kCount <= columns; j += kCount) {
    char first[16], second[16];
    std::memcpy(first, row + j, 16), std::memcpy(second, other + j, 16);
    std::memcpy(row + j, second, 16), std::memcpy(other + j, first, 16);
  }
  for (; j < columns; ++j) std::swap(row[j], other[j]);
}

// Pivots count from 1, as in LAPACK.
template <class T>
RL_INLINE void exchange_rows(Matrix<T> x, int64_t columns, const int32_t* pivots, int64_t count) {
  for (int64_t i = 0; i < count; ++i) swap_rows(&x(i, 0), &x(pivots[i] - 1, 0), columns);
}

// Elimination with partial pivoting, for any steps. kByColumns says that columns are contiguous.
template <bool kByColumns, class T>
RL_INLINE int32_t eliminate(Matrix<T> a, int64_t rows, int64_t columns, int32_t* pivots) {
  const int64_t steps = rows < columns ? rows : columns;
  int32_t first_zero = 0;
  RL_UNROLL_TINY for (int64_t k = 0; k < steps; ++k) {
    int64_t best = k;
    auto largest = pivot_size(a(k, k));
    for (int64_t i = k + 1; i < rows; ++i) {
      const auto size = pivot_size(a(i, k));
      best = size > largest ? i : best;
      largest = size > largest ? size : largest;
    }
    pivots[k] = static_cast<int32_t>(best + 1);
    for (int64_t j = 0; j < columns; ++j) std::swap(a(k, j), a(best, j));
    const T pivot = a(k, k);
    if (largest == 0) {
      if (first_zero == 0) first_zero = static_cast<int32_t>(k + 1);
    } else if constexpr (kByColumns) {
      divide_run(&a(k + 1, k), pivot, rows - k - 1);
      for (int64_t j = k + 1; j < columns; ++j) {
        subtract_multiple(&a(k + 1, j), &a(k + 1, k), a(k, j), rows - k - 1);
      }
    } else {
      for (int64_t i = k + 1; i < rows; ++i) {
        const T factor = a(i, k) /= pivot;
        for (int64_t j = k + 1; j < columns; ++j) a(i, j) -= factor * a(k, j);
      }
    }
  }
  return first_zero;
}

// Halves the columns until a panel is narrow. `panel` has room for kSmall columns.
template <class T>
int32_t factor_lu_in_halves(Matrix<T> a, int64_t rows, int64_t columns, int32_t* pivots, T* panel) {
  if (columns <= kSmall) {
    const Matrix<T> by_columns = {panel, 1, rows};
    copy_matrix<T>(by_columns, a, rows, columns);
    const int32_t first_zero = eliminate<true>(by_columns, rows, columns, pivots);
    copy_matrix<T>(a, by_columns, rows, columns);
    return first_zero;
  }
  const int64_t left = split_point(columns) < rows ? split_point(columns) : rows;
  const int64_t right = columns - left, below = rows - left;
  const int32_t first_zero = factor_lu_in_halves(a, rows, left, pivots, panel);
  exchange_rows(a.from(0, left), right, pivots, left);
  solve_lower<T>(a, left, a.from(0, left), right, true);
  if (below == 0) return first_zero;
  subtract_product<T>(a.from(left, left), a.from(left, 0), a.from(0, left), below, right, left);
  const int32_t later = factor_lu_in_halves(a.from(left, left), below, right, pivots + left, panel);
  const int64_t steps = below < right ? below : right;
  exchange_rows(a.from(left, 0), left, pivots + left, steps);
  for (int64_t i = 0; i < steps; ++i) pivots[left + i] += static_cast<int32_t>(left);
  return first_zero || !later ? first_zero : later + static_cast<int32_t>(left);
}

// Writes the factors of `source` to `lu`. Returns the position of the first zero pivot, or 0.
template <class T>
RL_NOINLINE int32_t factor_lu(Matrix<T> lu, Matrix<const T> source, int64_t rows, int64_t columns,
                              int32_t* pivots) {
  if (rows == 0 || columns == 0) return 0;
  int32_t first_zero;
  if (rows == columns && rows <= kSmall) {
    first_zero = with_tiny_size_known<T>(rows, [&](int64_t size) __attribute__((always_inline)) {
      for (int64_t i = 0; i < size; ++i) {
        RL_UNROLL_TINY for (int64_t j = 0; j < size; ++j) lu.data[i * lu.row_step + j] =
            source(i, j);
      }
      return eliminate<false, T>({lu.data, lu.row_step}, size, size, pivots);
    });
  } else {
    copy_matrix(lu, source, rows, columns);
    first_zero = factor_lu_in_halves(lu, rows, columns, pivots, Scratch<T>(rows * kSmall).data());
  }
  if (RL_LIKELY(first_zero == 0)) return 0;
  return mend_zero_pivots(lu, source, rows, columns, pivots, first_zero);
}

template <class T>
RL_INLINE void solve_with_lu(Matrix<const T> lu, const int32_t* pivots, int64_t size, Matrix<T> x,
                             int64_t columns) {
  exchange_rows(x, columns, pivots, size);
  solve_lower(lu, size, x, columns, true);
  solve_upper(lu, size, x, columns, false);
}

// The same for the adjoint of the matrix that was factored.
template <class T>
void solve_adjoint_with_lu(Matrix<const T> lu, const int32_t* pivots, int64_t size, Matrix<T> x,
                           int64_t columns) {
  conjugate_matrix(x, size, columns);
  solve_lower(lu.transposed(), size, x, columns, false);
  solve_upper(lu.transposed(), size, x, columns, true);
  conjugate_matrix(x, size, columns);
  for (int64_t i = size - 1; i >= 0; --i) swap_rows(&x(i, 0), &x(pivots[i] - 1, 0), columns);
}

// Overwrites the identity. Exchanging columns afterwards leaves its zeros where they save work.
template <class T>
void invert_with_lu(Matrix<const T> lu, const int32_t* pivots, int64_t size, Matrix<T> x) {
  solve_lower(lu, size, x, size, true);
  solve_upper(lu, size, x, size, false);
  for (int64_t row = 0; row < size; ++row) {
    for (int64_t i = size - 1; i >= 0; --i) std::swap(x(row, i), x(row, pivots[i] - 1));
  }
}

// Reads a lower triangle, and writes that of its factor, for any steps. They may be one matrix.
template <class T>
RL_INLINE int32_t cholesky_by_columns(Matrix<T> lower, Matrix<const T> source, int64_t size) {
  RL_UNROLL_TINY for (int64_t j = 0; j < size; ++j) {
    auto square = real_part(source(j, j));
    for (int64_t k = 0; k < j; ++k) square -= real_part(lower(j, k) * conjugate(lower(j, k)));
    if (!(square > 0)) {
      lower(j, j) = square;
      return static_cast<int32_t>(j + 1);
    }
    const auto root = static_cast<decltype(square)>(__builtin_sqrt(square));
    lower(j, j) = root;
    for (int64_t i = j + 1; i < size; ++i) {
      T value = source(i, j);
      for (int64_t k = 0; k < j; ++k) value -= lower(i, k) * conjugate(lower(j, k));
      lower(i, j) = value / T(root);
    }
  }
  return 0;
}

// Reads the upper triangle. Leaves the upper factor there and its adjoint below, so that every
// product finds its operands with contiguous rows and nothing to conjugate.
template <class T>
int32_t cholesky_by_blocks(Matrix<T> a, int64_t size) {
  if (size <= kSmall) {
    const int32_t failed = cholesky_by_columns<T>(a.transposed(), a.transposed(), size);
    for (int64_t i = 1; i < size; ++i) {
      for (int64_t j = 0; j < i; ++j) a(i, j) = conjugate(a(j, i));
    }
    return failed;
  }
  const int64_t block = size > 96 ? 48 : kSmall;
  for (int64_t first = 0; first < size; first += block) {
    const int64_t height = size - first < block ? size - first : block, last = first + height;
    const Matrix<T> corner = a.from(first, first), beside = a.from(first, last);
    subtract_product<T>(corner, a.from(first, 0), a.from(0, first), height, size - first, first);
    if (const int32_t failed = cholesky_by_blocks(corner, height)) {
      return failed + static_cast<int32_t>(first);
    }
    solve_lower<T>(corner, height, beside, size - last, false);
    copy_matrix<T>(a.from(last, first), beside.transposed(), size - last, height);
    conjugate_matrix(a.from(last, first), size - last, height);
  }
  return 0;
}

// Reads one triangle of `source`, and writes the same one of the contiguous `factor`, with zeros
// in the other. Returns the order of the first leading minor that is not positive, or 0.
template <class T>
RL_NOINLINE int32_t factor_cholesky(T* factor, Matrix<const T> source, int64_t size, bool upper) {
  if (size <= kSmall) {
    return with_tiny_size_known<T>(size, [&](int64_t known) __attribute__((always_inline)) {
      for (int64_t i = 0; i < known * known; ++i) factor[i] = T(0);
      const Matrix<T> lower = upper ? Matrix<T>{factor, 1, known} : Matrix<T>{factor, known, 1};
      return cholesky_by_columns<T>(lower, upper ? source.transposed() : source, known);
    });
  }
  // Rows a power of two apart would fall in a few sets of the cache.
  const bool is_padded = size * sizeof(T) % 256 == 0;
  Scratch<T> memory(is_padded ? size * (size + 16) : 0);
  const Matrix<T> work = is_padded ? Matrix<T>{memory.data(), size + 16} : Matrix<T>{factor, size};
  for (int64_t first = 0; first < size; first += 48) {
    copy_matrix<T>(work.from(first, first),
                   (upper ? source : source.transposed()).from(first, first),
                   size - first < 48 ? size - first : 48, size - first);
    for (int64_t i = first; i < first + 48 && i < size; ++i) {
      std::memset(static_cast<void*>(&work(i, 0)), 0, i * sizeof(T));
    }
  }
  if (!upper) conjugate_matrix(work, size, size);
  const int32_t failed = cholesky_by_blocks(work, size);
  for (int64_t i = 0; i < size; ++i) {
    const int64_t first = upper ? i : 0, count = upper ? size - i : i + 1;
    if (is_padded) std::memcpy(factor + i * size + first, &work(i, first), count * sizeof(T));
    std::memset(static_cast<void*>(factor + i * size + (upper ? 0 : count)), 0,
                (size - count) * sizeof(T));
  }
  return failed;
}

// Solves with `lower` times its adjoint.
template <class T>
RL_INLINE void solve_with_cholesky(Matrix<const T> lower, int64_t size, Matrix<T> x,
                                   int64_t columns) {
  solve_lower(lower, size, x, columns, false);
  conjugate_matrix(x, size, columns);
  solve_upper(lower.transposed(), size, x, columns, false);
  conjugate_matrix(x, size, columns);
}

}  // namespace rushlight::factorize

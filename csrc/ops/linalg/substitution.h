// Triangular solves on raw memory: plain loops when small, else blocks over gemm.
//
// What they overwrite has a column step of 1. They touch no Tensor.
#pragma once

#include "core/parallel.h"
#include "kernels/copy.h"
#include "kernels/counts.h"
#include "ops/linalg/gemm.h"

namespace rushlight::factorize {

// The largest size that the plain loops take.
inline constexpr int64_t kSmall = 8;

template <class T>
RL_INLINE T conjugate(T value) {
  if constexpr (kIsComplex<T>) return {value.re, -value.im};
  else return value;
}

template <class T>
RL_INLINE auto real_part(T value) {
  if constexpr (kIsComplex<T>) return value.re;
  else return value;
}

// target[i] = change(target[i], source[i]), where `change` takes numbers or vectors of them.
template <class T, class Change>
RL_INLINE void update_run(T* target, const T* source, int64_t length, const Change& change) {
  int64_t i = 0;
  if constexpr (!kIsComplex<T>) {
    typedef T Lanes __attribute__((vector_size(16), aligned(sizeof(T))));
    for (constexpr int64_t kLanes = 16 / sizeof(T); i + kLanes <= length; i += kLanes) {
      Lanes* lanes = reinterpret_cast<Lanes*>(target + i);
      *lanes = change(*lanes, *reinterpret_cast<const Lanes*>(source + i));
    }
  }
  for (; i < length; ++i) target[i] = change(target[i], source[i]);
}

template <class T>
RL_INLINE void subtract_multiple(T* target, const T* source, T factor, int64_t length) {
  update_run(target, source, length, [factor](auto old, auto x) { return old - x * factor; });
}

template <class T>
RL_INLINE void divide_run(T* target, T divisor, int64_t length) {
  update_run(target, target, length, [divisor](auto old, auto) { return old / divisor; });
}

template <class T>
RL_NOINLINE void copy_matrix(Matrix<T> to, Matrix<const T> from, int64_t rows, int64_t columns) {
  // The loop below is better only at transposing elements that have gaps.
  if (rows * columns >= 256 && (from.row_step == 1 || from.column_step <= from.row_step)) {
    const auto block = [](auto matrix) {
      return kernels::Block{reinterpret_cast<char*>(const_cast<T*>(matrix.data)),
                            matrix.column_step * int64_t{sizeof(T)},
                            matrix.row_step * int64_t{sizeof(T)}};
    };
    return kernels::copy_block(block(to), block(from), columns, rows, sizeof(T));
  }
  if (from.column_step == 1 && to.column_step == 1) {
    for (int64_t i = 0; i < rows; ++i) {
      update_run(&to(i, 0), &from(i, 0), columns, [](auto, auto x) { return x; });
    }
    return;
  }
  for (int64_t first = 0; first < columns; first += kSmall) {
    const int64_t last = first + kSmall < columns ? first + kSmall : columns;
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = first; j < last; ++j) to(i, j) = from(i, j);
    }
  }
}

template <class T>
void conjugate_matrix(Matrix<T> matrix, int64_t rows, int64_t columns) {
  if constexpr (kIsComplex<T>) {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) matrix(i, j) = conjugate(matrix(i, j));
    }
  }
}

template <class T>
RL_NOINLINE void subtract_product(Matrix<T> target, Matrix<const T> left, Matrix<const T> right,
                                  int64_t rows, int64_t columns, int64_t depth) {
  if (depth == 0) return;
  // An upper triangle is walked backwards, but the large kernels fetch ahead only going forwards.
  if (target.row_step < 0 && rows > 4 * kSmall) {
    target = {&target(rows - 1, 0), -target.row_step};
    left = {&left(rows - 1, depth - 1), -left.row_step, -left.column_step};
    right = {&right(depth - 1, 0), -right.row_step};
  }
  gemm<T>({rows, columns, depth, left, right, target, target, T(-1)});
}

// Near the middle, and a multiple of kSmall.
constexpr int64_t split_point(int64_t size) { return (size / 2 + kSmall - 1) / kSmall * kSmall; }

template <class T>
void substitute(Matrix<const T> lower, int64_t size, Matrix<T> x, int64_t columns, bool is_unit) {
  if (size > kSmall) {
    const int64_t top = split_point(size);
    substitute(lower, top, x, columns, is_unit);
    subtract_product<T>(x.from(top, 0), lower.from(top, 0), x, size - top, columns, top);
    return substitute(lower.from(top, top), size - top, x.from(top, 0), columns, is_unit);
  }
  for (int64_t i = 0; i < size; ++i) {
    T* row = &x(i, 0);
    if (columns == 1) {
      T value = *row;
      for (int64_t k = 0; k < i; ++k) value -= lower(i, k) * x(k, 0);
      *row = is_unit ? value : value / lower(i, i);
      continue;
    }
    if (columns >= 32) subtract_product<T>(x.from(i, 0), lower.from(i, 0), x, 1, columns, i);
    else
      for (int64_t k = 0; k < i; ++k) subtract_multiple(row, &x(k, 0), lower(i, k), columns);
    if (!is_unit) divide_run(row, lower(i, i), columns);
  }
}

// Of fixed width, so that rounding does not depend on the number of threads.
inline constexpr int64_t kStrip = 64;

// Narrows the columns from `first` to `last` to the strips that are not all zero.
template <class T>
void trim_zero_strips(Matrix<T> x, int64_t rows, int64_t& first, int64_t& last) {
  const auto is_zero = [&](int64_t begin, int64_t end) {
    for (int64_t i = rows - 1; i >= 0; --i) {
      for (int64_t j = begin; j < end; ++j) {
        if (x(i, j) != T(0)) return false;
      }
    }
    return true;
  };
  while (last - first > kStrip && is_zero(first, first + kStrip)) first += kStrip;
  while (last - first > kStrip && is_zero(last - kStrip, last)) last -= kStrip;
}

// Halves the triangle, so that most of the work is in large products.
template <class T>
void substitute_many(Matrix<const T> lower, int64_t size, Matrix<T> x, int64_t columns,
                     bool is_unit) {
  if (size <= 2 * kStrip) {
    const int64_t grain = grain_for(size * size * 4);
    return parallel_for(0, pieces_of(columns, kStrip), grain, [&](int64_t first, int64_t last) {
      for (int64_t j = first * kStrip; j < last * kStrip; j += kStrip)
        substitute(lower, size, x.from(0, j), smaller(columns - j, kStrip), is_unit);
    });
  }
  // Zeros at the top of a column stay so, which spares half of the work of an inverse.
  const int64_t top = split_point(size);
  int64_t first = 0, last = columns;
  trim_zero_strips(x, top, first, last);
  substitute_many(lower, top, x.from(0, first), last - first, is_unit);
  subtract_product<T>(x.from(top, first), lower.from(top, 0), x.from(0, first), size - top,
                      last - first, top);
  substitute_many(lower.from(top, top), size - top, x.from(top, 0), columns, is_unit);
}

// Overwrites `x` with the solution. Only the lower triangle is read, and not a unit diagonal.
template <class T>
RL_INLINE void solve_lower(Matrix<const T> lower, int64_t size, Matrix<T> x, int64_t columns,
                           bool is_unit) {
  if (columns < 2 * kStrip || size < 32) substitute(lower, size, x, columns, is_unit);
  else substitute_many(lower, size, x, columns, is_unit);
}

// An upper triangle is a lower one with its rows and columns in reverse order.
template <class T>
RL_INLINE void solve_upper(Matrix<const T> upper, int64_t size, Matrix<T> x, int64_t columns,
                           bool is_unit) {
  if (size == 0) return;
  solve_lower<T>({&upper(size - 1, size - 1), -upper.row_step, -upper.column_step}, size,
                 {&x(size - 1, 0), -x.row_step}, columns, is_unit);
}

}  // namespace rushlight::factorize

// The steps of general_eigenvalues.cpp that branch too much for lanes: the first and the last.
#pragma once

#include "kernels/gemm.h"
#include "kernels/matrix_lanes.h"

namespace rushlight::kernels::RL_ISA::matrix_lanes::schur {

// One matrix, with what leads back to the input from it. Its row `i` was the input's row
// `origins(0, i)`, and has been divided by `scales(0, i)`.
struct Form {
  int64_t size;
  Matrix<double> h, basis, origins, scales;
};

// Within this, the elements outside a balanced block stay in range, as do eigenvectors.
inline constexpr double kWidestScale = 0x1p100;

// Whether row `i` has only zeros off the diagonal, in the columns from `first` to `last`.
inline bool is_isolated(Matrix<double> h, int64_t i, int64_t first, int64_t last) {
  for (int64_t j = first; j <= last; ++j) {
    if (j != i && h(i, j) != 0) return false;
  }
  return true;
}

inline void exchange(const Form& form, int64_t i, int64_t j) {
  std::swap(form.origins(0, i), form.origins(0, j));
  for (int64_t k = 0; k < form.size; ++k) std::swap(form.h(i, k), form.h(j, k));
  for (int64_t k = 0; k < form.size; ++k) std::swap(form.h(k, i), form.h(k, j));
}

// Brings the norms of row and column `i` together by a power of two, if that gains enough.
inline bool even_out(const Form& form, int64_t i, int64_t first, int64_t last) {
  double row = 0, column = 0, factor = 1;
  for (int64_t j = first; j <= last; ++j)
    row += form.h(i, j) * form.h(i, j), column += form.h(j, i) * form.h(j, i);
  if (row <= 4 * column && column < 4 * row) return false;
  row = sqrt(row), column = sqrt(column);
  const double before = row + column, scale = form.scales(0, i);
  while (2 * column < row && scale * factor < kWidestScale) factor *= 2, column *= 2, row /= 2;
  while (2 * row <= column && scale * factor > 1 / kWidestScale) factor /= 2, column /= 2, row *= 2;
  if (row + column >= 0.95 * before) return false;
  form.scales(0, i) *= factor;
  for (int64_t j = 0; j < form.size; ++j) {
    if (j != i) form.h(i, j) /= factor, form.h(j, i) *= factor;
  }
  return true;
}

// Moves the eigenvalues that can be read off to the ends, and scales the block between them
// (Parlett and Reinsch, 1969; with the norms of James, Langou and Lowery, 2014). False if that
// takes the widest scale.
inline bool balance(const Form& form) {
  int64_t first = 0, last = form.size - 1;
  for (int64_t i = 0; i <= last; ++i) form.origins(0, i) = i, form.scales(0, i) = 1;
  for (int64_t i = last; i >= 0; --i) {
    if (!is_isolated(form.h, i, 0, last)) continue;
    exchange(form, i, last);
    i = last--;
  }
  for (int64_t j = 0; j <= last; ++j) {
    if (!is_isolated(form.h.transposed(), j, first, last)) continue;
    exchange(form, j, first);
    j = first++;
  }
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    for (int64_t i = first; i <= last; ++i) has_changed |= even_out(form, i, first, last);
  }
  for (int64_t i = first; i <= last; ++i) {
    if (larger(form.scales(0, i), 1 / form.scales(0, i)) >= kWidestScale) return false;
  }
  return true;
}

struct Number {
  double re, im = 0;

  double size() const { return abs(re) + abs(im); }
  Number operator-(Number b) const { return {re - b.re, im - b.im}; }
  Number operator*(double b) const { return {re * b, im * b}; }
  Number operator*(Number b) const { return {re * b.re - im * b.im, re * b.im + im * b.re}; }
  Number operator/(Number b) const {
    if (b.im == 0) return {re / b.re, im / b.re};
    const Number unit = {b.re / b.size(), -b.im / b.size()};
    return *this * unit * (1 / (b * unit).re);
  }
};

// The 2x2 block at `k` has the eigenvalues `h(k + 1, k + 1) + offset`, with this offset for the
// first. Real ones are put on the diagonal, and a rotation then clears what is below them.
inline Number resolve_block(const Form& form, int64_t k, bool has_basis) {
  const Matrix<double> h = form.h;
  const double upper = h(k, k), lower = h(k + 1, k + 1), below = h(k + 1, k);
  const double half_gap = (upper - lower) / 2, product = h(k, k + 1) * below;
  const double discriminant = half_gap * half_gap + product;
  if (discriminant < 0) return {half_gap, sqrt(-discriminant)};
  const double offset = half_gap + with_sign_of(sqrt(discriminant), half_gap);
  if (has_basis) {
    const Rotation<double> rotation(offset, below);
    for (int64_t j = k; j < form.size; ++j) rotation.turn(h(k, j), h(k + 1, j));
    for (int64_t i = 0; i < k + 2; ++i) rotation.turn(h(i, k), h(i, k + 1));
    for (int64_t j = 0; j < form.size; ++j) rotation.turn(form.basis(k, j), form.basis(k + 1, j));
  }
  const double moved = offset == 0 ? 0 : product / offset;
  h(k, k) = upper + moved, h(k + 1, k + 1) = lower - moved, h(k + 1, k) = 0;
  return {offset};
}

// Completes an eigenvector of `h` whose elements from `known` to `end` are set, and at most one.
inline void substitute(Matrix<double> h, Number value, Number* x, int64_t known, int64_t end) {
  // A repeated eigenvalue makes a zero pivot, which is moved by a rounding.
  const double least = larger(2 * kRounding * value.size(), kNegligible);
  const auto nonzero = [&](Number pivot) { return pivot.size() < least ? Number{least} : pivot; };
  const auto remainder = [&](int64_t i) {
    Number total = {0};
    for (int64_t j = known; j < end; ++j) total = total - x[j] * h(i, j);
    return total;
  };
  while (known > 0) {
    const int64_t i = known - 1;
    if (i == 0 || h(i, i - 1) == 0) {
      x[i] = remainder(i) / nonzero(Number{h(i, i)} - value);
      known -= 1;
    } else {
      Number top[] = {Number{h(i - 1, i - 1)} - value, {h(i - 1, i)}, remainder(i - 1)};
      Number bottom[] = {{h(i, i - 1)}, Number{h(i, i)} - value, remainder(i)};
      if (top[0].size() < bottom[0].size()) std::swap(top, bottom);
      const Number ratio = bottom[0] / top[0];
      x[i] = (bottom[2] - ratio * top[2]) / nonzero(bottom[1] - ratio * top[1]);
      x[i - 1] = top[2] / top[0] - top[1] / top[0] * x[i];
      known -= 2;
    }
    const double largest = larger(x[known].size(), x[i].size());
    for (int64_t j = known; largest > 1 && j < end; ++j) x[j] = x[j] * (1 / largest);
  }
}

// Gives `vector` unit length, and makes the largest element of a complex one real.
inline void standardise(Number* vector, int64_t size, bool is_complex) {
  double largest = 0, squares = 0, greatest = 0;
  int64_t leader = 0;
  for (int64_t i = 0; i < size; ++i) largest = larger(largest, vector[i].size());
  for (int64_t i = 0; i < size; ++i) {
    vector[i] = vector[i] * power_of_two(-exponent_of(largest));
    const double square = vector[i].re * vector[i].re + vector[i].im * vector[i].im;
    squares += square;
    if (square > greatest) greatest = square, leader = i;
  }
  const Number phase = Number{vector[leader].re, -vector[leader].im} / Number{sqrt(greatest)};
  const double length = sqrt(squares);
  for (int64_t i = 0; i < size; ++i)
    vector[i] = (is_complex ? vector[i] * phase : vector[i]) / Number{length};
  vector[leader].im = 0;
}

// Writes the eigenvalues times `unit`, and any eigenvectors. Of a pair, the upper comes first.
inline void store_eigenpairs(const Form& form, double unit, const SquareProblem& problem,
                             int64_t index) {
  const int64_t size = form.size;
  const bool has_basis = problem.matrix.data != nullptr;
  SmallVector<Number, 64> memory;
  memory.reserve(2 * size);
  Number *x = memory.data(), *vector = x + size;
  for (int64_t k = 0, end; k < size; k = end) {
    const bool is_block = k + 1 < size && form.h(k + 1, k) != 0;
    const Number offset = is_block ? resolve_block(form, k, has_basis) : Number{0};
    const bool is_pair = offset.im != 0;
    const Number value = {is_pair ? form.h(k + 1, k + 1) + offset.re : form.h(k, k), offset.im};
    end = k + 1 + is_pair;
    const auto store = [&](const RealMatrices& target, int64_t row, Number number) {
      for (int64_t j = k; j < end; ++j) {
        target.set(index, row, j, number.re + 0);
        target.imaginary().set(index, row, j, (j == k ? number.im : -number.im) + 0);
      }
    };
    store(problem.values, 0, value * unit);
    if (!has_basis) continue;

    x[k] = {1};
    if (is_pair) {
      const double below = form.h(k + 1, k), total = offset.size() + abs(below);
      x[k] = offset * (1 / total), x[k + 1] = {below / total};
    }
    substitute(form.h, value, x, k, end);
    for (int64_t i = 0; i < size; ++i) {
      Number total = {0};
      for (int64_t j = 0; j < end; ++j) total = total - x[j] * -form.basis(j, i);
      vector[lowest_index(form.origins(0, i))] = total * form.scales(0, i);
    }
    standardise(vector, size, is_pair);
    for (int64_t i = 0; i < size; ++i) store(problem.matrix, i, vector[i]);
  }
}

}  // namespace rushlight::kernels::RL_ISA::matrix_lanes::schur

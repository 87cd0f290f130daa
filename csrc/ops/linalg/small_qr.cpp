// Householder's QR factorisation of small real matrices, and least squares by it. It has LAPACK's
// signs and, like NumPy, works in float64. NumPy's own overhead is several of PyTorch's calls
// (benchmarks/sweep.py).
#include <atomic>

#include "core/empty.h"
#include "core/geometry.h"
#include "generated/ops/small_matrices.h"
#include "generated/ops/small_transforms.h"
#include "ops/linalg/factorize.h"
#include "ops/linalg/support.h"

namespace rushlight {
namespace {

// Multiply-adds for one matrix, beyond which LAPACK's wider vectors make up for NumPy's overhead.
constexpr int64_t kMostWork = 1 << 18;
// Squares of magnitudes between these can be summed without scaling.
constexpr double kLeast = 1e-140, kGreatest = 1e140;

struct Sides {
  int64_t rows, columns, steps;
  int64_t q_columns, r_rows;
};

double dot(const double* left, const double* right, int64_t length) {
  typedef double Pair __attribute__((vector_size(16), aligned(8)));
  const auto pair_at = [](const double* values) { return *reinterpret_cast<const Pair*>(values); };
  Pair first = {}, second = {};
  int64_t i = 0;
  for (; i + 4 <= length; i += 4) {
    first += pair_at(left + i) * pair_at(right + i);
    second += pair_at(left + i + 2) * pair_at(right + i + 2);
  }
  double total = (first[0] + second[0]) + (first[1] + second[1]);
  for (; i < length; ++i) total += left[i] * right[i];
  return total;
}

// Applies the reflection whose vector is 1 and then `tail`. Here and below, columns are contiguous.
void reflect(Matrix<double> target, int64_t rows, int64_t columns, const double* tail, double tau) {
  for (int64_t j = 0; tau != 0 && j < columns; ++j) {
    double* column = &target(0, j);
    const double amount = tau * (column[0] + dot(tail, column + 1, rows - 1));
    column[0] -= amount;
    factorize::subtract_multiple(column + 1, tail, amount, rows - 1);
  }
}

// Leaves R in `a`, with the reflections' vectors below it. Fails if a column's norm underflows.
bool triangulate(Matrix<double> a, Sides sides, double* taus) {
  for (int64_t k = 0; k < sides.steps; ++k) {
    double* column = &a(k, k);
    const int64_t length = sides.rows - k;
    int64_t zeros = 0;
    while (zeros < length - 1 && column[zeros + 1] == 0) ++zeros;
    taus[k] = 0;
    if (zeros == length - 1) continue;
    const double corner = column[0], squares = dot(column, column, length);
    if (squares < kLeast * kLeast) return false;
    column[0] = -__builtin_copysign(__builtin_sqrt(squares), corner);
    taus[k] = (column[0] - corner) / column[0];
    factorize::divide_run(column + 1, corner - column[0], length - 1);
    if (k + 1 < sides.columns)
      reflect(a.from(k, k + 1), length, sides.columns - k - 1, column + 1, taus[k]);
  }
  return true;
}

void multiply_reflections(Matrix<double> q, Matrix<const double> vectors, Sides sides,
                          const double* taus) {
  std::memset(q.data, 0, sides.rows * sides.q_columns * sizeof(double));
  for (int64_t j = 0; j < sides.q_columns; ++j) q(j, j) = 1;
  for (int64_t k = sides.steps - 1; k >= 0; --k)
    reflect(q.from(k, k), sides.rows - k, sides.q_columns - k, &vectors(k, k) + 1, taus[k]);
}

// Fails for values that would need scaling or are not finite.
template <class T>
bool load(Matrix<double> a, Matrix<const T> source, int64_t rows, int64_t columns) {
  bool is_moderate = true;
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j)
      is_moderate &= __builtin_fabs(a(i, j) = source(i, j)) < kGreatest;
  }
  return is_moderate;
}

// Writes R, and either Q or, if `is_raw`, the vectors below R and their scales in place of Q.
template <class T>
bool factor(Matrix<const T> source, Sides sides, bool is_raw, T* q_or_taus, T* r) {
  const auto [rows, columns, steps, q_columns, r_rows] = sides;
  Scratch<double> memory(rows * (columns + q_columns) + steps);
  const Matrix<double> a = {memory.data(), 1, rows}, q = {a.data + rows * columns, 1, rows};
  double* taus = q.data + rows * q_columns;
  if (!load(a, source, rows, columns) || !triangulate(a, sides, taus)) return false;
  for (int64_t i = 0; i < r_rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) *r++ = j >= i || is_raw ? static_cast<T>(a(i, j)) : 0;
  }
  for (int64_t k = 0; is_raw && k < steps; ++k) q_or_taus[k] = static_cast<T>(taus[k]);
  if (q_columns == 0) return true;
  multiply_reflections(q, a, sides, taus);
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < q_columns; ++j) *q_or_taus++ = static_cast<T>(q(i, j));
  }
  return true;
}

// Solves with the first `size` rows and columns of the upper triangle.
void substitute_back(Matrix<const double> r, int64_t size, double* x) {
  for (int64_t k = size - 1; k >= 0; --k)
    factorize::subtract_multiple(x, &r(0, k), x[k] /= r(k, k), k);
}

// A norm of R bounds the singular values from above, and one of its inverse from below.
bool has_full_rank(Matrix<const double> r, int64_t size, double* work, double atol, double rtol) {
  double squares = 0, inverse_squares = 0;
  for (int64_t j = 0; j < size; ++j) {
    for (int64_t i = 0; i <= j; ++i) work[i] = i == j;
    substitute_back(r, j + 1, work);
    squares += dot(&r(0, j), &r(0, j), j + 1);
    inverse_squares += dot(work, work, j + 1);
  }
  return (atol + rtol * __builtin_sqrt(squares)) * __builtin_sqrt(inverse_squares) < 0.5;
}

struct LeastSquares {
  int64_t longer, shorter, targets;
  bool is_wide;
  double atol, rtol;

  // `tall` is the matrix or, if it is wide, its transpose. With no `b` that is the identity.
  template <class T>
  bool solve(Matrix<const T> tall, Matrix<const T> b, Matrix<T> solution) const {
    Scratch<double> memory(longer * (shorter + targets) + shorter);
    const Matrix<double> a = {memory.data(), 1, longer}, x = a.from(0, shorter);
    double* taus = &x(0, targets);
    if (!load(a, tall, longer, shorter) || !triangulate(a, {longer, shorter, shorter}, taus) ||
        !has_full_rank(a, shorter, x.data, atol, rtol)) {
      return false;
    }
    std::memset(x.data, 0, longer * targets * sizeof(double));
    for (int64_t j = 0; !b.data && j < targets; ++j) x(j, j) = 1;
    if (b.data && !load(x, b, is_wide ? shorter : longer, targets)) return false;
    const auto reflect_targets = [&](int64_t k) {
      reflect(x.from(k, 0), longer - k, targets, &a(k, k) + 1, taus[k]);
    };
    if (is_wide) {
      for (int64_t k = 0; k < shorter; ++k) {
        for (int64_t j = 0; j < targets; ++j)
          x(k, j) = (x(k, j) - dot(&a(0, k), &x(0, j), k)) / a(k, k);
      }
      for (int64_t k = shorter - 1; k >= 0; --k) reflect_targets(k);
    } else {
      for (int64_t k = 0; k < shorter; ++k) reflect_targets(k);
      for (int64_t j = 0; j < targets; ++j) substitute_back(a, shorter, &x(0, j));
    }
    for (int64_t i = 0; i < (is_wide ? longer : shorter); ++i) {
      for (int64_t j = 0; j < targets; ++j) solution(i, j) = static_cast<T>(x(i, j));
    }
    return true;
  }
};

Tensor allocate_for_each(const Tensor& matrices, IntArrayRef each) {
  Dims shape(leading_sizes(matrices));
  shape.append(each);
  return allocate(shape, matrices.dtype());
}

}  // namespace

TensorVector small_qr(const Tensor& A, std::string_view mode) {
  const bool is_raw = mode == "raw", is_complete = mode == "complete";
  const bool has_q = is_complete || mode == "reduced";
  if (!has_real_matrices(A) || !(has_q || is_raw || mode == "r")) return {};
  const int64_t rows = A.size(-2), columns = A.size(-1), steps = rows < columns ? rows : columns;
  const int64_t q_columns = is_complete ? rows : has_q ? steps : 0;
  if (rows * columns > kMostWork) return {};
  const int64_t work = rows * steps * (columns + q_columns);
  if (work > kMostWork) return {};
  const Sides sides = {rows, columns, steps, q_columns, is_complete || is_raw ? rows : steps};

  const Tensor r = allocate_for_each(A, {sides.r_rows, columns});
  const Tensor other = has_q    ? allocate_for_each(A, {rows, q_columns})
                       : is_raw ? allocate_for_each(A, steps)
                                : allocate({0}, A.dtype());
  const IntArrayRef batch = leading_sizes(A);
  const int64_t other_step = is_raw ? steps : rows * q_columns;
  std::atomic<bool> has_failed = false;
  dispatch<kFloatTypes>(A.dtype(), "linalg.qr", [&]<class T>() {
    parallel_for(0, product(batch), grain_for(64 + work), [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        if (!factor(matrix_at<T>(A, batch, i), sides, is_raw,
                    elements_of<T>(other) + i * other_step,
                    elements_of<T>(r) + i * sides.r_rows * columns)) {
          has_failed = true;
          return;
        }
      }
    });
  });
  if (has_failed) return {};
  if (!should_record(A)) return is_raw ? TensorVector{r, other} : TensorVector{other, r};
  return is_raw ? attach_formula("GeqrfBackward0", A, {r, other}, {})
                : attach_formula("LinalgQrBackward0", A, {other, r}, {other, r});
}

TensorVector small_least_squares(const Tensor& A, const Tensor& B, double atol, double rtol) {
  if (!has_real_matrices(A)) return {};
  const int64_t rows = A.size(-2), columns = A.size(-1);
  if (B.defined() && (!has_real_matrices(B) || B.dtype() != A.dtype() || B.size(-2) != rows))
    return {};
  const bool is_wide = rows < columns;
  const int64_t longer = is_wide ? columns : rows, shorter = is_wide ? rows : columns;
  const int64_t targets = B.defined() ? B.size(-1) : shorter;
  if (rows * columns > kMostWork || targets > kMostWork) return {};
  const int64_t work = rows * columns * (shorter + targets);
  if (work > 2 * kMostWork) return {};
  // The pseudoinverse of a tall matrix is the transpose of a wide one's.
  const bool is_transposed = !B.defined() && !is_wide;
  const LeastSquares problem = {longer, shorter, targets, is_wide || is_transposed, atol, rtol};

  const char* name = "linalg.lstsq";
  Dims batch(leading_sizes(A));
  if (B.defined() && leading_sizes(B) != batch)
    batch = broadcast_shapes(batch, leading_sizes(B), name);
  const int64_t width = B.defined() ? targets : rows;
  Dims shape(batch);
  shape.append({columns, width});
  Tensor result = allocate(shape, A.dtype());
  std::atomic<bool> has_failed = false;
  dispatch<kFloatTypes>(A.dtype(), name, [&]<class T>() {
    parallel_for(0, product(batch), grain_for(64 + work), [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last && !has_failed; ++i) {
        const Matrix<const T> a = matrix_at<T>(A, batch, i);
        const Matrix<T> x = {elements_of<T>(result) + i * columns * width, width};
        if (!problem.solve(is_wide ? a.transposed() : a,
                           B.defined() ? matrix_at<T>(B, batch, i) : Matrix<const T>(),
                           is_transposed ? x.transposed() : x)) {
          has_failed = true;
        }
      }
    });
  });
  if (has_failed) return {};
  return {std::move(result)};
}

}  // namespace rushlight

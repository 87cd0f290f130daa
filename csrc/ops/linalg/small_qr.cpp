// Householder's QR factorisation of small real matrices. It has LAPACK's signs and, like NumPy,
// works in float64. NumPy's own overhead is several of PyTorch's calls (benchmarks/sweep.py).
#include <atomic>

#include "core/empty.h"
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

// Writes R, and either Q or, if `is_raw`, the vectors below R and their scales in place of Q.
// Fails for values that would need scaling or are not finite.
template <class T>
bool factor(Matrix<const T> source, Sides sides, bool is_raw, T* q_or_taus, T* r) {
  const auto [rows, columns, steps, q_columns, r_rows] = sides;
  Scratch<double> memory(rows * (columns + q_columns) + steps);
  const Matrix<double> a = {memory.data(), 1, rows}, q = {a.data + rows * columns, 1, rows};
  double* taus = q.data + rows * q_columns;
  bool is_moderate = true;
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j)
      is_moderate &= __builtin_fabs(a(i, j) = source(i, j)) < kGreatest;
  }
  if (!is_moderate || !triangulate(a, sides, taus)) return false;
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

Tensor allocate_for_each(const Tensor& matrices, IntArrayRef each) {
  Dims shape(leading_sizes(matrices));
  shape.append(each);
  return allocate(shape, matrices.dtype());
}

}  // namespace

TensorVector small_qr(const Tensor& A, std::string_view mode) {
  const bool is_raw = mode == "raw", is_complete = mode == "complete";
  const bool has_q = is_complete || mode == "reduced";
  if (A.dim() < 2 || A.numel() == 0 || A.is_meta() || !(type_set(A.dtype()) & kFloatTypes) ||
      !(has_q || is_raw || mode == "r")) {
    return {};
  }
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

}  // namespace rushlight

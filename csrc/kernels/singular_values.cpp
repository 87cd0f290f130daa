// The SVD by reflections to a bidiagonal matrix, and then QR steps on that. The test for a
// negligible element and the step with no shift keep small values accurate (Demmel and Kahan,
// "Accurate singular values of bidiagonal matrices", 1990).
#include "kernels/matrix_lanes.h"

namespace rushlight::kernels::RL_ISA {
namespace matrix_lanes {
namespace {

// The same for float32, whose vectors would otherwise often have other signs than float64's.
constexpr double kTolerance = 8 * kRounding;

template <class V>
class SingularSolver {
 public:
  explicit SingularSolver(const SingularProblem& problem)
      : problem_(problem),
        size_(problem.columns),
        is_tall_(problem.rows >= 32 && problem.rows >= 2 * size_),
        left_count_(problem.left.data ? problem.left_columns : 0),
        a_(is_tall_ ? size_ : problem.rows, size_),
        left_(is_tall_ && left_count_ > 0 ? size_ : left_count_, a_.rows),
        right_(left_count_ > 0 ? size_ : 0, size_),
        diagonal_(1, size_),
        above_(1, size_),
        tall_(!is_tall_         ? 0
              : left_count_ > 0 ? left_count_
                                : size_,
              problem.rows),
        from_left_(size_, a_.rows, 0, left_.rows),
        from_right_(size_ - 1, size_, 1, right_.rows),
        to_square_(is_tall_ ? size_ : 0, problem.rows, 0, 0) {}

  bool solve(Group group) {
    V unit;
    Rows<V>& input = is_tall_ ? tall_ : a_;
    if (is_tall_) tall_.clear();
    load(input, is_tall_ ? size_ : a_.rows, is_tall_ ? problem_.input.transposed() : problem_.input,
         group);
    if (!normalise(input, unit)) return false;
    if (is_tall_) reduce_to_square();
    bidiagonalise();
    put_large_end_first();
    for (int64_t last = size_ - 1; last > 0; --last) {
      if (!split_off(last)) return false;
    }
    for (int64_t k = 0; k < size_; ++k) {
      // Either sign would do for a pair of vectors. This one is nearly always LAPACK's.
      const V of_pair = k == 1 ? 1 - 2 * is_reversed_ : V(1);
      multiply_row(left_, k, of_pair);
      multiply_row(right_, k, with_sign_of(of_pair, diagonal_[k]));
      diagonal_[k] = -abs(diagonal_[k]);
    }
    Rows<V>& places = above_;
    store_sorted(problem_.values, diagonal_, -unit, places, group);
    if (left_count_ == 0) return true;
    if (is_tall_) lengthen_left_vectors();
    store_vectors(problem_.left, is_tall_ ? tall_ : left_, places, group);
    store_vectors(problem_.right, right_, places, group);
    return true;
  }

 private:
  static void multiply_row(Rows<V>& a, int64_t k, V factor) {
    for (int64_t j = 0; a.rows > 0 && j < a.columns; j += a.kInPiece) a.piece(k, j) *= factor;
  }

  // A tall matrix has the singular values of its R, and its columns are better held as rows.
  void reduce_to_square() {
    a_.clear();
    for (int64_t k = 0; k < size_; ++k) {
      for (int64_t i = 0; i < k; ++i) a_(i, k) = tall_(k, i);
      a_(k, k) = to_square_.make(k, &tall_(k, k), 1);
      to_square_.apply_to_rows(k, tall_, k + 1, size_);
    }
  }

  void lengthen_left_vectors() {
    tall_.clear();
    for (int64_t k = 0; k < size_; ++k) {
      for (int64_t i = 0; i < size_; ++i) tall_(k, i) = left_(k, i);
    }
    for (int64_t k = size_; k < tall_.rows; ++k) tall_(k, k) = 1;
    for (int64_t k = size_ - 1; k >= 0; --k) to_square_.apply_to_rows(k, tall_, 0, tall_.rows);
  }

  void bidiagonalise() {
    for (int64_t k = 0; k < size_; ++k) {
      diagonal_[k] = from_left_.make(k, &a_(k, k), a_.step);
      if (k + 1 == size_) break;
      from_left_.apply_to_columns(k, a_, k + 1);
      above_[k] = from_right_.make(k, &a_(k, k + 1), 1);
      from_right_.apply_to_rows(k, a_, k + 1, a_.rows);
    }
    from_left_.multiply_out(left_);
    from_right_.multiply_out(right_);
  }

  // Steps converge sooner that way. Reversing transposes, so left and right change places.
  void put_large_end_first() {
    is_reversed_ = where(abs(diagonal_[0]) < abs(diagonal_[size_ - 1]), V(1), V(0));
    for (int lane = 0; lane < kLanes<V>; ++lane) {
      if (in_lane(is_reversed_, lane) == 0) continue;
      reverse(&diagonal_[0], 1, size_, lane);
      reverse(&above_[0], 1, size_ - 1, lane);
      reverse_rows(left_, 0, size_, lane);
      reverse_rows(right_, 0, size_, lane);
    }
  }

  RL_INLINE void turn_vectors(int64_t k, Rotation<V> of_rows, Rotation<V> of_columns) {
    const auto exchange = [is_reversed = is_reversed_ != 0](V& a, V& b) {
      a = where(is_reversed, std::exchange(b, where(is_reversed, a, b)), a);
    };
    exchange(of_rows.cosine, of_columns.cosine);
    exchange(of_rows.sine, of_columns.sine);
    of_rows.turn_rows(left_, k);
    of_columns.turn_rows(right_, k);
  }

  // Steps until the element above `last` is zero. A step works on the rows from `start` to `last`,
  // which have no zero between them, so a lane that starts at `last` is idle.
  bool split_off(int64_t last) {
    V *d = &diagonal_[0], *e = &above_[0];
    for (int64_t steps = 0; steps < 200 * size_; ++steps) {
      const auto is_done = abs(e[last - 1]) <= kTolerance * abs(d[last]);
      e[last - 1] = where(is_done, V(0), e[last - 1]);
      if (!any(is_not(is_done))) return true;

      // `inverse` estimates the norm of the inverse of the rows so far.
      V start = 0, norm = abs(d[0]), inverse = 1 / norm, inverse_norm = inverse;
      for (int64_t k = 0; k < last; ++k) {
        const V next = abs(d[k + 1]), coupling = abs(e[k]), share = coupling * inverse;
        const auto splits = (share <= kTolerance) | (coupling <= 4 * kNegligible);
        e[k] = where(splits, V(0), e[k]);
        start = where(splits, V(k + 1), start);
        inverse = where(splits, V(1), 1 + share) * (1 / next);
        inverse_norm = where(splits, inverse, larger(inverse_norm, inverse));
        norm = where(splits, next, larger(norm, larger(next, coupling)));
      }
      if (!any(start < last)) return true;
      // A shift costs the least value as many roundings as the condition number.
      const auto can_shift = norm * inverse_norm < 32 * size_;
      step_with_shift(where(can_shift, start, V(last)), last);
      step_without_shift(where(can_shift, V(last), start), last);
    }
    return false;
  }

  void step_with_shift(V start, int64_t last) {
    if (!any(start < last)) return;
    V *d = &diagonal_[0], *e = &above_[0];
    // The lesser singular value of the last two rows and columns.
    const V upper = abs(d[last - 1]), lower = abs(d[last]), corner = e[last - 1];
    const V shift =
        2 * upper * lower / (length_of(upper + lower, corner) + length_of(upper - lower, corner));
    const int64_t first = lowest_index(start);
    V x = 0, bulge = 0;
    for (int64_t k = first; k < last; ++k) {
      if (const auto begins = start == k; any(begins)) {
        x = where(begins, (abs(d[k]) - shift) * (with_sign_of(V(1), d[k]) + shift / d[k]), x);
        bulge = where(begins, e[k], bulge);
      }
      const Rotation<V> of_columns(x, bulge);
      if (k > first) e[k - 1] = where(start < k, of_columns.length, e[k - 1]);
      of_columns.turn(d[k], e[k]);
      const Rotation<V> of_rows(d[k], of_columns.sine * d[k + 1]);
      d[k] = of_rows.length;
      d[k + 1] *= of_columns.cosine;
      of_rows.turn(e[k], d[k + 1]);
      x = e[k];
      if (k + 1 < last) {
        bulge = of_rows.sine * e[k + 1];
        e[k + 1] *= of_rows.cosine;
      }
      turn_vectors(k, of_rows, of_columns);
    }
  }

  // It subtracts nothing, so every element keeps its relative accuracy.
  void step_without_shift(V start, int64_t last) {
    if (!any(start < last)) return;
    V *d = &diagonal_[0], *e = &above_[0];
    const int64_t first = lowest_index(start);
    V column_cosine = 1, row_cosine = 1, row_sine = 0;
    for (int64_t k = first; k < last; ++k) {
      const Rotation<V> of_columns(d[k] * column_cosine, where(start <= k, e[k], V(0)));
      if (k > first) e[k - 1] = where(start < k, row_sine * of_columns.length, e[k - 1]);
      const Rotation<V> of_rows(row_cosine * of_columns.length, d[k + 1] * of_columns.sine);
      d[k] = of_rows.length;
      column_cosine = of_columns.cosine, row_cosine = of_rows.cosine, row_sine = of_rows.sine;
      turn_vectors(k, of_rows, of_columns);
    }
    const V corner = d[last] * column_cosine;
    d[last] = corner * row_cosine;
    e[last - 1] = where(start < last, corner * row_sine, e[last - 1]);
  }

  const SingularProblem& problem_;
  const int64_t size_;
  const bool is_tall_;
  const int64_t left_count_;
  V is_reversed_;
  Rows<V> a_, left_, right_, diagonal_, above_, tall_;
  Reflections<V> from_left_, from_right_, to_square_;
};

}  // namespace
}  // namespace matrix_lanes

bool find_singular_values(const SingularProblem& problem, int64_t first, int64_t last) {
  return matrix_lanes::solve_each<matrix_lanes::SingularSolver>(
      problem, problem.rows * problem.left_columns, first, last);
}

}  // namespace rushlight::kernels::RL_ISA

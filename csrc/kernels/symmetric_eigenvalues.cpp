// The symmetric eigenproblem by reflections to a tridiagonal matrix, and then QR steps with
// Wilkinson's shift. Both keep the small values of a graded matrix if they start at its large end.
#include "kernels/matrix_lanes.h"

namespace rushlight::kernels::RL_ISA {
namespace matrix_lanes {
namespace {

// A matrix is turned round if its far end is this much larger.
constexpr double kSteep = 16;

template <class V>
class SymmetricSolver {
 public:
  explicit SymmetricSolver(const SquareProblem& problem)
      : problem_(problem),
        size_(problem.size),
        a_(size_, size_),
        vectors_(problem.matrix.data ? size_ : 0, size_),
        diagonal_(1, size_),
        beside_(1, size_),
        pull_(1, size_),
        reflections_(size_ - 1, size_, 1, vectors_.rows) {}

  bool solve(Group group) {
    V unit;
    bool is_reversed[kLanes<V>];
    for (int lane = 0; lane < kLanes<V>; ++lane)
      is_reversed[lane] = load_large_end_first(lane, group.index(lane));
    if (!normalise(a_, unit)) return false;
    tridiagonalise();
    for (int lane = 0; lane < kLanes<V>; ++lane) {
      for (int64_t k = 0; is_reversed[lane] && k < vectors_.rows; ++k)
        reverse(&vectors_(k, 0), 1, size_, lane);
    }
    for (int64_t last = size_ - 1; last > 0; --last) {
      if (!split_off(last)) return false;
    }
    for (int lane = 0; size_ == 2 && vectors_.rows && lane < kLanes<V>; ++lane)
      give_usual_signs(lane, group.index(lane));
    Rows<V>& places = beside_;
    store_sorted(problem_.values, diagonal_, unit, places, group);
    store_vectors(problem_.matrix, vectors_, places, group);
    return true;
  }

 private:
  // Returns whether that reversed the rows and columns.
  bool load_large_end_first(int lane, int64_t index) {
    const RealMatrices input = problem_.input;
    const int64_t last = size_ - 1;
    const bool is_reversed =
        last > 0 && abs(input.get(index, last, last)) + abs(input.get(index, last, last - 1)) >
                        kSteep * (abs(input.get(index, 0, 0)) + abs(input.get(index, 1, 0)));
    V* corner = is_reversed ? &a_(last, last) : &a_(0, 0);
    const int64_t across = is_reversed ? -1 : 1, down = across * a_.step;
    for (int64_t i = 0; i <= last; ++i) {
      for (int64_t j = 0; j <= i; ++j) {
        in_lane(corner[i * down + j * across], lane) =
            in_lane(corner[j * down + i * across], lane) = input.get(index, i, j);
      }
    }
    return is_reversed;
  }

  // At 2 x 2, every LAPACK gives the same signs, so programs come to rely on them.
  void give_usual_signs(int lane, int64_t index) {
    const RealMatrices input = problem_.input;
    const double a = input.get(index, 0, 0), b = input.get(index, 1, 0), c = input.get(index, 1, 1);
    if (b == 0) return;
    const bool first_is_larger = in_lane(diagonal_[0], lane) >= in_lane(diagonal_[1], lane);
    for (int axis = 0; axis < 2; ++axis) {
      // The vector that lies nearer to this axis.
      V* vector = &vectors_(axis ^ (first_is_larger != (a >= c)), 0);
      const bool is_positive = (axis == 1 && (a + c >= 0) != (a >= c)) != (a == c && b > 0);
      const double sign = (in_lane(vector[axis], lane) > 0) == is_positive ? 1 : -1;
      in_lane(vector[0], lane) *= sign, in_lane(vector[1], lane) *= sign;
    }
  }

  void tridiagonalise() {
    for (int64_t k = 0; k < size_; ++k) {
      diagonal_[k] = a_(k, k);
      if (k + 1 < size_) beside_[k] = reflections_.make(k, &a_(k, k + 1), 1);
      if (k + 2 < size_) reflect_both_sides(k);
    }
    reflections_.multiply_out(vectors_);
  }

  // As one update of rank two. Columns that are finished with may change too.
  void reflect_both_sides(int64_t k) {
    using Piece = typename Rows<V>::Piece;
    const int64_t size = size_, first = a_.start_of_piece(k + 1);
    const V *v = reflections_.vector(k), scale = reflections_.scale(k);
    V* w = &pull_[0];
    for (int64_t j = first; j < size; j += a_.kInPiece) {
      Piece total = a_.piece(k + 1, j);
      for (int64_t i = k + 2; i < size; ++i) total = multiply_add(a_.piece(i, j), v[i], total);
      pull_.piece(0, j) = total * -scale;
    }
    const V overlap = dot(w, v, k + 1, size) * (scale * -0.5);
    for (int64_t j = first; j < size; j += a_.kInPiece)
      pull_.piece(0, j) = multiply_add(reflections_.piece(k, j), overlap, pull_.piece(0, j));
    for (int64_t j = first; j < size; j += a_.kInPiece) {
      const Piece of_v = reflections_.piece(k, j), of_w = pull_.piece(0, j);
      for (int64_t i = k + 1; i < size; ++i) a_.piece(i, j) += of_v * w[i] + of_w * v[i];
    }
  }

  // The first of the rows up to `last` that have no negligible element between them.
  V find_start(int64_t last) {
    V *d = &diagonal_[0], *e = &beside_[0], start = 0;
    for (int64_t k = last - 1; k >= 0 && any(start == 0); --k) {
      const V limit = multiply_add(abs(d[k] * d[k + 1]), V(kRounding * kRounding),
                                   V(16 * kNegligible * kNegligible));
      const auto splits = (start == 0) & (e[k] * e[k] <= limit);
      e[k] = where(splits, V(0), e[k]);
      start = where(splits, V(k + 1), start);
    }
    return start;
  }

  // Steps until the element beside `last` is zero. A lane that starts at `last` is idle.
  bool split_off(int64_t last) {
    for (int steps = 0; steps < 100; ++steps) {
      V start = find_start(last);
      if (!any(start < last)) return true;
      for (int lane = 0; steps == 0 && lane < kLanes<V>; ++lane)
        put_large_end_first(lane, lowest_index(in_lane(start, lane)), last);
      step(start, last);
    }
    return false;
  }

  void put_large_end_first(int lane, int64_t first, int64_t last) {
    const auto size_at = [&](int64_t on, int64_t off) {
      return abs(in_lane(diagonal_[on], lane)) + abs(in_lane(beside_[off], lane));
    };
    if (first == last || size_at(last, last - 1) <= kSteep * size_at(first, first)) return;
    reverse(&diagonal_[first], 1, last - first + 1, lane);
    reverse(&beside_[first], 1, last - first, lane);
    reverse_rows(vectors_, first, last - first + 1, lane);
  }

  // The shifted matrix is factored as it goes, as by Pal, Walker and Kahan. Chasing a bulge instead
  // would lose the shift to rounding in a steeply graded matrix.
  void step(V start, int64_t last) {
    V *d = &diagonal_[0], *e = &beside_[0];
    // The shift is `end - offset`, and would lose a small offset if it were rounded.
    const V end = d[last], corner = e[last - 1], half_gap = (d[last - 1] - end) * 0.5;
    const V offset =
        corner * corner / (half_gap + with_sign_of(length_of(half_gap, corner), half_gap));
    const int64_t first = lowest_index(start);
    V pivot = (d[first] - end) + offset, shifted = pivot, cosine = 1, sine = 0;
    for (int64_t k = first; k < last; ++k) {
      const auto is_busy = start <= k;
      const V beside = where(is_busy, e[k], V(0)), next = (d[k + 1] - end) + offset;
      const Rotation<V> rotation(pivot, beside);
      if (k > first) e[k - 1] = where(start < k, sine * rotation.length, e[k - 1]);
      pivot = multiply_add(rotation.cosine, next, rotation.sine * -(cosine * beside));
      pivot = where(is_busy, pivot, next);
      cosine = rotation.cosine, sine = rotation.sine;
      const V earlier = std::exchange(shifted, cosine * pivot);
      d[k] = where(is_busy, d[k + 1] + (earlier - shifted), d[k]);
      rotation.turn_rows(vectors_, k);
    }
    d[last] = where(start < last, end + (shifted - offset), end);
    e[last - 1] = where(start < last, sine * pivot, corner);
  }

  const SquareProblem& problem_;
  const int64_t size_;
  Rows<V> a_, vectors_, diagonal_, beside_, pull_;
  Reflections<V> reflections_;
};

}  // namespace
}  // namespace matrix_lanes

bool find_symmetric_eigenvalues(const SquareProblem& problem, int64_t first, int64_t last) {
  return matrix_lanes::solve_each<matrix_lanes::SymmetricSolver>(
      problem, problem.size * problem.size, first, last);
}

}  // namespace rushlight::kernels::RL_ISA

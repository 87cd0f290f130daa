// The general eigenproblem: balancing, reflections to Hessenberg form, and then Francis's
// double-shift QR steps until no block on the diagonal is larger than 2x2.
#include "kernels/matrix_lanes.h"
#include "kernels/schur_form.h"

namespace rushlight::kernels::RL_ISA {
namespace matrix_lanes {
namespace {

template <class V>
class GeneralSolver {
 public:
  explicit GeneralSolver(const SquareProblem& problem)
      : problem_(problem),
        size_(problem.size),
        h_(size_, size_),
        basis_(problem.matrix.data ? size_ : 0, size_),
        origins_(1, size_),
        scales_(1, size_),
        reflections_(size_ - 1, size_, 1, basis_.rows) {}

  bool solve(Group group) {
    V unit;
    load(h_, size_, problem_.input, group);
    if (!normalise(h_, unit)) return false;
    for (int lane = 0; lane < kLanes<V>; ++lane) {
      if (!schur::balance(form_in(lane))) return false;
    }
    for (int64_t k = 0; k + 2 < size_; ++k) {
      const V length = reflections_.make(k, &h_(k + 1, k), h_.step);
      reflections_.apply_to_columns(k, h_, k + 1);
      reflections_.apply_to_rows(k, h_, 0, size_);
      for (int64_t i = k + 1; i < size_; ++i) h_(i, k) = i == k + 1 ? length : V(0);
    }
    reflections_.multiply_out(basis_);
    for (int64_t last = size_ - 1; last > 1; --last) {
      if (!split_off(last)) return false;
    }
    if (size_ > 1) find_start(1);
    for (int lane = 0; lane < group.count; ++lane)
      schur::store_eigenpairs(form_in(lane), in_lane(unit, lane), problem_, group.first + lane);
    return true;
  }

 private:
  schur::Form form_in(int lane) {
    const auto view = [&](Rows<V>& a) {
      return Matrix<double>{&in_lane(a[0], lane), a.step * kLanes<V>, kLanes<V>};
    };
    return {size_, view(h_), view(basis_), view(origins_), view(scales_)};
  }

  // The first of the rows up to `last` that have no negligible element below their diagonal. Such
  // an element is small beside its neighbours, and hardly moves the eigenvalue below it (Ahues and
  // Tisseur, "A new deflation criterion for the QR algorithm", 1997).
  V find_start(int64_t last) {
    constexpr double kTolerance = 2 * kRounding;
    V start = 0;
    for (int64_t k = last; k > 0 && any(start == 0); --k) {
      const V below = abs(h_(k, k - 1)), upper = h_(k - 1, k - 1), lower = h_(k, k);
      const V around = abs(upper) + abs(lower);
      const V gap = larger(abs(upper - lower), kTolerance * abs(lower));
      const auto is_small = (below <= kTolerance * around) &
                            (below * abs(h_(k - 1, k)) <= kTolerance * abs(lower) * gap);
      const auto splits = (start == 0) & (is_small | (below <= 4 * kNegligible));
      h_(k, k - 1) = where(splits, V(0), h_(k, k - 1));
      start = where(splits, V(k), start);
    }
    return start;
  }

  // Steps until `last` ends a block of one or two rows. A lane that starts at `last` is idle.
  bool split_off(int64_t last) {
    for (int steps = 1; steps < 300; ++steps) {
      const V start = find_start(last);
      const auto is_busy = start < last - 1;
      if (!any(is_busy)) return true;
      // The shifts are the eigenvalues of the last corner, or twice the nearer if they are real.
      const V end = h_(last, last), half_gap = (h_(last - 1, last - 1) - end) * 0.5;
      const V product = h_(last, last - 1) * h_(last - 1, last);
      const V discriminant = multiply_add(half_gap, half_gap, product);
      const V root = sqrt(abs(discriminant)), far = half_gap + with_sign_of(root, half_gap);
      V real = end + where(discriminant < 0, half_gap, where(far == 0, V(0), -product / far));
      V imaginary = where(discriminant < 0, root, V(0));
      if (steps % 10 == 0) {
        // An arbitrary shift breaks a cycle, such as that of a permutation.
        const V reach = abs(h_(last, last - 1)) + abs(h_(last - 1, last - 2));
        real = end + 0.75 * reach, imaginary = 0.625 * reach;
      }
      step(where(is_busy, start, V(last)), last, real, imaginary);
    }
    return false;
  }

  void step(V start, int64_t last, V real, V imaginary) {
    const int64_t first = lowest_index(start);
    for (int64_t k = first; k < last; ++k) {
      const bool has_third = k + 1 < last;
      V x = 0, y = 0, z = 0;
      if (k > first) x = h_(k, k - 1), y = h_(k + 1, k - 1), z = has_third ? h_(k + 2, k - 1) : z;
      if (const auto begins = start == k; any(begins)) {
        // The first column of the product of the two shifted matrices, over a common size.
        const V gap = h_(k, k) - real, size = abs(gap) + imaginary + abs(h_(k + 1, k));
        const V below = h_(k + 1, k) / size;
        x = where(begins,
                  gap * (gap / size) + imaginary * (imaginary / size) + h_(k, k + 1) * below, x);
        y = where(begins, below * (gap + (h_(k + 1, k + 1) - real)), y);
        z = where(begins, below * h_(k + 2, k + 1), z);
      }
      const Reflection<V> reflection(x, multiply_add(y, y, z * z));
      if (k > first) {
        h_(k, k - 1) = where(start < k, reflection.length, h_(k, k - 1));
        h_(k + 1, k - 1) = 0;
        if (has_third) h_(k + 2, k - 1) = 0;
      }
      const Triple triple = {-reflection.scale, y / reflection.divisor, z / reflection.divisor,
                             has_third};
      // Eigenvalues need only the block itself.
      const int64_t top = basis_.rows > 0 ? 0 : first, end = basis_.rows > 0 ? size_ : last + 1;
      triple.reflect(&h_(k, k), h_.step, end - k, 1);
      triple.reflect(&h_(top, k), 1, (k + 3 < last ? k + 3 : last) + 1 - top, h_.step);
      if (basis_.rows > 0) {
        const int64_t pieces = basis_.step / basis_.kInPiece;
        triple.reflect(&basis_.piece(k, 0), pieces, pieces, 1);
      }
    }
  }

  // The reflection I + scale * v v', where v is 1, `second` and perhaps `third`.
  struct Triple {
    V scale, second, third;
    bool has_third;

    // Applies it to `count` vectors that are `next` apart, and whose elements are `step` apart.
    template <class U>
    RL_INLINE void reflect(U* x, int64_t step, int64_t count, int64_t next) const {
      for (; count > 0; --count, x += next) {
        U amount = multiply_add(x[step], U(second), x[0]);
        if (has_third) amount = multiply_add(x[2 * step], U(third), amount);
        amount *= scale;
        x[0] += amount;
        x[step] = multiply_add(amount, U(second), x[step]);
        if (has_third) x[2 * step] = multiply_add(amount, U(third), x[2 * step]);
      }
    }
  };

  const SquareProblem& problem_;
  const int64_t size_;
  Rows<V> h_, basis_, origins_, scales_;
  Reflections<V> reflections_;
};

}  // namespace
}  // namespace matrix_lanes

bool find_general_eigenvalues(const SquareProblem& problem, int64_t first, int64_t last) {
  return matrix_lanes::solve_each<matrix_lanes::GeneralSolver>(problem, problem.size * problem.size,
                                                               first, last);
}

}  // namespace rushlight::kernels::RL_ISA

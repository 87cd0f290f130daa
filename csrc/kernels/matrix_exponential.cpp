// The exponential by halving the matrix, summing Taylor's series, and squaring again.
#include "kernels/matrix_lanes.h"

namespace rushlight::kernels::RL_ISA {
namespace matrix_lanes {
namespace {

// The series is a polynomial in the fourth power, whose coefficients are cubics. Below a norm of
// one, 20 terms are exact in float64, and 16 are in float32.
constexpr int kMostCubics = 5, kCubicsForFloat = 4;

struct InverseFactorials {
  double of[4 * kMostCubics] = {1};

  constexpr InverseFactorials() {
    double factorial = 1;
    for (int k = 1; k < 4 * kMostCubics; ++k) of[k] = 1 / (factorial *= k);
  }
};
constexpr InverseFactorials kInverseFactorials;

template <class V>
void multiply(Rows<V>& result, const Rows<V>& left, const Rows<V>& right) {
  using Piece = typename Rows<V>::Piece;
  const int64_t size = left.rows, step = right.step / right.kInPiece;
  // Four rows at a time, of which the last few may be the same one.
  for (int64_t first = 0; first < size; first += 4) {
    const auto row = [&](int64_t i) { return first + i < size ? first + i : size - 1; };
    const V *a = &left(first, 0), *b = &left(row(1), 0), *c = &left(row(2), 0),
            *d = &left(row(3), 0);
    for (int64_t j = 0; j < size; j += right.kInPiece) {
      Piece totals[4] = {0, 0, 0, 0};
      const Piece* column = &right.piece(0, j);
      for (int64_t k = 0; k < size; ++k, column += step) {
        totals[0] = multiply_add(*column, a[k], totals[0]);
        totals[1] = multiply_add(*column, b[k], totals[1]);
        totals[2] = multiply_add(*column, c[k], totals[2]);
        totals[3] = multiply_add(*column, d[k], totals[3]);
      }
      result.piece(first, j) = totals[0], result.piece(row(1), j) = totals[1];
      result.piece(row(2), j) = totals[2], result.piece(row(3), j) = totals[3];
    }
  }
}

template <class V>
class ExponentialSolver {
 public:
  explicit ExponentialSolver(const SquareProblem& problem)
      : problem_(problem),
        size_(problem.size),
        a_(size_, size_),
        square_(size_, size_),
        cube_(size_, size_),
        fourth_(size_, size_),
        total_(size_, size_),
        product_(size_, size_) {}

  bool solve(Group group) {
    load(a_, size_, problem_.input, group);
    V halvings;
    if (!halve(halvings)) return false;
    multiply(square_, a_, a_);
    multiply(cube_, square_, a_);
    multiply(fourth_, square_, square_);
    product_.clear();
    for (int cubic = problem_.input.is_float ? kCubicsForFloat : kMostCubics; cubic-- > 0;) {
      add_cubic(kInverseFactorials.of + 4 * cubic);
      if (cubic > 0) multiply(product_, total_, fourth_);
    }
    for (int64_t done = 0; any(halvings > done); ++done) {
      multiply(product_, total_, total_);
      for (int64_t j = 0; j < size_ * a_.step; j += a_.kInPiece) {
        if constexpr (kLanes<V> == 1) total_.piece(0, j) = product_.piece(0, j);
        else total_[j] = where(halvings > done, product_[j], total_[j]);
      }
    }
    const RealMatrices result = problem_.matrix;
    for (int lane = 0; lane < group.count; ++lane) {
      for (int64_t i = 0; i < size_; ++i) {
        for (int64_t j = 0; j < size_; ++j)
          result.set(group.first + lane, i, j, in_lane(total_(i, j), lane));
      }
    }
    return true;
  }

 private:
  // Until the 1-norm is below one. False if it is not finite.
  bool halve(V& halvings) {
    V factor = 0.5;
    for (int64_t j = 0; j < size_; ++j) {
      V total = 0;
      for (int64_t i = 0; i < size_; ++i) total += abs(a_(i, j));
      if (any(is_not(total < 0x1p1021))) return false;
      factor = larger(total, factor);
    }
    for (int lane = 0; lane < kLanes<V>; ++lane) {
      const int64_t exponent = exponent_of(in_lane(factor, lane)) + 1;
      in_lane(halvings, lane) = exponent;
      in_lane(factor, lane) = power_of_two(-exponent);
    }
    multiply_by(a_, factor);
    return true;
  }

  // Sets the total to the product plus the cubic with these coefficients.
  void add_cubic(const double* coefficients) {
    for (int64_t j = 0; j < size_ * a_.step; j += a_.kInPiece) {
      auto sum = multiply_add(cube_.piece(0, j), coefficients[3], product_.piece(0, j));
      sum = multiply_add(square_.piece(0, j), coefficients[2], sum);
      total_.piece(0, j) = multiply_add(a_.piece(0, j), coefficients[1], sum);
    }
    for (int64_t i = 0; i < size_; ++i) total_(i, i) += coefficients[0];
  }

  const SquareProblem& problem_;
  const int64_t size_;
  Rows<V> a_, square_, cube_, fourth_, total_, product_;
};

}  // namespace
}  // namespace matrix_lanes

bool find_exponentials(const SquareProblem& problem, int64_t first, int64_t last) {
  // A single matrix of more than about 8x8 fills the vectors by itself.
  return matrix_lanes::solve_each<matrix_lanes::ExponentialSolver>(
      problem, 16 * problem.size * problem.size, first, last);
}

}  // namespace rushlight::kernels::RL_ISA

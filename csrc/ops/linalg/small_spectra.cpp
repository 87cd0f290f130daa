// The SVD, eigenproblems and exponentials of small real matrices (benchmarks/linalg.py).
#include <atomic>

#include "core/empty.h"
#include "core/grad_mode.h"
#include "generated/ops/copies.h"
#include "generated/ops/small_matrices.h"
#include "kernels/small_matrices.h"
#include "ops/linalg/support.h"

namespace rushlight {
namespace {

using namespace kernels;

// Beyond these, LAPACK's blocks and divisions make up for NumPy's overhead.
constexpr int64_t kLongestSide = 48, kMostWork = 1 << 18;

bool has_small_squares(const Tensor& A) {
  return has_real_matrices(A) && A.size(-1) == A.size(-2) && A.size(-1) <= kLongestSide;
}

// A batch of inputs, and the results that are allocated for it.
class Batch {
 public:
  explicit Batch(const Tensor& A) : input_(A), is_float_(A.dtype() == kFloat) {
    if (find_single_step(A, A.dim() - 2, step_)) return;
    NoGradGuard unrecorded;
    input_ = contiguous(A);
    step_ = A.size(-2) * A.size(-1);
  }

  RealMatrices input() const {
    return {input_.bytes(), is_float_, step_, input_.stride(-2), input_.stride(-1)};
  }

  // Adds a result that has a row or a matrix of this shape for each input.
  RealMatrices add(IntArrayRef each, bool is_complex = false) {
    Dims shape(leading_sizes(input_));
    shape.append(each);
    const ScalarType complex = is_float_ ? kComplexFloat : kComplexDouble;
    results_.push_back(allocate(shape, is_complex ? complex : input_.dtype()));
    const int64_t step = 1 + is_complex;
    return {results_.back().bytes(), is_float_, step * product(each), step * each.back(), step};
  }

  // The results, or none if the kernel fails. `work` is about the multiply-adds for one matrix.
  template <class Problem>
  TensorVector solve(bool (*kernel)(const Problem&, int64_t, int64_t), const Problem& problem,
                     int64_t work) {
    std::atomic<bool> has_failed = false;
    parallel_for(0, product(leading_sizes(input_)), grain_for(64 + 4 * work),
                 [&](int64_t first, int64_t last) {
                   if (!kernel(problem, first, last)) has_failed = true;
                 });
    return has_failed ? TensorVector() : std::move(results_);
  }

 private:
  Tensor input_;
  const bool is_float_;
  int64_t step_;
  TensorVector results_;
};

}  // namespace

TensorVector small_svd(const Tensor& A, bool vectors, bool full_matrices) {
  if (!has_real_matrices(A)) return {};
  const bool is_wide = A.size(-2) < A.size(-1);
  const int64_t longer = A.size(is_wide ? -1 : -2), shorter = A.size(is_wide ? -2 : -1);
  const int64_t basis = vectors && full_matrices ? longer : shorter;
  if (shorter > kLongestSide || longer > kMostWork || longer * shorter * basis > kMostWork)
    return {};
  Batch batch(A);
  RealMatrices U, Vh;
  if (vectors) U = batch.add({A.size(-2), is_wide ? shorter : basis});
  const RealMatrices S = batch.add(shorter);
  if (vectors) Vh = batch.add({is_wide ? basis : shorter, A.size(-1)});
  SingularProblem problem = {longer, shorter, basis, batch.input(), S, U, Vh.transposed()};
  if (is_wide) {
    problem.input = problem.input.transposed();
    std::swap(problem.left, problem.right);
  }
  return batch.solve(RL_FOR_WIDEST_SET(find_singular_values), problem, longer * shorter * basis);
}

TensorVector small_eigh(const Tensor& A, bool vectors, bool upper) {
  if (!has_small_squares(A)) return {};
  const int64_t size = A.size(-1);
  Batch batch(A);
  const SquareProblem problem = {size, upper ? batch.input().transposed() : batch.input(),
                                 batch.add(size),
                                 vectors ? batch.add({size, size}) : RealMatrices()};
  return batch.solve(RL_FOR_WIDEST_SET(find_symmetric_eigenvalues), problem, size * size * size);
}

TensorVector small_eig(const Tensor& A, bool vectors) {
  if (!has_small_squares(A)) return {};
  const int64_t size = A.size(-1);
  Batch batch(A);
  const SquareProblem problem = {size, batch.input(), batch.add(size, true),
                                 vectors ? batch.add({size, size}, true) : RealMatrices()};
  return batch.solve(RL_FOR_WIDEST_SET(find_general_eigenvalues), problem, size * size * size);
}

TensorVector small_matrix_exp(const Tensor& A) {
  if (!has_small_squares(A)) return {};
  const int64_t size = A.size(-1);
  Batch batch(A);
  const SquareProblem problem = {size, batch.input(), {}, batch.add({size, size})};
  return batch.solve(RL_FOR_WIDEST_SET(find_exponentials), problem, size * size * size);
}

}  // namespace rushlight

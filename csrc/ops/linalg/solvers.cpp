// Linear systems and inverses.
#include "core/empty.h"
#include "core/geometry.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/copies.h"
#include "generated/ops/linalg.h"
#include "generated/ops/products.h"
#include "generated/ops/views.h"
#include "kernels/tiny_systems.h"
#include "ops/linalg/factorize.h"
#include "ops/linalg/support.h"

namespace rushlight {
namespace {

using namespace factorize;

struct System {
  enum Kind { kGeneral, kTriangular, kCholesky, kFactored, kFactoredAdjoint };

  const char* name;
  Kind kind;
  const Tensor& matrix;
  const Tensor& target;  // the identity if undefined
  bool is_upper = false;
  bool is_unit = false;
  bool has_vector_target = false;
  const Tensor* pivots = nullptr;  // contiguous, for the last two kinds
  const Tensor* info = nullptr;    // written, for kGeneral
};

template <class T>
RL_INLINE void load_target(const System& system, IntArrayRef batch, int64_t index, Matrix<T> x,
                           int64_t size, int64_t columns) {
  const Tensor& target = system.target;
  if (!target.defined()) {
    std::memset(static_cast<void*>(x.data), 0, size * size * sizeof(T));
    for (int64_t i = 0; i < size; ++i) x(i, i) = T(1);
  } else if (system.has_vector_target) {
    const T* first = elements_of<T>(target) + batch_offset(target, target.dim() - 1, batch, index);
    for (int64_t i = 0; i < size; ++i) x.data[i] = first[i * target.strides().back()];
  } else {
    copy_matrix(x, matrix_at<T>(target, batch, index), size, columns);
  }
}

template <class T>
bool solve_across_lanes(const System& system, int64_t count, int64_t first,
                        kernels::TinySystems<T> systems) {
  const int64_t rank = system.has_vector_target ? 1 : 2;
  return find_even_batch(system.matrix, 2, count, first, systems.matrices) &&
         (!system.target.defined() ||
          find_even_batch(system.target, rank, count, first, systems.targets)) &&
         kernels::solve_tiny_systems(systems);
}

template <class T>
void solve_some(const System& system, IntArrayRef batch, T* solutions, int64_t size,
                int64_t columns, int64_t first, int64_t last) {
  if constexpr (!kIsComplex<T>) {
    if (system.kind == System::kGeneral && kernels::suits_tiny_systems(last - first, size) &&
        solve_across_lanes<T>(
            system, product(batch), first,
            {last - first, size, columns, {}, {}, solutions + first * size * columns, nullptr})) {
      return;
    }
  }
  // Rows a power of two apart would fall in a few sets of the cache.
  const int64_t lu_step = size < 64 ? size : size + 16, own = system.matrix.dim() - 2;
  Scratch<T> lu(system.kind == System::kGeneral ? size * lu_step : 0);
  Scratch<int32_t> pivots(size);
  const T* factored = nullptr;
  int32_t status = 0;
  for (int64_t index = first; index < last; ++index) {
    const Matrix<const T> a = matrix_at<T>(system.matrix, batch, index);
    const Matrix<T> x = {solutions + index * size * columns, columns};
    load_target(system, batch, index, x, size, columns);
    if (system.kind == System::kGeneral) {
      if (a.data != std::exchange(factored, a.data)) {
        status = factor_lu<T>({lu.data(), lu_step}, a, size, size, pivots.data());
      }
      if (status != 0) {
        // Several threads may come upon a matrix that is broadcast.
        const int64_t offset = batch_offset(*system.info, own, batch, index);
        __atomic_store_n(elements_of<int32_t>(*system.info) + offset, status, __ATOMIC_RELAXED);
      }
      if (RL_UNLIKELY(size > 2 * kStrip) && !system.target.defined() && status == 0)
        invert_with_lu<T>({lu.data(), lu_step}, pivots.data(), size, x);
      else solve_with_lu<T>({lu.data(), lu_step}, pivots.data(), size, x, columns);
    } else if (system.pivots) {
      const int32_t* exchanges =
          elements_of<int32_t>(*system.pivots) + batch_offset(*system.pivots, own, batch, index);
      if (system.kind == System::kFactored) solve_with_lu(a, exchanges, size, x, columns);
      else solve_adjoint_with_lu(a, exchanges, size, x, columns);
    } else if (system.kind == System::kCholesky) {
      // The transpose of an upper factor is a lower factor of the conjugate matrix.
      if (system.is_upper) conjugate_matrix(x, size, columns);
      solve_with_cholesky(system.is_upper ? a.transposed() : a, size, x, columns);
      if (system.is_upper) conjugate_matrix(x, size, columns);
    } else if (system.is_upper) {
      solve_upper(a, size, x, columns, system.is_unit);
    } else {
      solve_lower(a, size, x, columns, system.is_unit);
    }
  }
}

void check_target(const System& system, int64_t size) {
  const Tensor &matrix = system.matrix, &target = system.target;
  const int64_t rank = system.has_vector_target ? 1 : 2;
  RL_CHECK(target.dim() >= rank && target.sizes()[target.dim() - rank] == size, system.name,
           ": Incompatible shapes of A and B (", matrix.sizes(), " and ", target.sizes(), ")");
  RL_CHECK(matrix.dtype() == target.dtype(), system.name,
           ": Expected A and B to have the same dtype, but found ", matrix.dtype(), " and ",
           target.dtype());
  if (RL_UNLIKELY(matrix.is_meta() != target.is_meta())) fail_mixed_devices(system.name);
}

// Unknown to autograd.
Tensor solve(const System& system) {
  const int64_t size = check_square(system.matrix, system.name);
  Dims shape(leading_sizes(system.matrix));
  int64_t columns = size;
  if (const Tensor& target = system.target; target.defined()) {
    check_target(system, size);
    const IntArrayRef target_batch = leading_sizes(target, system.has_vector_target ? 1 : 2);
    if (target_batch != shape) shape = broadcast_shapes(shape, target_batch, system.name);
    columns = system.has_vector_target ? 1 : target.sizes().back();
  }
  const int64_t batch_rank = shape.size();
  shape.push_back(size);
  if (!system.has_vector_target) shape.push_back(columns);
  Tensor result = allocate(shape, system.matrix.dtype(), system.matrix.device());
  const IntArrayRef batch(shape.data(), batch_rank);
  if (result.is_meta()) return result;
  if (result.numel() == 0) {
    // Singular matrices are still reported, but once each and not once for each empty target.
    if (system.info && size > 0 && product(batch) > 0) {
      solve({.name = system.name,
             .kind = system.kind,
             .matrix = system.matrix,
             .target = Tensor(),
             .info = system.info});
    }
    return result;
  }
  dispatch<kLinalgTypes>(result.dtype(), system.name, [&]<class T>() {
    parallel_for(0, product(batch), matrices_per_thread(size, columns),
                 [&](int64_t first, int64_t last) {
                   solve_some(system, batch, elements_of<T>(result), size, columns, first, last);
                 });
  });
  return result;
}

Tensor recorded_solve(const System& system, const char* node_name) {
  Tensor result = solve(system);
  if (!should_record(system.matrix, system.target)) return result;
  return attach_formula(node_name, {system.matrix, system.target}, {result},
                        {system.matrix, result}, {system.is_upper, system.is_unit})[0];
}

// X A = B is the transposed system, with both sides transposed.
void check_right_system(const Tensor& matrix, const Tensor& target, const char* name) {
  const int64_t size = check_square(matrix, name);
  RL_CHECK(target.dim() >= 2 && target.size(-1) == size, name,
           ": Incompatible shapes of A and B for the equation XA = B (", matrix.sizes(), " and ",
           target.sizes(), ")");
}

Tensor transposed(const Tensor& matrices) { return transpose(matrices, -1, -2); }

std::tuple<Tensor, Tensor> solve_general(const Tensor& matrix, const Tensor& target, bool left,
                                         bool check_errors, const char* name) {
  if (!left) {
    check_right_system(matrix, target, name);
    auto [result, info] =
        solve_general(transposed(matrix), transposed(target), true, check_errors, name);
    return {contiguous(transposed(result)), info};
  }
  Tensor info = allocate_info(matrix);
  const bool is_vector =
      target.defined() && (target.dim() == 1 || target.sizes() == leading_sizes(matrix, 1));
  const System system = {name,  System::kGeneral, matrix,  target, false,
                         false, is_vector,        nullptr, &info};
  if (!should_record(matrix, target)) {
    Tensor result = solve(system);
    if (check_errors) check_info(info, Failure::Singular, name);
    return {std::move(result), std::move(info)};
  }
  const KeptFactors kept = target.defined() ? factors_worth_keeping(matrix, name) : KeptFactors();
  if (kept.lu.defined()) info = kept.info;
  Tensor result = solve(kept.lu.defined() ? System{name, System::kFactored, kept.lu, target, false,
                                                   false, is_vector, &kept.pivots}
                                          : system);
  if (check_errors) check_info(info, Failure::Singular, name);
  result = target.defined() ? attach_formula("LinalgSolveExBackward0", {matrix, target}, {result},
                                             {matrix, result, kept.lu, kept.pivots}, {is_vector})[0]
                            : attach_formula("LinalgInvExBackward0", matrix, {result}, result)[0];
  return {std::move(result), std::move(info)};
}

}  // namespace

Tensor linalg_solve(const Tensor& A, const Tensor& B, bool left) {
  return std::get<0>(solve_general(A, B, left, true, "linalg.solve"));
}

std::tuple<Tensor, Tensor> linalg_solve_ex(const Tensor& A, const Tensor& B, bool left,
                                           bool check_errors) {
  return solve_general(A, B, left, check_errors, "linalg.solve_ex");
}

Tensor linalg_inv(const Tensor& A) {
  return std::get<0>(solve_general(A, Tensor(), true, true, "linalg.inv"));
}

std::tuple<Tensor, Tensor> linalg_inv_ex(const Tensor& A, bool check_errors) {
  return solve_general(A, Tensor(), true, check_errors, "linalg.inv_ex");
}

Tensor linalg_solve_triangular(const Tensor& A, const Tensor& B, bool upper, bool left,
                               bool unitriangular) {
  const char* name = "linalg.solve_triangular";
  if (!left) {
    check_right_system(A, B, name);
    return contiguous(transposed(
        linalg_solve_triangular(transposed(A), transposed(B), !upper, true, unitriangular)));
  }
  // As in PyTorch, the result has the dtype of A.
  const Tensor target = can_cast(B.dtype(), A.dtype()) ? to(B, A.dtype()) : B;
  return recorded_solve({name, System::kTriangular, A, target, upper, unitriangular},
                        "LinalgSolveTriangularBackward0");
}

Tensor cholesky_solve(const Tensor& input, const Tensor& input2, bool upper) {
  return recorded_solve({"cholesky_solve", System::kCholesky, input2, input, upper},
                        "CholeskySolveBackward0");
}

Tensor linalg_lu_solve(const Tensor& LU, const Tensor& pivots, const Tensor& B, bool left,
                       bool adjoint) {
  const char* name = "linalg.lu_solve";
  check_square(LU, name);
  const Tensor checked = checked_pivots(LU, pivots, name);
  if (!left) {
    check_right_system(LU, B, name);
    const Tensor result = linalg_lu_solve(LU, pivots, conj_physical(transposed(B)), true, !adjoint);
    return contiguous(conj_physical(transposed(result)));
  }
  const System::Kind kind = adjoint ? System::kFactoredAdjoint : System::kFactored;
  const System system = {name, kind, LU, B, false, false, false, &checked};
  if (!should_record(LU, B)) return solve(system);
  check_target(system, LU.size(-1));
  const Tensor permutation = std::get<0>(lu_unpack(LU, pivots, false, true));
  const auto substituted = [](const Tensor& triangle, const Tensor& x, bool upper, bool is_unit) {
    return linalg_solve_triangular(triangle, x, upper, true, is_unit);
  };
  if (!adjoint) {
    return substituted(LU, substituted(LU, matmul(transposed(permutation), B), false, true), true,
                       false);
  }
  const Tensor flipped = conj_physical(transposed(LU));
  return matmul(permutation,
                substituted(flipped, substituted(flipped, B, false, false), true, true));
}

}  // namespace rushlight

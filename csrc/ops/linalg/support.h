// What the factorisations and the solvers share: checks, batches and failures.
#pragma once

#include "autograd/record.h"
#include "core/dispatch.h"
#include "core/parallel.h"
#include "ops/formulas.h"
#include "ops/linalg/matrices.h"

namespace rushlight {

inline constexpr TypeSet kLinalgTypes = kFloatTypes | kComplexTypes;

RL_INLINE void check_matrices(const Tensor& input, const char* name) {
  RL_CHECK(input.dim() >= 2, name, ": the input must have at least 2 dimensions, but has shape ",
           input.sizes());
  RL_CHECK(type_set(input.dtype()) & kLinalgTypes, name,
           ": expected a floating point or complex tensor of at least 32 bits, but got ",
           input.dtype());
}

// Returns the size.
RL_INLINE int64_t check_square(const Tensor& input, const char* name) {
  check_matrices(input, name);
  RL_CHECK(input.sizes().back() == input.sizes()[input.dim() - 2], name,
           ": the input must be batches of square matrices, but has shape ", input.sizes());
  return input.sizes().back();
}

// What the shortcuts for small matrices take.
RL_INLINE bool has_real_matrices(const Tensor& input) {
  return input.dim() >= 2 && input.numel() > 0 && !input.is_meta() &&
         (type_set(input.dtype()) & kFloatTypes);
}

// The matrix at `index` of the batch that `tensor` broadcasts to.
template <class T>
RL_INLINE Matrix<const T> matrix_at(const Tensor& tensor, IntArrayRef batch, int64_t index) {
  const int64_t own = tensor.dim() - 2;
  return {elements_of<T>(tensor) + batch_offset(tensor, own, batch, index), tensor.strides()[own],
          tensor.strides()[own + 1]};
}

// Whether `tensor` has one step between the `count` matrices that it broadcasts to. If so, sets
// `matrices` to those from `first` on. With a `rank` of 1 they are single columns.
template <class T>
bool find_even_batch(const Tensor& tensor, int64_t rank, int64_t count, int64_t first,
                     Matrix<const T>& matrices) {
  const int64_t own = tensor.dim() - rank, held = product(leading_sizes(tensor, rank));
  int64_t step;
  if ((held != 1 && held != count) || !find_single_step(tensor, own, step)) return false;
  matrices = {elements_of<T>(tensor) + first * step, tensor.strides()[own], tensor.strides().back(),
              step};
  return true;
}

// Matrices of this shape that are worth handing to another thread.
constexpr int64_t matrices_per_thread(int64_t size, int64_t columns) {
  return grain_for(size > 1024 ? 2 * kGrainSize : 16 + size * size * (size + columns) / 2);
}

// The status of each matrix of `input`, all zero.
Tensor allocate_info(const Tensor& input);

// `pivots`, contiguous. Raises unless they could have come with the factors `lu`.
Tensor checked_pivots(const Tensor& lu, const Tensor& pivots, const char* name);

// The LU factors that a derivative would otherwise compute again. They have no history.
struct KeptFactors {
  Tensor lu, pivots, info;
};
// They are undefined for small matrices, which take less time to factor than to keep.
KeptFactors factors_worth_keeping(const Tensor& matrices, const char* name);

enum class Failure { Singular, Indefinite };
// Raises LinAlgError for the first matrix whose status is not zero.
void check_info(const Tensor& info, Failure failure, const char* name);

}  // namespace rushlight

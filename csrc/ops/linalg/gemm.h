// The matrix product on raw memory, for any strides. For example, y = x @ W.T + bias is
//
//   gemm<float>({batch, outputs, inputs, {x, inputs}, {w, 1, inputs}, {y, outputs}, {bias, 0}});
//
// It touches no Tensor, and may be called from the body of a parallel_for.
#pragma once

#include <type_traits>

#include "core/numbers.h"
#include "kernels/gemm.h"

namespace rushlight {
namespace detail {

// Whether one matrix is too small to repay planning, packing and the thought of threads.
RL_INLINE bool is_small_product(int64_t elements, int64_t depth) {
  return (elements + 1024) * depth < 1 << 18;
}

// Defined for float, double, int64_t and the two complex types.
template <class T>
void general_gemm(const Product<T>& product);

}  // namespace detail

// Splits a large product over threads. The result does not depend on their number.
template <class T>
RL_INLINE void gemm(const Product<T>& product) {
  if constexpr (std::is_floating_point_v<T>) {
    const int64_t elements = product.count * product.rows * product.columns;
    if (RL_LIKELY(elements > 0 && detail::is_small_product(elements, product.depth) &&
                  (product.columns > 1 || product.left.row_step != 1))) {
      if constexpr (sizeof(T) == 4) return kernels::multiply_floats(product, nullptr);
      else return kernels::multiply_doubles(product, nullptr);
    }
  }
  detail::general_gemm(product);
}

}  // namespace rushlight

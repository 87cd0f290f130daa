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

// Multiply-adds below which a second thread costs more than it saves.
inline constexpr int64_t kSerialProductWork = 1 << 20;

// Defined for float, double, int64_t and the two complex types.
template <class T>
void general_gemm(const Product<T>& product);

}  // namespace detail

// Splits a large product over threads. The result does not depend on their number.
template <class T>
RL_INLINE void gemm(const Product<T>& product) {
  if constexpr (std::is_floating_point_v<T>) {
    const int64_t elements = product.count * product.rows * product.columns;
    if (RL_LIKELY(elements > 0 && (elements + 1024) * product.depth < detail::kSerialProductWork &&
                  (product.columns > 1 || product.left.row_step != 1))) {
      if constexpr (sizeof(T) == 4) return kernels::multiply_floats(product, nullptr);
      else return kernels::multiply_doubles(product, nullptr);
    }
  }
  detail::general_gemm(product);
}

}  // namespace rushlight

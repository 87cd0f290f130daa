// Lets a recording learn which products a call or its derivative comes down to.
#pragma once

#include <variant>
#include <vector>

#include "ops/linalg/gemm.h"

namespace rushlight {

using AnyProduct = std::variant<Product<float>, Product<double>>;

// Where this thread's products are noted, or null.
inline thread_local std::vector<AnyProduct>* noted_products = nullptr;
// How many threads have such a place. The GIL guards it.
inline int product_watchers = 0;

template <class T>
RL_COLD void note_product(const Product<T>& product) {
  if (noted_products) noted_products->emplace_back(product);
}

template <class T>
RL_INLINE void noted_gemm(const Product<T>& product) {
  if constexpr (std::is_floating_point_v<T>) {
    if (RL_UNLIKELY(product_watchers)) note_product(product);
  }
  gemm(product);
}

// The first factor of a product that sums rows.
template <class T>
inline constexpr T kSummingOne = 1;

}  // namespace rushlight

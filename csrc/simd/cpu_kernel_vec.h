// cpu_kernel with a second function for whole vectors.
#pragma once

#include "core/cpu_kernel.h"
#include "simd/vec.h"

namespace rushlight {

template <class T>
using Vectorized = simd::Vec<T>;

namespace detail {

template <class T, class VectorFunction, size_t... kIndex>
RL_INLINE bool try_vector_row(const VectorFunction& function, char** data, const int64_t* strides,
                              int64_t count, std::index_sequence<kIndex...>) {
  using V = Vectorized<T>;
  constexpr int64_t kSize = sizeof(T);
  if (strides[0] != kSize || ((strides[kIndex + 1] != kSize && strides[kIndex + 1] != 0) || ...)) {
    return false;
  }
  T* const pointers[] = {reinterpret_cast<T*>(data[0]), reinterpret_cast<T*>(data[kIndex + 1])...};
  [[maybe_unused]] const bool repeats[] = {false, (strides[kIndex + 1] == 0)...};
  for (int64_t i = 0; i < count; i += V::size()) {
    const V result =
        function((repeats[kIndex + 1] ? V(*pointers[kIndex + 1])
                                      : V::load(pointers[kIndex + 1] + i, count - i))...);
    result.store(pointers[0] + i, count - i);
  }
  return true;
}

}  // namespace detail

// All operands have one element type. `vector_function` serves rows that are contiguous or
// broadcast, tails included, whose spare lanes are zero; `function` serves the rest.
template <class Function, class VectorFunction>
void cpu_kernel_vec(const TensorIterator& iterator, const Function& function,
                    const VectorFunction& vector_function, int64_t grain = kGrainSize) {
  using Loop = detail::ElementLoop<Function>;
  constexpr typename Loop::Indices kIndices;
  if (Loop::needs_casts(iterator)) return Loop::run_with_casts(function, iterator, kIndices);
  iterator.for_each(
      [&](char** data, const int64_t* strides, int64_t count) {
        if (!detail::try_vector_row<typename Loop::Output>(vector_function, data, strides, count,
                                                           kIndices)) {
          Loop::run(function, data, strides, count, kIndices);
        }
      },
      grain);
}

}  // namespace rushlight

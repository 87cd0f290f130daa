// Applies a function of elements to every element of a TensorIterator.
#pragma once

#include <cstring>

#include "core/tensor_iterator.h"

namespace rushlight {
namespace detail {

template <class Function>
struct ElementLoop : ElementLoop<decltype(&Function::operator())> {};

template <class Closure, class Result, class... Inputs>
struct ElementLoop<Result (Closure::*)(Inputs...) const> {
  using Output = Result;
  static constexpr int kInputs = sizeof...(Inputs);
  using Indices = std::make_index_sequence<kInputs>;

  static bool needs_casts(const TensorIterator& iterator) {
    RL_CHECK(iterator.noutputs() == 1 && iterator.ninputs() == kInputs,
             "cpu_kernel: the function takes ", kInputs,
             " inputs and gives one output, but the "
             "iterator has ",
             iterator.ninputs(), " and ", iterator.noutputs());
    int k = 0;
    return iterator.dtype(0) != kScalarTypeOf<Result> ||
           ((iterator.dtype(++k) != kScalarTypeOf<std::decay_t<Inputs>>) || ...);
  }

  template <size_t... kIndex>
  RL_INLINE static void run(const Closure& function, char** data, const int64_t* strides,
                            int64_t count, std::index_sequence<kIndex...>) {
    // Copies, so that the compiler need not reload them after each store.
    char* const pointers[] = {data[0], data[kIndex + 1]...};
    const int64_t steps[] = {strides[0], strides[kIndex + 1]...};
    for (int64_t i = 0; i < count; ++i) {
      *reinterpret_cast<Result*>(pointers[0] + i * steps[0]) =
          function(*reinterpret_cast<std::decay_t<Inputs>*>(pointers[kIndex + 1] +
                                                            i * steps[kIndex + 1])...);
    }
  }

  template <size_t... kIndex>
  static void run_with_casts(const Closure& function, const TensorIterator& iterator,
                             std::index_sequence<kIndex...>) {
    const ScalarType dtypes[] = {iterator.dtype(0), iterator.dtype(kIndex + 1)...};
    iterator.for_each([&](char** data, const int64_t* strides, int64_t count) {
      for (int64_t i = 0; i < count; ++i) {
        const Scalar result =
            function(Scalar::load(data[kIndex + 1] + i * strides[kIndex + 1], dtypes[kIndex + 1])
                         .template cast<std::decay_t<Inputs>>()...);
        result.store(data[0] + i * strides[0], dtypes[0]);
      }
    });
  }
};

}  // namespace detail

// `function` takes one element of each input and returns the output's. Operands of other dtypes
// than its parameters are cast, slowly.
template <class Function>
void cpu_kernel(const TensorIterator& iterator, const Function& function,
                int64_t grain = kGrainSize) {
  using Loop = detail::ElementLoop<Function>;
  if (Loop::needs_casts(iterator)) {
    return Loop::run_with_casts(function, iterator, typename Loop::Indices());
  }
  iterator.for_each(
      [&](char** data, const int64_t* strides, int64_t count) {
        Loop::run(function, data, strides, count, typename Loop::Indices());
      },
      grain);
}

}  // namespace rushlight

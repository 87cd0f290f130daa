// Turns a generated functor into a PointwiseKernel.
#pragma once

#include <utility>

#include "kernels/pointwise_kernel.h"
#include "simd/operators.h"

namespace rushlight::kernels::RL_ISA {

// Input `kIndex` at `position`, as the value or the condition that the functor takes.
template <class V, class Functor, size_t kIndex>
RL_INLINE auto load_input(const char* input, uint32_t repeated, int64_t position, int64_t left) {
  constexpr bool kIsCondition = Functor::kConditions >> kIndex & 1;
  const bool repeats = repeated >> kIndex & 1;
  if constexpr (kIsComplex<V>) {
    if constexpr (kIsCondition) return input[repeats ? 0 : position] != 0;
    else return reinterpret_cast<const V*>(input)[repeats ? 0 : position];
  } else if constexpr (kIsCondition) {
    using Condition = typename V::Condition;
    return repeats ? Condition::all_equal_to(*input != 0) : Condition::load(input + position, left);
  } else {
    const auto* values = reinterpret_cast<const typename V::value_type*>(input);
    return repeats ? V(*values) : V::load(values + position, left);
  }
}

template <class V, class Result>
RL_INLINE void store_result(char* output, Result result, int64_t position, int64_t left) {
  if constexpr (kIsComplex<V>) {
    reinterpret_cast<Result*>(output)[position] = result;
  } else if constexpr (!std::is_same_v<Result, V>) {
    result.store(output + position, left);
  } else if constexpr (std::is_same_v<typename V::value_type, uint8_t>) {
    (result != 0).store(output + position, left);  // bools are computed as bytes
  } else {
    result.store(output + position * sizeof(typename V::value_type), left);
  }
}

// The tail runs the same code as the body, so a value never depends on its position.
template <class V, class Functor, size_t... kIndex>
RL_INLINE void run_functor(char* output, const char* const* inputs, uint32_t repeated,
                           int64_t count, std::index_sequence<kIndex...>) {
  constexpr int64_t kWidth = kIsComplex<V> ? 1 : sizeof(V) / sizeof(typename V::value_type);
  const char* const sources[] = {inputs[kIndex]...};
  for (int64_t i = 0; i < count; i += kWidth) {
    const int64_t left = kWidth == 1 ? 1 : count - i;
    const auto result = Functor::template apply<V>(
        load_input<V, Functor, kIndex>(sources[kIndex], repeated, i, left)...);
    store_result<V>(output, result, i, left);
  }
}

template <class V, class Functor>
[[gnu::flatten, gnu::noinline]] void pointwise_loop(char* output, const char* const* inputs,
                                                    uint32_t repeated, int64_t count) {
  run_functor<V, Functor>(output, inputs, repeated, count,
                          std::make_index_sequence<Functor::kArity>());
}

// Setting up a masked tail is most of the cost of `t + u` on one element (66 instructions to 10).
template <class T, class Functor>
[[gnu::flatten]] void brief_loop(char* output, const char* const* inputs, uint32_t repeated,
                                 int64_t count) {
  if (count != 1) return pointwise_loop<simd::Vec<T>, Functor>(output, inputs, repeated, count);
  run_functor<simd::Vec<T, 1>, Functor>(output, inputs, 0, 1,
                                        std::make_index_sequence<Functor::kArity>());
}

template <class T, class Functor>
inline constexpr PointwiseKernel kVectorLoop = pointwise_loop<simd::Vec<T>, Functor>;
template <class T, class Functor>
inline constexpr PointwiseKernel kBriefLoop = brief_loop<T, Functor>;

// A loop of one element at a time gains nothing from wider registers, so only the baseline has it.
template <class V, class Functor>
constexpr PointwiseKernel scalar_loop() {
  if constexpr (simd::kVectorBytes > 16) return nullptr;
  else if constexpr (kIsComplex<V>) return pointwise_loop<V, Functor>;
  else return pointwise_loop<simd::Vec<V, 1>, Functor>;
}
template <class T, class Functor>
inline constexpr PointwiseKernel kScalarLoop = scalar_loop<T, Functor>();

}  // namespace rushlight::kernels::RL_ISA

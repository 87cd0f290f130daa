// Turns a generated functor into a PointwiseKernel.
#pragma once

#include <utility>

#include "kernels/counts.h"
#include "kernels/pointwise_kernel.h"
#include "simd/complex_vec.h"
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

// The same, or a function that loads it if only a rare branch reads it.
template <class V, class Functor, size_t kIndex>
RL_INLINE auto argument(const char* input, uint32_t repeated, int64_t position, int64_t left) {
  const auto load = [=]() __attribute__((always_inline)) {
    return load_input<V, Functor, kIndex>(input, repeated, position, left);
  };
  if constexpr (Functor::kSeldomRead >> kIndex & 1) return load;
  else return load();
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
    // A long formula fills the processor's queues, so its loads would start too late.
    if constexpr (simd::kHasWideVectors) {
      const uint32_t skipped = repeated | Functor::kConditions | Functor::kSeldomRead;
      const int64_t offset = i * sizeof(typename V::value_type);
      fetch_ahead(output + offset);
      ((skipped >> kIndex & 1 ? void() : fetch_ahead(sources[kIndex] + offset)), ...);
    }
    const auto result = Functor::template apply<V>(
        argument<V, Functor, kIndex>(sources[kIndex], repeated, i, left)...);
    store_result<V>(output, result, i, left);
  }
}

template <class V, class Functor>
[[gnu::flatten, gnu::noinline]] void pointwise_loop(char* output, const char* const* inputs,
                                                    uint32_t repeated, int64_t count) {
  run_functor<V, Functor>(output, inputs, repeated, count,
                          std::make_index_sequence<Functor::kArity>());
}

// One input of whole vectors. A repeated element is spread over a vector that is read again and
// again, so the loop has no branch.
template <class V, class Functor, size_t kIndex>
class Stream {
 public:
  RL_INLINE Stream(const char* input, uint32_t repeated, V& spread) : next_(input) {
    if (!(repeated >> kIndex & 1)) return;
    if constexpr (kIsCondition) spread = V::from_bits(*input ? -1 : 0);
    else spread = V(*reinterpret_cast<const typename V::value_type*>(input));
    next_ = reinterpret_cast<const char*>(&spread);
    step_ = 0;
  }

  RL_INLINE auto take() {
    const char* here = std::exchange(next_, next_ + step_);
    if constexpr (kIsCondition) return V::Condition::load(here);
    else return V::load(here);
  }
  RL_INLINE const char* rest() const { return next_; }

 private:
  static constexpr bool kIsCondition = Functor::kConditions >> kIndex & 1;

  const char* next_;
  int64_t step_ = kIsCondition ? V::size() : sizeof(V);
};

// So many elements may well be outside the first-level cache, where a loop is a tenth faster if it
// takes a line at a time and fetches ahead (benchmarks/passes.py).
inline constexpr int64_t kFetchedCount = 512;

template <class V, class Functor, class... Streams>
RL_INLINE void run_streams(char* output, int64_t count, Streams&&... streams) {
  using Result = decltype(Functor::template apply<V>(streams.take()...));
  constexpr int64_t kStep = std::is_same_v<Result, V> ? sizeof(V) : V::size();
  char* const end = output + count / V::size() * kStep;
  if (sizeof(V) == 32 && RL_UNLIKELY(count >= kFetchedCount)) {
    for (; end - output > 2 * kStep; output += 2 * kStep) {
      fetch_ahead(output), (fetch_ahead(streams.rest()), ...);
      Functor::template apply<V>(streams.take()...).store(output);
      Functor::template apply<V>(streams.take()...).store(output + kStep);
    }
  }
  // There is at least one vector left.
  do Functor::template apply<V>(streams.take()...).store(output);
  while ((output += kStep) != end);
  if (count % V::size() == 0) return;
  const char* const rest[] = {streams.rest()...};
  pointwise_loop<V, Functor>(output, rest, 0, count % V::size());
}

template <class V, class Functor, size_t... kIndex>
[[gnu::flatten, gnu::noinline]] void stream_loop(char* output, const char* const* inputs,
                                                 uint32_t repeated, int64_t count,
                                                 std::index_sequence<kIndex...>) {
  V spread[Functor::kArity];
  run_streams<V, Functor>(output, count,
                          Stream<V, Functor, kIndex>(inputs[kIndex], repeated, spread[kIndex])...);
}

// For a formula of a few instructions, the loop is the cost: `t + u` on one element takes 10
// instructions this way, and 66 as a masked tail.
template <class T, class Functor>
[[gnu::flatten]] void brief_loop(char* output, const char* const* inputs, uint32_t repeated,
                                 int64_t count) {
  using V = simd::Vec<T>;
  constexpr std::make_index_sequence<Functor::kArity> kIndices;
  if (count == 1) return run_functor<simd::Vec<T, 1>, Functor>(output, inputs, 0, 1, kIndices);
  if (count < 2 * V::size()) return pointwise_loop<V, Functor>(output, inputs, repeated, count);
  stream_loop<V, Functor>(output, inputs, repeated, count, kIndices);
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

// For a polynomial in complex numbers, of which the baseline's vectors would hold only one or two.
template <class T, class Functor>
constexpr PointwiseKernel complex_loop() {
  if constexpr (simd::kVectorBytes == 16) return kScalarLoop<T, Functor>;
  else return pointwise_loop<simd::ComplexVec<typename T::value_type>, Functor>;
}
template <class T, class Functor>
inline constexpr PointwiseKernel kComplexLoop = complex_loop<T, Functor>();

}  // namespace rushlight::kernels::RL_ISA

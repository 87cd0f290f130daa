#include "kernels/optimizers.h"

#include "simd/vec.h"

namespace rushlight::kernels::RL_ISA {
namespace {

using simd::multiply_add;

// One vector's worth of the state arrays.
template <class V>
struct StateLanes {
  char* const* arrays;
  int64_t offset, count;

  RL_INLINE bool has(int index) const { return arrays[index]; }
  RL_INLINE V load(int index) const { return V::load(arrays[index] + offset, count); }
  RL_INLINE V store(int index, V value) const {
    value.store(arrays[index] + offset, count);
    return value;
  }
};

// Rounds as `lerp` does, from whichever end is nearer.
template <class V>
RL_INLINE V move_toward(V start, V end, double weight) {
  using T = typename V::value_type;
  if (weight < 0.5) return multiply_add(V(weight), end - start, start);
  return multiply_add(V(static_cast<T>(weight) - 1), end - start, end);
}

// The updates round where the operations of the general path, in optim/, do.

template <class V>
RL_INLINE V update(const SgdRule& rule, V parameter, V gradient, StateLanes<V> state) {
  if (state.has(0)) {
    const V velocity = state.store(
        0, multiply_add(gradient, V(1 - rule.dampening), state.load(0) * V(rule.momentum)));
    gradient = rule.nesterov ? multiply_add(velocity, V(rule.momentum), gradient) : velocity;
  }
  return multiply_add(gradient, V(-rule.lr), parameter);
}

template <class V>
RL_INLINE V update(const AdamRule& rule, V parameter, V gradient, StateLanes<V> state) {
  const V mean = state.store(0, move_toward(state.load(0), gradient, 1 - rule.beta1));
  V square = state.store(
      1, multiply_add(V(1 - rule.beta2) * gradient, gradient, state.load(1) * V(rule.beta2)));
  if (state.has(2)) square = state.store(2, maximum(state.load(2), square));
  const V scale = sqrt(square) / V(rule.second_correction) + V(rule.eps);
  return parameter * V(rule.shrinkage) + V(-rule.step_size) * mean / scale;
}

template <class V>
RL_INLINE V update(const RmspropRule& rule, V parameter, V gradient, StateLanes<V> state) {
  V square = state.store(
      0, multiply_add(V(1 - rule.alpha) * gradient, gradient, state.load(0) * V(rule.alpha)));
  if (state.has(2)) {
    const V mean = state.store(2, move_toward(state.load(2), gradient, 1 - rule.alpha));
    square = maximum(multiply_add(-mean, mean, square), V(0));
  }
  const V scale = sqrt(square) + V(rule.eps);
  if (!state.has(1)) return parameter + V(-rule.lr) * gradient / scale;
  const V velocity = state.store(1, state.load(1) * V(rule.momentum) + gradient / scale);
  return multiply_add(velocity, V(-rule.lr), parameter);
}

// The rule and the pointers are copies, which no store can alias, so they stay in registers.
template <class T, class Rule>
void sweep(const Rule rule, const StepArrays arrays, int64_t first, int64_t last) {
  using V = simd::Vec<T>;
  const auto step = [&](int64_t index, int64_t count) __attribute__((always_inline)) {
    const int64_t offset = index * sizeof(T);
    const V parameter = V::load(arrays.parameter + offset, count);
    V gradient = V::load(arrays.gradient + offset, count);
    if (rule.maximize) gradient = -gradient;
    if (rule.weight_decay != 0) gradient = multiply_add(parameter, V(rule.weight_decay), gradient);
    update(rule, parameter, gradient, StateLanes<V>{arrays.state, offset, count})
        .store(arrays.parameter + offset, count);
  };
  for (; first + V::size() <= last; first += V::size()) step(first, V::size());
  if (first < last) step(first, last - first);
}

template <class Rule>
void sweep_either(const Rule& rule, const StepArrays& arrays, int64_t first, int64_t last) {
  if (arrays.is_double) sweep<double>(rule, arrays, first, last);
  else sweep<float>(rule, arrays, first, last);
}

}  // namespace

void sgd_step(const SgdRule& rule, const StepArrays& arrays, int64_t first, int64_t last) {
  sweep_either(rule, arrays, first, last);
}

void adam_step(const AdamRule& rule, const StepArrays& arrays, int64_t first, int64_t last) {
  sweep_either(rule, arrays, first, last);
}

void rmsprop_step(const RmspropRule& rule, const StepArrays& arrays, int64_t first, int64_t last) {
  sweep_either(rule, arrays, first, last);
}

}  // namespace rushlight::kernels::RL_ISA

// What a recurrent cell does between its matrix products.
#include "kernels/layers.h"
#include "simd/math.h"

namespace rushlight::kernels {
namespace RL_ISA {
namespace {

using simd::Vec;

// One vector of units of one sequence, as a place in the states and in each gate.
template <class T>
struct Units {
  int64_t state_offset, gate_offset, size, count;

  RL_INLINE Vec<T> state(const void* base) const {
    return Vec<T>::load(static_cast<const T*>(base) + state_offset, count);
  }
  RL_INLINE void set_state(void* base, Vec<T> value) const {
    value.store(static_cast<T*>(base) + state_offset, count);
  }
  RL_INLINE Vec<T> gate(const void* base, int index) const {
    return Vec<T>::load(static_cast<const T*>(base) + gate_offset + index * size, count);
  }
  RL_INLINE void set_gate(void* base, int index, Vec<T> value) const {
    value.store(static_cast<T*>(base) + gate_offset + index * size, count);
  }
};

template <class T, class Body>
RL_INLINE void for_each_unit(const CellStep& step, const Body& body) {
  const int64_t size = step.size, gates = gate_count(step.kind);
  for (int64_t b = 0; b < step.batch; ++b) {
    for (int64_t i = 0; i < size; i += Vec<T>::size())
      body(Units<T>{b * size + i, b * gates * size + i, size, size - i});
  }
}

template <class T>
void forward(const CellStep step, const void* hidden_share) {
  using V = Vec<T>;
  for_each_unit<T>(step, [&](const Units<T> at) {
    const auto total = [&](int gate) {
      return at.gate(step.gates, gate) + at.gate(hidden_share, gate);
    };
    if (step.kind == Cell::Lstm) {
      const V admit = sigmoid(total(0)), keep = sigmoid(total(1)), candidate = tanh(total(2)),
              show = sigmoid(total(3));
      const V memory = keep * at.state(step.previous_memory) + admit * candidate;
      at.set_gate(step.gates, 0, admit);
      at.set_gate(step.gates, 1, keep);
      at.set_gate(step.gates, 2, candidate);
      at.set_gate(step.gates, 3, show);
      at.set_state(step.memory, memory);
      at.set_state(step.hidden, show * tanh(memory));
    } else if (step.kind == Cell::Gru) {
      const V reset = sigmoid(total(0)), keep = sigmoid(total(1)), past = at.gate(hidden_share, 2);
      const V candidate = tanh(at.gate(step.gates, 2) + reset * past);
      at.set_gate(step.gates, 0, reset);
      at.set_gate(step.gates, 1, keep);
      at.set_gate(step.gates, 2, candidate);
      at.set_state(step.memory, past);
      at.set_state(step.hidden, (at.state(step.previous_hidden) - candidate) * keep + candidate);
    } else {
      at.set_state(step.hidden, step.kind == Cell::Tanh ? tanh(total(0)) : at_least(total(0), 0));
    }
  });
}

template <class T>
void backward(const CellStep step, const CellGradients grads) {
  using V = Vec<T>;
  for_each_unit<T>(step, [&](const Units<T> at) {
    V grad = at.state(grads.hidden), passed = 0;
    if (grads.output) grad += at.state(grads.output);
    if (step.kind == Cell::Lstm) {
      const V admit = at.gate(step.gates, 0), keep = at.gate(step.gates, 1),
              candidate = at.gate(step.gates, 2), show = at.gate(step.gates, 3);
      const V squashed = tanh(at.state(step.memory));
      const V memory = at.state(grads.memory) + grad * show * (1 - squashed * squashed);
      at.set_gate(grads.input_share, 0, memory * candidate * admit * (1 - admit));
      at.set_gate(grads.input_share, 1,
                  memory * at.state(step.previous_memory) * keep * (1 - keep));
      at.set_gate(grads.input_share, 2, memory * admit * (1 - candidate * candidate));
      at.set_gate(grads.input_share, 3, grad * squashed * show * (1 - show));
      at.set_state(grads.memory, memory * keep);
    } else if (step.kind == Cell::Gru) {
      const V reset = at.gate(step.gates, 0), keep = at.gate(step.gates, 1),
              candidate = at.gate(step.gates, 2);
      const V of_candidate = grad * (1 - keep) * (1 - candidate * candidate);
      const V of_reset = of_candidate * at.state(step.memory) * reset * (1 - reset);
      const V of_keep = grad * (at.state(step.previous_hidden) - candidate) * keep * (1 - keep);
      at.set_gate(grads.input_share, 0, of_reset);
      at.set_gate(grads.input_share, 1, of_keep);
      at.set_gate(grads.input_share, 2, of_candidate);
      at.set_gate(grads.hidden_share, 0, of_reset);
      at.set_gate(grads.hidden_share, 1, of_keep);
      at.set_gate(grads.hidden_share, 2, of_candidate * reset);
      passed = grad * keep;
    } else {
      const V hidden = at.state(step.hidden);
      at.set_gate(
          grads.input_share, 0,
          step.kind == Cell::Tanh ? grad * (1 - hidden * hidden) : where(hidden <= 0, V(0), grad));
    }
    at.set_state(grads.hidden, passed);
  });
}

}  // namespace

void cell_forward(const CellStep& step, const void* hidden_share) {
  if constexpr (simd::kHasWideVectors) {
    if (step.size <= 8) return avx2::cell_forward(step, hidden_share);
  }
  step.dtype == kFloat ? forward<float>(step, hidden_share) : forward<double>(step, hidden_share);
}

void cell_backward(const CellStep& step, const CellGradients& grads) {
  if constexpr (simd::kHasWideVectors) {
    if (step.size <= 8) return avx2::cell_backward(step, grads);
  }
  step.dtype == kFloat ? backward<float>(step, grads) : backward<double>(step, grads);
}

}  // namespace RL_ISA
}  // namespace rushlight::kernels

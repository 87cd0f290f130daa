// The loops of losses, attention and recurrent cells. Memory is contiguous float32 or float64.
#pragma once

#include "core/scalar_type.h"
#include "simd/instruction_set.h"

namespace rushlight::kernels {

// nn/functional/_fused.py has the same two lists.
enum class PairLoss { Squared, Absolute, SmoothAbsolute, Huber, Binary, BinaryWithLogits };
enum class Cell { Tanh, Relu, Gru, Lstm };

constexpr int64_t gate_count(Cell kind) {
  return kind == Cell::Lstm ? 4 : kind == Cell::Gru ? 3 : 1;
}

struct Pairs {
  ScalarType dtype;
  PairLoss kind;
  double width;  // of the quadratic part
  const void* input;
  const void* target;
};

// The sum of the losses. Each is also stored, unless `losses` is null.
RL_WIDE_KERNEL(double, pair_losses, (const Pairs& pairs, void* losses, int64_t count))
// The slope in `input`, times `scale`, times the element of `grads` unless that is null.
RL_WIDE_KERNEL(void, pair_slopes,
               (const Pairs& pairs, const void* grads, double scale, void* slopes, int64_t count))

RL_WIDE_KERNEL(double, sum_of_squares, (ScalarType dtype, const void* values, int64_t count))

// The softmax of each row, which may be written in place. If `picks` is given, `surprises` gets
// minus the log of each row's element at that index, and the element is stored less one. If not, a
// row of -inf gives zeros.
RL_WIDE_KERNEL(void, row_probabilities,
               (ScalarType dtype, const void* scores, void* probabilities, int64_t rows,
                int64_t columns, const int64_t* picks, void* surprises))
// Turns the gradient of those probabilities into that of the scores, in place.
RL_WIDE_KERNEL(void, row_probabilities_backward,
               (ScalarType dtype, const void* probabilities, void* grads, int64_t rows,
                int64_t columns))

// One time step. States are (batch, size), and gates (batch, gates * size).
struct CellStep {
  ScalarType dtype;
  Cell kind;
  int64_t batch, size;
  void* gates;  // the input's share going in, and the activations coming out
  const void* previous_hidden;
  void* hidden;
  const void* previous_memory;
  void* memory;  // an LSTM's cell state, or the hidden state's share of a GRU's candidate
};

struct CellGradients {
  const void* output;  // added to `hidden` first; may be null
  void* hidden;        // becomes the part of the previous state's that passes no weight
  void* memory;
  void* input_share;
  void* hidden_share;  // written for a GRU only, since otherwise it equals `input_share`
};

RL_WIDE_KERNEL(void, cell_forward, (const CellStep& step, const void* hidden_share))
RL_WIDE_KERNEL(void, cell_backward, (const CellStep& step, const CellGradients& grads))

}  // namespace rushlight::kernels

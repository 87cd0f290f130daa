// One direction of one recurrent layer, over a whole sequence, as one node.
#include "core/geometry.h"
#include "core/parallel.h"
#include "generated/ops/views.h"
#include "ops/linalg/gemm.h"
#include "ops/nn/layers.h"

namespace rushlight {
namespace {

using kernels::Cell;

enum Slot { kInput, kHidden, kCell, kWeightIh, kWeightHh, kBiasIh, kBiasHh, kTape };
using Inputs = ArrayRef<Tensor>;

// The sizes of a layer, and where its intermediate values lie in one tensor, the tape: the gates
// of each step, then the hidden states, then the memories. The last two include the initial one,
// at whichever end the sequence starts.
struct Layer {
  Cell kind;
  bool reverse, is_sequence;
  ScalarType dtype;
  int64_t steps, batch, features, size;

  int64_t width() const { return gate_count(kind) * size; }
  int64_t rows() const { return steps * batch; }
  int64_t state() const { return batch * size; }
  // The steps that have anything to compute.
  int64_t turns() const { return state() > 0 ? steps : 0; }
  int64_t time_of(int64_t turn) const { return reverse ? steps - 1 - turn : turn; }
  int64_t before(int64_t time) const { return time + reverse; }
  int64_t after(int64_t time) const { return time + !reverse; }
  int64_t hidden_at(int64_t index) const { return rows() * width() + index * state(); }
  int64_t memory_at(int64_t index) const { return hidden_at(steps + 1 + index); }
  int64_t tape_length() const { return memory_at(kind >= Cell::Gru ? steps + 1 : 0); }
  Dims shape_of(int64_t leading, int64_t last) const {
    return is_sequence ? Dims{leading, batch, last} : Dims{batch, last};
  }

  // Sequences of the batch whose cells are worth another thread.
  int64_t grain() const { return grain_for(4 * width()); }

  template <class T>
  kernels::CellStep step(T* tape, int64_t time, int64_t first, int64_t last) const {
    const bool remembers = kind >= Cell::Gru;
    T* states = tape + first * size;
    return {dtype,
            kind,
            last - first,
            size,
            tape + (time * batch + first) * width(),
            states + hidden_at(before(time)),
            states + hidden_at(after(time)),
            remembers ? states + memory_at(before(time)) : nullptr,
            remembers ? states + memory_at(after(time)) : nullptr};
  }
};

template <class T>
Matrix<const T> matrix_of(const Tensor& tensor) {
  return {elements_of<T>(tensor), tensor.strides()[0], tensor.strides()[1]};
}

// An undefined tensor stands for zeros.
template <class T>
void read_state(T* to, const Tensor& from, int64_t count) {
  if (count == 0) return;
  if (from.defined()) std::memcpy(to, contiguous(from).bytes(), count * sizeof(T));
  else std::memset(to, 0, count * sizeof(T));
}

Tensor copy_of(const Tensor& tape, int64_t start, IntArrayRef sizes) {
  Tensor result = allocate(sizes, tape.dtype(), tape.device());
  if (result.numel() > 0 && !result.is_meta())
    std::memcpy(result.bytes(), tape.bytes() + start * tape.element_size(), result.nbytes());
  return result;
}

template <class T>
void fill_tape(const Layer& layer, Inputs inputs, const Tensor& tape) {
  const auto dense = [](const Tensor& tensor) {
    return tensor.defined() ? contiguous(tensor) : tensor;
  };
  const auto as_row = [](const Tensor& bias) {
    return Matrix<const T>{bias.defined() ? elements_of<T>(bias) : nullptr};
  };
  const int64_t width = layer.width(), size = layer.size, first = layer.before(layer.time_of(0));
  const Tensor input = dense(inputs[kInput]), bias_ih = dense(inputs[kBiasIh]),
               bias_hh = dense(inputs[kBiasHh]);
  T* values = elements_of<T>(tape);
  read_state(values + layer.hidden_at(first), inputs[kHidden], layer.state());
  if (layer.kind == Cell::Lstm)
    read_state(values + layer.memory_at(first), inputs[kCell], layer.state());
  gemm<T>({layer.rows(),
           width,
           layer.features,
           {elements_of<T>(input), layer.features},
           matrix_of<T>(inputs[kWeightIh]).transposed(),
           {values, width},
           as_row(bias_ih)});
  // A small product is quickest with the weight's rows along the result's, which repays a copy
  // soon. A large one reads the weight as it lies.
  Tensor recurrent = t(inputs[kWeightHh]);
  if (layer.steps > 4 && detail::is_small_product(layer.batch * width, size))
    recurrent = contiguous(recurrent);
  const Tensor scratch = allocate({layer.batch, width}, layer.dtype);
  T* hidden_share = elements_of<T>(scratch);
  const int64_t grain = layer.grain();
  run_serially(layer.rows() * width, [&] {
    for (int64_t turn = 0; turn < layer.turns(); ++turn) {
      const int64_t time = layer.time_of(turn);
      gemm<T>({layer.batch,
               width,
               size,
               {values + layer.hidden_at(layer.before(time)), size},
               matrix_of<T>(recurrent),
               {hidden_share, width},
               as_row(bias_hh)});
      parallel_for(0, layer.batch, grain, [&](int64_t begin, int64_t end) {
        kernels::cell_forward(layer.step(values, time, begin, end), hidden_share + begin * width);
      });
    }
  });
}

std::tuple<Tensor, Tensor, Tensor> forward(const Layer& layer, Inputs inputs, const Tensor& tape) {
  if (RL_LIKELY(!tape.is_meta()))
    (layer.dtype == kFloat ? fill_tape<float> : fill_tape<double>)(layer, inputs, tape);
  const int64_t last = layer.steps - layer.before(layer.time_of(0));
  const Dims state_shape = layer.shape_of(1, layer.size);
  return {layer.is_sequence ? copy_of(tape, layer.hidden_at(layer.after(0)),
                                      layer.shape_of(layer.steps, layer.size))
                            : Tensor(),
          copy_of(tape, layer.hidden_at(last), state_shape),
          layer.kind == Cell::Lstm ? copy_of(tape, layer.memory_at(last), state_shape) : Tensor()};
}

// `shares.T @ operand`, which is the gradient of a weight.
template <class T>
Tensor summed_over_rows(const Layer& layer, const T* shares, Matrix<const T> operand,
                        int64_t columns) {
  Tensor result = allocate({layer.width(), columns}, layer.dtype);
  gemm<T>({layer.width(),
           columns,
           layer.rows(),
           {shares, 1, layer.width()},
           operand,
           {elements_of<T>(result), columns}});
  return result;
}

template <class T>
Tensor bias_gradient(const Layer& layer, const T* shares) {
  const T one = 1;
  Tensor result = allocate(layer.width(), layer.dtype);
  gemm<T>({1,
           layer.width(),
           layer.rows(),
           {&one, 0, 0},
           {shares, layer.width()},
           {elements_of<T>(result)}});
  return result;
}

template <class T>
void fused_backward(Backward& backward, const Layer& layer) {
  const int64_t width = layer.width(), size = layer.size, features = layer.features;
  const ScalarType dtype = layer.dtype;
  const Tensor tape = contiguous(backward.saved(kTape));
  const Tensor weight_hh = backward.saved(kWeightHh);
  if (RL_UNLIKELY(weight_hh.is_meta())) return set_gradients_on_meta(backward);
  const bool has_outputs = layer.is_sequence && backward.grad(0).defined();
  const Tensor outputs = has_outputs ? contiguous(backward.grad(0)) : Tensor();
  const auto running_gradient = [&](Slot slot, const Tensor& last) {
    Tensor result = backward.needs(slot) ? allocate(backward.input(slot).sizes, dtype)
                                         : allocate(layer.state(), dtype);
    read_state(elements_of<T>(result), last, layer.state());
    return result;
  };
  Tensor hidden = running_gradient(kHidden, backward.grad(layer.is_sequence)), memory;
  if (layer.kind == Cell::Lstm)
    memory = running_gradient(kCell, backward.grad(layer.is_sequence + 1));
  const bool shares_differ = layer.kind == Cell::Gru;
  const Tensor shares = allocate({1 + shares_differ, layer.rows(), width}, dtype);
  T *input_shares = elements_of<T>(shares), *values = elements_of<T>(tape);
  T* hidden_shares = input_shares + shares_differ * layer.rows() * width;
  const Matrix<T> of_hidden = {elements_of<T>(hidden), size};

  const int64_t grain = layer.grain();
  run_serially(layer.rows() * width, [&] {
    for (int64_t turn = layer.turns() - 1; turn >= 0; --turn) {
      const int64_t time = layer.time_of(turn), offset = time * layer.batch * width;
      parallel_for(0, layer.batch, grain, [&](int64_t begin, int64_t end) {
        const int64_t state = begin * size, share = offset + begin * width;
        kernels::cell_backward(
            layer.step(values, time, begin, end),
            kernels::CellGradients{
                has_outputs ? elements_of<T>(outputs) + time * layer.state() + state : nullptr,
                of_hidden.data + state, memory.defined() ? elements_of<T>(memory) + state : nullptr,
                input_shares + share, hidden_shares + share});
      });
      if (turn == 0 && !backward.needs(kHidden)) break;
      gemm<T>({layer.batch,
               size,
               width,
               {hidden_shares + offset, width},
               matrix_of<T>(weight_hh),
               of_hidden,
               of_hidden});
    }
  });

  const Dims input_shape = layer.shape_of(layer.steps, features);
  if (backward.needs(kInput)) {
    const Tensor weight_ih = backward.saved(kWeightIh);
    Tensor result = allocate(input_shape, dtype);
    gemm<T>({layer.rows(),
             features,
             width,
             {input_shares, width},
             matrix_of<T>(weight_ih),
             {elements_of<T>(result), features}});
    backward.set(kInput, std::move(result));
  }
  if (backward.needs(kHidden)) backward.set(kHidden, std::move(hidden));
  if (backward.needs(kCell)) backward.set(kCell, std::move(memory));
  if (backward.needs(kWeightIh)) {
    const Tensor input = contiguous(backward.saved(kInput));
    backward.set(kWeightIh, summed_over_rows<T>(layer, input_shares,
                                                {elements_of<T>(input), features}, features));
  }
  if (backward.needs(kWeightHh)) {
    const Matrix<const T> previous = {values + layer.hidden_at(layer.before(0)), size};
    backward.set(kWeightHh, summed_over_rows<T>(layer, hidden_shares, previous, size));
  }
  if (backward.needs(kBiasIh)) backward.set(kBiasIh, bias_gradient(layer, input_shares));
  if (backward.needs(kBiasHh)) backward.set(kBiasHh, bias_gradient(layer, hidden_shares));
}

Layer checked_layer(int64_t kind, bool reverse, Inputs inputs) {
  static constexpr const char* kRoles[] = {"input",     "hidden state", "cell state", "weight_ih",
                                           "weight_hh", "bias_ih",      "bias_hh"};
  const Tensor &input = inputs[kInput], &weight_hh = inputs[kWeightHh];
  RL_CHECK_VALUE(kind >= 0 && kind <= static_cast<int>(Cell::Lstm), "there is no cell of kind ",
                 kind);
  if (!is_single_or_double(input.dtype())) fail_unsupported_dtype("rnn", input.dtype());
  RL_CHECK((input.dim() == 2 || input.dim() == 3) && weight_hh.dim() == 2,
           "rnn: cannot run a weight of shape ", weight_hh.sizes(), " over an input of shape ",
           input.sizes());
  const bool is_sequence = input.dim() == 3;
  const Layer layer = {
      static_cast<Cell>(kind),         reverse,        is_sequence,    input.dtype(),
      is_sequence ? input.size(0) : 1, input.size(-2), input.size(-1), weight_hh.size(1)};
  RL_CHECK(layer.steps > 0, "rnn: expected sequence length to be larger than 0");
  RL_CHECK(layer.kind == Cell::Lstm || !inputs[kCell].defined(),
           "rnn: only an LSTM has a cell state");
  checked_numel({layer.steps + 1, layer.batch, layer.size, 64});
  const auto expect = [&](Slot slot, IntArrayRef sizes) {
    const Tensor& tensor = inputs[slot];
    RL_CHECK(!tensor.defined() || (tensor.sizes() == sizes && tensor.dtype() == layer.dtype),
             "rnn: for an input of shape ", input.sizes(), ", expected ", kRoles[slot], " to be ",
             layer.dtype, " of shape ", sizes, ", but got ", tensor.dtype(), " of shape ",
             tensor.sizes());
  };
  for (Slot slot : {kHidden, kCell}) expect(slot, layer.shape_of(1, layer.size));
  expect(kWeightIh, {layer.width(), layer.features});
  expect(kWeightHh, {layer.width(), layer.size});
  for (Slot slot : {kBiasIh, kBiasHh}) expect(slot, layer.width());
  return layer;
}

}  // namespace

std::tuple<Tensor, Tensor, Tensor> recurrent_layer(int64_t kind, bool reverse, const Tensor& input,
                                                   const Tensor& hidden, const Tensor& cell,
                                                   const Tensor& weight_ih, const Tensor& weight_hh,
                                                   const Tensor& bias_ih, const Tensor& bias_hh) {
  const Tensor given[] = {input, hidden, cell, weight_ih, weight_hh, bias_ih, bias_hh};
  const Inputs inputs(given, kTape);
  const Layer layer = checked_layer(kind, reverse, inputs);
  const Tensor tape = allocate(layer.tape_length(), layer.dtype, input.device());
  if (!should_record(inputs)) return forward(layer, inputs, tape);
  Recording node("RecurrentLayerBackward0", inputs);
  auto results = forward(layer, inputs, tape);
  for (int64_t slot = 0; slot < kTape; ++slot) node.save(slot, inputs[slot]);
  node.save(kTape, tape);
  node.set_backward([layer](Backward& backward) {
    if (backward.creates_graph()) {
      SmallVector<FormulaArgument, 9> arguments = {static_cast<int>(layer.kind), layer.reverse};
      for (int64_t slot = 0; slot < kTape; ++slot) arguments.push_back(backward.saved(slot));
      return differentiate_decomposition(backward, "recurrent_layer", arguments);
    }
    layer.dtype == kFloat ? fused_backward<float>(backward, layer)
                          : fused_backward<double>(backward, layer);
  });
  for (Tensor* result : {&std::get<0>(results), &std::get<1>(results), &std::get<2>(results)}) {
    if (result->defined()) node.attach(*result);
  }
  return results;
}

}  // namespace rushlight

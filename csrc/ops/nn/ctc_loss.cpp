// Connectionist temporal classification: the sum over every alignment of a target with the frames.
#include <cmath>

#include "generated/ops/arithmetic.h"
#include "generated/ops/views.h"
#include "ops/nn/layers.h"

namespace rushlight {
namespace {

constexpr double kImpossible = -__builtin_inf();

double log_add(double a, double b) {
  if (a < b) std::swap(a, b);
  return b == kImpossible ? a : a + std::log1p(std::exp(b - a));
}

// The states of one sequence are its labels, with a blank before, between and after them.
struct Lattice {
  Matrix<const double> log_probs;  // frames x classes
  int64_t frames, classes;
  const int64_t* labels;
  int64_t states, blank;

  int64_t label(int64_t state) const { return state % 2 ? labels[state / 2] : blank; }

  // The log-probability of arriving at each state, given `scores` for the frame before. Going
  // backwards, `direction` is -1. It overwrites `scores`, starting from the far end.
  void advance(double* scores, int direction) const {
    for (int64_t i = 0; i < states; ++i) {
      const int64_t state = direction > 0 ? states - 1 - i : i, behind = states - 1 - i;
      if (behind >= 1) scores[state] = log_add(scores[state], scores[state - direction]);
      if (behind >= 2 && label(state) != label(state - 2 * direction))
        scores[state] = log_add(scores[state], scores[state - 2 * direction]);
    }
  }

  void emit(double* scores, int64_t frame) const {
    for (int64_t state = 0; state < states; ++state)
      scores[state] += log_probs(frame, label(state));
  }

  // As in PyTorch, the slopes are those with respect to the logits under a log_softmax, which
  // passes them on unchanged.
  double loss(Matrix<double> slopes, bool zero_infinity) const {
    SmallVector<double, 64> scores(states, kImpossible), history;
    scores[0] = 0;
    for (int64_t frame = 0; frame < frames; ++frame) {
      advance(scores.data(), 1);
      emit(scores.data(), frame);
      if (slopes.data) history.append(scores);
    }
    const double total = log_add(scores.back(), states > 1 ? scores[states - 2] : kImpossible);
    if (zero_infinity && total == kImpossible) return 0;
    scores = SmallVector<double, 64>(states, kImpossible);
    scores.back() = 0;
    for (int64_t frame = frames - 1; slopes.data && frame >= 0; --frame) {
      advance(scores.data(), -1);
      for (int64_t c = 0; c < classes; ++c)
        slopes(frame, c) = total == kImpossible ? NAN : std::exp(log_probs(frame, c));
      for (int64_t state = 0; state < states; ++state) {
        slopes(frame, label(state)) -=
            std::exp(history[frame * states + state] + scores[state] - total);
      }
      emit(scores.data(), frame);
    }
    return -total;
  }
};

void ctc_backward(Backward& backward) {
  Tensor result = mul(backward.saved(1), unsqueeze(backward.grad(), 1));
  if (backward.creates_graph()) {
    Recording node("CtcLossBackwardBackward0", backward.saved(0), backward.grad());
    node.set_backward(
        [](Backward&) { RL_FAIL(NotImplemented, "ctc_loss has no second derivative"); });
    result = alias(result);
    node.attach(result);
  }
  backward.set(0, std::move(result));
}

}  // namespace

Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, IntArrayRef input_lengths,
                IntArrayRef target_lengths, int64_t blank, bool zero_infinity) {
  RL_CHECK(log_probs.dim() == 3 && log_probs.numel() > 0,
           "ctc_loss: log_probs must be (frames, batch, classes) and not empty, but has shape ",
           log_probs.sizes());
  const int64_t frames = log_probs.size(0), batch = log_probs.size(1), classes = log_probs.size(2);
  RL_CHECK(blank >= 0 && blank < classes, "ctc_loss: blank must be in label range, but is ", blank);
  RL_CHECK(input_lengths.size() == batch && target_lengths.size() == batch,
           "ctc_loss: expected lengths for a batch of ", batch, ", but got ", input_lengths,
           " and ", target_lengths);
  const Tensor own_targets = clone(targets, MemoryFormat::Contiguous);
  const bool has_data = !log_probs.is_meta();
  const int64_t* labels = has_data ? own_targets.data_ptr<int64_t>() : nullptr;
  Dims starts(1, 0);
  for (int64_t b = 0; b < batch; ++b) {
    RL_CHECK(input_lengths[b] >= 0 && input_lengths[b] <= frames,
             "ctc_loss: expected input_lengths from 0 to ", frames, ", but got ", input_lengths[b]);
    RL_CHECK(target_lengths[b] >= 0 && target_lengths[b] <= targets.numel(),
             "ctc_loss: a target length of ", target_lengths[b], " is out of range");
    starts.push_back(starts.back() + target_lengths[b]);
  }
  RL_CHECK(starts.back() == targets.numel(), "ctc_loss: target_lengths add up to ", starts.back(),
           ", but there are ", targets.numel(), " labels");
  for (int64_t i = 0; has_data && i < targets.numel(); ++i) {
    RL_CHECK(labels[i] >= 0 && labels[i] < classes, "ctc_loss: label ", labels[i],
             " is out of range for ", classes, " classes");
  }
  std::optional<Recording> node;
  Tensor slopes, result = allocate(batch, kDouble, log_probs.device());
  if (should_record(log_probs)) {
    node.emplace("CtcLossBackward0", log_probs);
    slopes = allocate(log_probs.sizes(), kDouble, log_probs.device());
    zero_(slopes);
  }
  if (has_data) {
    const double* scores = log_probs.data_ptr<double>();
    double *losses = elements_of<double>(result),
           *all_slopes = node ? elements_of<double>(slopes) : 0;
    const IntArrayRef steps = log_probs.strides();
    parallel_for(0, batch, grain_for(64 * frames), [&](int64_t first, int64_t last) {
      for (int64_t b = first; b < last; ++b) {
        const Lattice lattice = {{scores + b * steps[1], steps[0], steps[2]},
                                 input_lengths[b],
                                 classes,
                                 labels + starts[b],
                                 2 * target_lengths[b] + 1,
                                 blank};
        losses[b] = lattice.loss({all_slopes ? all_slopes + b * classes : nullptr, batch * classes},
                                 zero_infinity);
      }
    });
  }
  if (!node) return result;
  node->save(0, log_probs);
  node->save(1, slopes);
  node->set_backward([](Backward& backward) { ctc_backward(backward); });
  node->attach(result);
  return result;
}

}  // namespace rushlight

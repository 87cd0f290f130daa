// The common losses, each as one node.
#include "kernels/copy.h"
#include "kernels/counts.h"
#include "ops/nn/layers.h"
#include "ops/spaced_elements.h"

namespace rushlight {
namespace {

using kernels::PairLoss;

enum class Reduction { None, Mean, Sum };

const char* name_of(Reduction reduction) {
  return reduction == Reduction::None ? "none" : reduction == Reduction::Mean ? "mean" : "sum";
}

Reduction reduction_named(std::string_view name) {
  if (name == "mean") return Reduction::Mean;
  if (name == "sum") return Reduction::Sum;
  RL_CHECK_VALUE(name == "none", name, " is not a valid value for reduction");
  return Reduction::None;
}

double only_element(const Tensor& tensor) {
  return tensor.dtype() == kFloat ? *elements_of<float>(tensor) : *elements_of<double>(tensor);
}

RL_COLD Tensor loss_on_meta(IntArrayRef sizes, ScalarType dtype, Reduction reduction) {
  return allocate(reduction == Reduction::None ? sizes : IntArrayRef(), dtype, kMeta);
}

template <class T>
void check_probabilities(const void* values, int64_t count, const char* role) {
  for (const T value : ArrayRef<T>(static_cast<const T*>(values), count)) {
    RL_CHECK(value >= 0 && value <= 1, "binary_cross_entropy: all elements of ", role,
             " should be between 0 and 1, but one is ", value);
  }
}

// The two sides of a loss, as the contiguous runs that the kernels take.
class PairRuns {
 public:
  RL_INLINE PairRuns(const Tensor& input, const Tensor& target, PairLoss kind, double width)
      : x_(input),
        y_(target),
        all_{input.dtype(), kind, width, x_.tensor.bytes(), y_.tensor.bytes()} {}

  // Calls `visit(pairs, offset of the run in bytes, its length)`.
  template <class Visit>
  RL_INLINE void cover(int64_t first, int64_t last, const Visit& visit) const {
    constexpr int64_t kGathered = 256;
    const int64_t size = element_size(all_.dtype);
    const int64_t longest = RL_LIKELY(x_.step == 1 && y_.step == 1) ? last - first : kGathered;
    double buffers[2][kGathered];
    for (int64_t at = first; at < last; at += longest) {
      const int64_t count = smaller(last - at, longest);
      const auto run_of = [&](const void* elements, int64_t step, double* buffer) -> const void* {
        char* start = static_cast<char*>(const_cast<void*>(elements)) + at * step * size;
        if (RL_LIKELY(step == 1)) return start;
        kernels::copy_block(kernels::Block{reinterpret_cast<char*>(buffer), size, 0},
                            kernels::Block{start, step * size, 0}, count, 1, size);
        return buffer;
      };
      visit(
          kernels::Pairs{all_.dtype, all_.kind, all_.width, run_of(all_.input, x_.step, buffers[0]),
                         run_of(all_.target, y_.step, buffers[1])},
          at * size, count);
    }
  }

 private:
  SpacedElements x_, y_;
  kernels::Pairs all_;
};

Tensor pair_forward(const Tensor& input, const Tensor& target, PairLoss kind, Reduction reduction,
                    double width) {
  if (RL_UNLIKELY(input.is_meta() || target.is_meta()))
    return loss_on_meta(input.sizes(), input.dtype(), reduction);
  const ScalarType dtype = input.dtype();
  const PairRuns runs(input, target, kind, width);
  Tensor each = reduction == Reduction::None ? allocate(input.sizes(), dtype) : Tensor();
  char* losses = each.defined() ? each.bytes() : nullptr;
  // Pieces of a fixed size keep the sum independent of the number of threads.
  const int64_t count = input.numel();
  SmallVector<double, 4> sums(pieces_of(count, kGrainSize));
  parallel_pass(sums.size(), 1, [&](int64_t piece, int64_t) {
    double sum = 0;
    runs.cover(piece * kGrainSize, smaller((piece + 1) * kGrainSize, count),
               [&](const kernels::Pairs& pairs, int64_t offset, int64_t length) {
                 if (kind == PairLoss::Binary) {
                   const auto check =
                       dtype == kFloat ? check_probabilities<float> : check_probabilities<double>;
                   check(pairs.input, length, "input");
                   check(pairs.target, length, "target");
                 }
                 sum += kernels::pair_losses(pairs, losses ? losses + offset : nullptr, length);
               });
    sums[piece] = sum;
  });
  if (each.defined()) return each;
  double total = 0;
  for (double sum : sums) total += sum;
  return allocate_scalar(reduction == Reduction::Mean ? total / count : total, dtype);
}

void pair_backward(Backward& backward, IntArrayRef sizes, PairLoss kind, Reduction reduction,
                   double width) {
  const double share = reduction == Reduction::Mean ? 1.0 / product(sizes) : 1;
  if (backward.creates_graph() || (backward.needs(1) && kind >= PairLoss::Binary)) {
    return differentiate_decomposition(
        backward, "pair_loss",
        {backward.saved(0), backward.saved(1), static_cast<int>(kind), name_of(reduction), width});
  }
  const ScalarType dtype = backward.grad().dtype();
  const Tensor x = backward.saved(0), y = backward.saved(1);
  const Tensor grad = contiguous(backward.grad());
  if (RL_UNLIKELY(grad.is_meta())) return set_gradients_on_meta(backward);
  const char* grads = reduction == Reduction::None ? grad.bytes() : nullptr;
  const double scale = reduction == Reduction::None ? 1 : share * only_element(grad);
  const PairRuns runs(x, y, kind, width);
  for (int64_t side : {0, 1}) {
    if (!backward.needs(side)) continue;
    Tensor result = allocate(sizes, dtype);
    char* slopes = result.bytes();
    parallel_pass(result.numel(), kGrainSize, [&](int64_t first, int64_t last) {
      runs.cover(first, last, [&](const kernels::Pairs& pairs, int64_t offset, int64_t length) {
        kernels::pair_slopes(pairs, grads ? grads + offset : nullptr, side ? -scale : scale,
                             slopes + offset, length);
      });
    });
    backward.set(side, std::move(result));
  }
}

struct ClassLoss {
  Tensor loss;
  Tensor probabilities;  // less one at each row's class
  Tensor classes;        // with -1 in place of the ignored index
  Tensor shares;         // the slope of `loss` in each row's own loss; zero for an ignored row
};

template <class T>
ClassLoss class_forward(const Tensor& input, const Tensor& target, const Tensor& weight,
                        int64_t ignore_index, Reduction reduction, bool from_logits,
                        bool is_recorded) {
  const ScalarType dtype = input.dtype();
  const int64_t rows = input.size(0), columns = input.size(1);
  if (RL_UNLIKELY(input.is_meta())) {
    return {loss_on_meta(rows, dtype, reduction),
            {},
            allocate(rows, kLong, kMeta),
            allocate(rows, dtype, kMeta)};
  }
  const Tensor scores = from_logits ? contiguous(input) : input, labels = contiguous(target);
  ClassLoss result = {allocate(rows, dtype), {}, allocate(rows, kLong), allocate(rows, dtype)};
  T *losses = elements_of<T>(result.loss), *shares = elements_of<T>(result.shares);
  int64_t* classes = elements_of<int64_t>(result.classes);
  const int64_t* wanted = elements_of<int64_t>(labels);
  const T* x = elements_of<T>(scores);
  const int64_t row_step = scores.strides()[0], column_step = scores.strides()[1];
  const T* weights = weight.defined() ? elements_of<T>(weight) : nullptr;
  const int64_t weight_step = weights ? weight.strides()[0] : 0;
  run_serially(rows, [=] {
    for (int64_t r = 0; r < rows; ++r) {
      const int64_t label = wanted[r];
      const bool ignored = label == ignore_index;
      const int64_t chosen = classes[r] = ignored ? 0 : label;
      RL_CHECK_INDEX(chosen >= 0 && chosen < columns, "nll_loss: Target ", label,
                     " is out of bounds for ", columns, " classes");
      shares[r] = ignored ? 0 : weights ? weights[chosen * weight_step] : 1;
      if (!from_logits) losses[r] = -x[r * row_step + chosen * column_step];
    }
  });
  if (from_logits) {
    result.probabilities = allocate(scores.sizes(), dtype);
    T* p = elements_of<T>(result.probabilities);
    parallel_pass(rows, grain_for(4 * columns), [&](int64_t first, int64_t last) {
      kernels::row_probabilities(dtype, x + first * columns, p + first * columns, last - first,
                                 columns, classes + first, losses + first);
    });
  }
  double total = 0, total_weight = 0;
  for (int64_t r = 0; r < rows; ++r) {
    losses[r] = shares[r] == 0 ? 0 : losses[r] * shares[r];
    total += losses[r];
    total_weight += shares[r];
    if (wanted[r] == ignore_index) classes[r] = -1;
  }
  if (reduction == Reduction::Mean) {
    total /= total_weight;
    const T inverse = 1 / total_weight;
    for (int64_t r = 0; is_recorded && r < rows; ++r)
      shares[r] *= wanted[r] == ignore_index ? 0 : inverse;
  }
  if (reduction != Reduction::None) result.loss = allocate_scalar(total, dtype);
  return result;
}

enum ClassSlot { kScores, kClasses, kShares, kProbabilities, kWeight };

template <class T>
void class_backward(Backward& backward, bool from_logits) {
  const Tensor& grad = backward.grad();
  const IntArrayRef sizes = backward.input(0).sizes;
  const int64_t rows = sizes[0], columns = sizes[1], grad_step = grad.dim() ? grad.strides()[0] : 0;
  const Tensor classes = contiguous(backward.saved(kClasses));
  const Tensor shares = contiguous(backward.saved(kShares));
  if (RL_UNLIKELY(grad.is_meta())) return set_gradients_on_meta(backward);
  const Tensor probabilities = from_logits ? contiguous(backward.saved(kProbabilities)) : Tensor();
  Tensor result = allocate(sizes, grad.dtype());
  const T *grads = elements_of<T>(grad), *share = elements_of<T>(shares);
  const T* p = from_logits ? elements_of<T>(probabilities) : nullptr;
  const int64_t* picks = elements_of<int64_t>(classes);
  T* slopes = elements_of<T>(result);
  parallel_pass(rows, grain_for(columns), [&](int64_t first, int64_t last) {
    for (int64_t r = first; r < last; ++r) {
      const T scale = share[r] * grads[r * grad_step];
      T* row = slopes + r * columns;
      if (!p || share[r] == 0) std::memset(row, 0, columns * sizeof(T));
      if (share[r] == 0) continue;
      for (int64_t c = 0; p && c < columns; ++c) row[c] = p[r * columns + c] * scale;
      // An unpack hook may have given other classes.
      if (const int64_t pick = picks[r]; !p && pick >= 0 && pick < columns) row[pick] = -scale;
    }
  });
  backward.set(0, std::move(result));
}

}  // namespace

Tensor pair_loss(const Tensor& input, const Tensor& target, int64_t kind_number,
                 std::string_view reduction_name, double width) {
  static constexpr const char* kNames[] = {"MseLossBackward0",
                                           "L1LossBackward0",
                                           "SmoothL1LossBackward0",
                                           "HuberLossBackward0",
                                           "BinaryCrossEntropyBackward0",
                                           "BinaryCrossEntropyWithLogitsBackward0"};
  RL_CHECK_VALUE(kind_number >= 0 && kind_number <= static_cast<int>(PairLoss::BinaryWithLogits),
                 "there is no loss of kind ", kind_number);
  const auto kind = static_cast<PairLoss>(kind_number);
  const Reduction reduction = reduction_named(reduction_name);
  if (!is_single_or_double(input.dtype()) || target.dtype() != input.dtype() ||
      target.sizes() != input.sizes()) {
    return {};
  }
  if (!should_record(input, target)) return pair_forward(input, target, kind, reduction, width);
  Recording node(kNames[kind_number], input, target);
  Tensor result = pair_forward(input, target, kind, reduction, width);
  node.set_backward([sizes = Dims(input.sizes()), kind, reduction, width](Backward& backward) {
    pair_backward(backward, sizes, kind, reduction, width);
  });
  node.save(0, input);
  node.save(1, target);
  node.attach(result);
  return result;
}

Tensor class_loss(const Tensor& input, const Tensor& target, const Tensor& weight,
                  int64_t ignore_index, std::string_view reduction_name, bool from_logits) {
  const Reduction reduction = reduction_named(reduction_name);
  if (!is_single_or_double(input.dtype()) || input.dim() != 2 || target.dtype() != kLong ||
      target.sizes() != input.sizes().slice(0, 1)) {
    return {};
  }
  if (weight.defined()) {
    RL_CHECK(weight.sizes() == input.sizes().slice(1, 1) && weight.dtype() == input.dtype(),
             "nll_loss: weight should have one ", input.dtype(), " for each of ", input.size(1),
             " classes, but is ", weight.dtype(), " of shape ", weight.sizes());
    RL_CHECK(!should_record(weight), "nll_loss is not differentiable with respect to 'weight'");
  }
  const auto forward = input.dtype() == kFloat ? class_forward<float> : class_forward<double>;
  if (!should_record(input))
    return forward(input, target, weight, ignore_index, reduction, from_logits, false).loss;
  Recording node("NllLossBackward0", input);
  ClassLoss result = forward(input, target, weight, ignore_index, reduction, from_logits, true);
  // The scores and the weight are read again only for second derivatives.
  node.save(kScores, input);
  node.save(kClasses, result.classes);
  node.save(kShares, result.shares);
  node.save(kProbabilities, result.probabilities);
  node.save(kWeight, weight);
  node.set_backward([reduction, from_logits](Backward& backward) {
    if (backward.creates_graph()) {
      return differentiate_decomposition(
          backward, "class_loss",
          {backward.saved(kScores), backward.saved(kClasses), backward.saved(kWeight), -1,
           name_of(reduction), from_logits});
    }
    backward.grad().dtype() == kFloat ? class_backward<float>(backward, from_logits)
                                      : class_backward<double>(backward, from_logits);
  });
  node.attach(result.loss);
  return std::move(result.loss);
}

}  // namespace rushlight

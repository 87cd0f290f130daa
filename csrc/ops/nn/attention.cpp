// Scaled dot-product attention as one node, and its weights alone as another.
#include "kernels/attention.h"
#include "core/geometry.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/sums.h"
#include "generated/ops/views.h"
#include "kernels/counts.h"
#include "ops/linalg/gemm.h"
#include "ops/nn/layers.h"
#include "ops/scratch.h"

namespace rushlight {
namespace {

enum Slot { kQuery, kKey, kValue, kMask, kWeights, kSummary = kWeights };

struct Attention {
  int64_t batch, heads, queries, keys, depth, value_depth;
  double scale;
  bool is_causal;

  Dims shape(int64_t rows, int64_t columns) const { return {batch, heads, rows, columns}; }
  // Reading a key and its value costs as much as a few queries do.
  int64_t grain() const {
    return grain_for((queries + 8) * keys * (depth + value_depth + 32) / 16);
  }
  // A tile's queries would not fit the cache, and the scores take little more room than they do.
  bool is_deep() const { return depth > 256 && keys <= 2 * depth; }
  // The others would leave the lanes of a tile empty, and have few scores to hold.
  bool suits_tiles() const { return queries >= 14 && queries * keys > 256 && !is_deep(); }
  // Queries whose scores are worked on together: few stay in cache, and many share packed keys.
  int64_t queries_at_once() const { return smaller(queries, is_deep() ? 1024 : 64); }
  // What the tiles keep for backward: a copy of the result, and two statistics of each query.
  int64_t summary_length() const { return batch * heads * queries * (value_depth + 2); }
};

// The matrices of a (batch, heads, rows, columns) tensor, in a form that needs no GIL.
template <class T>
class Heads {
 public:
  explicit Heads(const Tensor& tensor) {
    if (!tensor.defined()) return;
    const IntArrayRef steps = tensor.strides();
    first_ = {elements_of<T>(tensor), steps[2], steps[3], steps[1]};
    heads_ = tensor.sizes()[1];
    batch_step_ = steps[0];
  }
  explicit operator bool() const { return heads_ > 0; }
  Matrix<T> operator[](int64_t index) const {
    Matrix<T> matrix = first_.in_batch(index % heads_);
    matrix.data += index / heads_ * batch_step_;
    return matrix;
  }

 private:
  Matrix<T> first_;
  int64_t heads_ = 0, batch_step_ = 0;
};

// `kept` receives the attention weights, unless it is undefined.
template <class T>
Tensor forward(const Attention& a, const Tensor& query, const Tensor& key, const Tensor& value,
               const Tensor& mask, const Tensor& kept) {
  Tensor result = allocate(a.shape(a.queries, a.value_depth), query.dtype(), query.device());
  if (RL_UNLIKELY(result.is_meta())) return result;
  const Tensor full_mask = mask.defined() ? expand(mask, a.shape(a.queries, a.keys)) : mask;
  const Heads<T> q(query), k(key), v(value), masks(full_mask), weights(kept), out(result);
  parallel_for(0, a.batch * a.heads, a.grain(), [&](int64_t first, int64_t last) {
    Scratch<T, 512> scratch(weights ? 0 : a.queries_at_once() * a.keys);
    for (int64_t h = first; h < last; ++h) {
      for (int64_t row = 0; row < a.queries; row += a.queries_at_once()) {
        const int64_t rows = smaller(a.queries - row, a.queries_at_once());
        const Matrix<T> scores = {weights ? &weights[h](row, 0) : scratch.data(), a.keys};
        gemm<T>(
            {rows, a.keys, a.depth, q[h].from(row, 0), k[h].transposed(), scores, {}, T(a.scale)});
        for (int64_t r = 0; r < rows; ++r) {
          if (masks) {
            const Matrix<T> addend = masks[h].from(row + r, 0);
            for (int64_t c = 0; c < a.keys; ++c) scores(r, c) += addend(0, c);
          }
          for (int64_t c = row + r + 1; a.is_causal && c < a.keys; ++c)
            scores(r, c) = -__builtin_inf();
        }
        kernels::row_probabilities(kScalarTypeOf<T>, scores.data, scores.data, rows, a.keys,
                                   nullptr, nullptr);
        gemm<T>({rows, a.value_depth, a.keys, scores, v[h], out[h].from(row, 0)});
      }
    }
  });
  return result;
}

// The query, key and value, and room for those of their gradients that are wanted. False on meta,
// where nothing is left to do.
bool read_inputs(Backward& backward, const Attention& a, Tensor (&inputs)[3],
                 Tensor (&results)[3]) {
  const ScalarType dtype = backward.grad().dtype();
  const Dims shapes[] = {a.shape(a.queries, a.depth), a.shape(a.keys, a.depth),
                         a.shape(a.keys, a.value_depth)};
  for (int slot : {kQuery, kKey, kValue}) inputs[slot] = backward.saved(slot);
  if (RL_UNLIKELY(backward.grad().is_meta())) {
    set_gradients_on_meta(backward);
    return false;
  }
  for (int slot : {kQuery, kKey, kValue}) {
    if (backward.needs(slot)) results[slot] = allocate(shapes[slot], dtype);
  }
  return true;
}

template <class T>
void fused_backward(Backward& backward, const Attention& a) {
  constexpr ScalarType kType = kScalarTypeOf<T>;
  Tensor inputs[3], results[3];
  if (!read_inputs(backward, a, inputs, results)) return;
  const Tensor kept = contiguous(backward.saved(kWeights));
  const Tensor of_mask = backward.needs(kMask) ? allocate(kept.sizes(), kType) : Tensor();
  const Heads<T> q(inputs[kQuery]), k(inputs[kKey]), v(inputs[kValue]), weights(kept),
      grad(backward.grad()), of_q(results[kQuery]), of_k(results[kKey]), of_v(results[kValue]),
      of_scores(of_mask);
  parallel_for(0, a.batch * a.heads, a.grain(), [&](int64_t first, int64_t last) {
    Scratch<T, 512> scratch(of_scores ? 0 : a.queries * a.keys);
    for (int64_t h = first; h < last; ++h) {
      if (of_v)
        gemm<T>({a.keys, a.value_depth, a.queries, weights[h].transposed(), grad[h], of_v[h]});
      const Matrix<T> slopes = {of_scores ? of_scores[h].data : scratch.data(), a.keys};
      gemm<T>({a.queries, a.keys, a.value_depth, grad[h], v[h].transposed(), slopes});
      kernels::row_probabilities_backward(kType, weights[h].data, slopes.data, a.queries, a.keys);
      if (of_q) gemm<T>({a.queries, a.depth, a.keys, slopes, k[h], of_q[h], {}, T(a.scale)});
      if (of_k)
        gemm<T>({a.keys, a.depth, a.queries, slopes.transposed(), q[h], of_k[h], {}, T(a.scale)});
    }
  });
  for (int slot : {kQuery, kKey, kValue}) backward.set(slot, std::move(results[slot]));
  backward.set(kMask, of_mask);
}

HeadMatrices head_matrices(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  const IntArrayRef steps = tensor.strides();
  return {{tensor.bytes(), tensor.dtype(), steps[2], steps[3]}, steps[0], steps[1]};
}

TiledAttention for_tiles(const Attention& a, const Tensor& query, const Tensor& key,
                         const Tensor& value, const Tensor& mask, char* result,
                         const Tensor& summary) {
  const Tensor full_mask = mask.defined() ? expand(mask, a.shape(a.queries, a.keys)) : mask;
  const int64_t result_bytes = a.batch * a.heads * a.queries * a.value_depth * query.element_size();
  return {a.batch,
          a.heads,
          a.queries,
          a.keys,
          a.depth,
          a.value_depth,
          a.scale,
          a.is_causal,
          head_matrices(query),
          head_matrices(key),
          head_matrices(value),
          head_matrices(full_mask),
          result,
          summary.defined() ? summary.bytes() + result_bytes : nullptr};
}

// `summary` is filled, unless it is undefined.
Tensor forward_by_tiles(const Attention& a, const Tensor& query, const Tensor& key,
                        const Tensor& value, const Tensor& mask, const Tensor& summary) {
  Tensor result = allocate(a.shape(a.queries, a.value_depth), query.dtype(), query.device());
  if (RL_UNLIKELY(result.is_meta())) return result;
  kernels::attend_by_tiles(for_tiles(a, query, key, value, mask, result.bytes(), summary));
  if (summary.defined()) std::memcpy(summary.bytes(), result.bytes(), result.nbytes());
  return result;
}

void backward_by_tiles(Backward& backward, const Attention& a) {
  Tensor inputs[3], results[3];
  if (!read_inputs(backward, a, inputs, results)) return;
  const Tensor summary = contiguous(backward.saved(kSummary));
  const Tensor mask = backward.saved(kMask);
  const auto memory = [&](int slot) {
    return results[slot].defined() ? results[slot].bytes() : nullptr;
  };
  kernels::attend_by_tiles_backward(
      for_tiles(a, inputs[kQuery], inputs[kKey], inputs[kValue], mask, summary.bytes(), summary),
      AttentionGradients{head_matrices(backward.grad()), memory(kQuery), memory(kKey),
                         memory(kValue)});
  for (int slot : {kQuery, kKey, kValue}) backward.set(slot, std::move(results[slot]));
}

// Calls `kernel(offset in bytes, rows, columns)` on pieces of a contiguous tensor.
template <class Kernel>
void for_rows(const Tensor& like, const Kernel& kernel) {
  const int64_t columns = like.size(-1), row_bytes = columns * element_size(like.dtype());
  parallel_for(0, like.numel() / columns, grain_for(4 * columns), [&](int64_t first, int64_t last) {
    kernel(first * row_bytes, last - first, columns);
  });
}

Tensor weights_of(const Tensor& scores) {
  const Tensor source = contiguous(scores);
  const ScalarType dtype = source.dtype();
  Tensor result = allocate_beside(source, dtype);
  if (RL_UNLIKELY(result.is_meta())) return result;
  const char* from = source.bytes();
  char* to = result.bytes();
  for_rows(result, [&](int64_t at, int64_t rows, int64_t columns) {
    kernels::row_probabilities(dtype, from + at, to + at, rows, columns, nullptr, nullptr);
  });
  return result;
}

void weights_backward(Backward& backward) {
  const Tensor& grad = backward.grad();
  if (backward.creates_graph()) {
    const Tensor weights = backward.saved(0);
    return backward.set(0,
                        mul(sub(grad, sum(mul(grad, weights), IntArrayRef({-1}), true)), weights));
  }
  const ScalarType dtype = grad.dtype();
  const Tensor weights = contiguous(backward.saved(0));
  if (RL_UNLIKELY(grad.is_meta())) return set_gradients_on_meta(backward);
  Tensor result = clone(grad, MemoryFormat::Contiguous);
  const char* from = weights.bytes();
  char* to = result.bytes();
  for_rows(result, [&](int64_t at, int64_t rows, int64_t columns) {
    kernels::row_probabilities_backward(dtype, from + at, to + at, rows, columns);
  });
  backward.set(0, std::move(result));
}

}  // namespace

Tensor masked_softmax(const Tensor& scores) {
  if (!is_single_or_double(scores.dtype()) || scores.dim() == 0 || scores.numel() == 0) return {};
  if (!should_record(scores)) return weights_of(scores);
  Recording node("MaskedSoftmaxBackward0", scores);
  Tensor result = weights_of(scores);
  node.set_backward([](Backward& backward) { weights_backward(backward); });
  node.attach(result);
  node.save_output(0, result);
  return result;
}

Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& mask,
                 bool is_causal, double scale) {
  const ScalarType dtype = query.dtype();
  if (!is_single_or_double(dtype) || key.dtype() != dtype || value.dtype() != dtype ||
      query.dim() != 4 || value.dim() != 4 || query.numel() == 0 || value.numel() == 0) {
    return {};
  }
  const Attention a = {query.size(0), query.size(1), query.size(2), value.size(2),
                       query.size(3), value.size(3), scale,         is_causal};
  const Dims weights_shape = a.shape(a.queries, a.keys);
  if (key.sizes() != IntArrayRef(a.shape(a.keys, a.depth)) ||
      value.sizes() != IntArrayRef(a.shape(a.keys, a.value_depth)) ||
      (mask.defined() &&
       (mask.dtype() != dtype || !is_expandable_to(mask.sizes(), weights_shape)))) {
    return {};
  }
  checked_numel(weights_shape);
  // A mask's gradient is as large as the weights, so they might as well be kept.
  const bool by_tiles = a.suits_tiles() && !should_record(mask);
  const auto run = by_tiles ? forward_by_tiles : dtype == kFloat ? forward<float> : forward<double>;
  if (!should_record(query, key, value, mask)) return run(a, query, key, value, mask, Tensor());
  Recording node("ScaledDotProductAttentionBackward0", query, key, value, mask);
  const Tensor kept =
      allocate(by_tiles ? Dims{a.summary_length()} : weights_shape, dtype, query.device());
  Tensor result = run(a, query, key, value, mask, kept);
  node.save(kQuery, query);
  node.save(kKey, key);
  node.save(kValue, value);
  node.save(kMask, mask);
  node.save(by_tiles ? kSummary : kWeights, kept);
  node.set_backward([a, by_tiles](Backward& backward) {
    if (backward.creates_graph()) {
      return differentiate_decomposition(
          backward, "attention",
          {backward.saved(kQuery), backward.saved(kKey), backward.saved(kValue),
           backward.saved(kMask), a.is_causal, a.scale});
    }
    if (by_tiles) return backward_by_tiles(backward, a);
    backward.grad().dtype() == kFloat ? fused_backward<float>(backward, a)
                                      : fused_backward<double>(backward, a);
  });
  node.attach(result);
  return result;
}

}  // namespace rushlight

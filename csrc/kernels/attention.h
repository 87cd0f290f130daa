// Attention over tiles of queries and keys, which never holds the matrix of scores.
#pragma once

#include "kernels/large_products.h"

namespace rushlight {

// The matrices of a (batch, heads, rows, columns) tensor.
struct HeadMatrices {
  AnyMatrix first;
  int64_t batch_step = 0, head_step = 0;
};

// In float32 or float64, with no size of zero.
struct TiledAttention {
  int64_t batch, heads, queries, keys, depth, value_depth;
  double scale;
  bool is_causal;
  HeadMatrices query, key, value, mask;  // the mask's data may be null
  // These are contiguous. For each head, `statistics` has each query's highest score, and then the
  // inverse of each query's sum of exponentials. Forward takes null for it.
  void *result, *statistics;
};

struct AttentionGradients {
  HeadMatrices result;
  void *query, *key, *value;  // contiguous, or null
};

namespace kernels {

RL_WIDE_KERNEL(void, attend_by_tiles, (const TiledAttention& attention))
RL_WIDE_KERNEL(void, attend_by_tiles_backward,
               (const TiledAttention& attention, const AttentionGradients& grads))

}  // namespace kernels
}  // namespace rushlight

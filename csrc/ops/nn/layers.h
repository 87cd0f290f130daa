// What the fused layers and losses share.
#pragma once

#include "autograd/record.h"
#include "core/dispatch.h"
#include "core/empty.h"
#include "core/parallel.h"
#include "generated/ops/copies.h"
#include "generated/ops/layers.h"
#include "kernels/layers.h"
#include "ops/formulas.h"
#include "ops/linalg/matrices.h"

namespace rushlight {

RL_INLINE bool is_single_or_double(ScalarType dtype) { return dtype == kFloat || dtype == kDouble; }

// What a derivative with a kernel of its own does in its place on meta.
RL_COLD inline void set_gradients_on_meta(Backward& backward) {
  for (int64_t i = 0; i < backward.node().edges.size(); ++i) {
    if (backward.needs(i))
      backward.set(i, allocate(backward.input(i).sizes, backward.input(i).dtype, kMeta));
  }
}

}  // namespace rushlight

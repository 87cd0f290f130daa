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

// A saved input for a raw loop. Raises if `.data =` has changed its dtype or shape.
Tensor saved_as(const Backward& backward, int64_t slot, ScalarType dtype, IntArrayRef sizes);

// What a derivative with a kernel of its own does in its place on meta.
RL_COLD void set_gradients_on_meta(Backward& backward);

}  // namespace rushlight

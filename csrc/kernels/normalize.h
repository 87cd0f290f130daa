// Standardising lines of float32 or float64, and the gradient of that.
#pragma once

#include "kernels/reduce.h"

namespace rushlight::kernels {

// Contiguous rows, each standardised and then scaled and shifted element by element.
struct RowNorm {
  ScalarType dtype;
  int64_t length;
  bool centers;  // false to divide by the root mean square and take no mean away
  const char* input;
  const char* weight;  // or null
  char* statistics;    // for each row, its mean and its inverse deviation
};

RL_WIDE_KERNEL(void, normalize_rows,
               (const RowNorm& norm, int64_t first, int64_t last, char* output, const char* bias,
                double epsilon))

// Any of the three results may be null. Those of weight and bias are summed over these rows.
RL_WIDE_KERNEL(void, normalize_rows_backward,
               (const RowNorm& norm, int64_t first, int64_t last, const char* grad,
                char* input_grad, char* weight_grad, char* bias_grad))

// Lines that each have one value of every coefficient.
struct LineNorm {
  ScalarType dtype;
  Extents extents;
  const char* input;
  const char* grad;  // or null
  char *centers, *scales, *shifts, *grad_scales, *inverses;
};

// These three take the outer positions from `first` to `last`.

// Sets `centers` to the means, and `scales` to the sums of squared deviations.
RL_WIDE_KERNEL(void, line_moments, (const LineNorm& norm, int64_t first, int64_t last))
// With a gradient, deviations are first standardised, as `(input - centers) * inverses`.
// Sets `shifts` to the sums of `grad`, and `scales` to those of `grad` times the deviations.
RL_WIDE_KERNEL(void, line_gradient_sums, (const LineNorm& norm, int64_t first, int64_t last))
// The deviations times `scales`, plus `shifts`, plus `grad * grad_scales` if there is a gradient.
RL_WIDE_KERNEL(void, line_affine, (const LineNorm& norm, int64_t first, int64_t last, char* output))

}  // namespace rushlight::kernels

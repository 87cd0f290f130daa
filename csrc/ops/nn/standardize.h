// What the normalisation layers share: the fused forward and backward passes.
#pragma once

#include "core/tensor.h"

namespace rushlight {

// The input is seen as batch x groups x channels x plane. Each group of each sample is
// standardised, and each channel of each group has a weight and a bias.
struct Standardization {
  int64_t batch, groups, channels, plane;
  double epsilon;
  bool centers = true;
  bool spans_batch = false;     // a group's statistics are taken over all of the samples
  bool is_fixed = false;        // and are given, so the gradient does not flow through them
  bool is_interleaved = false;  // in memory, the plane comes before the groups and channels

  int64_t sets() const { return spans_batch ? groups : batch * groups; }
  int64_t set_size() const { return (spans_batch ? batch : 1) * channels * plane; }
  bool is_by_rows() const { return groups == 1 && plane == 1 && !spans_batch; }
};

// Every tensor below is contiguous, or interleaved if the plan says so, and all are float32 or all
// are float64. `weight` and `bias` may be undefined. The input has at least one element.

// Fills `statistics` with each set's mean and inverse deviation, unless those are fixed, and
// `variances`, if it is defined and the pass is not by rows, with each set's biased variance.
Tensor standardize(const Standardization& plan, const Tensor& input, const Tensor& weight,
                   const Tensor& bias, const Tensor& statistics, const Tensor& variances);

// Those that are defined are filled.
struct StandardizationGradients {
  Tensor input, weight, bias;
};
void standardize_backward(const Standardization& plan, const Tensor& grad, const Tensor& input,
                          const Tensor& weight, const Tensor& statistics,
                          const StandardizationGradients& results);

}  // namespace rushlight

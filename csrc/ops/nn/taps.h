// Resampling along one dimension, where each new slice is a weighted sum of a few old ones.
#pragma once

#include "autograd/record.h"

namespace rushlight {

// Both have a row for each new slice and a column for each term, and are on the CPU.
struct Taps {
  Tensor positions;
  Tensor weights;  // undefined for ones
};

Tensor sum_of_taps(const Tensor& input, int64_t dim, const Taps& taps);
// Gives `result` the derivative of that sum. The node saves no tensor, so backward can be repeated.
void attach_taps(Recording& node, int64_t dim, const Taps& taps, Tensor& result);

}  // namespace rushlight

// Resampling along one dimension, where each new slice is a weighted sum of a few old ones.
#pragma once

#include <memory>
#include <vector>

#include "core/tensor.h"

namespace rushlight {

// A sparse matrix with a row for each new slice. Making one needs no GIL.
struct Taps {
  std::vector<int64_t> starts{0}, positions;
  std::vector<double> weights;

  void reserve(int64_t rows, int64_t terms_in_each) {
    starts.reserve(rows + 1);
    positions.reserve(rows * terms_in_each), weights.reserve(rows * terms_in_each);
  }
  void add(int64_t position, double weight) {
    positions.push_back(position), weights.push_back(weight);
  }
  void end_row() { starts.push_back(positions.size()); }
};

// Null stands for taps that are never read, because the tensor is empty or on meta.
using SharedTaps = std::shared_ptr<const Taps>;

// `input` has `length` slices along `dim` afterwards, and keeps its channels last if it has them
// so. For uint8 the sums are in fixed point. The node saves no tensor, so backward can be repeated.
Tensor sum_of_taps(const Tensor& input, int64_t dim, int64_t length, const SharedTaps& taps);

class Recording;
// Gives `result`, which was computed otherwise, the derivative of that sum.
void attach_taps(Recording& node, int64_t dim, SharedTaps taps, Tensor& result);

}  // namespace rushlight

// Grids of vectors, and cuts at any positions.
#include "core/empty.h"
#include "generated/ops/assembling.h"
#include "generated/ops/joining.h"
#include "generated/ops/views.h"
#include "ops/reductions/reduction.h"

namespace rushlight {
namespace {

int64_t size_to_cut(const Tensor& input, int64_t dim) {
  RL_CHECK(input.dim() > 0, "tensor_split expected at least a 1-dimensional tensor");
  return input.size(dim);
}

}  // namespace

TensorVector meshgrid(TensorList tensors, std::optional<std::string_view> indexing) {
  RL_CHECK(!tensors.empty(), "meshgrid expects a non-empty TensorList");
  RL_CHECK(!indexing || *indexing == "ij" || *indexing == "xy",
           "meshgrid: indexing must be one of \"xy\" or \"ij\", not \"", *indexing, "\"");
  const bool swaps = indexing == "xy" && tensors.size() > 1;
  const auto axis_of = [&](int64_t i) { return swaps && i < 2 ? 1 - i : i; };
  Dims shape(tensors.size()), line(tensors.size(), 1);
  for (int64_t i = 0; i < tensors.size(); ++i) {
    const Tensor& vector = tensors[i];
    RL_CHECK(vector.dim() <= 1 && vector.dtype() == tensors[0].dtype(),
             "meshgrid expects 0D or 1D tensors of the same dtype, but tensor ", i, " is ",
             vector.dtype(), " of shape ", vector.sizes(), " and the first is ",
             tensors[0].dtype());
    shape[axis_of(i)] = vector.numel();
  }
  TensorVector grids;
  for (int64_t i = 0; i < tensors.size(); ++i) {
    line[axis_of(i)] = tensors[i].numel();
    grids.push_back(expand(view(tensors[i], line), shape));
    line[axis_of(i)] = 1;
  }
  return grids;
}

Tensor cartesian_prod(TensorList tensors) {
  for (const Tensor& vector : tensors) {
    RL_CHECK(vector.dim() == 1, "cartesian_prod: Expect a 1D vector, but got shape ",
             vector.sizes());
  }
  return tensors.size() == 1 ? tensors[0] : flatten(stack(meshgrid(tensors), -1), 0, -2);
}

TensorVector tensor_split(const Tensor& input, const Tensor& cuts, int64_t dim) {
  RL_CHECK(cuts.dim() <= 1 && cuts.dtype() == kLong,
           "tensor_split expected an int64 number or vector of indices or sections, but got ",
           cuts.dtype(), " of shape ", cuts.sizes());
  const Tensor copy = packed_copy(cuts, kLong);
  const int64_t* values = copy.data_ptr<int64_t>();
  return cuts.dim() == 0 ? tensor_split(input, *values, dim)
                         : tensor_split_at(input, IntArrayRef(values, copy.numel()), dim);
}

TensorVector tensor_split(const Tensor& input, int64_t sections, int64_t dim) {
  const int64_t size = size_to_cut(input, dim);
  RL_CHECK(sections > 0, "tensor_split: number of sections must be positive, not ", sections);
  const int64_t length = size / sections, longer = size % sections;
  TensorVector parts;
  parts.reserve(sections);
  for (int64_t i = 0, start = 0; i < sections; ++i) {
    const int64_t end = start + length + (i < longer);
    parts.push_back(slice(input, dim, std::exchange(start, end), end));
  }
  return parts;
}

TensorVector tensor_split_at(const Tensor& input, IntArrayRef indices, int64_t dim) {
  const int64_t size = size_to_cut(input, dim);
  TensorVector parts;
  int64_t start = 0;
  for (int64_t end : indices) parts.push_back(slice(input, dim, std::exchange(start, end), end));
  parts.push_back(slice(input, dim, start, size));
  return parts;
}

}  // namespace rushlight

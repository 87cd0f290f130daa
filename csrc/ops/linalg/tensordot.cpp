// Contraction over chosen dimensions, as one matrix product.
#include "generated/ops/assembling.h"
#include "generated/ops/products.h"
#include "generated/ops/sums.h"
#include "generated/ops/views.h"

namespace rushlight {
namespace {

// The dimensions that are not among `contracted`, in order. Their sizes are added to `shape`.
Dims free_dims(const Tensor& tensor, IntArrayRef contracted, Dims& shape) {
  uint64_t chosen = 0;
  for (int64_t dim : contracted) {
    RL_CHECK_INDEX(dim >= -tensor.dim() && dim < tensor.dim(), "tensordot: dims ", contracted,
                   " are out of range for ", tensor.dim(), "D");
    const uint64_t bit = uint64_t{1} << wrap_dim(dim, tensor.dim());
    RL_CHECK(!(chosen & bit), "tensordot: a dimension appears multiple times in ", contracted);
    chosen |= bit;
  }
  Dims dims;
  for (int64_t d = 0; d < tensor.dim(); ++d) {
    if (chosen >> d & 1) continue;
    dims.push_back(d);
    shape.push_back(tensor.sizes()[d]);
  }
  return dims;
}

Tensor as_matrix(const Tensor& tensor, IntArrayRef row_dims, IntArrayRef column_dims) {
  Dims order(row_dims);
  order.append(column_dims);
  const Tensor ordered = permute(tensor, order);
  return reshape(ordered, {product(ordered.sizes().slice(0, row_dims.size())),
                           product(ordered.sizes().slice(row_dims.size()))});
}

}  // namespace

Tensor tensordot(const Tensor& a, const Tensor& b, IntArrayRef dims_a, IntArrayRef dims_b) {
  RL_CHECK(dims_a.size() == dims_b.size(), "tensordot: dims must be two equally long lists, not ",
           dims_a, " and ", dims_b);
  Dims shape;
  const Dims rows = free_dims(a, dims_a, shape), columns = free_dims(b, dims_b, shape);
  Tensor left = a, right = b;
  for (int64_t k = 0; k < dims_a.size(); ++k) {
    const int64_t i = dims_a[k], j = dims_b[k];
    if (a.size(i) == b.size(j)) continue;
    RL_CHECK(a.size(i) == 1 || b.size(j) == 1,
             "tensordot: contracted dimensions need to match, but dimension ", i, " of ", a.sizes(),
             " differs from dimension ", j, " of ", b.sizes());
    if (b.size(j) == 1) left = sum(left, IntArrayRef(i), true, a.dtype());
    else right = sum(right, IntArrayRef(j), true, b.dtype());
  }
  return view(matmul(as_matrix(left, rows, dims_a), as_matrix(right, dims_b, columns)), shape);
}

}  // namespace rushlight

#include "ops/linalg/half_products.h"

#include "core/empty.h"
#include "core/grad_mode.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/copies.h"
#include "generated/ops/products.h"
#include "generated/ops/views.h"
#include "kernels/large_products.h"
#include "ops/linalg/matrices.h"

namespace rushlight {
namespace {

// Below this many elements, a widened copy stays in the first-level cache.
constexpr int64_t kLargeFactor = 4096;

AnyMatrix matrix_of(const Tensor& tensor) {
  return {tensor.bytes(), tensor.dtype(), tensor.strides()[0], tensor.strides()[1]};
}

}  // namespace

Tensor multiply_in_float(const Tensor& left, const Tensor& right, const Tensor& bias) {
  const NoGradGuard no_grad;
  const Tensor addend = bias.defined() ? to(bias, kFloat) : bias;
  if (right.dim() > 2 || left.is_meta() || right.is_meta() || left.numel() == 0 ||
      right.numel() == 0 || (left.numel() < kLargeFactor && right.numel() < kLargeFactor)) {
    Tensor result = matmul(to(left, kFloat), to(right, kFloat));
    return addend.defined() ? add_(result, addend) : result;
  }
  const int64_t depth = right.size(0), rows = left.numel() / depth, columns = right.numel() / depth;
  Dims shape(leading_sizes(left, 1));
  if (right.dim() == 2) shape.push_back(columns);
  Tensor result = allocate(shape, kFloat);
  // The smaller factor is read many times, so it is widened once.
  const Tensor all_rows = reshape(rows <= columns ? to(left, kFloat) : left, {rows, depth});
  const Tensor all_columns = reshape(rows <= columns ? right : to(right, kFloat), {depth, columns});
  kernels::multiply_large(
      LargeProduct{rows, columns, depth, matrix_of(all_rows), matrix_of(all_columns),
                   any_matrix(elements_of<float>(result), columns),
                   any_matrix(addend.defined() ? elements_of<float>(addend) : nullptr, 0)});
  return result;
}

}  // namespace rushlight

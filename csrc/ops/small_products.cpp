// The Kronecker and cross products, and the trace.
#include "autograd/record.h"
#include "core/dispatch.h"
#include "core/empty.h"
#include "core/geometry.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/copies.h"
#include "generated/ops/products.h"
#include "generated/ops/sums.h"
#include "generated/ops/views.h"
#include "ops/matrices.h"

namespace rushlight {
namespace {

// Along the last dimension, unknown to autograd.
Tensor cross_rows(const Tensor& input, const Tensor& other) {
  const ScalarType dtype = input.dtype();
  if (type_set(dtype) & (kHalfTypes | kIntegerTypes) && dtype != kLong) {
    const ScalarType wide = is_integral(dtype) ? kLong : kFloat;
    return to(cross_rows(to(input, wide), to(other, wide)), dtype);
  }
  Tensor result = allocate(broadcast_shapes(input.sizes(), other.sizes(), "linalg.cross"), dtype);
  const auto spread = [&](const Tensor& factor) {
    return contiguous(factor.sizes() == result.sizes() ? factor : expand(factor, result.sizes()));
  };
  const Tensor left = spread(input), right = spread(other);
  dispatch<kFloatTypes | kComplexTypes | type_set(kLong)>(dtype, "linalg.cross", [&]<class T>() {
    const T *a = elements_of<T>(left), *b = elements_of<T>(right);
    for (T *c = elements_of<T>(result), *end = c + result.numel(); c != end;
         a += 3, b += 3, c += 3) {
      c[0] = a[1] * b[2] - a[2] * b[1];
      c[1] = a[2] * b[0] - a[0] * b[2];
      c[2] = a[0] * b[1] - a[1] * b[0];
    }
  });
  return result;
}

}  // namespace

Tensor linalg_cross(const Tensor& input, const Tensor& other, int64_t dim) {
  RL_CHECK(input.dim() == other.dim() && input.size(dim) == 3 && other.size(dim) == 3,
           "linalg.cross: inputs must have the same number of dimensions, and length 3 in "
           "dimension ",
           dim, ", but have shapes ", input.sizes(), " and ", other.sizes());
  RL_CHECK(input.dtype() == other.dtype(), "linalg.cross: inputs must have the same dtype, not ",
           input.dtype(), " and ", other.dtype());
  if (wrap_dim(dim, input.dim()) != input.dim() - 1) {
    const Tensor result = linalg_cross(transpose(input, dim, -1), transpose(other, dim, -1));
    return contiguous(transpose(result, dim, -1));
  }
  if (!should_record(input, other)) return cross_rows(input, other);
  Recording node("LinalgCrossBackward0", input, other);
  if (node.needs(1)) node.save(0, input);
  if (node.needs(0)) node.save(1, other);
  Tensor result = cross_rows(input, other);
  node.set_backward([](Backward& b) {
    if (b.needs(0)) b.set(0, linalg_cross(conj_physical(b.saved(1)), b.grad()));
    if (b.needs(1)) b.set(1, linalg_cross(b.grad(), conj_physical(b.saved(0))));
  });
  node.attach(result);
  return result;
}

Tensor cross(const Tensor& input, const Tensor& other, std::optional<int64_t> dim) {
  for (int64_t d = 0; !dim && d < input.dim(); ++d) {
    if (input.sizes()[d] == 3) dim = d;
  }
  RL_CHECK(dim, "cross: no dimension of size 3 in an input of shape ", input.sizes());
  return linalg_cross(input, other, *dim);
}

Tensor kron(const Tensor& input, const Tensor& other) {
  Dims outer_shape, inner_shape, shape;
  for (int64_t d = input.dim() > other.dim() ? -input.dim() : -other.dim(); d < 0; ++d) {
    const int64_t blocks = -d <= input.dim() ? input.size(d) : 1;
    const int64_t each = -d <= other.dim() ? other.size(d) : 1;
    outer_shape.append({blocks, 1});
    inner_shape.append({1, each});
    shape.push_back(checked_numel({blocks, each}));
  }
  return contiguous(reshape(mul(reshape(input, outer_shape), reshape(other, inner_shape)), shape));
}

Tensor trace(const Tensor& input) {
  RL_CHECK(input.dim() == 2, "trace: expected a matrix, but got shape ", input.sizes());
  return sum(diagonal(input));
}

}  // namespace rushlight

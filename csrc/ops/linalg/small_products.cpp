// The Kronecker and cross products, and the trace.
#include "autograd/record.h"
#include "core/dispatch.h"
#include "core/empty.h"
#include "core/geometry.h"
#include "core/parallel.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/copies.h"
#include "generated/ops/products.h"
#include "generated/ops/sums.h"
#include "generated/ops/views.h"
#include "ops/deliver.h"
#include "ops/linalg/matrices.h"
#include "ops/reductions/reduction.h"

namespace rushlight {
namespace {

// Along the last dimension, unknown to autograd.
Tensor cross_rows(const Tensor& input, const Tensor& other) {
  const ScalarType dtype = input.dtype();
  if (type_set(dtype) & (kHalfTypes | kIntegerTypes) && dtype != kLong) {
    const ScalarType wide = is_integral(dtype) ? kLong : kFloat;
    return to(cross_rows(to(input, wide), to(other, wide)), dtype);
  }
  Tensor result = allocate(broadcast_shapes(input.sizes(), other.sizes(), "linalg.cross"), dtype,
                           input.device());
  const auto spread = [&](const Tensor& factor) {
    return contiguous(factor.sizes() == result.sizes() ? factor : expand(factor, result.sizes()));
  };
  dispatch<kFloatTypes | kComplexTypes | type_set(kLong)>(dtype, "linalg.cross", [&]<class T>() {
    if (result.is_meta()) return;
    const Tensor left = spread(input), right = spread(other);
    const T *lefts = elements_of<T>(left), *rights = elements_of<T>(right);
    T* const results = elements_of<T>(result);
    parallel_for(0, result.numel() / 3, grain_for(3), [=](int64_t first, int64_t last) {
      for (int64_t i = 3 * first; i < 3 * last; i += 3) {
        const T *a = lefts + i, *b = rights + i;
        T* c = results + i;
        c[0] = a[1] * b[2] - a[2] * b[1];
        c[1] = a[2] * b[0] - a[0] * b[2];
        c[2] = a[0] * b[1] - a[1] * b[0];
      }
    });
  });
  return result;
}

// Up to here, setting up the general path costs more than the arithmetic.
constexpr int64_t kLargestDirectKron = 4096, kLongestDirectTrace = 16;

bool is_plain_matrix(const Tensor& tensor) {
  return tensor.dim() == 2 && type_set(tensor.dtype()) & kFloatTypes && tensor.numel() > 0 &&
         !tensor.has(TensorImpl::kMeta | TensorImpl::kNegative) && !should_record(tensor);
}

// Each row of the result holds one row of `b` times each element of one row of `a`.
template <class T>
void write_blocks(T* out, const Tensor& a, const Tensor& b) {
  using Lanes [[gnu::vector_size(16), gnu::aligned(alignof(T))]] = T;
  constexpr int64_t kLanes = sizeof(Lanes) / sizeof(T);
  const int64_t blocks = a.sizes()[1], width = b.sizes()[1];
  const T *a_row = a.data_ptr<T>(), *a_end = a_row + a.numel();
  const T *b_first = b.data_ptr<T>(), *b_end = b_first + b.numel();
  for (; a_row != a_end; a_row += blocks) {
    for (const T* b_row = b_first; b_row != b_end; b_row += width, out += blocks * width) {
      int64_t k = 0;
      for (; k + kLanes <= width; k += kLanes) {
        const Lanes values = *reinterpret_cast<const Lanes*>(b_row + k);
        for (int64_t j = 0; j < blocks; ++j)
          *reinterpret_cast<Lanes*>(out + j * width + k) = a_row[j] * values;
      }
      for (; k < width; ++k) {
        for (int64_t j = 0; j < blocks; ++j) out[j * width + k] = a_row[j] * b_row[k];
      }
    }
  }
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
  if (is_plain_matrix(input) && is_plain_matrix(other) && input.dtype() == other.dtype() &&
      input.numel() <= kLargestDirectKron / other.numel()) {
    Tensor result = allocate(
        {input.sizes()[0] * other.sizes()[0], input.sizes()[1] * other.sizes()[1]}, input.dtype());
    dispatch<kFloatTypes>(input.dtype(), "kron", [&]<class T>() {
      write_blocks(result.data_ptr<T>(), packed(input, input.dtype()),
                   packed(other, other.dtype()));
    });
    return result;
  }
  Dims outer_shape, inner_shape, shape;
  for (int64_t d = input.dim() > other.dim() ? -input.dim() : -other.dim(); d < 0; ++d) {
    const int64_t blocks = -d <= input.dim() ? input.size(d) : 1;
    const int64_t each = -d <= other.dim() ? other.size(d) : 1;
    outer_shape.append({blocks, 1});
    inner_shape.append({1, each});
    shape.push_back(checked_numel({blocks, each}));
  }
  // The product saves copies, which are small beside it, so the factors may be written afterwards.
  const bool records = should_record(input, other);
  const Tensor blocks = reshape(preserved(input, records), outer_shape);
  return contiguous(reshape(mul(blocks, reshape(preserved(other, records), inner_shape)), shape));
}

Tensor trace(const Tensor& input) {
  RL_CHECK(input.dim() == 2, "trace: expected a matrix, but got shape ", input.sizes());
  const int64_t rows = input.sizes()[0], columns = input.sizes()[1];
  const int64_t length = rows < columns ? rows : columns;
  if (!is_plain_matrix(input) || length > kLongestDirectTrace) return sum(diagonal(input));
  Tensor result = allocate({}, input.dtype());
  dispatch<kFloatTypes>(input.dtype(), "trace", [&]<class T>() {
    const T* first = input.data_ptr<T>();
    double total = 0;
    for (int64_t i = 0; i < length; ++i)
      total += first[i * input.strides()[0] + i * input.strides()[1]];
    *result.data_ptr<T>() = static_cast<T>(total);
  });
  return result;
}

}  // namespace rushlight

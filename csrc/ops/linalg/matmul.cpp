// matmul, and the products that are its special cases.
#include "autograd/record.h"
#include "core/dispatch.h"
#include "core/empty.h"
#include "core/geometry.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/copies.h"
#include "generated/ops/factories.h"
#include "generated/ops/products.h"
#include "generated/ops/views.h"
#include "ops/deliver.h"
#include "ops/linalg/half_products.h"
#include "ops/linalg/matrices.h"
#include "ops/linalg/noted_products.h"

namespace rushlight {
namespace {

constexpr TypeSet kProductTypes = kFloatTypes | kComplexTypes | type_set(kLong);

// A vector on the left is one row, and on the right one column.
template <class T>
RL_INLINE Product<T> last_matrices(const Tensor& left, const Tensor& right) {
  const int64_t left_rank = left.dim(), right_rank = right.dim();
  Product<T> product = {1,
                        1,
                        left.sizes().back(),
                        {elements_of<T>(left), 0, left.strides().back()},
                        {elements_of<T>(right), right.strides().back(), 1}};
  if (left_rank > 1) {
    product.rows = left.sizes()[left_rank - 2];
    product.left.row_step = left.strides()[left_rank - 2];
  }
  if (right_rank > 1) {
    product.columns = right.sizes().back();
    product.right.row_step = right.strides()[right_rank - 2];
    product.right.column_step = right.strides().back();
  }
  return product;
}

// The shape of the product of a batch.
Dims product_shape(Dims batch, const Tensor& left, const Tensor& right) {
  if (left.dim() > 1) batch.push_back(left.sizes()[left.dim() - 2]);
  if (right.dim() > 1) batch.push_back(right.sizes().back());
  return batch;
}

template <class T>
RL_NOINLINE Tensor multiply_batches(const Tensor& left, const Tensor& right, const char* name) {
  Product<T> product = last_matrices<T>(left, right);
  const IntArrayRef left_batch = leading_sizes(left), right_batch = leading_sizes(right);
  const Dims batch = broadcast_shapes(left_batch, right_batch, name);
  Tensor result = allocate(product_shape(batch, left, right), left.dtype());
  if (result.numel() == 0) return result;
  const int64_t area = product.rows * product.columns, count = result.numel() / area;
  product.result = {elements_of<T>(result), product.columns, 1, area};

  if (int64_t step; right_batch.empty() && find_single_step(left, left.dim() - 1, step)) {
    product.rows *= count;
    product.left.row_step = step;
    noted_gemm(product);
    return result;
  }
  const auto walks_evenly = [&](const Tensor& factor, IntArrayRef own, int64_t& step) {
    const int64_t matrices = rushlight::product(own);
    return (matrices == 1 || matrices == count) && find_single_step(factor, own.size(), step);
  };
  product.count = count;
  if (!walks_evenly(left, left_batch, product.left.batch_step) ||
      !walks_evenly(right, right_batch, product.right.batch_step)) {
    product.count = batch.back();
    product.left.batch_step = batch_offset(left, left_batch.size(), batch, 1);
    product.right.batch_step = batch_offset(right, right_batch.size(), batch, 1);
  }
  for (int64_t index = 0; index < count; index += product.count) {
    product.left.data = elements_of<T>(left) + batch_offset(left, left_batch.size(), batch, index);
    product.right.data =
        elements_of<T>(right) + batch_offset(right, right_batch.size(), batch, index);
    product.result.data = elements_of<T>(result) + index * area;
    noted_gemm(product);
  }
  return result;
}

template <class T>
RL_INLINE Tensor multiply_as(const Tensor& left, const Tensor& right, const char* name) {
  if (left.dim() > 2 || right.dim() > 2) return multiply_batches<T>(left, right, name);
  Product<T> product = last_matrices<T>(left, right);
  const int64_t shape[] = {product.rows, product.columns};
  Tensor result = allocate({shape + (left.dim() == 1), left.dim() + right.dim() - 2}, left.dtype());
  product.result = {elements_of<T>(result), product.columns};
  noted_gemm(product);
  return result;
}

RL_COLD Tensor multiply_without_data(const Tensor& left, const Tensor& right, const char* name) {
  if (!left.is_meta()) fail_mixed_devices(name);
  const ScalarType dtype = left.dtype();
  if (!(type_set(dtype) & (kProductTypes | kHalfTypes | kIntegerTypes)))
    fail_unsupported_dtype(name, dtype);
  const Dims batch = broadcast_shapes(leading_sizes(left), leading_sizes(right), name);
  return allocate(product_shape(batch, left, right), dtype, kMeta);
}

// The product of factors that have been checked, unknown to autograd.
Tensor multiply(const Tensor& left, const Tensor& right, const char* name) {
  if (RL_UNLIKELY(left.is_meta() || right.is_meta()))
    return multiply_without_data(left, right, name);
  const ScalarType dtype = left.dtype();
  if (RL_UNLIKELY(type_set(dtype) & (kHalfTypes | kIntegerTypes) & ~kProductTypes)) {
    return to(is_integral(dtype) ? multiply(to(left, kLong), to(right, kLong), name)
                                 : multiply_in_float(left, right),
              dtype);
  }
  return dispatch<kProductTypes>(dtype, name,
                                 [&]<class T>() { return multiply_as<T>(left, right, name); });
}

RL_INLINE void check_factors(const Tensor& left, const Tensor& right, const char* name) {
  RL_CHECK(left.dim() > 0 && right.dim() > 0, name,
           ": both arguments need to be at least 1D, but they are ", left.dim(), "D and ",
           right.dim(), "D");
  RL_CHECK(left.sizes().back() == right.sizes()[right.dim() > 1 ? right.dim() - 2 : 0], name,
           ": shapes cannot be multiplied (", left.sizes(), " and ", right.sizes(), ")");
  RL_CHECK(left.dtype() == right.dtype(), name, ": expected both operands to have the same dtype",
           ", but got ", left.dtype(), " and ", right.dtype());
}

void check_ranks(const Tensor& left, int64_t left_rank, const Tensor& right, int64_t right_rank,
                 const char* name) {
  RL_CHECK(left.dim() == left_rank && right.dim() == right_rank, name, ": expected a ", left_rank,
           "D and a ", right_rank, "D tensor, but got shapes ", left.sizes(), " and ",
           right.sizes());
}

void check_batches(const Tensor& left, const Tensor& right, const char* name) {
  check_ranks(left, 3, right, 3, name);
  RL_CHECK(left.size(0) == right.size(0), name, ": the batches have different lengths, in shapes ",
           left.sizes(), " and ", right.sizes());
}

Tensor stacked_rows(const Tensor& matrices) {
  return reshape(matrices, {product(leading_sizes(matrices, 1)), matrices.size(-1)});
}

// The factors are the node's first two inputs, and each is saved in the slot of its own number.
void set_factor_gradients(Backward& backward, Tensor grad, int64_t left_rank, int64_t right_rank) {
  if (right_rank == 1) grad = unsqueeze(grad, -1);
  if (left_rank == 1) grad = unsqueeze(grad, -2);
  if (backward.needs(0)) {
    const Tensor right = conj_physical(backward.saved(1));
    Tensor result = matmul(grad, right.dim() == 1 ? unsqueeze(right, 0) : transpose(right, -1, -2));
    backward.set(0, left_rank == 1 ? select(result, -2, 0) : std::move(result));
  }
  if (backward.needs(1)) {
    Tensor left = conj_physical(backward.saved(0));
    if (left.dim() == 1) left = unsqueeze(left, 0);
    // A factor shared by the whole batch gets one long product, not a sum of many.
    if (left_rank > 2 && right_rank <= 2) {
      left = stacked_rows(left);
      grad = reshape(grad, backward.with_batch({left.size(0), grad.size(-1)}));
    }
    // So does a batch of vectors.
    if (backward.is_batched() && right_rank == 1)
      return backward.set(1, matmul(select(grad, -1, 0), left));
    Tensor result = matmul(transpose(left, -1, -2), grad);
    backward.set(1, right_rank == 1 ? select(result, -1, 0) : std::move(result));
  }
}

void save_factors(Recording& node, const Tensor& left, const Tensor& right) {
  node.take_batches();
  if (node.needs(1)) node.save(0, left);
  if (node.needs(0)) node.save(1, right);
}

RL_NOINLINE Tensor record_product(const Tensor& left, const Tensor& right, const char* name) {
  const int64_t left_rank = left.dim(), right_rank = right.dim();
  const char* node_name = left_rank > 2 || right_rank > 2 ? "BmmBackward0"
                          : right_rank == 2               ? "MmBackward0"
                          : left_rank == 2                ? "MvBackward0"
                                                          : "DotBackward0";
  Recording node(node_name, left, right);
  save_factors(node, left, right);
  Tensor result = multiply(left, right, name);
  node.set_backward([left_rank, right_rank](Backward& backward) {
    set_factor_gradients(backward, backward.grad(), left_rank, right_rank);
  });
  node.attach(result);
  return result;
}

RL_INLINE Tensor checked_product(const Tensor& left, const Tensor& right, const char* name) {
  check_factors(left, right, name);
  return should_record(left, right) ? record_product(left, right, name)
                                    : multiply(left, right, name);
}

Tensor scaled(const Tensor& tensor, Scalar factor) {
  return factor.equals(1) ? tensor : mul(tensor, factor);
}

// A coefficient as a number of the operands' own category, so that it promotes nothing.
Scalar coefficient(Scalar value, ScalarType dtype) {
  if (is_complex(dtype)) return value.isComplex() ? value : Scalar(value.toDouble());
  return is_floating(dtype) ? Scalar(value.toDouble()) : Scalar(value.toLong());
}

Scalar conjugate_of(Scalar value) {
  const Complex<double> parts = value.toComplexDouble();
  return value.isComplex() ? Scalar(Complex<double>(parts.re, -parts.im)) : value;
}

Tensor sum_with_product(const Tensor& input, const Tensor& left, const Tensor& right, Scalar beta,
                        Scalar alpha, const char* name) {
  const bool is_half = is_half_precision(input.dtype());
  Tensor result = is_half ? multiply_in_float(left, right) : multiply(left, right, name);
  RL_CHECK(is_expandable_to(input.sizes(), result.sizes()), name, ": input of shape ",
           input.sizes(), " does not broadcast to the product's shape ", result.sizes());
  if (alpha.equals(0)) zero_(result);
  else if (!alpha.equals(1)) mul_(result, alpha);
  if (!beta.equals(0)) add_(result, scaled(is_half ? to(input, kFloat) : input, beta));
  return is_half ? to(result, input.dtype()) : result;
}

Tensor add_product(const Tensor& input, const Tensor& left, const Tensor& right, Scalar beta,
                   Scalar alpha, const char* name, const char* node_name) {
  check_factors(left, right, name);
  RL_CHECK(input.dtype() == left.dtype(), name, ": expected input to have the factors' dtype ",
           left.dtype(), ", but got ", input.dtype());
  beta = coefficient(beta, input.dtype());
  alpha = coefficient(alpha, input.dtype());
  if (!should_record(input, left, right)) {
    return sum_with_product(input, left, right, beta, alpha, name);
  }
  Recording node(node_name, left, right, input);
  save_factors(node, left, right);
  Tensor result = sum_with_product(input, left, right, beta, alpha, name);
  node.set_backward([beta, alpha, left_rank = left.dim(), right_rank = right.dim()](Backward& b) {
    set_factor_gradients(b, scaled(b.grad(), conjugate_of(alpha)), left_rank, right_rank);
    if (b.needs(2)) b.set(2, scaled(b.grad(), conjugate_of(beta)));
  });
  node.attach(result);
  return result;
}

}  // namespace

Tensor matmul(const Tensor& input, const Tensor& other) {
  return checked_product(input, other, "matmul");
}

Tensor mm(const Tensor& input, const Tensor& mat2) {
  check_ranks(input, 2, mat2, 2, "mm");
  return checked_product(input, mat2, "mm");
}

Tensor mv(const Tensor& input, const Tensor& vec) {
  check_ranks(input, 2, vec, 1, "mv");
  return checked_product(input, vec, "mv");
}

Tensor bmm(const Tensor& input, const Tensor& mat2) {
  check_batches(input, mat2, "bmm");
  return checked_product(input, mat2, "bmm");
}

Tensor dot(const Tensor& input, const Tensor& tensor) {
  check_ranks(input, 1, tensor, 1, "dot");
  return checked_product(input, tensor, "dot");
}

Tensor vdot(const Tensor& input, const Tensor& other) {
  check_ranks(input, 1, other, 1, "vdot");
  return checked_product(conj_physical(input), other, "vdot");
}

Tensor outer(const Tensor& input, const Tensor& vec2) {
  check_ranks(input, 1, vec2, 1, "outer");
  return mul(unsqueeze(input, 1), vec2);
}

Tensor addmm(const Tensor& input, const Tensor& mat1, const Tensor& mat2, Scalar beta,
             Scalar alpha) {
  check_ranks(mat1, 2, mat2, 2, "addmm");
  return add_product(input, mat1, mat2, beta, alpha, "addmm", "AddmmBackward0");
}

Tensor addmv(const Tensor& input, const Tensor& mat, const Tensor& vec, Scalar beta, Scalar alpha) {
  check_ranks(mat, 2, vec, 1, "addmv");
  return add_product(input, mat, vec, beta, alpha, "addmv", "AddmvBackward0");
}

Tensor baddbmm(const Tensor& input, const Tensor& batch1, const Tensor& batch2, Scalar beta,
               Scalar alpha) {
  check_batches(batch1, batch2, "baddbmm");
  return add_product(input, batch1, batch2, beta, alpha, "baddbmm", "BaddbmmBackward0");
}

Tensor addbmm(const Tensor& input, const Tensor& batch1, const Tensor& batch2, Scalar beta,
              Scalar alpha) {
  check_batches(batch1, batch2, "addbmm");
  check_factors(batch1, batch2, "addbmm");
  return add_product(input, flatten(transpose(batch1, 0, 1), 1), flatten(batch2, 0, 1), beta, alpha,
                     "addbmm", "AddbmmBackward0");
}

const Tensor& addbmm_(const Tensor& input, const Tensor& batch1, const Tensor& batch2, Scalar beta,
                      Scalar alpha) {
  const Tensor result = addbmm(input, batch1, batch2, beta, alpha);
  return result.sizes() == input.sizes() ? deliver_in_place(result, input, "addbmm_")
                                         : deliver(result, input, "addbmm_");
}

}  // namespace rushlight

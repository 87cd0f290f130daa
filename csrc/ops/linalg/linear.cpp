// The fully connected layer, as one node.
#include "autograd/record.h"
#include "core/dispatch.h"
#include "core/empty.h"
#include "core/geometry.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/copies.h"
#include "generated/ops/products.h"
#include "generated/ops/views.h"
#include "ops/linalg/half_products.h"
#include "ops/linalg/matrices.h"
#include "ops/linalg/noted_products.h"

namespace rushlight {
namespace {

// A tensor as one matrix, with all dimensions but the last as rows. It copies if it has to.
template <class T>
class Rows {
 public:
  RL_INLINE explicit Rows(const Tensor& tensor) : count(product(leading_sizes(tensor, 1))) {
    matrix = {elements_of<T>(tensor), tensor.sizes().back(), 1};
    if (tensor.is_contiguous()) return;
    if (int64_t step; find_single_step(tensor, tensor.dim() - 1, step)) {
      matrix = {matrix.data, step, tensor.strides().back()};
    } else {
      copy_ = contiguous(tensor);
      matrix.data = elements_of<T>(copy_);
    }
  }

  const int64_t count;
  Matrix<const T> matrix;

 private:
  Tensor copy_;
};

// `input @ weight`, or with the weight transposed, plus a contiguous bias.
template <class T>
RL_INLINE Tensor apply_weight(const Tensor& input, const Tensor& weight, bool transposed,
                              const Tensor& bias) {
  const Rows<T> rows(input);
  const int64_t columns = weight.sizes()[!transposed];
  Dims shape(input.sizes());
  shape.back() = columns;
  Tensor result = allocate(shape, input.dtype());
  noted_gemm<T>(
      {rows.count,
       columns,
       input.sizes().back(),
       rows.matrix,
       {elements_of<T>(weight), weight.strides()[transposed], weight.strides()[!transposed]},
       {elements_of<T>(result), columns},
       {bias.defined() ? elements_of<T>(bias) : nullptr}});
  return result;
}

RL_COLD Tensor forward_on_meta(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  if (!input.is_meta() || (bias.defined() && !bias.is_meta())) fail_mixed_devices("linear");
  return matmul(input, t(weight));
}

Tensor forward(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  if (RL_UNLIKELY(input.is_meta() || weight.is_meta())) return forward_on_meta(input, weight, bias);
  if (input.dtype() == kFloat) return apply_weight<float>(input, weight, true, bias);
  if (input.dtype() == kDouble) return apply_weight<double>(input, weight, true, bias);
  return to(multiply_in_float(input, t(weight), bias), input.dtype());
}

template <class T>
void fused_backward(Backward& backward) {
  const Tensor& grad = backward.grad();
  const int64_t outputs = grad.sizes().back();
  if (backward.needs(0)) backward.set(0, apply_weight<T>(grad, backward.saved(1), false, Tensor()));
  if (!backward.needs(1) && !backward.needs(2)) return;
  const Rows<T> slopes(grad);
  if (backward.needs(1)) {
    const Tensor input = backward.saved(0);
    const int64_t inputs = input.sizes().back();
    Tensor result = allocate({outputs, inputs}, grad.dtype());
    noted_gemm<T>({outputs,
                   inputs,
                   slopes.count,
                   slopes.matrix.transposed(),
                   Rows<T>(input).matrix,
                   {elements_of<T>(result), inputs}});
    backward.set(1, std::move(result));
  }
  if (backward.needs(2)) {
    Tensor result = allocate(outputs, grad.dtype());
    noted_gemm<T>({1,
                   outputs,
                   slopes.count,
                   {&kSummingOne<T>, 0, 0},
                   slopes.matrix,
                   {elements_of<T>(result)}});
    backward.set(2, std::move(result));
  }
}

Tensor as_matrix(const Tensor& tensor) {
  if (tensor.dim() == 2) return tensor;
  return reshape(tensor, {product(leading_sizes(tensor, 1)), tensor.size(-1)});
}

void linear_backward(Backward& backward) {
  const Tensor& grad = backward.grad();
  if (!backward.creates_graph() && !backward.is_batched() && !grad.is_meta() &&
      !is_half_precision(grad.dtype())) {
    return grad.dtype() == kFloat ? fused_backward<float>(backward)
                                  : fused_backward<double>(backward);
  }
  if (backward.needs(0)) backward.set(0, matmul(grad, backward.saved(1)));
  if (backward.needs(1)) {
    const Tensor rows = as_matrix(backward.saved(0));
    const Tensor slopes = reshape(grad, backward.with_batch({rows.size(0), grad.size(-1)}));
    backward.set(1, matmul(transpose(slopes, -1, -2), rows));
  }
  if (backward.needs(2)) backward.set(2, grad);
}

RL_NOINLINE Tensor general_linear(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  RL_CHECK(input.dim() > 0 && (weight.dim() == 1 || weight.dim() == 2) &&
               input.size(-1) == weight.size(-1),
           "linear: input and weight shapes cannot be multiplied (", input.sizes(),
           " and the transpose of ", weight.sizes(), ")");
  const ScalarType dtype = input.dtype(), bias_type = bias.defined() ? bias.dtype() : dtype;
  RL_CHECK(weight.dtype() == dtype && bias_type == dtype,
           "linear: input, weight and bias must have the same dtype, but got ", dtype, ", ",
           weight.dtype(), " and ", bias_type);
  if (is_half_precision(dtype)) {
    const Tensor wide_bias = bias.defined() ? to(bias, kFloat) : bias;
    return to(linear(to(input, kFloat), to(weight, kFloat), wide_bias), dtype);
  }
  const Tensor result = matmul(input, t(weight));
  if (!bias.defined()) return result;
  RL_CHECK(is_expandable_to(bias.sizes(), result.sizes()), "linear: bias of shape ", bias.sizes(),
           " does not broadcast to the result's shape ", result.sizes());
  return add(result, bias);
}

}  // namespace

Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  const ScalarType dtype = input.dtype();
  const bool is_usual = type_set(dtype) & (kFloatTypes | kHalfTypes) && weight.dtype() == dtype &&
                        weight.dim() == 2 && input.dim() > 0 &&
                        input.sizes().back() == weight.sizes()[1] &&
                        (!bias.defined() || (bias.dtype() == dtype && bias.is_contiguous() &&
                                             bias.sizes() == weight.sizes().slice(0, 1)));
  if (RL_UNLIKELY(!is_usual)) return general_linear(input, weight, bias);
  if (!should_record(input, weight, bias)) return forward(input, weight, bias);
  Recording node(bias.defined() ? "AddmmBackward0" : "MmBackward0", input, weight, bias);
  node.take_batches();
  if (node.needs(1)) node.save(0, input);
  if (node.needs(0)) node.save(1, weight);
  Tensor result = forward(input, weight, bias);
  node.set_backward([](Backward& backward) { linear_backward(backward); });
  node.attach(result);
  return result;
}

}  // namespace rushlight

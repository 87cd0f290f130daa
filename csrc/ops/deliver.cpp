#include "ops/deliver.h"

#include <string>

#include "autograd/record.h"
#include "core/empty.h"
#include "core/geometry.h"
#include "generated/ops/copies.h"
#include "generated/ops/delivery.h"

namespace rushlight {

void check_cast(const Tensor& result, const Tensor& target, const char* operation) {
  RL_CHECK(can_cast(result.dtype(), target.dtype()), operation, ": result type ", result.dtype(),
           " can't be cast to the desired output type ", target.dtype());
}

void check_out_dtype(const Tensor& out, ScalarType dtype, const char* operation) {
  RL_CHECK(!out.defined() || out.dtype() == dtype, operation, ": out must have dtype ", dtype,
           ", not ", out.dtype());
}

void check_options_suit(const Tensor& out, TensorOptions options, const char* operation) {
  check_out_dtype(out, options.dtype_opt().value_or(out.dtype()), operation);
  RL_CHECK(options.device_opt().value_or(out.device()) == out.device(), operation,
           ": the device that was asked for is not that of out");
  RL_CHECK(!options.has_memory_format(), operation,
           ": out has a layout of its own, so memory_format cannot be given with it");
  RL_CHECK(!options.requires_grad_opt().value_or(false) || is_differentiable(out.dtype()),
           operation, ": only floating point and complex tensors can require gradients, not ",
           out.dtype());
}

void warn_if_resized(const Tensor& out, IntArrayRef sizes, const char* operation) {
  if (RL_LIKELY(out.numel() == 0 || out.sizes() == sizes)) return;
  warn({"An output with one or more elements was resized: ", operation, " gives shape ", sizes,
        ", and out has ", out.sizes(), ". To reuse a tensor, call resize_(0) on it first."});
}

const Tensor& deliver(const Tensor& result, const Tensor& out, const char* operation) {
  check_out(out, result.requires_grad(), operation);
  check_cast(result, out, operation);
  check_no_internal_overlap(out, operation);
  warn_if_resized(out, result.sizes(), operation);
  if (out.sizes() != result.sizes()) {
    resize_strided(out, result.sizes(), dense_strides_like(result.sizes(), result.strides()));
  }
  return copy_(out, result);
}

const Tensor& fill_out(const Tensor& out, IntArrayRef sizes, TensorOptions options,
                       const char* operation, function_ref<void()> fill) {
  check_options_suit(out, options, operation);
  check_out(out, false, operation);
  check_no_internal_overlap(out, operation);
  finish_factory(out, options.requires_grad(false));
  if (out.sizes() != sizes) {
    checked_numel(sizes);
    resize_strided(out, sizes, contiguous_strides(sizes));
  }
  overwrite(out, operation, fill);
  const bool requires_grad = options.requires_grad_opt().value_or(out.requires_grad());
  if (requires_grad != out.requires_grad()) out.set_requires_grad(requires_grad);
  return out;
}

Tensor preserved(const Tensor& input, bool is_recorded) {
  return is_recorded ? clone(input) : input;
}

const Tensor& deliver_in_place(const Tensor& result, const Tensor& input, const char* operation) {
  check_cast(result, input, operation);
  RL_CHECK(result.sizes() == input.sizes(), operation, ": output with shape ", input.sizes(),
           " doesn't match the result's shape ", result.sizes());
  return copy_(input, result);
}

Tensor deliver_to_input(const Tensor& result, const Tensor& input, std::string_view operation) {
  return deliver_in_place(result, input, std::string(operation).c_str());
}

bool shares_elements(const Tensor& input, const Tensor& other) {
  const Overlap shared = overlap(input, other);
  return shared == Overlap::Full || shared == Overlap::Partial;
}

}  // namespace rushlight

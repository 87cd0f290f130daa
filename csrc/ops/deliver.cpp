#include "ops/deliver.h"

#include <string>

#include "autograd/record.h"
#include "core/empty.h"
#include "core/geometry.h"
#include "generated/ops/copies.h"
#include "generated/ops/delivery.h"

namespace rushlight {
namespace {

void check_cast(const Tensor& result, const Tensor& target, const char* operation) {
  RL_CHECK(can_cast(result.dtype(), target.dtype()), operation, ": result type ", result.dtype(),
           " can't be cast to the desired output type ", target.dtype());
}

}  // namespace

const Tensor& deliver(const Tensor& result, const Tensor& out, const char* operation) {
  check_out(out, result.requires_grad(), operation);
  check_cast(result, out, operation);
  check_no_internal_overlap(out, operation);
  if (out.sizes() != result.sizes()) {
    resize_strided(out, result.sizes(), dense_strides_like(result.sizes(), result.strides()));
  }
  return copy_(out, result);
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

Tensor deliver_to_out(const Tensor& result, const Tensor& out, std::string_view operation) {
  return deliver(result, out, std::string(operation).c_str());
}

Tensor deliver_to_input(const Tensor& result, const Tensor& input, std::string_view operation) {
  return deliver_in_place(result, input, std::string(operation).c_str());
}

}  // namespace rushlight

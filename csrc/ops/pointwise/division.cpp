#include "generated/ops/division.h"

#include <cmath>

#include "autograd/record.h"
#include "core/promotion.h"
#include "generated/ops/arithmetic.h"
#include "ops/deliver.h"

namespace rushlight {
namespace {

Tensor deliver_to(Destination destination, const Tensor& result, const char* operation) {
  if (!destination.tensor) return result;
  return destination.in_place ? deliver_in_place(result, *destination.tensor, operation)
                              : deliver(result, *destination.tensor, operation);
}

Tensor divide(const PointwiseOp& op, Operand input, Operand other, Destination destination) {
  if (!destination.tensor) return pointwise(op, input, other);
  if (input.category() > Category::Integer || other.category() > Category::Integer ||
      destination.reports)
    return pointwise_to(destination, op, input, other);
  // A zero among integer divisors raises, which must not leave the destination half written.
  return deliver_to(destination, pointwise(op, input, other), op.name);
}

}  // namespace

Tensor native::div(Operand input, Operand other, std::optional<std::string_view> rounding_mode,
                   Destination destination) {
  if (!rounding_mode) {
    return destination.tensor ? pointwise_to(destination, pointwise_ops::true_divide, input, other)
                              : rushlight::true_divide(input, other);
  }
  if (*rounding_mode == "floor") return native::floor_divide(input, other, destination);
  RL_CHECK(*rounding_mode == "trunc",
           "div expected rounding_mode to be one of None, 'trunc', or 'floor' but found '",
           *rounding_mode, "'");
  if (other.is_tensor() && other.tensor().numel() != 1 &&
      is_half_precision(result_type(input, other))) {
    if (destination.reports) return {};
    const Tensor kept =
        destination.in_place ? preserved(input.tensor(), should_record(input, other)) : Tensor();
    const Operand dividend = kept.defined() ? kept : input;
    // PyTorch rounds such a quotient to half precision before it drops the fraction.
    return deliver_to(destination, rushlight::trunc(true_divide(dividend, other)), "div");
  }
  return divide(pointwise_ops::truncated_quotient, input, other, destination);
}

Tensor native::floor_divide(Operand input, Operand other, Destination destination) {
  return divide(pointwise_ops::floored_quotient, input, other, destination);
}

Tensor native::remainder(Operand input, Operand other, Destination destination) {
  return divide(pointwise_ops::floored_remainder, input, other, destination);
}

Tensor native::fmod(const Tensor& input, Operand other, Destination destination) {
  return divide(pointwise_ops::truncated_remainder, input, other, destination);
}

Tensor native::round_to_decimals(const Tensor& input, int64_t decimals, Destination destination) {
  if (decimals == 0) return pointwise_to(destination, pointwise_ops::round, input);
  // Negative powers of ten are inexact, so the positive one divides instead.
  const double scale = std::pow(10.0, std::fabs(static_cast<double>(decimals)));
  return pointwise_to(destination, pointwise_ops::round_scaled, input, decimals > 0 ? scale : 1.0,
                      decimals > 0 ? 1.0 : scale);
}

}  // namespace rushlight

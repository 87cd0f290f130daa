#include "generated/ops/powers.h"

#include "core/promotion.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/copies.h"

namespace rushlight {
namespace {

// The kernel for this one exponent, if there is one.
const PointwiseOp* fixed_power(double exponent) {
  if (exponent == 2) return &pointwise_ops::squared;
  if (exponent == 3) return &pointwise_ops::cubed;
  if (exponent == 4) return &pointwise_ops::fourth_power;
  if (exponent == 0.5) return &pointwise_ops::half_power;
  if (exponent == -0.5) return &pointwise_ops::inverse_half_power;
  if (exponent == -1) return &pointwise_ops::inverse_power;
  return exponent == -2 ? &pointwise_ops::inverse_square : nullptr;
}

RL_INLINE Tensor run_unary(const PointwiseOp& op, Operand input, Destination destination) {
  return destination.tensor ? pointwise(op, &input, destination) : pointwise(op, input);
}

}  // namespace

Tensor native::pow(Operand input, Operand exponent, Destination destination) {
  if (input.is_tensor() && !exponent.is_tensor()) {
    const Scalar number = exponent.scalar();
    if (input.category() >= Category::Floating) {
      if (const PointwiseOp* op = number.isComplex() ? nullptr : fixed_power(number.cast<double>()))
        return run_unary(*op, input, destination);
    } else if (number.isIntegral(true)) {
      RL_CHECK(number.cast<double>() >= 0,
               "pow: Integers to negative integer powers are not allowed, but got ", number);
      const ScalarType type = result_type(input, exponent);
      if (type == kBool)
        return pointwise_to(destination, pointwise_ops::bitwise_or, input, !number.toBool());
      number.check_fits(type);
    }
  } else if (!input.is_tensor() && exponent.is_tensor() && !exponent.tensor().is_contiguous()) {
    // The powers of a number are contiguous in PyTorch, so programs view them.
    return pointwise_to(destination, pointwise_ops::power, input, contiguous(exponent.tensor()));
  }
  return pointwise_to(destination, pointwise_ops::power, input, exponent);
}

Tensor native::square(const Tensor& input, Destination destination) {
  if (RL_UNLIKELY(input.dtype() == kBool)) return native::pow(input, 2, destination);
  return run_unary(pointwise_ops::squared, input, destination);
}

}  // namespace rushlight

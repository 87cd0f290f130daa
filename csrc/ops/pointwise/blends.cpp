#include "generated/ops/blends.h"

#include "generated/ops/arithmetic.h"

namespace rushlight {

Tensor native::lerp(const Tensor& input, const Tensor& end, Operand weight,
                    Destination destination) {
  RL_CHECK(end.dtype() == input.dtype(), "lerp: expected dtype ", input.dtype(),
           " for `end` but got dtype ", end.dtype());
  RL_CHECK(!weight.is_tensor() || weight.tensor().dim() == 0 || weight.impl()->dtype == end.dtype(),
           "lerp: expected dtype ", input.dtype(), " for `weight` but got dtype ",
           weight.impl()->dtype);
  RL_CHECK_AS(NotImplemented, weight.is_tensor() || !is_integral(input.dtype()),
              "lerp is not implemented for ", input.dtype());
  return pointwise_to(destination, pointwise_ops::interpolated, input, end, weight);
}

Tensor native::rsub(const Tensor& input, Operand other, std::optional<Scalar> alpha,
                    Destination destination) {
  return alpha ? pointwise_to(destination, pointwise_ops::sub_scaled, other, input, *alpha)
               : pointwise_to(destination, pointwise_ops::sub, other, input);
}

Tensor positive(const Tensor& input) {
  RL_CHECK(input.dtype() != kBool, "positive: the `+` operator on a bool tensor is not supported");
  return input;
}

}  // namespace rushlight

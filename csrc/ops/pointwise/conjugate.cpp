#include "generated/ops/arithmetic.h"
#include "ops/deliver.h"

namespace rushlight {

Tensor native::conj_physical(const Tensor& input, Destination destination) {
  if (input.is_complex()) return pointwise_to(destination, pointwise_ops::conjugated, input);
  return destination.tensor && !destination.in_place && !destination.reports
             ? deliver(input, *destination.tensor, "conj_physical")
             : input;
}

}  // namespace rushlight

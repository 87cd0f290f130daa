#include "generated/ops/activations.h"

#include "generated/ops/copies.h"

namespace rushlight {

Tensor native::gelu(const Tensor& input, std::string_view approximate, Destination destination) {
  const bool is_exact = approximate == "none";
  RL_CHECK(is_exact || approximate == "tanh",
           "gelu: approximate argument must be either none or tanh, but got '", approximate, "'");
  return pointwise_to(destination,
                      is_exact ? pointwise_ops::exact_gelu : pointwise_ops::estimated_gelu, input);
}

Tensor native::log_sigmoid(const Tensor& input, Destination destination) {
  // PyTorch's result is contiguous, so programs view it.
  if (RL_UNLIKELY(!input.is_contiguous())) return log_sigmoid(contiguous(input), destination);
  return pointwise_to(destination, pointwise_ops::log_of_sigmoid, input);
}

}  // namespace rushlight

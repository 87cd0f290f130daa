#include "generated/ops/activations.h"

namespace rushlight {

Tensor native::gelu(const Tensor& input, std::string_view approximate, Destination destination) {
  const bool is_exact = approximate == "none";
  RL_CHECK(is_exact || approximate == "tanh",
           "gelu: approximate argument must be either none or tanh, but got '", approximate, "'");
  return pointwise_to(destination,
                      is_exact ? pointwise_ops::exact_gelu : pointwise_ops::estimated_gelu, input);
}

}  // namespace rushlight

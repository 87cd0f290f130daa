// Whether two tensors are equal, or nearly so.
#include <cstring>

#include "generated/ops/comparisons.h"
#include "generated/ops/predicates.h"

namespace rushlight {
namespace {

// A new pointwise result is dense, whatever the order of its dimensions.
bool holds_everywhere(const Tensor& result) {
  return result.numel() == 0 || !std::memchr(result.bytes(), 0, result.numel());
}

}  // namespace

Tensor isclose(const Tensor& input, const Tensor& other, double rtol, double atol, bool equal_nan) {
  RL_CHECK(input.dtype() == other.dtype(), "isclose: ", input.dtype(), " did not match ",
           other.dtype());
  RL_CHECK(rtol >= 0, "isclose: rtol must be greater than or equal to zero, but got ", rtol);
  RL_CHECK(atol >= 0, "isclose: atol must be greater than or equal to zero, but got ", atol);
  return within_tolerance(input, other, rtol, atol, equal_nan);
}

bool allclose(const Tensor& input, const Tensor& other, double rtol, double atol, bool equal_nan) {
  return holds_everywhere(isclose(input, other, rtol, atol, equal_nan));
}

bool equal(const Tensor& input, const Tensor& other) {
  return input.sizes() == other.sizes() && holds_everywhere(eq(input, other));
}

}  // namespace rushlight

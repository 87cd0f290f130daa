// Whether two tensors are equal, or nearly so.
#include <cstring>

#include "core/empty.h"
#include "generated/ops/comparisons.h"
#include "generated/ops/predicates.h"

namespace rushlight {
namespace {

// A new pointwise result is dense, whatever the order of its dimensions.
bool holds_everywhere(const Tensor& result) {
  return result.numel() == 0 || !std::memchr(result.bytes(), 0, result.numel());
}

// Large tensors that differ tend to do so at once, so a corner of this size is compared first.
constexpr int64_t kCornerElements = 64;

Tensor corner_of(const Tensor& input) {
  Dims sizes(input.sizes());
  for (int64_t d = sizes.size() - 1, room = kCornerElements; d >= 0; room /= sizes[d--]) {
    if (sizes[d] > room) sizes[d] = room;
  }
  return alias(input, sizes, input.strides(), input.impl()->byte_offset);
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
  RL_CHECK(!input.is_meta() && !other.is_meta(), "allclose needs data, and a meta tensor has none");
  return holds_everywhere(isclose(input, other, rtol, atol, equal_nan));
}

bool equal(const Tensor& input, const Tensor& other) {
  if (input.sizes() != other.sizes()) return false;
  if (input.numel() > 64 * kCornerElements && !equal(corner_of(input), corner_of(other)))
    return false;
  return holds_everywhere(eq(input, other));
}

}  // namespace rushlight

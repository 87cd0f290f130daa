#include "autograd/record.h"
#include "core/empty.h"
#include "core/parallel.h"
#include "generated/ops/elementary.h"
#include "generated/ops/views.h"

namespace rushlight {

Tensor native::sgn(const Tensor& input, Destination destination) {
  if (RL_LIKELY(input.numel() < kGrainSize) || input.is_complex() || input.is_meta() ||
      destination.tensor || !should_record(input)) {
    return pointwise_to(destination, pointwise_ops::direction, input);
  }
  // The slope is zero everywhere. As in PyTorch, a large gradient is not written out.
  Recording node("SgnBackward0", input);
  Tensor result = pointwise_to(destination, pointwise_ops::direction, input);
  node.set_backward([](Backward& backward) {
    backward.set(0, expand(allocate_scalar(0, backward.grad().dtype()), backward.grad().sizes()));
  });
  node.attach(result);
  return result;
}

}  // namespace rushlight

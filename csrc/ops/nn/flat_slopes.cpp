#include "ops/nn/flat_slopes.h"

#include "autograd/record.h"
#include "core/empty.h"
#include "generated/ops/assembling.h"
#include "generated/ops/factories.h"

namespace rushlight {

Tensor tied_to_input(const Backward& backward, Tensor gradient) {
  if (!backward.creates_graph()) return gradient;
  Recording node("TiedToBackward0", gradient);
  node.node().edges.push_back(backward.node().edges[0]);
  node.set_backward([](Backward& second) {
    if (second.needs(0)) second.set(0, second.grad());
    if (second.needs(1)) second.set(1, zeros_like(second.grad()));
  });
  node.attach(gradient);
  return gradient;
}

Tensor with_tied_gradient(const Tensor& input) {
  if (!should_record(input)) return input;
  Tensor result = alias(input);
  mark_view(result, input);
  Recording node("AliasBackward0", input);
  node.set_backward(
      [](Backward& backward) { backward.set(0, tied_to_input(backward, backward.grad())); });
  node.attach_view(result);
  return result;
}

}  // namespace rushlight

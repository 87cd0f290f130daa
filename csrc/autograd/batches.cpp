#include "autograd/batches.h"

#include <algorithm>

#include "autograd/accumulate.h"
#include "core/callback.h"
#include "generated/ops/factories.h"
#include "generated/ops/joining.h"
#include "generated/ops/views.h"

namespace rushlight {

Tensor conform_batch(Tensor gradient, const OutputInfo& expected, int64_t size,
                     const char* source) {
  if (size < 0) return conform_gradient(std::move(gradient), expected, source);
  const int64_t broadcast = gradient.dim() - 1 - expected.sizes.size();
  RL_CHECK(broadcast >= 0 && gradient.sizes()[0] == size, source,
           " returned an invalid gradient: got shape ", gradient.sizes(), " for a batch of ", size,
           " of shape ", expected.sizes);
  if (broadcast == 0 && gradient.sizes().slice(1) == expected.sizes &&
      gradient.dtype() == expected.dtype && !expected.is_meta &&
      !gradient.has(TensorImpl::kSpecial)) {
    return gradient;
  }
  OutputInfo padded{Dims(1 + broadcast, 1), expected.dtype, expected.is_meta};
  padded.sizes[0] = size;
  padded.sizes.append(expected.sizes);
  gradient = conform_gradient(std::move(gradient), padded, source);
  for (int64_t d = 0; d < broadcast; ++d) gradient = select(gradient, 1, 0);
  return gradient;
}

void apply_derivative(Node& node, Backward& backward) {
  if (!backward.is_batched() || node.flags & Node::kTakesBatches)
    return node.apply(node.closure, backward);
  const int64_t size = backward.batch_size(), inputs = node.edges.size();
  SmallVector<TensorVector, 2> given(node.outputs.size()), found(inputs);
  for (int64_t i = 0; i < given.size(); ++i) {
    const Tensor& grad = backward.grad(i);
    // An empty batch has no gradient to run on, but its results have shapes.
    if (grad.defined())
      given[i] = size ? unbind(grad) : TensorVector{zeros(node.outputs[i].sizes, grad.options())};
  }
  for (int64_t n = 0; n < std::max<int64_t>(size, 1); ++n) {
    TensorVector grads, results(inputs);
    for (TensorVector& each : given) grads.push_back(each.empty() ? Tensor() : std::move(each[n]));
    Backward one = backward.redirected(grads.data(), results.data());
    node.apply(node.closure, one);
    for (int64_t i = 0; i < inputs; ++i) {
      if (!backward.needs(i) || (!results[i].defined() && found[i].empty())) continue;
      const OutputInfo& input = backward.input(i);
      const auto nothing = [&] {
        return zeros(input.sizes, TensorOptions(input.dtype).device(input.is_meta ? kMeta : kCPU));
      };
      while (found[i].size() < n) found[i].push_back(nothing());
      found[i].push_back(results[i].defined() ? conform_gradient(results[i], input, node.name)
                                              : nothing());
    }
  }
  for (int64_t i = 0; i < inputs; ++i) {
    if (!found[i].empty())
      backward.set(i, size ? stack(found[i]) : narrow(stack(found[i]), 0, 0, 0));
  }
}

Object call_over_batch(int64_t size, PyObject* function, PyObject* arguments) {
  if (size < 0) return Object::checked(PyObject_Call(function, arguments, nullptr));
  static Callback over_batch("call_over_batch");
  return call(over_batch.get(), Object::checked(PyLong_FromLongLong(size)).get(), function,
              arguments);
}

}  // namespace rushlight

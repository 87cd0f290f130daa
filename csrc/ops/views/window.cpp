#include "ops/views/window.h"

#include "autograd/record.h"
#include "core/dispatch.h"
#include "core/empty.h"
#include "core/geometry.h"
#include "core/tensor_iterator.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/copies.h"
#include "generated/ops/factories.h"
#include "generated/ops/views.h"
#include "ops/views/views.h"

namespace rushlight {
namespace {

void add_serially(const Tensor& total, const Tensor& values) {
  const TensorIterator iterator = TensorIteratorConfig("as_strided")
                                      .set_check_mem_overlap(false)
                                      .resize_outputs(false)
                                      .add_output(total)
                                      .add_input(values)
                                      .build();
  dispatch<kHalfTypes | kFloatTypes | kComplexTypes>(total.dtype(), "as_strided", [&]<class T>() {
    iterator.serial_for_each([](char** data, const int64_t* strides, int64_t count) {
      for (int64_t i = 0; i < count; ++i) {
        T& sum = *reinterpret_cast<T*>(data[0] + i * strides[0]);
        sum = sum + *reinterpret_cast<const T*>(data[1] + i * strides[1]);
      }
    });
  });
}

}  // namespace

Window Window::as_real() const {
  Window parts = *this;
  for (int64_t& stride : parts.strides) stride = without_overflow(2 * stride);
  parts.sizes.push_back(2);
  parts.strides.push_back(1);
  parts.offset *= 2;
  return parts;
}

bool Window::may_overlap() const {
  // No overlap is possible if each stride steps past all that the smaller ones reach.
  for (int64_t d = 0; d < sizes.size(); ++d) {
    int64_t reach = 0;
    for (int64_t other = 0; other < sizes.size(); ++other) {
      if (other != d && strides[other] <= strides[d]) reach += (sizes[other] - 1) * strides[other];
    }
    if (sizes[d] > 1 && strides[d] <= reach) return true;
  }
  return false;
}

Extent::Extent(const Window& a, const Window& b) {
  for (const Window* window : {&a, &b}) {
    const int64_t end = window->offset + checked_span(window->sizes, window->strides);
    if (window->offset < begin_) begin_ = window->offset;
    if (end > end_) end_ = end;
  }
}

Tensor Extent::read(const Tensor& memory, const Window& window) const {
  return as_strided(memory, window.sizes, window.strides,
                    memory.storage_offset() + window.offset - begin_);
}

Tensor Extent::embed(const Tensor& values, const Window& window) const {
  if (should_record(values)) {
    Recording node("AsStridedScatterBackward0", values);
    Tensor memory = embed(values, window);
    node.set_backward([extent = *this, window](Backward& backward) {
      backward.set(0, extent.read(contiguous(backward.grad()), window));
    });
    node.attach(memory);
    return memory;
  }
  const Tensor memory = zeros({end_ - begin_}, values.options());
  if (window.may_overlap()) add_serially(read(memory, window), values);
  else copy_(read(memory, window), values);
  return memory;
}

Tensor as_strided_backward(const Tensor& grad, const Window& input, const Window& output) {
  const Extent extent(input, output);
  Tensor memory = extent.embed(grad, output);
  // Elements of the input that share a location share its gradient.
  if (input.may_overlap()) {
    const Tensor counts = extent.embed(ones(input.sizes, grad.options()), input);
    return true_divide(extent.read(memory, input), extent.read(counts, input));
  }
  return extent.read(memory, input);
}

}  // namespace rushlight

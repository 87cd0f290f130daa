// The derivative of any view, in terms of where it lies in its storage.
#pragma once

#include "core/tensor.h"

namespace rushlight {

// A tensor's geometry, in elements.
struct Window {
  Dims sizes, strides;
  int64_t offset;

  explicit Window(const Tensor& tensor)
      : sizes(tensor.sizes()), strides(tensor.strides()), offset(tensor.storage_offset()) {}

  // The same complex elements, counted in real and imaginary parts.
  Window as_real() const;
  // False only if every element has a location of its own.
  bool may_overlap() const;
};

// The run of a storage that two windows cover. All of this is differentiable.
class Extent {
 public:
  Extent(const Window& a, const Window& b);

  // A flat tensor of the whole run: zeros, with `values` added where the window puts them.
  Tensor embed(const Tensor& values, const Window& window) const;
  // The window on such a tensor.
  Tensor read(const Tensor& memory, const Window& window) const;

 private:
  int64_t begin_ = INT64_MAX, end_ = 0;
};

// The gradient of `input`, from that of another view `output` of the same storage.
Tensor as_strided_backward(const Tensor& grad, const Window& input, const Window& output);

}  // namespace rushlight

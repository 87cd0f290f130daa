// Views that pick out or reorder elements.
#include "ops/views/views.h"

#include "autograd/record.h"
#include "core/empty.h"
#include "core/geometry.h"
#include "generated/ops/copies.h"
#include "generated/ops/factories.h"
#include "generated/ops/views.h"
#include "ops/views/window.h"

namespace rushlight {
namespace {

int64_t* sizes_of(const Tensor& view) { return view.impl()->shape; }
int64_t* strides_of(const Tensor& view) { return view.impl()->shape + view.dim(); }

int64_t byte_offset_at(const Tensor& input, int64_t dim, int64_t index) {
  return without_overflow(input.impl()->byte_offset +
                          index * input.strides()[dim] * input.element_size());
}

}  // namespace

Tensor native::select(const Tensor& input, int64_t dim, int64_t index) {
  RL_CHECK_INDEX(input.dim() > 0, "select() cannot be applied to a 0-dim tensor");
  dim = wrap_dim(dim, input.dim());
  const int64_t size = input.sizes()[dim];
  RL_CHECK_INDEX(index >= -size && index < size, "index ", index,
                 " is out of bounds for dimension ", dim, " with size ", size);
  Tensor view = blank_alias(input, input.dim() - 1,
                            byte_offset_at(input, dim, index < 0 ? index + size : index));
  for (int64_t d = 0; d < view.dim(); ++d) {
    sizes_of(view)[d] = input.sizes()[d + (d >= dim)];
    strides_of(view)[d] = input.strides()[d + (d >= dim)];
  }
  measure(view.impl());
  return view;
}

Tensor native::slice(const Tensor& input, int64_t dim, int64_t start, int64_t end, int64_t step) {
  RL_CHECK_INDEX(input.dim() > 0, "slice() cannot be applied to a 0-dim tensor");
  RL_CHECK(step > 0, "slice step must be positive, not ", step);
  dim = wrap_dim(dim, input.dim());
  start = clamp_bound(start, input.sizes()[dim]);
  const int64_t length = clamp_bound(end, input.sizes()[dim]) - start;
  Tensor view = alias(input);
  view.impl()->byte_offset = byte_offset_at(input, dim, start);
  sizes_of(view)[dim] = length <= 0 ? 0 : step == 1 ? length : (length - 1) / step + 1;
  // A step that overflows selects at most one element, so its stride is never used.
  int64_t stride;
  if (!__builtin_mul_overflow(input.strides()[dim], step, &stride)) strides_of(view)[dim] = stride;
  measure(view.impl());
  return view;
}

Tensor narrow(const Tensor& input, int64_t dim, int64_t start, int64_t length) {
  RL_CHECK(input.dim() > 0, "narrow() cannot be applied to a 0-dim tensor");
  RL_CHECK(length >= 0, "narrow(): length must be non-negative, not ", length);
  const int64_t size = input.size(dim);
  RL_CHECK_INDEX(start >= -size && start <= size,
                 "narrow(): start out of range (expected to be in range of [", -size, ", ", size,
                 "], but got ", start, ")");
  if (start < 0) start += size;
  RL_CHECK(length <= size - start, "narrow(): start (", start, ") + length (", length,
           ") exceeds dimension size (", size, ")");
  return slice(input, dim, start, start + length);
}

Tensor narrow(const Tensor& input, int64_t dim, const Tensor& start, int64_t length) {
  RL_CHECK(start.dim() == 0 && category(start.dtype()) == Category::Integer,
           "narrow(): start must be an integer tensor without dimensions, not ", start.dtype(),
           " of shape ", start.sizes());
  return narrow(input, dim, Scalar::load(start.bytes(), start.dtype()).toLong(), length);
}

Tensor native::transpose(const Tensor& input, int64_t dim0, int64_t dim1) {
  dim0 = wrap_dim(dim0, input.dim());
  dim1 = wrap_dim(dim1, input.dim());
  Tensor view = alias(input);
  if (dim0 == dim1) return view;
  std::swap(sizes_of(view)[dim0], sizes_of(view)[dim1]);
  std::swap(strides_of(view)[dim0], strides_of(view)[dim1]);
  measure(view.impl());
  return view;
}

Tensor native::t(const Tensor& input) {
  RL_CHECK(input.dim() <= 2, "t() expects a tensor with <= 2 dimensions, but it has ", input.dim());
  if (input.dim() < 2) return alias(input);
  Tensor view = blank_alias(input, 2, input.impl()->byte_offset);
  const int64_t* from = input.impl()->shape;
  int64_t* to = view.impl()->shape;
  to[0] = from[1], to[1] = from[0], to[2] = from[3], to[3] = from[2];
  measure(view.impl());
  return view;
}

Tensor native::permute(const Tensor& input, IntArrayRef dims) {
  RL_CHECK(dims.size() == input.dim(), "permute: the tensor has ", input.dim(),
           " dimensions, but the ordering is ", dims);
  Tensor view = alias(input);
  uint64_t seen = 0;
  for (int64_t d = 0; d < dims.size(); ++d) {
    const int64_t from = wrap_dim(dims[d], input.dim());
    RL_CHECK(!(seen >> from & 1), "permute: duplicate dims are not allowed, but got ", dims);
    seen |= uint64_t{1} << from;
    sizes_of(view)[d] = input.sizes()[from];
    strides_of(view)[d] = input.strides()[from];
  }
  measure(view.impl());
  return view;
}

Tensor reverse_dims(const Tensor& input) {
  Dims order;
  for (int64_t d = input.dim() - 1; d >= 0; --d) order.push_back(d);
  return permute(input, order);
}

Tensor matrix_transpose(const Tensor& input) {
  RL_CHECK(input.dim() != 1, "mT needs a matrix or a batch of matrices, but got a 1-D tensor");
  return input.dim() == 0 ? input : transpose(input, -2, -1);
}

Tensor native::expand(const Tensor& input, IntArrayRef size,
                      bool /*implicit: only a hint to tracers*/) {
  const int64_t added = size.size() - input.dim();
  RL_CHECK(added >= 0, "expand: got ", size.size(), " sizes ", size, " for a tensor of shape ",
           input.sizes());
  Tensor view = blank_alias(input, size.size(), input.impl()->byte_offset);
  int64_t *sizes = sizes_of(view), *strides = strides_of(view);
  for (int64_t d = size.size() - 1; d >= 0; --d) {
    const bool is_new = d < added;
    const int64_t old_size = is_new ? 1 : input.sizes()[d - added];
    sizes[d] = size[d] == -1 && !is_new ? old_size : size[d];
    RL_CHECK(sizes[d] >= 0 && (sizes[d] == old_size || old_size == 1),
             "The expanded size of the tensor (", size[d], ") must match the existing size (",
             old_size, ") at non-singleton dimension ", d, ". Target sizes: ", size,
             ". Tensor sizes: ", input.sizes());
    if (sizes[d] != old_size || input.dim() == 0) strides[d] = 0;
    else
      strides[d] =
          is_new ? without_overflow(sizes[d + 1] * strides[d + 1]) : input.strides()[d - added];
  }
  int64_t bytes;
  RL_CHECK(!__builtin_mul_overflow(checked_numel(view.sizes()), input.element_size(), &bytes),
           "expand: the size ", size, " overflows");
  measure(view.impl());
  return view;
}

Tensor expand_as(const Tensor& input, const Tensor& other) { return expand(input, other.sizes()); }

Tensor native::diagonal(const Tensor& input, int64_t offset, int64_t dim1, int64_t dim2) {
  dim1 = wrap_dim(dim1, input.dim());
  dim2 = wrap_dim(dim2, input.dim());
  RL_CHECK(dim1 != dim2, "diagonal dimensions cannot be identical ", dim1, ", ", dim2);
  const int64_t rows = input.sizes()[dim1], columns = input.sizes()[dim2];
  int64_t length = 0, byte_offset = input.impl()->byte_offset;
  if (offset > -rows && offset < columns) {
    const int64_t rows_left = offset < 0 ? rows + offset : rows,
                  columns_left = offset > 0 ? columns - offset : columns;
    length = rows_left < columns_left ? rows_left : columns_left;
    byte_offset =
        offset < 0 ? byte_offset_at(input, dim1, -offset) : byte_offset_at(input, dim2, offset);
  }
  Dims sizes, strides;
  for (int64_t d = 0; d < input.dim(); ++d) {
    if (d == dim1 || d == dim2) continue;
    sizes.push_back(input.sizes()[d]);
    strides.push_back(input.strides()[d]);
  }
  sizes.push_back(length);
  strides.push_back(without_overflow(input.strides()[dim1] + input.strides()[dim2]));
  return alias(input, sizes, strides, byte_offset);
}

Tensor as_strided(const Tensor& input, IntArrayRef size, IntArrayRef stride,
                  std::optional<int64_t> storage_offset) {
  int64_t byte_offset = input.impl()->byte_offset;
  RL_CHECK(!storage_offset ||
               !__builtin_mul_overflow(*storage_offset, input.element_size(), &byte_offset),
           "as_strided: the storage offset ", *storage_offset, " overflows");
  Tensor view = tensor_over(input.storage(), input.dtype(), size, stride, byte_offset);
  view.impl()->flags |= input.impl()->flags & TensorImpl::kInheritedByViews;
  mark_view(view, input);
  if (!should_record(input)) return view;
  Recording node("AsStridedBackward0", input);
  node.set_backward([from = Window(input), to = Window(view)](Backward& backward) {
    backward.set(0, as_strided_backward(backward.grad(), from, to));
  });
  node.attach_view(view);
  return view;
}

Tensor native::view_of(const Tensor& input) { return alias(input); }

Tensor detach(const Tensor& input) { return alias(input); }

Dims inverse_permutation(IntArrayRef dims) {
  Dims inverse(dims.size());
  for (int64_t d = 0; d < dims.size(); ++d) inverse[wrap_dim(dims[d], dims.size())] = d;
  return inverse;
}

Tensor select_backward(const Tensor& grad, IntArrayRef sizes, int64_t dim, int64_t index) {
  Tensor result = zeros(sizes, grad.options());
  copy_(select(result, dim, index), grad);
  return result;
}

Tensor slice_backward(const Tensor& grad, IntArrayRef sizes, int64_t dim, int64_t start,
                      int64_t end, int64_t step) {
  if (grad.sizes() == sizes) return grad;
  Tensor result = zeros(sizes, grad.options());
  copy_(slice(result, dim, start, end, step), grad);
  return result;
}

Tensor diagonal_backward(const Tensor& grad, IntArrayRef sizes, int64_t offset, int64_t dim1,
                         int64_t dim2) {
  Tensor result = zeros(sizes, grad.options());
  copy_(diagonal(result, offset, dim1, dim2), grad);
  return result;
}

}  // namespace rushlight

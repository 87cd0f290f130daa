// Views that are made of other views, and the in-place forms of views.
#include "autograd/accumulate.h"
#include "autograd/record.h"
#include "core/empty.h"
#include "core/geometry.h"
#include "generated/ops/copies.h"
#include "generated/ops/rearranging.h"
#include "generated/ops/views.h"
#include "ops/views/views.h"

namespace rushlight {
namespace {

// Gives `input` the geometry and the history of a view that was just made of it.
const Tensor& become(const Tensor& input, const Tensor& view, const char* operation) {
  check_writable(input, operation);
  const bool records = should_record(input);
  if (records) check_in_place(input, operation);
  point_at(input, view);
  bump_version(input);
  if (!records) return input;
  TensorImpl* impl = input.impl();
  const Edge previous{impl->grad_fn, impl->output_index};
  impl->grad_fn = view.impl()->grad_fn;
  impl->output_index = view.impl()->output_index;
  impl->view_version = impl->storage->version;
  if (input.has(TensorImpl::kRetainsGrad)) move_retained_grad(input, previous);
  return input;
}

}  // namespace

Tensor unflatten(const Tensor& input, int64_t dim, IntArrayRef sizes) {
  dim = wrap_dim(dim, input.dim());
  RL_CHECK(!sizes.empty(), "unflatten: sizes must be non-empty");
  RL_CHECK(input.dim() > 0, "unflatten: the tensor has no dimension to divide into ", sizes);
  Dims shape(input.sizes().slice(0, dim));
  shape.append(infer_shape(sizes, input.sizes()[dim], "unflatten"));
  shape.append(input.sizes().slice(dim + 1));
  return view(input, shape);
}

Tensor movedim(const Tensor& input, IntArrayRef source, IntArrayRef destination) {
  RL_CHECK(source.size() == destination.size(), "movedim: source ", source, " and destination ",
           destination, " should contain the same number of dims");
  Dims order(input.dim() > 0 ? input.dim() : 1, -1);
  uint64_t moved = 0;
  for (int64_t i = 0; i < source.size(); ++i) {
    const int64_t from = wrap_dim(source[i], input.dim());
    int64_t& place = order[wrap_dim(destination[i], input.dim())];
    RL_CHECK(!(moved >> from & 1), "movedim: repeated dim in `source` ", source);
    RL_CHECK(place < 0, "movedim: repeated dim in `destination` ", destination);
    moved |= uint64_t{1} << from;
    place = from;
  }
  int64_t next = 0;
  for (int64_t& place : order) {
    if (place >= 0) continue;
    while (moved >> next & 1) ++next;
    place = next++;
  }
  return permute(input, {order.data(), input.dim()});
}

Tensor broadcast_to(const Tensor& input, IntArrayRef size) { return expand(input, size); }

Tensor swapdims(const Tensor& input, int64_t dim0, int64_t dim1) {
  return transpose(input, dim0, dim1);
}

Tensor swapaxes(const Tensor& input, int64_t axis0, int64_t axis1) {
  return transpose(input, axis0, axis1);
}

Tensor ravel(const Tensor& input) { return view(contiguous(input), {input.numel()}); }

Tensor unfold(const Tensor& input, int64_t dimension, int64_t size, int64_t step) {
  const int64_t dim = wrap_dim(dimension, input.dim());
  const int64_t length = input.dim() > 0 ? input.sizes()[dim] : 1;
  RL_CHECK(size >= 0 && size <= length, "unfold: the size ", size, " is not between 0 and ", length,
           ", the size of dimension ", dim);
  RL_CHECK(step > 0, "unfold: step is ", step, " but must be > 0");
  Dims sizes(input.sizes()), strides(input.strides());
  sizes.push_back(size);
  strides.push_back(input.dim() > 0 ? input.strides()[dim] : 1);
  if (input.dim() > 0) {
    sizes[dim] = (length - size) / step + 1;
    RL_CHECK(!__builtin_mul_overflow(input.strides()[dim], step, &strides[dim]),
             "unfold: the step ", step, " overflows");
  }
  return as_strided(input, sizes, strides);
}

TensorVector broadcast_tensors(TensorList tensors) {
  Dims sizes;
  for (const Tensor& tensor : tensors) {
    if (tensor.sizes() != sizes)
      sizes = broadcast_shapes(sizes, tensor.sizes(), "broadcast_tensors");
  }
  TensorVector expanded;
  for (const Tensor& tensor : tensors)
    expanded.push_back(tensor.sizes() == sizes ? tensor : expand(tensor, sizes));
  return expanded;
}

const Tensor& transpose_(const Tensor& input, int64_t dim0, int64_t dim1) {
  return become(input, transpose(input, dim0, dim1), "transpose_");
}

const Tensor& t_(const Tensor& input) { return become(input, t(input), "t_"); }

const Tensor& squeeze_(const Tensor& input, OptionalIntArrayRef dim) {
  return become(input, squeeze(input, dim), "squeeze_");
}

const Tensor& unsqueeze_(const Tensor& input, int64_t dim) {
  return become(input, unsqueeze(input, dim), "unsqueeze_");
}

const Tensor& as_strided_(const Tensor& input, IntArrayRef size, IntArrayRef stride,
                          std::optional<int64_t> storage_offset) {
  return become(input, as_strided(input, size, stride, storage_offset), "as_strided_");
}

}  // namespace rushlight

// Views that keep the elements in order and change the shape.
#include "core/empty.h"
#include "core/geometry.h"
#include "generated/ops/copies.h"
#include "generated/ops/views.h"
#include "ops/views/views.h"

namespace rushlight {
namespace {

Tensor without_dims(const Tensor& input, uint64_t candidates) {
  Dims sizes, strides;
  for (int64_t d = 0; d < input.dim(); ++d) {
    if (input.sizes()[d] == 1 && candidates >> d & 1) continue;
    sizes.push_back(input.sizes()[d]);
    strides.push_back(input.strides()[d]);
  }
  return alias(input, sizes, strides, input.impl()->byte_offset);
}

// Undefined for a shape that is wrong, or unusual enough to leave to the general path.
RL_INLINE Tensor contiguous_view(const Tensor& input, IntArrayRef shape) {
  const int64_t ndim = shape.size(), numel = input.numel();
  int64_t known = 1, unknowns = 0;
  for (int64_t size : shape) {
    if (size == -1) ++unknowns;
    else if (size <= 0 || __builtin_mul_overflow(known, size, &known)) return {};
  }
  const int64_t inferred = unknowns == 0 ? 1 : known == 1 ? numel : numel / known;
  if (unknowns > 1 || known * inferred != numel || input.strides().back() != 1) return {};
  Tensor view = blank_alias(input, ndim, input.impl()->byte_offset);
  TensorImpl* impl = view.impl();
  int64_t* sizes = impl->shape;
  for (int64_t d = ndim - 1, stride = 1; d >= 0; stride *= sizes[d--]) {
    sizes[d] = shape[d] == -1 ? inferred : shape[d];
    sizes[ndim + d] = stride;
  }
  impl->numel = numel;
  impl->flags |= TensorImpl::kContiguous;
  return view;
}

}  // namespace

Dims infer_shape(IntArrayRef shape, int64_t numel, const char* operation) {
  RL_CHECK(shape.size() <= kMaxDims, "a tensor has at most ", kMaxDims, " dimensions, not ",
           shape.size());
  Dims sizes(shape);
  int64_t* unknown = nullptr;
  for (int64_t& size : sizes) {
    if (size >= 0) continue;
    RL_CHECK(size == -1, operation, ": invalid shape dimension ", size, " in ", shape);
    RL_CHECK(!unknown, operation, ": only one dimension can be inferred, but got ", shape);
    unknown = &size;
    size = 1;
  }
  const int64_t known = checked_numel(sizes);
  RL_CHECK(!unknown || known != 0 || numel != 0, operation,
           ": cannot reshape tensor of 0 elements into shape ", shape,
           " because the unspecified dimension size -1 can be any value");
  if (unknown && known != 0) *unknown = numel / known;
  RL_CHECK((unknown ? known * *unknown : known) == numel, operation, ": shape '", shape,
           "' is invalid for input of size ", numel);
  return sizes;
}

bool strides_for_view(const Tensor& input, IntArrayRef shape, int64_t* strides) {
  if (input.numel() <= 1) {
    const bool unchanged = input.numel() == 0 && input.sizes() == shape;
    const Dims chosen = unchanged ? Dims(input.strides()) : contiguous_strides(shape);
    for (int64_t d = 0; d < shape.size(); ++d) strides[d] = chosen[d];
    return true;
  }
  // From the back, each run of old dimensions that steps evenly is dealt out to new dimensions.
  int64_t next = shape.size() - 1;
  for (int64_t d = input.dim() - 1; d >= 0;) {
    const int64_t step = input.strides()[d];
    int64_t run = input.sizes()[d--];
    for (; d >= 0 && (input.sizes()[d] == 1 || input.strides()[d] == run * step); --d)
      run *= input.sizes()[d];
    int64_t dealt = 1;
    for (; next >= 0 && (dealt < run || shape[next] == 1); --next) {
      strides[next] = without_overflow(dealt * step);
      dealt *= shape[next];
    }
    if (dealt != run) return false;
  }
  return true;
}

Tensor native::view(const Tensor& input, IntArrayRef size) {
  if (input.is_contiguous() && input.numel() > 1) {
    if (Tensor view = contiguous_view(input, size); view.defined()) return view;
  }
  const Dims sizes = infer_shape(size, input.numel(), "view");
  int64_t strides[kMaxDims];
  RL_CHECK(strides_for_view(input, sizes, strides), "view size ", sizes,
           " is not compatible with input tensor's size ", input.sizes(), " and stride ",
           input.strides(), ". Use .reshape(...) instead.");
  return alias(input, sizes, {strides, sizes.size()}, input.impl()->byte_offset);
}

Tensor reshape(const Tensor& input, IntArrayRef shape) {
  if (input.is_contiguous()) return view(input, shape);
  const Dims sizes = infer_shape(shape, input.numel(), "reshape");
  int64_t strides[kMaxDims];
  if (strides_for_view(input, sizes, strides)) return view(input, sizes);
  Tensor result = view(contiguous(input), sizes);
  // The copy is nobody else's, so the result need not be known as a view of it.
  result.impl()->base = {};
  return result;
}

Tensor drop_leading_ones(const Tensor& input, int64_t ndim) {
  int64_t first = 0;
  while (input.dim() - first > ndim && input.sizes()[first] == 1) ++first;
  return first == 0 ? input : view(input, input.sizes().slice(first));
}

Tensor view_as(const Tensor& input, const Tensor& other) { return view(input, other.sizes()); }

Tensor reshape_as(const Tensor& input, const Tensor& other) {
  return reshape(input, other.sizes());
}

Tensor flatten(const Tensor& input, int64_t start_dim, int64_t end_dim) {
  const int64_t first = wrap_dim(start_dim, input.dim()), last = wrap_dim(end_dim, input.dim());
  RL_CHECK(first <= last, "flatten() has invalid args: start_dim ", start_dim,
           " cannot come after end_dim ", end_dim);
  if (input.dim() == 0) return view(input, {1});
  if (first == last) return input;
  Dims sizes(input.sizes().slice(0, first));
  sizes.push_back(product(input.sizes().slice(first, last - first + 1)));
  sizes.append(input.sizes().slice(last + 1));
  return reshape(input, sizes);
}

Tensor native::unsqueeze(const Tensor& input, int64_t dim) {
  const int64_t ndim = input.dim() + 1;
  dim = wrap_dim(dim, ndim);
  Tensor view = blank_alias(input, ndim, input.impl()->byte_offset);
  const TensorImpl* from = input.impl();
  const int64_t *old_sizes = from->shape, *old_strides = old_sizes + ndim - 1;
  int64_t *sizes = view.impl()->shape, *strides = sizes + ndim;
  for (int64_t d = 0; d < ndim - 1; ++d) {
    sizes[d + (d >= dim)] = old_sizes[d];
    strides[d + (d >= dim)] = old_strides[d];
  }
  sizes[dim] = 1;
  strides[dim] = dim + 1 < ndim ? without_overflow(old_sizes[dim] * old_strides[dim]) : 1;
  view.impl()->numel = from->numel;
  view.impl()->flags |= from->flags & TensorImpl::kContiguous;
  return view;
}

Tensor native::squeeze(const Tensor& input, OptionalIntArrayRef dim) {
  if (!dim) return without_dims(input, ~uint64_t{0});
  uint64_t chosen = 0;
  for (int64_t d : *dim) {
    const uint64_t bit = uint64_t{1} << wrap_dim(d, input.dim());
    RL_CHECK(!(chosen & bit), "squeeze: dim ", d, " appears multiple times in ", *dim);
    chosen |= bit;
  }
  return without_dims(input, chosen);
}

}  // namespace rushlight

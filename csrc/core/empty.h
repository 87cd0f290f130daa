// Making tensors with unset elements, and changing what an existing one points at.
#pragma once

#include "core/tensor.h"

namespace rushlight {

// The public factory: unset options take their defaults, guards included.
Tensor empty(IntArrayRef size, TensorOptions options);
// What every public factory ends with: applies requires_grad and refuses pinned memory.
Tensor finish_factory(Tensor tensor, TensorOptions options);

// Results and temporaries. No guard reaches these.
Tensor allocate(IntArrayRef sizes, ScalarType dtype);
Tensor allocate(IntArrayRef sizes, ScalarType dtype, Device device,
                MemoryFormat format = MemoryFormat::Contiguous);
Tensor allocate_strided(IntArrayRef sizes, IntArrayRef strides, ScalarType dtype,
                        Device device = kCPU);
Tensor allocate_like(const Tensor& like, ScalarType dtype, Device device,
                     MemoryFormat format = MemoryFormat::Preserve);
// A tensor without dimensions that holds `value`, cast to `dtype`.
Tensor allocate_scalar(Scalar value, ScalarType dtype);

// A tensor over `storage`. Raises if the geometry reaches outside it.
Tensor tensor_over(Storage storage, ScalarType dtype, IntArrayRef sizes, IntArrayRef strides,
                   int64_t byte_offset, PyTypeObject* type = tensor_type);

// Another tensor over the same memory, unknown to autograd. The geometry is not checked.
Tensor alias(const Tensor& source);
Tensor alias(const Tensor& source, IntArrayRef sizes, IntArrayRef strides, int64_t byte_offset);

// Makes `tensor` a window on what `source` shows, keeping its identity and its history.
void point_at(const Tensor& tensor, const Tensor& source);
// Gives `tensor` this geometry, growing its storage if need be. On failure it is unchanged.
void resize_strided(const Tensor& tensor, IntArrayRef sizes, IntArrayRef strides);

// The pieces of the above, for the few hot paths that fill in a shape themselves.

// A tensor whose shape has room for `ndim` dimensions, with storage, offset and count unset.
RL_INLINE Tensor blank_tensor(ScalarType dtype, int64_t ndim, uint32_t flags) {
  assert_interpreter_locked();
  TensorImpl* impl = detail::free_tensors.pop();
  if (RL_LIKELY(impl)) Py_SET_REFCNT(&impl->header, 1);
  else impl = detail::allocate_tensor(tensor_type);
  impl->flags = flags;
  impl->dtype = dtype;
  impl->ndim = static_cast<uint8_t>(ndim);
  Tensor tensor(Ref<TensorImpl>::steal(impl));
  if (RL_UNLIKELY(ndim > TensorImpl::kInlineDims)) detail::move_shape_to_heap(impl, ndim);
  return tensor;
}

// The same over the storage of `source`. Fill in the shape, then call measure().
RL_INLINE Tensor blank_alias(const Tensor& source, int64_t ndim, int64_t byte_offset) {
  Tensor view =
      blank_tensor(source.dtype(), ndim, source.impl()->flags & TensorImpl::kInheritedByViews);
  new (&view.impl()->storage) Storage(source.storage());
  view.impl()->byte_offset = byte_offset;
  return view;
}

// Caches the element count and contiguity of a shape that has just been written.
RL_INLINE void measure(TensorImpl* impl) {
  const int64_t ndim = impl->ndim, *sizes = impl->shape, *strides = sizes + ndim;
  int64_t numel = 1;
  bool contiguous = true;
  for (int64_t d = ndim - 1; d >= 0; --d) {
    contiguous &= sizes[d] == 1 || strides[d] == numel;
    numel *= sizes[d];
  }
  impl->numel = numel;
  impl->flags = (impl->flags & ~TensorImpl::kContiguous) | (contiguous || numel == 0);
  static_assert(TensorImpl::kContiguous == 1);
}

// A CPU tensor with the sizes and strides of `like`, which is contiguous.
RL_INLINE Tensor allocate_like_contiguous(const TensorImpl* like, ScalarType dtype) {
  Storage storage = Storage::allocate(like->numel * element_size(dtype));
  const int64_t ndim = like->ndim;
  Tensor result = blank_tensor(dtype, ndim, TensorImpl::kContiguous);
  TensorImpl* impl = result.impl();
  new (&impl->storage) Storage(std::move(storage));
  impl->byte_offset = 0;
  impl->numel = like->numel;
  int64_t* shape = impl->shape;
  for (int64_t d = ndim - 1, stride = 1; d >= 0; --d) {
    const int64_t size = like->shape[d];
    shape[d] = size;
    shape[ndim + d] = stride;
    stride *= size + (size == 0);
  }
  return result;
}

}  // namespace rushlight

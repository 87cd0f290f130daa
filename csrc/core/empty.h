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

// A contiguous CPU tensor whose shape is left to fill in. Null if there is none at hand for the
// size, which lets callers be leaf functions until then.
RL_INLINE TensorImpl* take_small_tensor(ScalarType dtype, int64_t ndim, int64_t numel) {
  const int64_t bytes = numel * element_size(dtype);
  if (bytes > kLargestExactBlock || ndim > TensorImpl::kInlineDims ||
      detail::threads_in_inference_mode) {
    return nullptr;
  }
  detail::WholeTensors& list = detail::whole_tensors[detail::list_for(bytes)];
  TensorImpl* impl = list.first;
  if (RL_UNLIKELY(!impl)) return nullptr;
  list.first = reinterpret_cast<TensorImpl*>(impl->byte_offset);
  --list.count;
  Py_SET_REFCNT(&impl->header, 1);
  impl->byte_offset = 0;
  impl->numel = numel;
  impl->flags = TensorImpl::kContiguous;
  impl->dtype = dtype;
  impl->ndim = static_cast<uint8_t>(ndim);
  impl->storage->nbytes = bytes;
  impl->storage->version = 0;
  return impl;
}

// The same for any size that has been checked for overflow.
Tensor blank_contiguous(ScalarType dtype, int64_t ndim, int64_t numel);

RL_INLINE void write_contiguous_shape(TensorImpl* impl, const int64_t* sizes, int64_t ndim) {
  int64_t* shape = impl->shape;
  if (RL_LIKELY(ndim == 1)) {
    shape[0] = sizes[0];
    shape[1] = 1;
    return;
  }
  for (int64_t d = ndim - 1, stride = 1; d >= 0; --d) {
    const int64_t size = sizes[d];
    shape[d] = size;
    shape[ndim + d] = stride;
    stride *= size + (size == 0);
  }
}

// A contiguous CPU tensor with the sizes of `like`, whose own bytes are all in memory.
RL_INLINE Tensor allocate_like_contiguous(const TensorImpl* like, ScalarType dtype) {
  const int64_t ndim = like->ndim;
  TensorImpl* impl = take_small_tensor(dtype, ndim, like->numel);
  if (!impl)
    impl = reinterpret_cast<TensorImpl*>(blank_contiguous(dtype, ndim, like->numel).release());
  write_contiguous_shape(impl, like->shape, ndim);
  return Tensor(Ref<TensorImpl>::steal(impl));
}

// The same on the device of `like`.
RL_INLINE Tensor allocate_beside(const Tensor& like, ScalarType dtype) {
  return RL_UNLIKELY(like.is_meta()) ? allocate(like.sizes(), dtype, kMeta)
                                     : allocate_like_contiguous(like.impl(), dtype);
}

}  // namespace rushlight

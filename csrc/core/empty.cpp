#include "core/empty.h"

#include "core/geometry.h"
#include "core/parallel.h"

namespace rushlight {
namespace {

int64_t checked_bytes(int64_t elements, ScalarType dtype, IntArrayRef sizes) {
  int64_t bytes;
  RL_CHECK(!__builtin_mul_overflow(elements, element_size(dtype), &bytes),
           "Storage size calculation overflowed with sizes=", sizes);
  return bytes;
}

// One past the last byte that the geometry reaches, or zero if it has no elements.
int64_t checked_end(IntArrayRef sizes, IntArrayRef strides, ScalarType dtype, int64_t byte_offset) {
  RL_CHECK(byte_offset >= 0, "a storage offset cannot be negative");
  int64_t end = checked_bytes(checked_span(sizes, strides), dtype, sizes);
  checked_bytes(product(sizes), dtype, sizes);
  RL_CHECK(end == 0 || !__builtin_add_overflow(end, byte_offset, &end),
           "Storage size calculation overflowed with sizes=", sizes);
  return end;
}

RL_INLINE void write_shape(TensorImpl* impl, IntArrayRef sizes, IntArrayRef strides) {
  const int64_t ndim = sizes.size();
  int64_t* shape = impl->shape;
  for (int64_t d = 0; d < ndim; ++d) {
    shape[d] = sizes[d];
    shape[ndim + d] = strides[d];
  }
  measure(impl);
}

// The arguments are copies, since they may be the tensor's own.
void replace_shape(TensorImpl* impl, Dims sizes, Dims strides) {
  if (sizes.size() > TensorImpl::kInlineDims) detail::move_shape_to_heap(impl, sizes.size());
  impl->ndim = static_cast<uint8_t>(sizes.size());
  write_shape(impl, sizes, strides);
}

RL_NOINLINE Tensor allocate_checked(IntArrayRef sizes, ScalarType dtype) {
  const int64_t numel = checked_numel(sizes);
  checked_bytes(numel, dtype, sizes);
  Tensor result = blank_contiguous(dtype, sizes.size(), numel);
  write_contiguous_shape(result.impl(), sizes.data(), sizes.size());
  return result;
}

// Writes the strides once, and knows the result to be contiguous.
RL_INLINE Tensor allocate_of_rank(IntArrayRef sizes, ScalarType dtype) {
  int64_t numel = 1, all_bits = 0;
  for (int64_t size : sizes) {
    numel *= size;
    all_bits |= size;
  }
  // Five sizes below 2,048 cannot overflow.
  TensorImpl* impl = all_bits >> 11 ? nullptr : take_small_tensor(dtype, sizes.size(), numel);
  if (!impl) return allocate_checked(sizes, dtype);
  write_contiguous_shape(impl, sizes.data(), sizes.size());
  return Tensor(Ref<TensorImpl>::steal(impl));
}

// A vector is the commonest shape, and with its rank known has no loops.
RL_INLINE Tensor allocate_contiguous(IntArrayRef sizes, ScalarType dtype) {
  return sizes.size() == 1 ? allocate_of_rank({sizes.data(), 1}, dtype)
                           : allocate_of_rank(sizes, dtype);
}

RL_NOINLINE Tensor empty_with_options(IntArrayRef size, TensorOptions options) {
  MemoryFormat format = options.memory_format();
  // A guard's format applies to the ranks that have it.
  if (!options.has_memory_format() && size.size() != rank_of(format))
    format = MemoryFormat::Contiguous;
  return finish_factory(allocate(size, options.dtype(), options.device(), format), options);
}

}  // namespace

Tensor blank_contiguous(ScalarType dtype, int64_t ndim, int64_t numel) {
  Storage storage = Storage::allocate(numel * element_size(dtype));
  Tensor result = blank_tensor(dtype, ndim, TensorImpl::kContiguous);
  new (&result.impl()->storage) Storage(std::move(storage));
  result.impl()->byte_offset = 0;
  result.impl()->numel = numel;
  return result;
}

Tensor empty(IntArrayRef size, TensorOptions options) {
  if (RL_UNLIKELY(!options.is_plain() || TensorOptions::any_overrides())) {
    return empty_with_options(size, options);
  }
  return allocate_contiguous(size, options.dtype_opt().value_or(get_default_dtype()));
}

Tensor finish_factory(Tensor tensor, TensorOptions options) {
  RL_CHECK(!options.pinned_memory(),
           "pin_memory=True needs an accelerator, and Rushlight has none");
  // A guard's requires_grad passes over the integer tensors that cannot have it.
  if (options.requires_grad() &&
      (options.has_requires_grad() || is_differentiable(tensor.dtype()))) {
    tensor.set_requires_grad(true);
  }
  return tensor;
}

Tensor allocate(IntArrayRef sizes, ScalarType dtype) { return allocate_contiguous(sizes, dtype); }

Tensor allocate(IntArrayRef sizes, ScalarType dtype, Device device, MemoryFormat format) {
  if (RL_LIKELY(format == MemoryFormat::Contiguous && device == kCPU))
    return allocate(sizes, dtype);
  return allocate_strided(sizes, strides_for(sizes, format), dtype, device);
}

Tensor allocate_strided(IntArrayRef sizes, IntArrayRef strides, ScalarType dtype, Device device) {
  const int64_t bytes = checked_end(sizes, strides, dtype, 0);
  if (TensorImpl* impl = device == kCPU
                             ? take_small_tensor(dtype, sizes.size(), bytes / element_size(dtype))
                             : nullptr) {
    write_shape(impl, sizes, strides);
    return Tensor(Ref<TensorImpl>::steal(impl));
  }
  Tensor result =
      blank_tensor(dtype, sizes.size(), device == kMeta ? uint32_t{TensorImpl::kMeta} : 0);
  result.impl()->storage = device == kMeta ? Storage::meta(bytes) : Storage::allocate(bytes);
  result.impl()->byte_offset = 0;
  write_shape(result.impl(), sizes, strides);
  return result;
}

Tensor allocate_like(const Tensor& like, ScalarType dtype, Device device, MemoryFormat format) {
  if (format != MemoryFormat::Preserve) return allocate(like.sizes(), dtype, device, format);
  if (like.is_contiguous() && device == kCPU && !like.is_meta()) {
    Tensor result = allocate_like_contiguous(like.impl(), dtype);
    // Dimensions of one element may have any stride, and keep it.
    for (int64_t d = 0; d < like.dim(); ++d)
      result.impl()->shape[like.dim() + d] = like.strides()[d];
    return result;
  }
  if (like.is_non_overlapping_and_dense()) {
    return allocate_strided(like.sizes(), like.strides(), dtype, device);
  }
  return allocate_strided(like.sizes(), dense_strides_like(like.sizes(), like.strides()), dtype,
                          device);
}

Tensor allocate_scalar(Scalar value, ScalarType dtype) {
  Tensor result = allocate({}, dtype);
  value.store(result.unchecked_bytes(), dtype);
  return result;
}

Tensor tensor_over(Storage storage, ScalarType dtype, IntArrayRef sizes, IntArrayRef strides,
                   int64_t byte_offset, PyTypeObject* type) {
  // Copied first, because a subclass's allocator can run finalisers.
  Dims own_sizes(sizes), own_strides(strides);
  Tensor result = type == tensor_type
                      ? blank_tensor(dtype, 0, 0)
                      : Tensor(Ref<TensorImpl>::steal(detail::allocate_tensor(type)));
  TensorImpl* impl = result.impl();
  impl->dtype = dtype;
  impl->byte_offset = 0;
  impl->storage = std::move(storage);
  // Valid and empty, in case a subclass's __del__ sees it after a refusal.
  replace_shape(impl, {0}, {1});
  const int64_t end = checked_end(own_sizes, own_strides, dtype, byte_offset);
  RL_CHECK(end <= impl->storage->nbytes, "sizes ", own_sizes, ", strides ", own_strides,
           ", storage offset ", byte_offset / element_size(dtype), " and itemsize ",
           element_size(dtype), " need ", end, " bytes and are out of bounds for storage of size ",
           impl->storage->nbytes);
  if (impl->storage->flags & StorageImpl::kMeta) impl->flags |= TensorImpl::kMeta;
  impl->byte_offset = byte_offset;
  replace_shape(impl, std::move(own_sizes), std::move(own_strides));
  return result;
}

Tensor alias(const Tensor& source) {
  const TensorImpl* from = source.impl();
  Tensor view = blank_alias(source, from->ndim, from->byte_offset);
  TensorImpl* to = view.impl();
  for (int64_t i = 0; i < 2 * from->ndim; ++i) to->shape[i] = from->shape[i];
  to->numel = from->numel;
  to->flags |= from->flags & TensorImpl::kContiguous;
  if (RL_UNLIKELY(from->flags & TensorImpl::kWrapper) && !is_tensor(from->payload)) {
    // The payload holds the elements, as a storage does.
    to->flags |= from->flags & (TensorImpl::kWrapper | TensorImpl::kWrapsMeta);
    to->payload = Py_NewRef(from->payload);
    to->track();
  }
  return view;
}

Tensor alias(const Tensor& source, IntArrayRef sizes, IntArrayRef strides, int64_t byte_offset) {
  Tensor view = blank_alias(source, sizes.size(), byte_offset);
  write_shape(view.impl(), sizes, strides);
  return view;
}

void point_at(const Tensor& tensor, const Tensor& source) {
  wait_for_running_kernels();
  constexpr uint32_t kDescribesData = TensorImpl::kLazyBits | TensorImpl::kMeta;
  // Graphs and calls in progress rely on a tensor with data to go on having some. The exception is
  // the placeholder of a lazy module.
  RL_CHECK(tensor.is_meta() == source.is_meta() ||
               (tensor.numel() == 0 && tensor.has(TensorImpl::kOverridesFunctions)),
           "set_data: incompatible tensor type: a tensor on ", tensor.is_meta() ? "meta" : "cpu",
           " cannot take the data of one on ", source.is_meta() ? "meta" : "cpu");
  TensorImpl* impl = tensor.impl();
  replace_shape(impl, source.sizes(), source.strides());
  impl->flags = (impl->flags & ~kDescribesData) | (source.impl()->flags & kDescribesData);
  impl->flags |= TensorImpl::kReshaped;
  impl->dtype = source.dtype();
  impl->byte_offset = source.impl()->byte_offset;
  impl->storage = source.storage();
}

void resize_strided(const Tensor& tensor, IntArrayRef sizes, IntArrayRef strides) {
  Dims own_sizes(sizes), own_strides(strides);
  RL_CHECK(sizes.size() <= kMaxDims, "a tensor has at most ", kMaxDims, " dimensions, not ",
           sizes.size());
  wait_for_running_kernels();
  const int64_t end =
      checked_end(own_sizes, own_strides, tensor.dtype(), tensor.impl()->byte_offset);
  if (end > tensor.storage()->nbytes) tensor.storage().resize(end);
  replace_shape(tensor.impl(), std::move(own_sizes), std::move(own_strides));
  tensor.impl()->flags |= TensorImpl::kReshaped;
}

}  // namespace rushlight

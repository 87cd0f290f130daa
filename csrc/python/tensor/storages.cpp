// Resizing tensors, and what Python's storage classes are made of.
#include "generated/ops/storages.h"

#include <cstring>

#include "autograd/record.h"
#include "core/empty.h"
#include "core/geometry.h"
#include "core/parallel.h"
#include "ops/shaping/unset_memory.h"
#include "python/binding/lazy_views.h"
#include "python/binding/results.h"
#include "python/exchange/exported_storage.h"
#include "python/tensor/storage_object.h"

namespace rushlight {
namespace {

using python::all_bytes;
using python::foreign_owner;

// The view keeps the buffer's owner from freeing or moving the memory.
Storage storage_over_buffer(PyObject* buffer) {
  Object view = Object::checked(PyMemoryView_FromObject(buffer ? buffer : Py_None));
  const Py_buffer* memory = PyMemoryView_GET_BUFFER(view.get());
  RL_CHECK_VALUE(PyBuffer_IsContiguous(memory, 'C'), "the buffer of a ", Py_TYPE(buffer)->tp_name,
                 " is not contiguous");
  return Storage::foreign(memory->buf, memory->len, std::move(view), memory->readonly);
}

}  // namespace

const Tensor& resize_(const Tensor& input, IntArrayRef size,
                      std::optional<MemoryFormat> memory_format) {
  if (!memory_format && input.sizes() == size) return input;
  RL_CHECK(memory_format != MemoryFormat::Preserve, "resize_: preserve_format is not a layout");
  checked_numel(size);
  const Dims strides = strides_for(size, memory_format.value_or(MemoryFormat::Contiguous));
  if (input.sizes() == size && input.strides() == IntArrayRef(strides)) return input;
  RL_CHECK(!input.requires_grad(), "cannot resize variables that require grad: from ",
           input.sizes(), " to ", size);
  if (input.is_inference()) check_writable(input, "resize_");
  const int64_t had = input.storage()->nbytes;
  resize_strided(input, size, strides);
  if (RL_UNLIKELY(may_fill_unset_memory)) fill_unset_storage(input, had);
  bump_version(input);
  return input;
}

const Tensor& resize_as_(const Tensor& input, const Tensor& the_template,
                         std::optional<MemoryFormat> memory_format) {
  if (memory_format != MemoryFormat::Preserve)
    return resize_(input, the_template.sizes(), memory_format);
  return resize_(input, the_template.sizes(), suggest_memory_format(the_template));
}

void set_to(const Tensor& input, const Tensor& source) {
  RL_CHECK(input.dtype() == source.dtype() && input.device() == source.device(),
           "set_: a tensor of ", input.dtype(), " cannot be set to one of ", source.dtype(),
           " or on another device");
  RL_CHECK(!should_record(input, source),
           "set_ has no derivative; call it under no_grad() or on tensors that need no gradient");
  if (input.is_inference()) check_writable(input, "set_");
  bump_version(input);
  python::repoint(input, source);
  input.impl()->flags |= TensorImpl::kRepointed;
  if (!input.requires_grad()) input.impl()->base = {};
}

Tensor window_on_storage(const Tensor& storage, ScalarType dtype, int64_t offset, IntArrayRef size,
                         IntArrayRef stride) {
  int64_t byte_offset;
  RL_CHECK(offset >= 0 && !__builtin_mul_overflow(offset, element_size(dtype), &byte_offset),
           "invalid storage offset ", offset);
  RL_CHECK(size.size() == stride.size(), "sizes ", size, " and strides ", stride,
           " differ in length");
  return tensor_over(storage.storage(), dtype, size, stride, byte_offset);
}

void resize_storage(const Tensor& storage, int64_t nbytes) {
  wait_for_running_kernels();
  const Storage& block = storage.storage();
  RL_CHECK(nbytes >= 0, "resize_: a storage cannot have ", nbytes, " bytes");
  if (nbytes == block->nbytes) return;
  RL_CHECK(nbytes > block->nbytes || block->references == 1, "resize_: a storage of ",
           block->nbytes, " bytes cannot shrink to ", nbytes, " while tensors are over it");
  if (nbytes < block->nbytes) resize_strided(storage, {0}, {1});
  block.resize(nbytes);
}

void move_to_shared_memory(const Tensor& storage, PyObject* mapping) {
  const Storage target = storage_over_buffer(mapping);
  const Storage block = storage.storage();
  const Tensor former = all_bytes(target);
  const Object owners = Object::checked(PyTuple_Pack(2, target->owner, former.object()));
  // From here no other thread runs, so none can write between the copy and the move.
  wait_for_running_kernels();
  if (block->flags & StorageImpl::kShared) return;
  RL_CHECK(!storage.is_meta() && !(target->flags & StorageImpl::kReadOnly) &&
               target->nbytes == block->nbytes,
           "share_memory_: expected a writable buffer of ", block->nbytes, " bytes");
  if (block->nbytes > 0) std::memcpy(target->data, block->data, block->nbytes);
  // The two storages trade memory. The old bytes stay alive only if an array still points there.
  constexpr uint32_t kOwnership =
      StorageImpl::kOwnsBlock | StorageImpl::kForeign | StorageImpl::kReadOnly;
  std::swap(block->data, target->data);
  std::swap(foreign_owner(block), target->owner);
  target->flags = block->flags & kOwnership;
  block->flags = (block->flags & ~kOwnership) | StorageImpl::kForeign | StorageImpl::kShared;
  if (block->exports > 0) Py_SETREF(foreign_owner(block), Py_NewRef(owners.get()));
}

Tensor from_buffer(PyObject* buffer, bool shared) {
  const Storage storage = storage_over_buffer(buffer);
  if (shared) storage->flags |= StorageImpl::kShared;
  return all_bytes(storage);
}

Object export_storage(const Tensor& storage) {
  RL_CHECK_AS(NotImplemented, !storage.is_meta(), "a meta storage has no data");
  return python::exported_storage(storage.storage());
}

Object describe_storage(const Tensor& storage) {
  const Storage block = storage.storage();
  PyObject* shared = Py_None;
  if (block->flags & StorageImpl::kShared) {
    PyObject* owner = foreign_owner(block);
    shared = PyMemoryView_GET_BASE(PyTuple_Check(owner) ? PyTuple_GET_ITEM(owner, 0) : owner);
  }
  const bool resizable = !(block->flags & StorageImpl::kForeign) && block->exports == 0;
  return Object::checked(Py_BuildValue("(NO)", python::wrap(resizable), shared));
}

}  // namespace rushlight

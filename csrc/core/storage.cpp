#include "core/storage.h"

#include <cstring>
#include <new>

#include "core/parallel.h"

namespace rushlight {

FreeList<StorageImpl> detail::free_storages;

StorageImpl* detail::allocate_storage_header() {
  // Python's allocator has no header per block, which keeps small tensors small.
  auto* storage = static_cast<StorageImpl*>(PyMem_Malloc(sizeof(StorageImpl)));
  if (!storage) throw std::bad_alloc();
  storage->owner = nullptr;
  storage->exports = 0;
  return storage;
}

void detail::destroy_storage(StorageImpl* storage) {
  if (storage->flags & StorageImpl::kHasObject)
    return release_iteratively(Object::steal(storage->owner));
  Object owner = Object::steal(std::exchange(storage->owner, nullptr));
  if (storage->flags & StorageImpl::kOwnsBlock) free_block(storage->data, storage->nbytes);
  if (!free_storages.push(storage)) PyMem_Free(storage);
  if (owner) release_iteratively(std::move(owner));
}

Storage Storage::meta(int64_t nbytes) {
  Storage storage = header(nbytes);
  storage->data = nullptr;
  storage->flags |= StorageImpl::kMeta;
  return storage;
}

Storage Storage::foreign(void* data, int64_t nbytes, Object owner, bool read_only) {
  Storage storage = header(nbytes);
  storage->data = static_cast<char*>(data);
  storage->owner = owner.release();
  storage->flags |= StorageImpl::kForeign;
  if (read_only) storage->flags |= StorageImpl::kReadOnly;
  return storage;
}

Storage Storage::of_object(StorageImpl* impl) {
  if (impl->references++ == 0) Py_INCREF(impl->owner);
  Storage storage;
  storage.impl_ = impl;
  return storage;
}

void Storage::resize(int64_t nbytes) const {
  wait_for_running_kernels();
  StorageImpl& storage = *impl_;
  if (!(storage.flags & StorageImpl::kMeta)) {
    RL_CHECK(!(storage.flags & StorageImpl::kForeign) && storage.exports == 0,
             "Trying to resize storage that is not resizable: its ", storage.nbytes,
             " bytes are shared with an array, a file or another process");
    const bool needs_block = nbytes > StorageImpl::kInlineBytes;
    char* data = needs_block ? allocate_block(nbytes) : storage.inline_data;
    std::memmove(data, storage.data, nbytes < storage.nbytes ? nbytes : storage.nbytes);
    if (storage.flags & StorageImpl::kOwnsBlock) free_block(storage.data, storage.nbytes);
    storage.flags &= ~StorageImpl::kOwnsBlock;
    if (needs_block) storage.flags |= StorageImpl::kOwnsBlock;
    storage.data = data;
  }
  storage.nbytes = nbytes;
}

}  // namespace rushlight

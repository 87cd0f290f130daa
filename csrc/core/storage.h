// The bytes that a tensor and its views share, with their version counter.
#pragma once

#include "core/allocator.h"
#include "core/free_list.h"
#include "core/grad_mode.h"
#include "core/object.h"

namespace rushlight {

struct StorageImpl {
  static constexpr int64_t kInlineBytes = 64;

  enum Flag : uint32_t {
    kOwnsBlock = 1 << 0,  // `data` came from allocate_block
    kForeign = 1 << 1,    // `owner` keeps `data` alive
    kReadOnly = 1 << 2,
    kInference = 1 << 3,  // made in inference mode
    kMeta = 1 << 4,       // has a size and no data
    kShared = 1 << 5,     // mapped into other processes too
    kHasObject = 1 << 6,  // `owner` is its Python object, which frees it once no handle is left
  };

  char* data;
  int64_t nbytes;
  int64_t references;
  uint32_t version;
  uint32_t flags;
  PyObject* owner;
  int64_t exports;  // arrays and capsules that point at `data`, which therefore cannot move
  alignas(16) char inline_data[kInlineBytes];
};

namespace detail {

extern FreeList<StorageImpl> free_storages;
StorageImpl* allocate_storage_header();
void destroy_storage(StorageImpl* storage);

}  // namespace detail

// An owning handle. Like a Tensor, it needs the GIL.
class Storage {
 public:
  constexpr Storage() = default;
  RL_INLINE Storage(const Storage& other) : impl_(other.impl_) {
    if (impl_) ++impl_->references;
  }
  RL_INLINE Storage(Storage&& other) noexcept : impl_(std::exchange(other.impl_, nullptr)) {}
  RL_INLINE Storage& operator=(Storage other) noexcept {
    std::swap(impl_, other.impl_);
    return *this;
  }
  RL_INLINE ~Storage() {
    if (!impl_ || --impl_->references != 0) return;
    const bool owns_more =
        impl_->flags & (StorageImpl::kOwnsBlock | StorageImpl::kForeign | StorageImpl::kHasObject);
    if (owns_more || !detail::free_storages.push(impl_)) detail::destroy_storage(impl_);
  }

  RL_INLINE static Storage allocate(int64_t nbytes) {
    Storage storage = header(nbytes);
    if (nbytes > StorageImpl::kInlineBytes || (kCheckedBuild && nbytes > 0)) {
      storage->data = allocate_block(nbytes);
      storage->flags |= StorageImpl::kOwnsBlock;
    }
    return storage;
  }
  static Storage meta(int64_t nbytes);
  // Memory that belongs to `owner`, which is released with the storage.
  static Storage foreign(void* data, int64_t nbytes, Object owner, bool read_only);
  // A handle to a storage with `kHasObject`, which may have none at present.
  static Storage of_object(StorageImpl* impl);

  // Changes the size, keeping the contents. Raises if the data may not move.
  void resize(int64_t nbytes) const;

  StorageImpl* get() const { return impl_; }
  StorageImpl* operator->() const { return impl_; }

 private:
  RL_INLINE static Storage header(int64_t nbytes) {
    const uint32_t flags = is_inference_mode_enabled() ? uint32_t{StorageImpl::kInference} : 0;
    StorageImpl* impl = detail::free_storages.pop();
    if (RL_UNLIKELY(!impl)) impl = detail::allocate_storage_header();
    impl->data = impl->inline_data;
    impl->nbytes = nbytes;
    impl->references = 1;
    impl->version = 0;
    impl->flags = flags;
    Storage storage;
    storage.impl_ = impl;
    return storage;
  }

  StorageImpl* impl_ = nullptr;
};

}  // namespace rushlight

// A bounded stack of dead objects, kept for reuse. The GIL guards it.
#pragma once

#include <cstdint>

#include "core/macros.h"

namespace rushlight {

template <class T>
class FreeList {
 public:
  // Null when the list is empty.
  RL_INLINE T* pop() { return RL_LIKELY(size_ != 0) ? items_[--size_] : nullptr; }
  // False when the list is full, and the caller must free the object.
  RL_INLINE bool push(T* item) {
    if (kCheckedBuild || RL_UNLIKELY(size_ == kCapacity)) return false;
    items_[size_++] = item;
    return true;
  }

 private:
  // Enough for the graph of one training step of a small recurrent model.
  static constexpr int64_t kCapacity = 8192;

  int64_t size_ = 0;
  T* items_[kCapacity] = {};
};

}  // namespace rushlight

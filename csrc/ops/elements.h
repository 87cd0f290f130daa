// What a loop must know about the elements that it reads or writes directly.
#pragma once

#include "core/tensor.h"

namespace rushlight {

// With one of these flags, the values are not what the memory holds.
inline constexpr uint32_t kNotPlainData = TensorImpl::kLazyBits | TensorImpl::kMeta;

// Of a real floating dtype.
constexpr double largest_finite(ScalarType dtype) {
  if (dtype == kHalf) return 0x1.ffcp15;
  if (dtype == kBFloat16) return 0x1.fep127;
  return dtype == kFloat ? __FLT_MAX__ : __DBL_MAX__;
}

// Two storages hold the same memory only when one of them borrowed it.
RL_INLINE bool may_share_memory(const TensorImpl* a, const TensorImpl* b) {
  return a->storage.get() == b->storage.get() ||
         (a->storage->flags | b->storage->flags) & StorageImpl::kForeign;
}

// A bool tensor may hold any byte, and loading one other than 0 or 1 as a bool is undefined.
template <class T>
RL_INLINE T value_at(const T* element) {
  if constexpr (std::is_same_v<T, bool>) return *reinterpret_cast<const uint8_t*>(element) != 0;
  else return *element;
}

// The inner loop has a fixed length, so that the compiler vectorises it at -O2.
template <class T>
void add_to_each(T* values, int64_t count, T addend) {
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    for (int j = 0; j < 8; ++j) values[i + j] += addend;
  }
  for (; i < count; ++i) values[i] += addend;
}

}  // namespace rushlight

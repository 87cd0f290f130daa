// The working memory of the kernels that give each line a lane.
#pragma once

#include "core/small_vector.h"

namespace rushlight::kernels {

// No vector is wider. Threads take lines in groups that fill one.
inline constexpr int64_t kSlotBytes = 64, kMostLanes = 16;

// Room for `count` aligned vectors, made by the kernel's caller. It needs no GIL.
class Slots {
 public:
  explicit Slots(int64_t count) { memory_.reserve((count + 1) * kSlotBytes); }
  char* data() {
    return memory_.data() + (-reinterpret_cast<uintptr_t>(memory_.data()) & (kSlotBytes - 1));
  }

 private:
  SmallVector<char, 128 * kSlotBytes> memory_;
};

}  // namespace rushlight::kernels

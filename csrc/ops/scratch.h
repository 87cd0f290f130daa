// Working memory that needs no GIL.
#pragma once

#include "core/small_vector.h"

namespace rushlight {

// Its elements are unset, and on the stack if they are few.
template <class T, int kInline = 256>
class Scratch {
 public:
  explicit Scratch(int64_t count) { memory_.reserve(count); }
  T* data() { return memory_.data(); }

 private:
  SmallVector<T, kInline> memory_;
};

}  // namespace rushlight

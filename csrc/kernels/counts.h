// Arithmetic on counts and addresses. It is always inlined, so that no instruction set's copy
// serves another.
#pragma once

#include <cstdint>

#include "core/macros.h"

namespace rushlight {

RL_INLINE constexpr int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

// How many pieces of `length` it takes to cover `count`.
RL_INLINE constexpr int64_t pieces_of(int64_t count, int64_t length) {
  return (count + length - 1) / length;
}

// Starts to load what a stream through memory reaches soon after `place`, which need not exist.
RL_INLINE void fetch_ahead(const void* place, int64_t bytes = 1024) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(place) + bytes));
}

}  // namespace rushlight

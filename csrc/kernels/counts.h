// Arithmetic on counts. It is always inlined, so that no instruction set's copy serves another.
#pragma once

#include <cstdint>

#include "core/macros.h"

namespace rushlight {

RL_INLINE constexpr int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

// How many pieces of `length` it takes to cover `count`.
RL_INLINE constexpr int64_t pieces_of(int64_t count, int64_t length) {
  return (count + length - 1) / length;
}

}  // namespace rushlight

// Chains of the operations that IEEE 754 rounds in one way, interpreted a few vectors at a time.
// The running value stays in registers, where a kernel for each step would store and load it.
#pragma once

#include "kernels/copy.h"

namespace rushlight::kernels {

struct Link {
  // Each replaces the running value `x`, or stores it. `a` and `b` are the blocks that it names.
  enum Code : uint8_t {
    kLoad,
    kStore,
    kLoadFlags,
    kStoreFlags,  // between bools and a mask
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,
    kMaximum,
    kMinimum,
    kLess,
    kLessOrEqual,
    kGreater,
    kGreaterOrEqual,
    kSubtractFrom,
    kDivideInto,  // a - x, and a / x
    kSelect,      // x ? a : b
    kSquare,
    kNegate,
    kAbsolute,
    kRectify,
  };

  Code code;
  uint8_t a = 0, b = 0;
};

// The elements of each row of a block are contiguous, or one that repeats.
struct Chain {
  const Link *begin, *end;
  const Block* blocks;
  int64_t columns, rows;
};

RL_WIDE_KERNEL(void, run_float_chain, (const Chain& chain))
RL_WIDE_KERNEL(void, run_double_chain, (const Chain& chain))

}  // namespace rushlight::kernels

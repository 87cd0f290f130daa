// Puts elements of any real dtype in order, by way of integer keys that order as they do.
#pragma once

#include "core/scalar_type.h"

namespace rushlight {

// The key of every NaN, whatever its width.
inline constexpr uint64_t kNanKey = ~uint64_t{0};

struct Ranked {
  uint64_t key;
  int64_t index;

  // Equal keys keep their order.
  friend bool operator<(const Ranked& a, const Ranked& b) {
    return (a.key < b.key) | ((a.key == b.key) & (a.index < b.index));
  }
};

// Reads `count` elements that are `step` elements apart. Each key is xor-ed with `flip`.
using KeyReader = void (*)(Ranked* entries, const char* elements, int64_t count, int64_t step,
                           uint64_t flip);
// Raises for a dtype that has no order.
KeyReader key_reader(ScalarType dtype, const char* operation);

// Leaves the `wanted` least of the `count` entries that a KeyReader would give at the front, in
// order. It needs room for twice as many, and turns most elements away by one comparison.
using FewReader = void (*)(Ranked* entries, const char* elements, int64_t count, int64_t step,
                           uint64_t flip, int64_t wanted);
FewReader few_reader(ScalarType dtype, const char* operation);

// Returns where ranks `first` to `first + count` are, in order. `entries` holds `length` of them
// as they were read from elements of `key_bytes`, and has room for as many again.
// Afterwards, keys only tell which entries are equal and which are NaN.
const Ranked* select_ranks(Ranked* entries, int64_t length, int64_t first, int64_t count,
                           int64_t key_bytes);

}  // namespace rushlight

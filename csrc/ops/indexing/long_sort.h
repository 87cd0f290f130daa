// Sorting one long contiguous line, on several threads.
#pragma once

#include "ops/indexing/ranking.h"

namespace rushlight {

constexpr bool suits_long_sort(int64_t length) { return length >= 2048 && length <= UINT32_MAX; }

struct LongSort {
  KeyReader read;
  const char* elements;
  int64_t length, element_bytes;
  uint64_t flip;  // as `read` takes it
  char* values;
  int64_t* indices;
};

// How many words of scratch memory it needs.
constexpr int64_t room_for_long_sort(int64_t length) { return 2 * length + 64; }

// Equal elements keep their order. It follows the rules of the body of a parallel_for.
void sort_long_line(const LongSort& line, uint64_t* scratch, int64_t threads);

}  // namespace rushlight

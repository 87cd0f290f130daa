// Blocks for tensor data, 64-byte aligned, from a bounded cache. The GIL guards it.
#pragma once

#include <cstdint>

namespace rushlight {

// Up to this size, requests of the same number of 64-byte lines get interchangeable blocks.
inline constexpr int64_t kLargestExactBlock = 2048;

// Raises RuntimeError when the memory is not to be had.
char* allocate_block(int64_t bytes);
// `bytes` is what the block was allocated with.
void free_block(char* block, int64_t bytes);
// Returns every cached block to the system.
void empty_block_cache();

}  // namespace rushlight

#include "core/allocator.h"

#include <sys/mman.h>

#include <cstdlib>

#include "core/error.h"

namespace rushlight {
namespace {

constexpr int64_t kAlignment = 64;
constexpr int64_t kHugePage = int64_t{2} << 20;
constexpr int64_t kLargestCachedBlock = int64_t{128} << 20;
constexpr int64_t kCacheLimit = int64_t{256} << 20;

// Above the exact sizes there are four to each power of two, so a block wastes at most a fifth of
// itself.
struct SizeClass {
  int index;
  int64_t bytes;

  explicit SizeClass(int64_t wanted) {
    const uint64_t last = static_cast<uint64_t>(wanted - 1) | (kAlignment - 1);
    const bool exact = wanted <= kLargestExactBlock;
    const int shift = exact ? 6 : 61 - __builtin_clzll(last);
    index = exact ? static_cast<int>(last >> 6) : 4 * shift + static_cast<int>(last >> shift & 3);
    bytes = static_cast<int64_t>((last >> shift) + 1) << shift;
  }
};

// A cached block holds the next one of its class in its first word.
char* cached[4 * 32];
int64_t cached_bytes = 0;

char*& next_of(char* block) { return *reinterpret_cast<char**>(block); }

bool is_cacheable(int64_t bytes) { return !kCheckedBuild && bytes <= kLargestCachedBlock; }

RL_NOINLINE char* allocate_from_system(int64_t bytes) {
  const bool huge = bytes >= kHugePage;
  void* block = nullptr;
  if (posix_memalign(&block, huge ? kHugePage : kAlignment, bytes) != 0) {
    empty_block_cache();
    RL_CHECK(posix_memalign(&block, kAlignment, bytes) == 0,
             "can't allocate memory: you tried to allocate ", bytes, " bytes");
    return static_cast<char*>(block);
  }
#ifdef MADV_HUGEPAGE
  if (huge) madvise(block, bytes, MADV_HUGEPAGE);
#endif
  return static_cast<char*>(block);
}

}  // namespace

char* allocate_block(int64_t bytes) {
  if (RL_UNLIKELY(!is_cacheable(bytes))) return allocate_from_system(bytes);
  const SizeClass size(bytes);
  char* block = cached[size.index];
  if (RL_UNLIKELY(!block)) return allocate_from_system(size.bytes);
  cached[size.index] = next_of(block);
  cached_bytes -= size.bytes;
  return block;
}

void free_block(char* block, int64_t bytes) {
  if (RL_UNLIKELY(!is_cacheable(bytes))) return std::free(block);
  const SizeClass size(bytes);
  // Starting afresh drops the sizes that the program no longer uses.
  if (RL_UNLIKELY(cached_bytes + size.bytes > kCacheLimit)) empty_block_cache();
  next_of(block) = cached[size.index];
  cached[size.index] = block;
  cached_bytes += size.bytes;
}

void empty_block_cache() {
  for (char*& first : cached) {
    while (char* block = first) {
      first = next_of(block);
      std::free(block);
    }
  }
  cached_bytes = 0;
}

}  // namespace rushlight

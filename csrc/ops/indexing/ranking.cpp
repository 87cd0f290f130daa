#include "ops/indexing/ranking.h"

#include <algorithm>
#include <utility>

#include "core/dispatch.h"
#include "ops/elements.h"

namespace rushlight {
namespace {

// Counting each key's rank is quadratic, but has no branch to mispredict.
constexpr int64_t kLongestCounted = 32;
// A radix sort pays for its tables from about this many elements for each byte of the key.
constexpr int64_t kRadixElementsPerByte = 32;

template <class T>
uint64_t key_of(T value) {
  constexpr uint64_t kSign = uint64_t{1} << (8 * sizeof(T) - 1), kAll = kSign | (kSign - 1);
  if constexpr (std::is_integral_v<T>) {
    return (static_cast<uint64_t>(value) ^ (std::is_signed_v<T> ? kSign : 0)) & kAll;
  } else {
    using Bits = std::conditional_t<sizeof(T) == 8, uint64_t,
                                    std::conditional_t<sizeof(T) == 4, uint32_t, uint16_t>>;
    const uint64_t bits = bit_cast<Bits>(value), magnitude = bits & ~kSign;
    // Both zeros get one key.
    const uint64_t key = bits & kSign ? kSign - magnitude : kSign + magnitude;
    return value != value ? kNanKey : key;
  }
}

const Ranked* sort_by_counting(const Ranked* entries, Ranked* sorted, int64_t length) {
  for (int64_t i = 0; i < length; ++i) {
    const uint64_t key = entries[i].key;
    int64_t rank = 0;
    for (int64_t j = 0; j < i; ++j) rank += entries[j].key <= key;
    for (int64_t j = i + 1; j < length; ++j) rank += entries[j].key < key;
    sorted[rank] = entries[i];
  }
  return sorted;
}

const Ranked* sort_by_radix(Ranked* from, Ranked* to, int64_t length, int64_t key_bytes) {
  uint64_t varying = 0;
  for (int64_t i = 0; i < length; ++i) varying |= from[i].key ^ from[0].key;
  for (int shift = 0; shift < 8 * key_bytes; shift += 8) {
    if ((varying >> shift & 255) == 0) continue;
    int64_t starts[256] = {};
    for (int64_t i = 0; i < length; ++i) ++starts[from[i].key >> shift & 255];
    for (int64_t digit = 0, total = 0; digit < 256; ++digit) {
      total += std::exchange(starts[digit], total);
    }
    for (int64_t i = 0; i < length; ++i) to[starts[from[i].key >> shift & 255]++] = from[i];
    std::swap(from, to);
  }
  return from;
}

// Cuts the range of the keys into buckets, and keeps the one that holds `rank`, until few are left.
const Ranked* select_by_buckets(Ranked* entries, int64_t length, int64_t rank) {
  while (length > kLongestCounted) {
    uint64_t least = entries[0].key, greatest = least;
    for (int64_t i = 1; i < length; ++i) {
      least = std::min(least, entries[i].key), greatest = std::max(greatest, entries[i].key);
    }
    if (least == greatest) return entries + rank;
    const int shift = std::max(56 - __builtin_clzll(greatest - least), 0);
    int64_t counts[256] = {}, kept = 0;
    for (int64_t i = 0; i < length; ++i) ++counts[(entries[i].key - least) >> shift];
    uint64_t bucket = 0;
    for (; rank >= counts[bucket]; ++bucket) rank -= counts[bucket];
    for (int64_t i = 0; i < length; ++i) {
      const Ranked entry = entries[i];
      entries[kept] = entry;
      kept += (entry.key - least) >> shift == bucket;
    }
    length = kept;
  }
  return sort_by_counting(entries, entries + length, length) + rank;
}

// Keeps the `count` least in order at the front. Most elements are turned away by one comparison.
const Ranked* keep_least(Ranked* entries, int64_t length, int64_t count) {
  for (int64_t i = 1; i < length; ++i) {
    const Ranked entry = entries[i];
    if (i >= count && entry.key >= entries[count - 1].key) continue;
    int64_t place = std::min(i, count - 1);
    for (; place > 0 && entry.key < entries[place - 1].key; --place) {
      entries[place] = entries[place - 1];
    }
    entries[place] = entry;
  }
  return entries;
}

}  // namespace

KeyReader key_reader(ScalarType dtype, const char* operation) {
  constexpr TypeSet kOrdered = kAllCastableTypes & ~kComplexTypes;
  return dispatch<kOrdered>(dtype, operation, []<class T>() -> KeyReader {
    return [](Ranked* entries, const char* elements, int64_t count, int64_t step, uint64_t flip) {
      const T* values = reinterpret_cast<const T*>(elements);
      for (int64_t i = 0; i < count; ++i)
        entries[i] = {key_of(value_at(values + i * step)) ^ flip, i};
    };
  });
}

const Ranked* select_ranks(Ranked* entries, int64_t length, int64_t first, int64_t count,
                           int64_t key_bytes) {
  const int64_t last = first + count;
  if (last <= 16 && 4 * last <= length) return keep_least(entries, length, last) + first;
  if (length <= kLongestCounted) return sort_by_counting(entries, entries + length, length) + first;
  if (count == 1) return select_by_buckets(entries, length, first);
  if (4 * count > length && length >= kRadixElementsPerByte * key_bytes) {
    return sort_by_radix(entries, entries + length, length, key_bytes) + first;
  }
  if (last < length) std::nth_element(entries, entries + last - 1, entries + length);
  std::sort(entries, entries + last);
  return entries + first;
}

}  // namespace rushlight

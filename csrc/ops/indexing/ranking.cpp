#include "ops/indexing/ranking.h"

#include <algorithm>
#include <utility>

#include "core/dispatch.h"
#include "ops/elements.h"
#include "simd/vec.h"

namespace rushlight {
namespace {

// Counting each key's rank is quadratic, but has no branch to mispredict.
constexpr int64_t kLongestCounted = 32;
// A radix sort pays for its tables from about this many elements for each byte of the key.
constexpr int64_t kRadixElementsPerByte = 24;
// From this length, fewer passes make up for larger tables.
constexpr int64_t kWideDigitLength = 8192;

template <class T>
uint64_t key_of(T value) {
  constexpr uint64_t kSign = uint64_t{1} << (8 * sizeof(T) - 1), kAll = kSign | (kSign - 1);
  if constexpr (std::is_integral_v<T>) {
    return (static_cast<uint64_t>(value) ^ (std::is_signed_v<T> ? kSign : 0)) & kAll;
  } else {
    using Bits = std::conditional_t<sizeof(T) == 8, uint64_t,
                                    std::conditional_t<sizeof(T) == 4, uint32_t, uint16_t>>;
    const uint64_t bits = bit_cast<Bits>(value), magnitude = bits & ~kSign;
    // Both zeros get one key. A branch on the sign would be mispredicted.
    const uint64_t negative = -(bits >> (8 * sizeof(T) - 1));
    const uint64_t key = kSign + ((magnitude ^ negative) - negative);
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

// Sorts by the lowest `key_bits` of `key_in(item)`, and returns the buffer that holds the result.
template <int kDigitBits, class Item, class KeyIn>
Item* sort_by_digits(Item* from, Item* to, int64_t length, int key_bits, const KeyIn& key_in) {
  constexpr uint64_t kLastDigit = (1 << kDigitBits) - 1;
  uint64_t varying = 0;
  for (int64_t i = 0; i < length; ++i) varying |= key_in(from[i]) ^ key_in(from[0]);
  for (int shift = 0; shift < key_bits; shift += kDigitBits) {
    if ((varying >> shift & kLastDigit) == 0) continue;
    int64_t starts[kLastDigit + 1] = {}, total = 0;
    for (int64_t i = 0; i < length; ++i) ++starts[key_in(from[i]) >> shift & kLastDigit];
    for (int64_t& start : starts) total += std::exchange(start, total);
    for (int64_t i = 0; i < length; ++i)
      to[starts[key_in(from[i]) >> shift & kLastDigit]++] = from[i];
    std::swap(from, to);
  }
  return from;
}

const Ranked* sort_by_radix(Ranked* entries, Ranked* spare, int64_t length, int64_t key_bytes) {
  const int key_bits = static_cast<int>(8 * key_bytes);
  const auto sort = [=](auto* from, auto* to, const auto& key_in) {
    return length >= kWideDigitLength && key_bytes >= 4
               ? sort_by_digits<11>(from, to, length, key_bits, key_in)
               : sort_by_digits<8>(from, to, length, key_bits, key_in);
  };
  if (key_bytes > 4 || length > UINT32_MAX)
    return sort(entries, spare, [](const Ranked& entry) { return entry.key; });
  // A short key and its index move as one word.
  uint64_t* const words = reinterpret_cast<uint64_t*>(spare);
  for (int64_t i = 0; i < length; ++i) words[i] = entries[i].key << 32 | entries[i].index;
  const uint64_t* sorted = sort(words, words + length, [](uint64_t word) { return word >> 32; });
  // Extending the sign keeps equal keys equal, and restores kNanKey.
  for (int64_t i = 0; i < length; ++i)
    entries[i] = {static_cast<uint64_t>(static_cast<int64_t>(sorted[i]) >> 32),
                  static_cast<uint32_t>(sorted[i])};
  return entries;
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

// The least entries of those that it is offered, in order of index.
class Shortlist {
 public:
  Shortlist(Ranked* entries, int64_t wanted) : entries_(entries), wanted_(wanted) {}

  // Once it is full, only what comes before this can enter.
  bool is_full() const { return size_ >= wanted_; }
  const Ranked& bar() const { return entries_[wanted_ - 1]; }

  void add(Ranked entry) {
    if (wanted_ <= kLongestCounted) {
      int64_t place = is_full() ? wanted_ - 1 : size_++;
      for (; place > 0 && entry.key < entries_[place - 1].key; --place)
        entries_[place] = entries_[place - 1];
      entries_[place] = entry;
      return;
    }
    entries_[size_++] = entry;
    if (size_ == wanted_ || size_ == 2 * wanted_) cut();
  }

  void finish() {
    if (wanted_ <= kLongestCounted) return;
    cut();
    std::sort(entries_, entries_ + wanted_);
  }

 private:
  void cut() {
    std::nth_element(entries_, entries_ + wanted_ - 1, entries_ + size_);
    size_ = wanted_;
  }

  Ranked* entries_;
  int64_t wanted_, size_ = 0;
};

constexpr int64_t kSkippedBlock = 16;

// Whether no element of a block comes before `bar`. With a NaN the answer is no.
template <class T>
RL_INLINE bool is_behind(const T* block, T bar, bool descends) {
  using V = simd::Vec<T>;
  auto all = V::Condition::all_equal_to(true);
#pragma GCC unroll 8
  for (int64_t i = 0; i < kSkippedBlock; i += V::size())
    all = all & (descends ? V::load(block + i) <= bar : V::load(block + i) >= bar);
  return all.all();
}

template <class T>
void read_few(Ranked* entries, const char* elements, int64_t count, int64_t step, uint64_t flip,
              int64_t wanted) {
  const T* values = reinterpret_cast<const T*>(elements);
  Shortlist list(entries, wanted);
  for (int64_t i = 0; i < count;) {
    if constexpr (std::is_floating_point_v<T>) {
      if (step == 1 && list.is_full()) {
        const T bar = values[list.bar().index];
        while (i + kSkippedBlock <= count && is_behind(values + i, bar, flip)) i += kSkippedBlock;
      }
    }
    for (const int64_t end = std::min(i + kSkippedBlock, count); i < end; ++i) {
      const uint64_t key = key_of(value_at(values + i * step)) ^ flip;
      if (!list.is_full() || key < list.bar().key) list.add({key, i});
    }
  }
  list.finish();
}

constexpr TypeSet kOrdered = kAllCastableTypes & ~kComplexTypes;

}  // namespace

FewReader few_reader(ScalarType dtype, const char* operation) {
  return dispatch<kOrdered>(dtype, operation, []<class T>() -> FewReader { return read_few<T>; });
}

KeyReader key_reader(ScalarType dtype, const char* operation) {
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

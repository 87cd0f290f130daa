// Each element becomes one word: 32 bits of its key, above its index. Each thread takes the words
// in one range of keys, and sorts them by digits.
#include "ops/indexing/long_sort.h"

#include <algorithm>
#include <bit>

#include "core/dispatch.h"
#include "core/parallel.h"
#include "kernels/counts.h"
#include "ops/scratch.h"

namespace rushlight {
namespace {

// Every part reads all of the words, so many parts gain little.
constexpr int64_t kMostParts = 8, kShortestPart = 8192;
constexpr int kMostDigitBits = 11;

constexpr uint32_t key_in(uint64_t word) { return word >> 32; }
constexpr uint32_t index_in(uint64_t word) { return static_cast<uint32_t>(word); }

// Calls `visit(key, index)` for some elements.
template <class Visit>
RL_INLINE void read_keys(const LongSort& line, int64_t first, int64_t last, const Visit& visit) {
  constexpr int64_t kAtOnce = 256;
  Ranked entries[kAtOnce];
  for (; first < last; first += kAtOnce) {
    const int64_t count = smaller(last - first, kAtOnce);
    line.read(entries, line.elements + first * line.element_bytes, count, 1, line.flip);
    for (int64_t i = 0; i < count; ++i) visit(entries[i].key, first + i);
  }
}

// Of a wide key, a word has the highest bits that vary. Returns whether it leaves some out.
bool make_words(const LongSort& line, uint64_t* words) {
  uint64_t least = 0, greatest = 0;
  if (line.element_bytes > 4) {
    least = UINT64_MAX;
    read_keys(line, 0, line.length, [&](uint64_t key, int64_t) {
      least = std::min(least, key), greatest = std::max(greatest, key);
    });
  }
  const int dropped = std::max<int>(std::bit_width(greatest - least), 32) - 32;
  parallel_for(0, line.length, kShortestPart, [=](int64_t first, int64_t last) {
    read_keys(line, first, last,
              [=](uint64_t key, int64_t i) { words[i] = (key - least) >> dropped << 32 | i; });
  });
  return dropped > 0;
}

// Returns the buffer that holds the result. The keys less `least` have kPasses digits.
template <int kPasses>
uint64_t* sort_by_digits(uint64_t* from, uint64_t* to, int64_t count, uint32_t least, int bits) {
  const uint32_t last_digit = (1u << bits) - 1;
  uint32_t starts[kPasses][1 << kMostDigitBits];
  for (auto& counts : starts) std::fill_n(counts, last_digit + 1, 0);
  for (int64_t i = 0; i < count; ++i) {
    uint32_t key = key_in(from[i]) - least;
    RL_UNROLLED for (auto& counts : starts) {
      ++counts[key & last_digit];
      key >>= bits;
    }
  }
  for (int pass = 0; pass < kPasses; ++pass, std::swap(from, to)) {
    uint32_t *next = starts[pass], total = 0;
    for (uint32_t digit = 0; digit <= last_digit; ++digit)
      total += std::exchange(next[digit], total);
    const int shift = pass * bits;
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) {
      const uint64_t word = from[i];
      uint64_t* place = to + next[(key_in(word) - least) >> shift & last_digit]++;
      *place = word;
      // There are more places to write at than the first-level cache has lines.
      fetch_ahead(place, 16);
    }
  }
  return from;
}

uint64_t* sort_words(uint64_t* words, uint64_t* spare, int64_t count) {
  uint32_t least = UINT32_MAX, greatest = 0;
  for (int64_t i = 0; i < count; ++i)
    least = std::min(least, key_in(words[i])), greatest = std::max(greatest, key_in(words[i]));
  if (least >= greatest) return words;
  const int bits = std::bit_width(greatest - least), passes = pieces_of(bits, kMostDigitBits);
  const auto sort = passes == 1   ? sort_by_digits<1>
                    : passes == 2 ? sort_by_digits<2>
                                  : sort_by_digits<3>;
  return sort(words, spare, count, least, pieces_of(bits, passes));
}

// Orders each run of words that share their part of a key by the whole key.
void break_ties(const LongSort& line, uint64_t* words, int64_t count) {
  for (int64_t first = 0, last; first < count; first = last) {
    for (last = first + 1; last < count && key_in(words[last]) == key_in(words[first]);) ++last;
    const int64_t length = last - first;
    if (length == 1) continue;
    Scratch<Ranked, 64> memory(2 * length);
    Ranked* entries = memory.data();
    for (int64_t i = 0; i < length; ++i) {
      const int64_t index = index_in(words[first + i]);
      line.read(entries + i, line.elements + index * line.element_bytes, 1, 1, line.flip);
      entries[i].index = index;
    }
    const Ranked* sorted = select_ranks(entries, length, 0, length, line.element_bytes);
    for (int64_t i = 0; i < length; ++i) words[first + i] = sorted[i].index;
  }
}

// Cuts the keys into ranges that hold about as many words each.
void choose_bounds(uint64_t* bounds, int64_t parts, const uint64_t* words, int64_t length) {
  constexpr int64_t kSamples = 255;
  uint32_t samples[kSamples];
  for (int64_t i = 0; i < kSamples; ++i) samples[i] = key_in(words[i * length / kSamples]);
  std::sort(samples, samples + kSamples);
  for (int64_t part = 1; part < parts; ++part) bounds[part] = samples[part * kSamples / parts];
  bounds[0] = 0, bounds[parts] = uint64_t{1} << 32;
}

// Sorts the words whose place in the result starts at `start`.
void finish_part(const LongSort& line, uint64_t* words, int64_t start, int64_t count,
                 bool has_ties) {
  int64_t* indices = line.indices + start;
  uint64_t* sorted = sort_words(words, reinterpret_cast<uint64_t*>(indices), count);
  if (has_ties) break_ties(line, sorted, count);
  dispatch_by_size(line.element_bytes, [&]<class T>() {
    const T* from = reinterpret_cast<const T*>(line.elements);
    T* to = reinterpret_cast<T*>(line.values) + start;
    for (int64_t i = 0; i < count; ++i) to[i] = from[indices[i] = index_in(sorted[i])];
  });
}

}  // namespace

void sort_long_line(const LongSort& line, uint64_t* scratch, int64_t threads) {
  const int64_t length = line.length;
  const int64_t parts = smaller(smaller(threads, kMostParts), length / kShortestPart);
  const uint64_t* words = scratch;
  const bool has_ties = make_words(line, scratch);
  if (parts <= 1) return finish_part(line, scratch, 0, length, has_ties);
  uint64_t bounds[kMostParts + 1];
  choose_bounds(bounds, parts, words, length);
  parallel_for(0, parts, 1, [&](int64_t first, int64_t last) {
    for (int64_t part = first; part < last; ++part) {
      const uint64_t least = bounds[part], range = bounds[part + 1] - least;
      int64_t start = 0, count = 0;
      for (int64_t i = 0; part > 0 && i < length; ++i) start += key_in(words[i]) < least;
      // Every word is written and only some are kept, so each part has one place to spare.
      uint64_t* own = scratch + length + start + part;
      for (int64_t i = 0; i < length; ++i) {
        const uint64_t word = own[count] = words[i];
        count += key_in(word) - least < range;
      }
      finish_part(line, own, start, count, has_ties);
    }
  });
}

}  // namespace rushlight

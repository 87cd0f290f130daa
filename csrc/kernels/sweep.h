// Lets a kernel that passes over each line several times be written once for every layout.
#pragma once

#include "kernels/lanes.h"
#include "kernels/reduce.h"

namespace rushlight::kernels::RL_ISA {

// Where a vector's worth of elements starts, and how many there are if fewer than fill it.
struct Place {
  int64_t offset, count;
};

template <class T>
RL_INLINE simd::Vec<T> read(const T* elements, Place place) {
  return simd::Vec<T>::load(elements + place.offset, place.count);
}
template <class T>
RL_INLINE void write(T* elements, Place place, simd::Vec<T> value) {
  value.store(elements + place.offset, place.count);
}

#define RL_SWEEP_STEP(...) [&](Place at) __attribute__((always_inline)) { return __VA_ARGS__; }

// One contiguous line. What fold() gives is the same in every lane.
template <class T>
struct RowSweep {
  using V = simd::Vec<T>;
  int64_t first, length;
  Place lines;  // among one value for each line

  RL_INLINE V own(const T* one_for_each_line) const { return one_for_each_line[lines.offset]; }
  RL_INLINE V first_elements(const T* elements) const { return elements[first]; }
  // Each line's total of counts that were kept lane by lane.
  RL_INLINE static typename V::Bits across(typename V::Bits counts) { return sum_lanes(counts); }

  template <class Step>
  RL_INLINE void each(const Step& step) const {
    const int64_t end = first + length;
    int64_t i = first;
    for (; i + V::size() <= end; i += V::size()) step(Place{i, V::size()});
    if (i < end) step(Place{i, end - i});
  }
  template <class Combine, class Term>
  RL_INLINE V fold(T identity, const Combine& combine, const Term& term) const {
    const int64_t end = first + length;
    V total = identity;
    int64_t i = first;
    // One total would wait for itself at every step.
    if (length >= 8 * V::size()) {
      V parts[] = {total, total, total, total};
      for (; i + 4 * V::size() <= end; i += 4 * V::size()) {
#pragma GCC unroll 4
        for (int j = 0; j < 4; ++j)
          parts[j] = combine(parts[j], term(Place{i + j * V::size(), V::size()}));
      }
      total = combine(combine(parts[0], parts[1]), combine(parts[2], parts[3]));
    }
    for (; i + V::size() <= end; i += V::size()) total = combine(total, term(Place{i, V::size()}));
    if (i < end) total = combine(total, first_lanes(term(Place{i, end - i}), end - i, identity));
    return reduce_lanes(total, combine);
  }
};

// Neighbouring lines whose elements are `step` apart, a lane each.
template <class T>
struct ColumnSweep {
  using V = simd::Vec<T>;
  int64_t first, length, step;
  Place lines;

  RL_INLINE V own(const T* one_for_each_line) const { return read(one_for_each_line, lines); }
  RL_INLINE V first_elements(const T* elements) const {
    return read(elements, {first, lines.count});
  }
  RL_INLINE static typename V::Bits across(typename V::Bits counts) { return counts; }

  template <class Step>
  RL_INLINE void each(const Step& visit) const {
    for (int64_t i = 0; i < length; ++i) visit(Place{first + i * step, lines.count});
  }
  template <class Combine, class Term>
  RL_INLINE V fold(T identity, const Combine& combine, const Term& term) const {
    V total = identity;
    for (int64_t i = 0; i < length; ++i) {
      total = combine(total, term(Place{first + i * step, lines.count}));
    }
    return total;
  }
};

// A long line is summed in blocks, which keeps its rounding error near that of a short one.
template <class Sweep, class Term>
RL_INLINE auto sum_over(const Sweep& sweep, const Term& term) {
  constexpr bool kIsRow = !requires { sweep.step; };
  constexpr int64_t kBlock = kIsRow ? 2048 : 256;
  typename Sweep::V total = 0;
  Sweep block = sweep;
  for (int64_t left = sweep.length; left > 0; left -= kBlock) {
    block.length = left < kBlock ? left : kBlock;
    total += block.fold(0, [](auto a, auto b) { return a + b; }, term);
    if constexpr (kIsRow) block.first += kBlock;
    else block.first += kBlock * sweep.step;
  }
  return total;
}

// Calls `body` with sweeps that cover the outer positions from `first` to `last`.
template <class T, class Body>
RL_INLINE void sweep_lines(const Extents& extents, int64_t first, int64_t last, const Body& body) {
  const int64_t length = extents.length, inner = extents.inner;
  if (inner == 1) {
    for (int64_t row = first; row < last; ++row) body(RowSweep<T>{row * length, length, {row, 1}});
    return;
  }
  for (int64_t slab = first; slab < last; ++slab) {
    for (int64_t column = 0; column < inner; column += simd::Vec<T>::size()) {
      body(ColumnSweep<T>{
          slab * length * inner + column, length, inner, {slab * inner + column, inner - column}});
    }
  }
}

}  // namespace rushlight::kernels::RL_ISA

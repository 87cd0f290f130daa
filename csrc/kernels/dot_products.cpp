// A few rows against many weights: each weight is read once, in its stored dtype, and never copied.
#include <utility>

#include "core/tasks.h"
#include "kernels/lanes.h"
#include "kernels/panels.h"
#include "kernels/widening.h"

namespace rushlight::kernels::RL_ISA {
namespace {

constexpr int kColumns = 4, kMostRows = simd::kHasWideVectors ? 4 : 3;

// The sums of neighbouring lanes of `a`, and then those of `b`.
template <class T, int N, size_t... kLane>
RL_INLINE Vec<T, N> pair_sums(Vec<T, N> a, Vec<T, N> b, std::index_sequence<kLane...>) {
  return __builtin_shufflevector(a.raw, b.raw, (2 * kLane)...) +
         __builtin_shufflevector(a.raw, b.raw, (2 * kLane + 1)...);
}

template <class T, int N>
RL_INLINE Vec<T, kColumns> sum_four(const Vec<T, N> (&sums)[kColumns]) {
  if constexpr (N < kColumns) {
    return typename Vec<T, kColumns>::Raw{sum_lanes(sums[0]), sum_lanes(sums[1]),
                                          sum_lanes(sums[2]), sum_lanes(sums[3])};
  } else {
    constexpr std::make_index_sequence<N> kAll;
    Vec<T, N> all =
        pair_sums(pair_sums(sums[0], sums[1], kAll), pair_sums(sums[2], sums[3], kAll), kAll);
    if constexpr (N > 8) all = pair_sums(all, all, kAll);
    if constexpr (N > 4) all = pair_sums(all, all, kAll);
    return __builtin_shufflevector(all.raw, all.raw, 0, 1, 2, 3);
  }
}

template <class T>
RL_INLINE void write_sums(const LargeProduct& product, int64_t row, int64_t column,
                          Vec<T, kColumns> sums) {
  const AnyMatrix &result = product.result, &addend = product.addend;
  T* to = static_cast<T*>(result.data) + row * result.row_step + column * result.column_step;
  const T* own = static_cast<const T*>(addend.data);
  if (own) own += row * addend.row_step + column * addend.column_step;
  sums *= static_cast<T>(product.scale);
  const int64_t count = smaller(product.columns - column, kColumns);
  if (count == kColumns && result.column_step == 1 && (!own || addend.column_step == 1))
    return (own ? sums + Vec<T, kColumns>::load(own) : sums).store(to);
  for (int64_t j = 0; j < count; ++j)
    to[j * result.column_step] = own ? sums[j] + own[j * addend.column_step] : sums[j];
}

// `ahead` is where this tile starts to fetch each of the next columns, at `pace` bytes a step. The
// tiles of one column share that work, so that memory is busy all the while.
template <class T, class Stored, int kRows>
RL_NOINLINE void multiply_tile(const LargeProduct& product, int64_t row, int64_t column,
                               uintptr_t ahead, int64_t pace) {
  const int64_t depth = product.depth, step = product.right.column_step;
  const T* lefts[kRows];
  const Stored* rights[kColumns];
  Vec<T> sums[kRows][kColumns];
  RL_UNROLLED for (int r = 0; r < kRows; ++r) {
    lefts[r] = static_cast<const T*>(product.left.data) + (row + r) * product.left.row_step;
    RL_UNROLLED for (Vec<T>& sum : sums[r]) sum = T(0);
  }
  RL_UNROLLED for (int j = 0; j < kColumns; ++j) {
    rights[j] = static_cast<const Stored*>(product.right.data) +
                smaller(column + j, product.columns - 1) * step;
  }
  const auto add = [&](int64_t k, int64_t count) __attribute__((always_inline)) {
    Vec<T> values[kRows];
    RL_UNROLLED for (int r = 0; r < kRows; ++r) values[r] = Vec<T>::load(lefts[r] + k, count);
    RL_UNROLLED for (int j = 0; j < kColumns; ++j) {
      const Vec<T> weights = load_as<T>(rights[j] + k, count);
      RL_UNROLLED for (int r = 0; r < kRows; ++r) sums[r][j] =
          multiply_add(values[r], weights, sums[r][j]);
    }
  };
  int64_t k = 0;
  for (; pace && k + kLineElements<T> <= depth; k += kLineElements<T>, ahead += pace) {
    RL_UNROLLED for (int j = 0; j < kColumns; ++j)
        __builtin_prefetch(reinterpret_cast<const void*>(ahead + j * step * sizeof(Stored)), 0, 2);
    RL_UNROLLED for (int i = 0; i < kLineElements<T>; i += kLanes<T>) add(k + i, kLanes<T>);
  }
  for (; k + kLanes<T> <= depth; k += kLanes<T>) add(k, kLanes<T>);
  if (k < depth) add(k, depth - k);
  RL_UNROLLED for (int r = 0; r < kRows; ++r)
      write_sums(product, row + r, column, sum_four(sums[r]));
}

template <class T, class Stored>
void multiply_columns(const LargeProduct& product, int64_t first, int64_t last) {
  using Tile = void (*)(const LargeProduct&, int64_t, int64_t, uintptr_t, int64_t);
  static constexpr Tile kTiles[] = {multiply_tile<T, Stored, 1>, multiply_tile<T, Stored, 2>,
                                    multiply_tile<T, Stored, 3>,
                                    multiply_tile<T, Stored, kMostRows>};
  const int64_t tiles = pieces_of(product.rows, kMostRows), height = pieces_of(product.rows, tiles);
  const int64_t column_bytes = product.depth * sizeof(Stored), share = column_bytes / tiles;
  // Weights that could be in the cache already are only slowed by fetching them.
  const bool is_cached = product.columns * column_bytes <= 1 << 18;
  const int64_t pace = is_cached ? 0 : pieces_of(kLineElements<T> * sizeof(Stored), tiles);
  // Short columns are fetched from further ahead, to cover the same latency.
  const int64_t distance = kColumns * pieces_of(1024, column_bytes);
  for (int64_t column = first; column < last; column += kColumns) {
    uintptr_t ahead = reinterpret_cast<uintptr_t>(product.right.data) +
                      (column + distance) * product.right.column_step * sizeof(Stored);
    for (int64_t row = 0; row < product.rows; row += height, ahead += share)
      kTiles[smaller(product.rows - row, height) - 1](product, row, column, ahead, pace);
  }
}

}  // namespace

void multiply_by_dots(const LargeProduct& product) {
  const int64_t width = rounded_up(pieces_of(1 << 15, product.depth), 4 * kColumns);
  const double work = (product.rows + 16.0) * product.columns * product.depth;
  share_tasks(pieces_of(product.columns, width), work, [&](Tasks& tasks) {
    in_precision(product.result.dtype, [&]<class T>() {
      as_stored<T>(product.right.dtype, [&]<class Stored>() {
        for (int64_t task; tasks.take(task);) {
          multiply_columns<T, Stored>(product, task * width,
                                      smaller((task + 1) * width, product.columns));
        }
      });
    });
  });
}

}  // namespace rushlight::kernels::RL_ISA

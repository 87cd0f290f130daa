// Products with one row or a depth of one, which do nothing but move a matrix through memory.
#include "core/tasks.h"
#include "kernels/lanes.h"
#include "kernels/panels.h"
#include "kernels/widening.h"

namespace rushlight::kernels::RL_ISA {
namespace {

// The processor fetches only so far ahead in one stream. Eight that are far apart read main memory
// a third faster than neighbouring lines do (benchmarks/layers.py).
constexpr int kStreams = 8;
constexpr int64_t kTaskBytes = 512 << 10;
// So many sums stay in the first-level cache.
constexpr int64_t kMostColumns = 4096;

// Calls `visit(starts, lines, count)` with the next line of each stream, until all from `first` to
// `last` are done. Only the first `count` are real, and the others repeat one of those.
template <class Stored, class Visit>
RL_INLINE void in_streams(const Stored* data, int64_t step, int64_t first, int64_t last,
                          const Visit& visit) {
  const int64_t span = pieces_of(last - first, kStreams);
  for (int64_t line = first; line < first + span; ++line) {
    const Stored* starts[kStreams];
    int64_t lines[kStreams];
    RL_UNROLLED for (int s = 0; s < kStreams; ++s) {
      lines[s] = line + s * span < last ? line + s * span : line;
      starts[s] = data + lines[s] * step;
    }
    visit(starts, lines, pieces_of(last - line, span));
  }
}

// Calls `step(position, count)` for each vector's worth of `length`.
template <class T, class Step>
RL_INLINE void for_each_vector(int64_t length, const Step& step) {
  int64_t i = 0;
  for (; i + kLanes<T> <= length; i += kLanes<T>) step(i, kLanes<T>);
  if (i < length) step(i, length - i);
}

template <class T>
RL_INLINE void write_element(const LargeProduct& product, int64_t column, T sum) {
  sum *= static_cast<T>(product.scale);
  if (const T* addend = static_cast<const T*>(product.addend.data))
    sum += addend[column * product.addend.column_step];
  static_cast<T*>(product.result.data)[column * product.result.column_step] = sum;
}

// The matrix has contiguous columns.
template <class T, class Stored>
void dot_columns(const LargeProduct& product) {
  const int64_t depth = product.depth, columns = product.columns;
  const int64_t width = rounded_up(pieces_of(kTaskBytes, depth * sizeof(Stored)), kStreams);
  const T* vector = static_cast<const T*>(product.left.data);
  const auto dot = [&](const auto& starts, const auto& lines,
                       int64_t count) __attribute__((always_inline)) {
    Vec<T> sums[kStreams];
    RL_UNROLLED for (Vec<T>& sum : sums) sum = T(0);
    for_each_vector<T>(depth, [&](int64_t k, int64_t lanes) __attribute__((always_inline)) {
      const Vec<T> values = Vec<T>::load(vector + k, lanes);
      RL_UNROLLED for (int s = 0; s < kStreams; ++s) sums[s] =
          multiply_add(values, load_as<T>(starts[s] + k, lanes), sums[s]);
    });
    RL_UNROLLED for (int s = 0; s < kStreams; ++s) {
      if (s < count) write_element(product, lines[s], sum_lanes(sums[s]));
    }
  };
  const int64_t count = rounded_up(pieces_of(columns, width), 2);
  const int64_t each = rounded_up(pieces_of(columns, count), kStreams);
  share_tasks(pieces_of(columns, each), product.work(), [&](Tasks& tasks) {
    for (int64_t task; tasks.take(task);) {
      in_streams(static_cast<const Stored*>(product.right.data), product.right.column_step,
                 task * each, smaller((task + 1) * each, columns), dot);
    }
  });
}

// Sets `sums` to the weighted sum of some rows, from `column` on.
template <class T, class Stored>
void sum_rows(T* sums, const LargeProduct& product, int64_t first, int64_t last, int64_t column,
              int64_t columns) {
  std::memset(sums, 0, rounded_up(columns, kLanes<T>) * sizeof(T));
  const T* vector = static_cast<const T*>(product.left.data);
  const auto add = [&](const auto& starts, const auto& lines,
                       int64_t count) __attribute__((always_inline)) {
    Vec<T> weights[kStreams];
    RL_UNROLLED for (int s = 0; s < kStreams; ++s) weights[s] =
        vector[lines[s] * product.left.column_step];
    for_each_vector<T>(columns, [&](int64_t j, int64_t lanes) __attribute__((always_inline)) {
      Vec<T> sum = T(0);
      RL_UNROLLED for (int s = 0; s < kStreams; ++s) {
        if (s < count) sum = multiply_add(weights[s], load_as<T>(starts[s] + j, lanes), sum);
      }
      (Vec<T>::load(sums + j) + sum).store(sums + j);
    });
  };
  in_streams(static_cast<const Stored*>(product.right.data) + column, product.right.row_step, first,
             last, add);
}

// The matrix has contiguous rows, which threads read whole. So shares of the depth are summed
// apart, and their number does not depend on that of the threads.
template <class T, class Stored>
void weigh_rows(const LargeProduct& product) {
  const int64_t depth = product.depth, columns = product.columns;
  const int64_t bytes = depth * columns * sizeof(Stored);
  const int64_t shares = larger(1, smaller(smaller(bytes / kTaskBytes, depth / 128), 4)) * 2;
  const int64_t threads_each = pieces_of(larger(1, threads_for(product.work())), shares);
  const int64_t width =
      even_length(columns, smaller(pieces_of(columns, threads_each), kMostColumns), kLanes<T>);
  const int64_t blocks = pieces_of(columns, width), step = rounded_up(columns, kLineElements<T>);
  const Workspace memory(shares * step * sizeof(T));
  T* sums = static_cast<T*>(memory.data());
  share_tasks(shares * blocks, product.work(), [&](Tasks& tasks) {
    for (int64_t task; tasks.take(task);) {
      const int64_t share = task / blocks, column = task % blocks * width;
      sum_rows<T, Stored>(sums + share * step + column, product, depth * share / shares,
                          depth * (share + 1) / shares, column, smaller(columns - column, width));
    }
  });
  for (int64_t j = 0; j < columns; j += kLanes<T>) {
    Vec<T> total = Vec<T>::load(sums + j);
    for (int64_t share = 1; share < shares; ++share) total += Vec<T>::load(sums + share * step + j);
    total.store(sums + j);
  }
  for (int64_t j = 0; j < columns; ++j) write_element(product, j, sums[j]);
}

template <class T>
void scale_rows(const LargeProduct& product) {
  const int64_t width = even_length(product.columns, kMostColumns / 2, kLanes<T>);
  const int64_t height = pieces_of(8 * kMostColumns, width),
                blocks = pieces_of(product.columns, width);
  const AnyMatrix &left = product.left, &addend = product.addend;
  const T scale = static_cast<T>(product.scale);
  share_tasks(
      pieces_of(product.rows, height) * blocks, 16.0 * product.rows * product.columns,
      [&](Tasks& tasks) {
        alignas(kLineBytes) T factors[kMostColumns / 2];
        for (int64_t task; tasks.take(task);) {
          const int64_t top = task / blocks * height, column = task % blocks * width;
          const int64_t columns = smaller(product.columns - column, width);
          pack_rows(factors, 0, from(product.right, 0, column), 1, columns);
          for (int64_t row = top; row < smaller(top + height, product.rows); ++row) {
            const Vec<T> weight = static_cast<const T*>(left.data)[row * left.row_step];
            const T* own = static_cast<const T*>(from(addend, row, column).data);
            T* result = static_cast<T*>(from(product.result, row, column).data);
            for_each_vector<T>(
                columns, [&](int64_t j, int64_t lanes) __attribute__((always_inline)) {
                  const Vec<T> term = multiply_add(weight, Vec<T>::load(factors + j), T(0)) * scale;
                  (own ? term + Vec<T>::load(own + j, lanes) : term).store(result + j, lanes);
                });
          }
        }
      });
}

}  // namespace

bool multiply_if_thin(const LargeProduct& product) {
  const AnyMatrix &left = product.left, &right = product.right, &addend = product.addend;
  if (left.dtype != product.result.dtype || product.columns < 64) return false;
  const bool is_outer = product.depth == 1 && product.result.column_step == 1 &&
                        (!addend.data || addend.column_step == 1);
  const bool is_long_row =
      product.rows == 1 && product.depth >= 128 &&
      1.0 * product.depth * product.columns * element_size(right.dtype) >= 2 * kTaskBytes;
  const bool by_columns = is_long_row && right.row_step == 1 && left.column_step == 1;
  const bool by_rows = is_long_row && right.column_step == 1 && product.depth <= 1 << 16;
  in_precision(product.result.dtype, [&]<class T>() {
    if (is_outer) return scale_rows<T>(product);
    as_stored<T>(right.dtype, [&]<class Stored>() {
      if (by_columns) dot_columns<T, Stored>(product);
      else if (by_rows) weigh_rows<T, Stored>(product);
    });
  });
  return is_outer || by_columns || by_rows;
}

}  // namespace rushlight::kernels::RL_ISA

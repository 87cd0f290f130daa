// A block of the right factor is packed into panels that stay in the second-level cache, and the
// left factor streams past them. A product is computed as its transpose where that packs less.
#include "kernels/large_products.h"

#include <cstdlib>

#include "core/tasks.h"
#include "kernels/lanes.h"
#include "kernels/panels.h"

namespace rushlight::kernels::RL_ISA {
namespace {

// The longest chain of multiply-adds, which also bounds their rounding error.
constexpr int64_t kMostChunk = 384;
// A panel this deep fits the first-level cache. That matters where one has just been packed, or
// where the left factor is scattered: see `benchmarks/layers.py`.
constexpr int64_t kShortChunk = simd::kHasWideVectors ? 128 : kMostChunk;
// The result is read and written once for each slab, and a copied left factor once for each block.
constexpr int64_t kLeastSlab = 384, kSlabWithCopies = 256;
// Processors with AVX-512 have at least 1 MB of second-level cache.
constexpr int64_t kBlockBytes = (simd::kHasWideVectors ? 576 : 256) << 10;
// The rows of a task. The last takes up to kMostHeight, so that none is left with only a few.
constexpr int64_t kHeight = 48, kMostHeight = 64;

RL_INLINE double work_of(const LargeProduct& product, int64_t depth) {
  return product.work() * depth / product.depth;
}

RL_INLINE bool has_transposed_result(const LargeProduct& product) {
  return product.result.column_step != 1 || product.result.run;
}

// Calls `visit(part, rows before it, its rows)` for the parts of `count` rows that share a run.
template <class Visit>
RL_INLINE void for_each_run(const AnyMatrix& matrix, int64_t row, int64_t column, int64_t count,
                            const Visit& visit) {
  for (int64_t done = 0, length; done < count; done += length) {
    length = count - done;
    if (matrix.run) length = smaller(length, matrix.run - (row + done) % matrix.run);
    visit(from(matrix, row + done, column), done, length);
  }
}

// With so few rows the right factor's traffic is the cost, and it is best read in its own order.
template <class T>
bool streams_right(const LargeProduct& product) {
  return product.rows <= 40 && product.right.column_step == 1 && !product.right.run &&
         product.columns > 2 * kPanelWidth<T> && product.depth <= 16384;
}

// A tile would use only a few elements of each line that it reads of a left factor that is
// transposed or has gaps.
template <class T>
bool copies_left(const LargeProduct& product) {
  if (product.row_offsets) return false;
  const int64_t down = std::abs(product.left.row_step), across = std::abs(product.left.column_step);
  return product.left.dtype != kScalarTypeOf<T> ||
         (across > (down < across ? 64 : 1) && product.rows > 16 &&
          product.columns > kPanelWidth<T>);
}

// How a product is cut up. Only `width` may depend on the number of threads: the depths decide how
// sums are rounded.
template <class T>
struct Plan {
  int64_t chunk, slab;   // the depths of a panel and of a block
  int64_t panel, width;  // their widths
  int64_t tasks_down;
  bool streams, copies, is_transposed, reads_in_place;

  Plan(const LargeProduct& product, int64_t depth)
      : tasks_down(larger(1, pieces_of(product.rows - (kMostHeight - kHeight), kHeight))),
        streams(streams_right<T>(product)),
        copies(copies_left<T>(product)),
        is_transposed(has_transposed_result(product)) {
    const int64_t longest = product.row_offsets || product.rows <= 192 ? kShortChunk
                            : copies                                   ? kSlabWithCopies
                                                                       : kMostChunk;
    chunk = smaller(depth, streams ? 32 : even_length(depth, longest, kLineElements<T>));
    panel = streams ? kPanelWidth<T> : even_length(product.columns, kPanelWidth<T>, kLanes<T>);
    const AnyMatrix& right = product.right;
    reads_in_place = (streams || product.rows <= 4 * kTileRows) && right.column_step == 1 &&
                     !right.run && right.dtype == kScalarTypeOf<T>;
    slab = depth;
    width = panel;
    if (streams) {
      const int64_t threads = larger(1, threads_for(work_of(product, depth)));
      const int64_t most = smaller(pieces_of(product.columns, threads), 2048);
      width = even_length(product.columns, most, panel);
    } else if (tasks_down > 1) {
      const int64_t room = kBlockBytes / sizeof(T), columns = rounded_up(product.columns, panel);
      const int64_t deepest = larger(copies ? kSlabWithCopies : kLeastSlab, room / columns);
      const int64_t chunks = larger(1, deepest / chunk);
      slab = smaller(depth, even_length(depth, chunks * chunk, chunk));
      const int64_t panels = larger(1, smaller(room / slab, 512) / panel);
      width = even_length(columns, panels * panel, panel);
    }
  }
};

// One thread's share of one slab.
template <class T>
class Worker {
 public:
  Worker(const LargeProduct& product, const Plan<T>& plan, int64_t start, int64_t end,
         const AnyMatrix& addend)
      : product_(product),
        plan_(plan),
        start_(start),
        end_(end),
        addend_(addend),
        keeps_panels_(plan.tasks_down > 1),
        sums_step_(plan.width + kLineElements<T>),
        left_step_(rounded_up(plan.chunk, kLineElements<T>) + kLineElements<T>),
        panels_(sizeof(T) * (keeps_panels_ ? plan.slab * plan.width : plan.chunk * plan.panel)),
        sums_(sizeof(T) * plan.is_transposed * kMostHeight * sums_step_),
        left_copy_(sizeof(T) * plan.copies * kMostHeight * left_step_) {
    if (product.depth_offsets) return;
    fill_with_multiples(steps_, plan.chunk, plan.copies ? 1 : product.left.column_step);
  }

  void run(int64_t task) {
    const int64_t block = task / plan_.tasks_down, down = task % plan_.tasks_down;
    const int64_t row = down * kHeight, column = block * plan_.width;
    const int64_t rows = down + 1 == plan_.tasks_down ? product_.rows - row : kHeight;
    const int64_t columns = smaller(product_.columns - column, plan_.width);
    const bool packs = block != packed_block_;
    packed_block_ = block;
    PanelProduct<T> part = {rows};
    part.scale = static_cast<T>(product_.scale);
    for (int64_t k = start_; k < end_; k += plan_.chunk) {
      part.depth = smaller(end_ - k, plan_.chunk);
      set_left(part, row, k);
      part.fetches_result =
          !plan_.is_transposed && !plan_.streams && k == start_ && part.depth >= 16;
      for (int64_t j = 0; j < columns; j += plan_.panel) {
        part.columns = smaller(columns - j, plan_.panel);
        set_panel(part, k, column, j, packs);
        set_result(part, row, column, j, k == start_);
        // The processor's own prefetching keeps up with a stream that only a tile or two read.
        part.ahead = {};
        if (plan_.streams ? rows > 8 : !plan_.reads_in_place && part.depth >= 16) {
          part.ahead = packs ? next_panel(part, k, column, j, columns) : next_rows(part, row, k, j);
          if (plan_.is_transposed && !part.ahead.tiles && k + plan_.chunk >= end_)
            part.ahead = in_pieces(part, transposed(from(product_.result, row, column + j)),
                                   part.columns, rows);
        }
        multiply_panel(part);
      }
    }
    if (!plan_.is_transposed) return;
    for_each_run(product_.result, row, column, rows,
                 [&](AnyMatrix to, int64_t done, int64_t count) {
                   unpack_transposed(to, from(addend_, row + done, column),
                                     static_cast<const T*>(sums_.data()) + done * sums_step_,
                                     sums_step_, count, columns);
                 });
  }

 private:
  RL_INLINE void set_left(PanelProduct<T>& part, int64_t row, int64_t k) {
    if (product_.row_offsets) {
      part.left = static_cast<const T*>(product_.left.data);
      part.row_offsets = product_.row_offsets + row;
      part.depth_offsets = product_.depth_offsets + k;
      return;
    }
    const AnyMatrix left = from(product_.left, row, k);
    T* copy = static_cast<T*>(left_copy_.data());
    part.depth_offsets = steps_;
    part.left = plan_.copies ? copy : static_cast<const T*>(left.data);
    part.row_step = plan_.copies ? left_step_ : left.row_step;
    if (plan_.copies) pack_rows(copy, left_step_, left, part.rows, part.depth);
  }

  // A panel is packed just before its first use, so that it can be fetched during the one before.
  RL_INLINE void set_panel(PanelProduct<T>& part, int64_t k, int64_t column, int64_t j,
                           bool packs) {
    const AnyMatrix& right = product_.right;
    const int64_t step = rounded_up(part.columns, kLanes<T>);
    // The last vector of a row may run on into later rows, but not beyond the matrix.
    const int64_t room =
        (product_.depth - k - part.depth) * right.row_step + product_.columns - column - j;
    if (plan_.reads_in_place && step <= room) {
      part.panel = static_cast<const T*>(right.data) + k * right.row_step + column + j;
      part.panel_step = right.row_step;
      return;
    }
    T* panel = static_cast<T*>(panels_.data());
    if (keeps_panels_) panel += (k - start_) * plan_.width + j * part.depth;
    part.panel = panel;
    part.panel_step = step;
    if (!packs) return;
    for_each_run(right, k, column + j, part.depth, [&](AnyMatrix run, int64_t done, int64_t count) {
      pack_rows(panel + done * step, step, run, count, part.columns);
    });
  }

  RL_INLINE void set_result(PanelProduct<T>& part, int64_t row, int64_t column, int64_t j,
                            bool is_first) {
    if (plan_.is_transposed) {
      part.result = static_cast<T*>(sums_.data()) + j;
      part.result_step = sums_step_;
    } else {
      part.result_step = product_.result.row_step;
      part.result = static_cast<T*>(product_.result.data) + row * part.result_step + column + j;
    }
    const bool adds_given = is_first && !plan_.is_transposed;
    part.addend = adds_given ? static_cast<const T*>(from(addend_, row, column + j).data)
                  : is_first ? nullptr
                             : part.result;
    part.addend_step = adds_given ? addend_.row_step : part.result_step;
    part.addend_is_column = adds_given && addend_.column_step == 0;
  }

  // Fetches short contiguous rows, spread over all the tiles of `part`.
  RL_INLINE static Lookahead in_pieces(const PanelProduct<T>& part, const AnyMatrix& matrix,
                                       int64_t rows, int64_t columns) {
    if (matrix.column_step != 1) return {};
    const int64_t size = element_size(matrix.dtype), step = matrix.row_step * size;
    const int64_t turns = pieces_of(part.depth, kLineElements<T>);
    const int64_t count = smaller(8, pieces_of(rows, turns * pieces_of(part.rows, kTileRows)));
    return {reinterpret_cast<uintptr_t>(matrix.data),
            count,
            step,
            count * step,
            pieces_of(rows, count * turns),
            count * turns * step,
            pieces_of(columns * size, kLineBytes)};
  }

  // Fetches a chunk's depth of some columns. Each tile takes `at_once`, if they are contiguous.
  RL_INLINE static Lookahead along_depth(const PanelProduct<T>& part, const AnyMatrix& matrix,
                                         int64_t columns, int64_t at_once) {
    if (matrix.row_step != 1) return in_pieces(part, matrix, part.depth, columns);
    const int64_t size = element_size(matrix.dtype), step = matrix.column_step * size;
    return {reinterpret_cast<uintptr_t>(matrix.data),
            at_once,
            step,
            kLineElements<T> * size,
            pieces_of(columns, at_once),
            at_once * step};
  }

  RL_INLINE Lookahead next_panel(const PanelProduct<T>& part, int64_t k, int64_t column, int64_t j,
                                 int64_t columns) const {
    if ((j += plan_.panel) >= columns) j = 0, k += plan_.chunk;
    if (k >= end_) k = start_, j = plan_.width;
    if (column + j >= product_.columns) return {};
    return along_depth(part, from(product_.right, k, column + j), plan_.panel, 8);
  }

  // The first panel's tiles each fetch the next one's rows, or what the next copy will read.
  RL_INLINE Lookahead next_rows(const PanelProduct<T>& part, int64_t row, int64_t k,
                                int64_t j) const {
    if (j > 0 || product_.row_offsets) return {};
    if (!plan_.copies) {
      if (product_.left.column_step != 1) return {};
      row += kTileRows;
    } else if ((k += plan_.chunk) >= end_) {
      k = start_, row += kHeight;
    }
    if (row >= product_.rows) return {};
    return along_depth(part, transposed(from(product_.left, row, k)), kHeight, kTileRows);
  }

  const LargeProduct& product_;
  const Plan<T>& plan_;
  const int64_t start_, end_;
  const AnyMatrix addend_;
  const bool keeps_panels_;
  const int64_t sums_step_, left_step_;
  const Workspace panels_, sums_, left_copy_;
  int64_t packed_block_ = -1;
  int64_t steps_[kMostChunk];
};

template <class T>
void multiply_by_blocks(const LargeProduct& product, int64_t first, int64_t last) {
  const Plan<T> plan(product, last - first);
  const int64_t count = plan.tasks_down * pieces_of(product.columns, plan.width);
  for (int64_t start = first; start < last; start += plan.slab) {
    const int64_t end = smaller(start + plan.slab, last);
    share_tasks(count, work_of(product, end - start), [&](Tasks& tasks) {
      Worker<T> worker(product, plan, start, end, start == first ? product.addend : product.result);
      for (int64_t task; tasks.take(task);) worker.run(task);
    });
  }
}

// A small result has too few tasks, and each would pack all of the right factor. So shares of the
// depth are summed apart. Their number does not depend on that of the threads.
template <class T>
void multiply_by_shares(const LargeProduct& product, int64_t shares) {
  const bool is_transposed = has_transposed_result(product);
  const int64_t lines = is_transposed ? product.columns : product.rows;
  const int64_t length = is_transposed ? product.rows : product.columns;
  const Workspace others((shares - 1) * lines * length * sizeof(T));
  const auto sums_of = [&](int64_t share) {
    return static_cast<T*>(others.data()) + (share - 1) * lines * length;
  };
  share_tasks(shares, product.work(), [&](Tasks& tasks) {
    for (int64_t share; tasks.take(share);) {
      LargeProduct part = product;
      if (share > 0) {
        const AnyMatrix sums = any_matrix(sums_of(share), length);
        part.result = is_transposed ? transposed(sums) : sums;
        part.addend = {};
      }
      multiply_by_blocks<T>(part, product.depth * share / shares,
                            product.depth * (share + 1) / shares);
    }
  });
  const int64_t step = is_transposed ? product.result.column_step : product.result.row_step;
  for (int64_t line = 0; line < lines; ++line) {
    T* total = static_cast<T*>(product.result.data) + line * step;
    for (int64_t i = 0; i < length; i += kLanes<T>) {
      Vec<T> sum = Vec<T>::load(total + i, length - i);
      for (int64_t share = 1; share < shares; ++share)
        sum += Vec<T>::load(sums_of(share) + line * length + i, length - i);
      sum.store(total + i, length - i);
    }
  }
}

LargeProduct transpose_of(const LargeProduct& product) {
  return {product.columns,
          product.rows,
          product.depth,
          transposed(product.right),
          transposed(product.left),
          transposed(product.result),
          transposed(product.addend),
          product.scale};
}

// About how long the blocks take, in units of one multiply-add of vectors.
template <class T>
double cost_of(const LargeProduct& product) {
  constexpr double kCopy = 6, kTransposition = 12, kGather = 3 * kLanes<T>;
  const double rows = product.rows, depth = product.depth;
  const double vectors = pieces_of(product.columns, kLanes<T>);
  const AnyMatrix& right = product.right;
  const double packing = right.column_step == 1 ? kCopy
                         : right.row_step == 1  ? kTransposition
                                                : kGather;
  // One vector's sums are too few to keep the multipliers busy.
  double cost = (rows * (vectors == 1 ? 1.5 : vectors) + packing * vectors) * depth;
  if (product.result.column_step != 1) cost += rows * vectors * kTransposition;
  if (product.left.column_step != 1 || copies_left<T>(product))
    cost += rows * depth / kLanes<T> * (product.left.column_step == 1 ? kCopy : kTransposition);
  return cost;
}

template <class T>
bool suits_dots(const LargeProduct& product) {
  return product.left.column_step == 1 && product.right.row_step == 1 &&
         product.left.dtype == kScalarTypeOf<T> && product.rows <= product.columns &&
         product.rows <= smaller(kLanes<T> + 4, product.depth / kLanes<T>);
}

template <class T>
void multiply_as_given(const LargeProduct& product) {
  const int64_t elements = product.rows * product.columns;
  const int64_t shares = smaller(product.depth / 1024, 8) / 2 * 2;
  if (shares > 1 && elements <= 1 << 16 && !product.result.run && !streams_right<T>(product))
    return multiply_by_shares<T>(product, shares);
  multiply_by_blocks<T>(product, 0, product.depth);
}

}  // namespace

void multiply_large(const LargeProduct& product) {
  in_precision(product.result.dtype, [&]<class T>() {
    if (product.row_offsets || product.right.run || product.result.run)
      return multiply_as_given<T>(product);
    const LargeProduct other = transpose_of(product);
    if (multiply_if_thin(product) || multiply_if_thin(other)) return;
    if (suits_dots<T>(product)) return multiply_by_dots(product);
    if (suits_dots<T>(other)) return multiply_by_dots(other);
    const int64_t addend_step = other.addend.data ? other.addend.column_step : 0;
    const bool can_turn = has_transposed_result(other) || addend_step == 0 || addend_step == 1;
    multiply_as_given<T>(can_turn && cost_of<T>(other) < cost_of<T>(product) ? other : product);
  });
}

}  // namespace rushlight::kernels::RL_ISA

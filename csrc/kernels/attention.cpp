// The lanes hold queries. So a softmax runs down the rows of a tile with no sum across lanes, and
// keys and values are read where they lie.
#include "kernels/attention.h"

#include "core/tasks.h"
#include "kernels/lanes.h"
#include "kernels/panels.h"
#include "simd/math.h"

namespace rushlight::kernels::RL_ISA {
namespace {

// A tile of this many keys stays in the first-level cache.
constexpr int64_t kKeys = 96;

// Results that are not normal numbers would slow the products that read them, and add nothing.
template <class T>
RL_INLINE Vec<T> exp_of_shortfall(Vec<T> x) {
  constexpr T kLeast = -simd::math_detail::kOrdinaryExponent<T>;
  const simd::math_detail::Exponential<T, kLanes<T>> parts(at_least(x, kLeast));
  return where(x < kLeast, Vec<T>(0), parts.value());
}

template <class T>
int64_t panel_width(const TiledAttention& a) {
  // Narrower panels waste less above the diagonal.
  const int64_t most = a.is_causal && a.queries <= 256 ? 2 * kLanes<T> : kPanelWidth<T>;
  return even_length(a.queries, most, kLanes<T>);
}

double work_of(const TiledAttention& a) {
  return 1.0 * a.batch * a.heads * a.queries * a.keys * (a.depth + a.value_depth + 32);
}

// One thread's panel of queries.
template <class T>
class Queries {
 public:
  explicit Queries(const TiledAttention& attention)
      : a(attention),
        width(panel_width<T>(attention)),
        packed_(rows(a.depth)),
        scores_(rows(kKeys)),
        key_columns_(a.depth * sizeof(int64_t)) {
    fill_with_multiples(key_columns(), a.depth, a.key.first.column_step);
  }

  RL_INLINE AnyMatrix of_head(const HeadMatrices& matrices) const {
    AnyMatrix matrix = matrices.first;
    if (matrix.data) {
      matrix.data = static_cast<T*>(matrix.data) + head / a.heads * matrices.batch_step +
                    head % a.heads * matrices.head_step;
    }
    return matrix;
  }
  // The size of so many rows of a panel.
  int64_t rows(int64_t count) const { return count * width * sizeof(T); }

  void move_to(int64_t new_head, int64_t new_first) {
    head = new_head, first = new_first;
    count = smaller(a.queries - first, width);
    lanes = rounded_up(count, kLanes<T>);
    visible = a.is_causal ? smaller(a.keys, first + count) : a.keys;
    step = even_length(visible, kKeys, kTileRows);
    keys = of_head(a.key), values = of_head(a.value), mask_ = of_head(a.mask);
    pack_rows(static_cast<T*>(packed_.data()), width, transposed(from(of_head(a.query), first, 0)),
              a.depth, count);
  }

  // A row for each of `height` keys.
  T* scores(int64_t key, int64_t height) const {
    T* scores = static_cast<T*>(scores_.data());
    PanelProduct<T> product = {height,
                               lanes,
                               a.depth,
                               static_cast<const T*>(from(keys, key, 0).data),
                               keys.row_step,
                               key_columns(),
                               static_cast<const T*>(packed_.data()),
                               width,
                               scores,
                               width};
    product.scale = static_cast<T>(a.scale);
    if (mask_.data && mask_.row_step == 0) {
      product.addend = static_cast<const T*>(from(mask_, 0, key).data);
      product.addend_step = mask_.column_step;
      product.addend_is_column = true;
    } else if (mask_.data) {
      pack_rows(scores, width, transposed(from(mask_, first, key)), height, count);
      product.addend = scores;
      product.addend_step = width;
    }
    multiply_panel(product);
    for (int64_t row = larger(0, first + 1 - key); a.is_causal && row < height; ++row) {
      for (int64_t j = 0; j < key + row - first; j += kLanes<T>) {
        T* at = scores + row * width + j;
        const auto is_early = lane_numbers<T, kLanes<T>>() < key + row - first - j;
        where(is_early, Vec<T>(lowest<T>()), Vec<T>::load(at)).store(at);
      }
    }
    return scores;
  }

  // Adds `matrix.T @ tile` for some rows of the keys or the values to a panel of sums.
  void add_transposed(T* sums, const AnyMatrix& matrix, int64_t columns, const int64_t* row_steps,
                      int64_t key, int64_t height, const T* tile, T scale = 1) const {
    multiply_panel(PanelProduct<T>{columns, lanes, height,
                                   static_cast<const T*>(from(matrix, key, 0).data),
                                   matrix.column_step, row_steps, tile, width, sums, width,
                                   key > 0 ? sums : nullptr, width, scale});
  }

  // Writes a panel to these queries' rows of a contiguous tensor.
  void write(void* tensor, const T* panel, int64_t columns) const {
    const T* start = static_cast<T*>(tensor) + (head * a.queries + first) * columns;
    unpack_transposed(any_matrix(start, 1, columns), {}, panel, width, columns, count);
  }

  T* statistics() const { return static_cast<T*>(a.statistics) + 2 * head * a.queries + first; }

  const TiledAttention& a;
  const int64_t width;
  int64_t head = 0, first = 0, count = 0, lanes = 0;
  int64_t visible = 0, step = 0;  // the keys that any of them sees, and those of a tile
  AnyMatrix keys, values;

 private:
  int64_t* key_columns() const { return static_cast<int64_t*>(key_columns_.data()); }

  const Workspace packed_, scores_, key_columns_;
  AnyMatrix mask_;
};

template <class T>
RL_INLINE void scale_down_rows(T* column, int64_t step, int64_t rows, Vec<T> factor) {
  for (int64_t i = 0; i < rows; ++i, column += step) (Vec<T>::load(column) * factor).store(column);
}

// Turns scores into exponentials below the highest so far, and gives the factor by which the
// earlier ones have shrunk. The peak may miss a NaN, which then reaches the result through the
// total.
template <class T>
RL_INLINE Vec<T> exponentiate(T* column, int64_t step, int64_t rows, Vec<T>& peak, Vec<T>& total) {
  using V = Vec<T>;
  V even = peak, odd = V::load(column + (rows - 1) * step);
  for (int64_t i = 0; i + 1 < rows; i += 2) {
    even = at_least(even, V::load(column + i * step));
    odd = at_least(odd, V::load(column + (i + 1) * step));
  }
  const V highest = at_least(even, odd), origin = where(highest == lowest<T>(), V(0), highest);
  V sum = 0;
  for (int64_t i = 0; i < rows; ++i, column += step) {
    const V power = exp_of_shortfall(V::load(column) - origin);
    power.store(column);
    sum += power;
  }
  const V shrinkage = exp_of_shortfall(peak - origin);
  total = multiply_add(total, shrinkage, sum);
  peak = highest;
  return shrinkage;
}

template <class T>
void attend(const Queries<T>& q, T* sums, const int64_t* value_rows) {
  using V = Vec<T>;
  const TiledAttention& a = q.a;
  V peaks[kTileVectors], totals[kTileVectors];
  for (int v = 0; v < kTileVectors; ++v) peaks[v] = lowest<T>(), totals[v] = 0;
  for (int64_t key = 0; key < q.visible; key += q.step) {
    const int64_t height = smaller(q.visible - key, q.step);
    T* tile = q.scores(key, height);
    for (int64_t j = 0, v = 0; j < q.lanes; j += kLanes<T>, ++v) {
      const V shrinkage = exponentiate(tile + j, q.width, height, peaks[v], totals[v]);
      if (key > 0) scale_down_rows(sums + j, q.width, a.value_depth, shrinkage);
    }
    q.add_transposed(sums, q.values, a.value_depth, value_rows, key, height, tile);
  }
  for (int64_t j = 0, v = 0; j < q.lanes; j += kLanes<T>, ++v) {
    // A query that may see no key takes nothing.
    const V inverse = where(totals[v] == 0, V(0), 1 / totals[v]);
    scale_down_rows(sums + j, q.width, a.value_depth, inverse);
    if (!a.statistics) continue;
    where(peaks[v] == lowest<T>(), V(0), peaks[v]).store(q.statistics() + j, q.count - j);
    inverse.store(q.statistics() + a.queries + j, q.count - j);
  }
  q.write(a.result, sums, a.value_depth);
}

template <class T>
void forward(const TiledAttention& a) {
  const int64_t panels = pieces_of(a.queries, panel_width<T>(a));
  share_tasks(a.batch * a.heads * panels, work_of(a), [&](Tasks& tasks) {
    Queries<T> queries(a);
    const Workspace sums(queries.rows(a.value_depth));
    int64_t value_rows[kKeys];
    fill_with_multiples(value_rows, smaller(a.keys, kKeys), a.value.first.row_step);
    for (int64_t task; tasks.take(task);) {
      queries.move_to(task / panels, task % panels * queries.width);
      attend(queries, static_cast<T*>(sums.data()), value_rows);
    }
  });
}

// One thread's heads. Each tile of weights is found again from the statistics.
template <class T>
class Backward {
 public:
  Backward(const TiledAttention& attention, const AttentionGradients& grads)
      : a_(attention),
        grads_(grads),
        q_(attention),
        query_step_(rounded_up(a_.depth, kLanes<T>)),
        grad_step_(rounded_up(a_.value_depth, kLanes<T>)),
        query_rows_(q_.rows(query_step_)),
        grad_rows_(q_.rows(grad_step_)),
        grad_panel_(q_.rows(a_.value_depth)),
        result_panel_(q_.rows(a_.value_depth)),
        slopes_(q_.rows(kKeys)),
        sums_(q_.rows(a_.depth)),
        value_columns_(a_.value_depth * sizeof(int64_t)) {
    fill_with_multiples(static_cast<int64_t*>(value_columns_.data()), a_.value_depth,
                        a_.value.first.column_step);
    fill_with_multiples(key_rows_, smaller(a_.keys, kKeys), a_.key.first.row_step);
    fill_with_multiples(neighbours_, kPanelWidth<T>, 1);
  }

  // Takes every `shares`th panel of a head. The two gradients are those of its keys and its values.
  void run(int64_t head, int64_t share, int64_t shares, T* of_keys, T* of_values) {
    of_keys_ = of_keys, of_values_ = of_values;
    if (of_keys) std::memset(of_keys, 0, a_.keys * a_.depth * sizeof(T));
    if (of_values) std::memset(of_values, 0, a_.keys * a_.value_depth * sizeof(T));
    for (int64_t first = share * q_.width; first < a_.queries; first += shares * q_.width) {
      q_.move_to(head, first);
      load_panel();
      for (int64_t key = 0; key < q_.visible; key += q_.step)
        add_tile(key, smaller(q_.visible - key, q_.step));
      if (grads_.query) q_.write(grads_.query, in(sums_), a_.depth);
    }
  }

 private:
  using V = Vec<T>;

  static T* in(const Workspace& memory) { return static_cast<T*>(memory.data()); }

  void load_panel() {
    const int64_t depth = a_.value_depth;
    const AnyMatrix grad = from(q_.of_head(grads_.result), q_.first, 0);
    const T* result = static_cast<T*>(a_.result) + (q_.head * a_.queries + q_.first) * depth;
    pack_rows(in(query_rows_), query_step_, from(q_.of_head(a_.query), q_.first, 0), q_.count,
              a_.depth);
    pack_rows(in(grad_rows_), grad_step_, grad, q_.count, depth);
    pack_rows(in(grad_panel_), q_.width, transposed(grad), depth, q_.count);
    pack_rows(in(result_panel_), q_.width, any_matrix(result, 1, depth), depth, q_.count);
    for (int64_t j = 0; j < q_.lanes; j += kLanes<T>) {
      V mean = 0;
      for (int64_t at = j; at < depth * q_.width; at += q_.width)
        mean = multiply_add(V::load(in(grad_panel_) + at), V::load(in(result_panel_) + at), mean);
      means_[j / kLanes<T>] = mean;
    }
  }

  void add_tile(int64_t key, int64_t height) {
    const int64_t width = q_.width;
    T *weights = q_.scores(key, height), *slopes = in(slopes_);
    multiply_panel(PanelProduct<T>{
        height, q_.lanes, a_.value_depth, static_cast<const T*>(from(q_.values, key, 0).data),
        q_.values.row_step, static_cast<const int64_t*>(value_columns_.data()), in(grad_panel_),
        width, slopes, width});
    for (int64_t j = 0; j < q_.lanes; j += kLanes<T>) {
      const V peak = V::load(q_.statistics() + j, q_.count - j), mean = means_[j / kLanes<T>];
      const V inverse = V::load(q_.statistics() + a_.queries + j, q_.count - j);
      for (int64_t at = j; at < height * width; at += width) {
        const V weight = exp_of_shortfall(V::load(weights + at) - peak) * inverse;
        weight.store(weights + at);
        ((V::load(slopes + at) - mean) * weight).store(slopes + at);
      }
    }
    const T scale = static_cast<T>(a_.scale);
    if (of_values_)
      add_to_keys(of_values_, a_.value_depth, key, height, weights, in(grad_rows_), grad_step_, 1);
    if (of_keys_)
      add_to_keys(of_keys_, a_.depth, key, height, slopes, in(query_rows_), query_step_, scale);
    if (grads_.query)
      q_.add_transposed(in(sums_), q_.keys, a_.depth, key_rows_, key, height, slopes, scale);
  }

  // Adds `tile @ rows` to some keys' rows of a gradient.
  void add_to_keys(T* gradient, int64_t columns, int64_t key, int64_t height, const T* tile,
                   const T* rows, int64_t step, T scale) const {
    const int64_t panel = even_length(columns, kPanelWidth<T>, kLanes<T>);
    for (int64_t j = 0; j < columns; j += panel) {
      T* sums = gradient + key * columns + j;
      multiply_panel(PanelProduct<T>{height, smaller(columns - j, panel), q_.count, tile, q_.width,
                                     neighbours_, rows + j, step, sums, columns, sums, columns,
                                     scale});
    }
  }

  const TiledAttention& a_;
  const AttentionGradients& grads_;
  Queries<T> q_;
  const int64_t query_step_, grad_step_;
  const Workspace query_rows_, grad_rows_, grad_panel_, result_panel_, slopes_, sums_,
      value_columns_;
  T *of_keys_ = nullptr, *of_values_ = nullptr;
  V means_[kTileVectors];  // of the weights' gradients, under the weights
  int64_t key_rows_[kKeys], neighbours_[kPanelWidth<T>];
};

// A gradient of all keys or values, of which each share of the queries has its own copy.
template <class T>
class SharedGradient {
 public:
  SharedGradient(void* total, int64_t heads, int64_t per_head, int64_t shares)
      : total_(static_cast<T*>(total)),
        per_head_(per_head),
        size_(total ? heads * per_head : 0),
        shares_(shares),
        others_((shares - 1) * size_ * sizeof(T)) {}

  T* of(int64_t head, int64_t share) const {
    if (!total_) return nullptr;
    return (share ? static_cast<T*>(others_.data()) + (share - 1) * size_ : total_) +
           head * per_head_;
  }
  void add_up() const {
    for (int64_t share = 1; share < shares_; ++share) {
      for (int64_t i = 0; i < size_; i += kLanes<T>) {
        const int64_t rest = size_ - i;
        (Vec<T>::load(total_ + i, rest) + Vec<T>::load(of(0, share) + i, rest))
            .store(total_ + i, rest);
      }
    }
  }

 private:
  T* const total_;
  const int64_t per_head_, size_, shares_;
  const Workspace others_;
};

// A few long heads are cut into shares. Their number does not depend on that of the threads.
template <class T>
void backward(const TiledAttention& a, const AttentionGradients& grads) {
  const int64_t heads = a.batch * a.heads;
  const int64_t shares = larger(1, smaller(pieces_of(8, heads), a.queries / 128));
  const SharedGradient<T> keys(grads.key, heads, a.keys * a.depth, shares);
  const SharedGradient<T> values(grads.value, heads, a.keys * a.value_depth, shares);
  share_tasks(heads * shares, 2 * work_of(a), [&](Tasks& tasks) {
    Backward<T> worker(a, grads);
    for (int64_t task; tasks.take(task);) {
      const int64_t head = task / shares, share = task % shares;
      worker.run(head, share, shares, keys.of(head, share), values.of(head, share));
    }
  });
  keys.add_up();
  values.add_up();
}

}  // namespace

void attend_by_tiles(const TiledAttention& attention) {
  in_precision(attention.query.first.dtype, [&]<class T>() { forward<T>(attention); });
}

void attend_by_tiles_backward(const TiledAttention& attention, const AttentionGradients& grads) {
  in_precision(attention.query.first.dtype, [&]<class T>() { backward<T>(attention, grads); });
}

}  // namespace rushlight::kernels::RL_ISA

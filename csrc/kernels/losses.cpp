// Losses between pairs of elements, and the rows of probabilities behind cross entropy.
#include "kernels/across_lines.h"
#include "kernels/counts.h"
#include "kernels/lanes.h"
#include "kernels/layers.h"
#include "simd/math.h"

namespace rushlight::kernels {
namespace RL_ISA {
namespace {

using simd::Vec;

// Lanes are summed in their own precision for this many elements, and then in float64.
constexpr int64_t kBlock = 512;
// The widest vectors would leave too much of a shorter row to its tail.
constexpr int64_t kShortestWideRow = 64;

template <class T>
RL_INLINE Vec<T> padded_with(T filler, Vec<T> values, int64_t count) {
  return count >= Vec<T>::size() ? values : first_lanes(values, count, filler);
}

// `term(index, count)` gives the vector at that index, of which `count` or all lanes matter.
template <class T, class Term>
RL_INLINE double blockwise_sum(int64_t last, const Term& term) {
  double total = 0;
  for (int64_t i = 0; i < last;) {
    Vec<T> partial = 0;
    for (const int64_t end = i + kBlock < last ? i + kBlock : last; i < end; i += Vec<T>::size())
      partial += padded_with<T>(0, term(i, last - i), last - i);
    total += sum_lanes(partial);
  }
  return total;
}

template <class V>
RL_INLINE V loss_of(PairLoss kind, V x, V y, V width) {
  const V gap = abs(x - y);
  switch (kind) {
    case PairLoss::Squared: return gap * gap;
    case PairLoss::Absolute: return gap;
    case PairLoss::SmoothAbsolute:
      return where(gap < width, gap * (gap / width) * 0.5, gap - width * 0.5);
    case PairLoss::Huber: return where(gap < width, gap * gap * 0.5, width * (gap - width * 0.5));
    case PairLoss::Binary: return (y - 1) * at_least(log1p(-x), -100) - y * at_least(log(x), -100);
    default: {
      // The target's mass on the side that the logit is against. None costs nothing, even if
      // masked.
      const V opposed = where(x > 0, 1 - y, y);
      return where(opposed == 0, V(0), opposed * abs(x)) + log1p(exp(-abs(x)));
    }
  }
}

template <class V>
RL_INLINE V slope_of(PairLoss kind, V x, V y, V width) {
  const V gap = x - y;
  switch (kind) {
    case PairLoss::Squared: return gap + gap;
    case PairLoss::Absolute: return where(gap > 0, V(1), where(gap < 0, V(-1), V(0)));
    case PairLoss::SmoothAbsolute: return at_most(at_least(gap / width, -1), 1);
    case PairLoss::Huber: return at_most(at_least(gap, -width), width);
    case PairLoss::Binary: {
      // `binary_loss` in _ops/pointwise/pair_losses.py explains these.
      constexpr double kLeast = sizeof(typename V::value_type) == 4 ? 1e-30 : 1e-44;
      const V variance = (1 - x) * x, at_ends = where(gap == 0, 1 - x - x, gap * 1e12);
      return where(variance == 0, at_ends, gap / at_least(variance, kLeast));
    }
    default: {
      const V odds = exp(-abs(x)), smaller = odds / (odds + 1);
      return where(x > 0, (1 - y) - smaller, smaller - y);
    }
  }
}

template <class T>
double losses_in(const Pairs& pairs, T* losses, int64_t count) {
  const T *x = static_cast<const T*>(pairs.input), *y = static_cast<const T*>(pairs.target);
  const PairLoss kind = pairs.kind;
  const Vec<T> width = pairs.width;
  return blockwise_sum<T>(count, [&](int64_t i, int64_t n) {
    const Vec<T> loss = loss_of(kind, Vec<T>::load(x + i, n), Vec<T>::load(y + i, n), width);
    if (losses) loss.store(losses + i, n);
    return loss;
  });
}

template <class T>
void slopes_in(const Pairs& pairs, const T* grads, T scale, T* slopes, int64_t count) {
  const T *x = static_cast<const T*>(pairs.input), *y = static_cast<const T*>(pairs.target);
  const PairLoss kind = pairs.kind;
  const Vec<T> width = pairs.width;
  for (int64_t i = 0; i < count; i += Vec<T>::size()) {
    const int64_t n = count - i;
    const Vec<T> slope = slope_of(kind, Vec<T>::load(x + i, n), Vec<T>::load(y + i, n), width);
    (slope * (grads ? Vec<T>::load(grads + i, n) * scale : Vec<T>(scale))).store(slopes + i, n);
  }
}

template <class T>
double dot_product(const T* a, const T* b, int64_t count) {
  return blockwise_sum<T>(
      count, [&](int64_t i, int64_t n) { return Vec<T>::load(a + i, n) * Vec<T>::load(b + i, n); });
}

// NaN may be missed, but then reaches the row's sum.
template <class T>
RL_INLINE T largest(const T* row, int64_t count) {
  T best = lowest<T>();
  int64_t i = 0;
  if (count >= Vec<T>::size()) {
    Vec<T> lanes = best;
    for (; i + Vec<T>::size() <= count; i += Vec<T>::size())
      lanes = at_least(lanes, Vec<T>::load(row + i));
    best = reduce_lanes(lanes, [](auto a, auto b) { return at_least(a, b); });
  }
  for (; i < count; ++i) best = row[i] > best ? row[i] : best;
  return best;
}

// `to = from * factor + shift`, with no partial vectors, which are slow to store.
template <class T>
RL_INLINE void rescale(T* to, const T* from, int64_t count, T factor, T shift) {
  int64_t i = 0;
  for (; i + Vec<T>::size() <= count; i += Vec<T>::size())
    (Vec<T>::load(from + i) * factor + shift).store(to + i);
  for (; i < count; ++i) to[i] = from[i] * factor + shift;
}

template <class T>
RL_INLINE T row_sum(const T* row, int64_t count) {
  if (count >= Vec<T>::size())
    return blockwise_sum<T>(count, [&](int64_t i, int64_t n) { return Vec<T>::load(row + i, n); });
  T total = 0;
  for (int64_t i = 0; i < count; ++i) total += row[i];
  return total;
}

// Rows go in groups, so that exp and log see whole vectors however short a row is.
template <class T>
void probabilities_of(const T* scores, T* result, int64_t rows, int64_t columns,
                      const int64_t* picks, T* surprises) {
  constexpr int kLanes = Vec<T>::size(), kMostRows = 32;
  const int64_t group_rows = columns <= 64 ? kMostRows : 2;
  for (int64_t first = 0; first < rows; first += group_rows) {
    const int64_t count = rows - first < group_rows ? rows - first : group_rows;
    T* group = result + first * columns;
    T picked[kMostRows], excesses[kMostRows];
    for (int64_t r = 0; r < count; ++r) {
      const T* row = scores + (first + r) * columns;
      const T top = largest(row, columns);
      rescale<T>(group + r * columns, row, columns, 1, !picks && top == lowest<T>() ? 0 : -top);
      if (picks) picked[r] = group[r * columns + picks[first + r]];
    }
    for (int64_t i = 0, end = count * columns; i < end; i += kLanes) {
      if constexpr (simd::kHasWideVectors) {
        // Memory would be idle during the exponentials, so it is given the next group.
        fetch_ahead(scores + first * columns + i, end * sizeof(T));
        fetch_ahead(group + i, end * sizeof(T));
      }
      exp(Vec<T>::load(group + i, end - i)).store(group + i, end - i);
    }
    for (int64_t r = 0; r < count; ++r) {
      T* row = group + r * columns;
      if (!picks) {
        const T total = row_sum(row, columns);
        if (total != 0) rescale<T>(row, row, columns, 1 / total, 0);
        continue;
      }
      // The other classes are summed alone, since a confident pick would round them away.
      T& pick = row[picks[first + r]];
      const T own = pick;
      pick = 0;
      const T others = row_sum(row, columns), scale = 1 / (others + own);
      excesses[r] = others + (own - 1);
      rescale<T>(row, row, columns, scale, 0);
      pick = -others * scale;
    }
    for (int64_t r = 0; picks && r < count; r += kLanes) {
      const int64_t n = count - r;
      const Vec<T> log_total = log1p(Vec<T>::load(excesses + r, n));
      (log_total - Vec<T>::load(picked + r, n)).store(surprises + first + r, n);
    }
  }
}

// The same with picks, for short rows, which take a lane each.
template <class T>
RL_NOINLINE void picked_across_lanes(const T* scores, T* result, int64_t rows, int64_t columns,
                                     const int64_t* picks, T* surprises) {
  using V = Vec<T>;
  V slots[kShortestWideRow];
  for (int64_t first = 0; first < rows; first += V::size()) {
    const int64_t count = rows - first;
    load_across(slots, EvenLines<V, const T>(scores + first * columns, columns, count).starts,
                columns);
    typename V::Bits pick;
    for (int i = 0; i < V::size(); ++i) pick.raw[i] = picks[first + smaller(i, count - 1)];
    V top = lowest<T>(), picked = 0, others = 0;
    for (int64_t c = 0; c < columns; ++c) top = at_least(top, slots[c]);
    for (int64_t c = 0; c < columns; ++c) {
      picked = where(pick == c, slots[c] - top, picked);
      slots[c] = exp(slots[c] - top);
      others += where(pick == c, V(0), slots[c]);
    }
    const V own = exp(picked), scale = 1 / (others + own);
    for (int64_t c = 0; c < columns; ++c) slots[c] = where(pick == c, -others, slots[c]) * scale;
    store_across(slots, EvenLines<V, T>(result + first * columns, columns, count).starts, columns);
    (log1p(others + (own - 1)) - picked).store(surprises + first, count);
  }
}

template <class T>
void probabilities_backward(const T* probabilities, T* grads, int64_t rows, int64_t columns) {
  for (int64_t r = 0; r < rows; ++r, probabilities += columns, grads += columns) {
    const T mean = dot_product(probabilities, grads, columns);
    for (int64_t i = 0; i < columns; i += Vec<T>::size()) {
      const int64_t n = columns - i;
      ((Vec<T>::load(grads + i, n) - mean) * Vec<T>::load(probabilities + i, n))
          .store(grads + i, n);
    }
  }
}

}  // namespace

double pair_losses(const Pairs& pairs, void* losses, int64_t count) {
  return in_precision(pairs.dtype,
                      [&]<class T>() { return losses_in(pairs, static_cast<T*>(losses), count); });
}

void pair_slopes(const Pairs& pairs, const void* grads, double scale, void* slopes, int64_t count) {
  in_precision(pairs.dtype, [&]<class T>() {
    slopes_in<T>(pairs, static_cast<const T*>(grads), scale, static_cast<T*>(slopes), count);
  });
}

double sum_of_squares(ScalarType dtype, const void* values, int64_t count) {
  return in_precision(dtype, [&]<class T>() {
    return dot_product(static_cast<const T*>(values), static_cast<const T*>(values), count);
  });
}

void row_probabilities(ScalarType dtype, const void* scores, void* probabilities, int64_t rows,
                       int64_t columns, const int64_t* picks, void* surprises) {
  const bool takes_lanes = picks && columns < kShortestWideRow && rows >= 32;
  if constexpr (simd::kHasWideVectors) {
    if (columns < (takes_lanes ? 16 : kShortestWideRow))
      return avx2::row_probabilities(dtype, scores, probabilities, rows, columns, picks, surprises);
  }
  in_precision(dtype, [&]<class T>() {
    const auto run = takes_lanes ? picked_across_lanes<T> : probabilities_of<T>;
    run(static_cast<const T*>(scores), static_cast<T*>(probabilities), rows, columns, picks,
        static_cast<T*>(surprises));
  });
}

void row_probabilities_backward(ScalarType dtype, const void* probabilities, void* grads,
                                int64_t rows, int64_t columns) {
  if constexpr (simd::kHasWideVectors) {
    if (columns < kShortestWideRow)
      return avx2::row_probabilities_backward(dtype, probabilities, grads, rows, columns);
  }
  in_precision(dtype, [&]<class T>() {
    probabilities_backward(static_cast<const T*>(probabilities), static_cast<T*>(grads), rows,
                           columns);
  });
}

}  // namespace RL_ISA
}  // namespace rushlight::kernels

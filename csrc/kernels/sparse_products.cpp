#include "kernels/sparse_products.h"

#include "kernels/counts.h"
#include "kernels/lanes.h"

namespace rushlight::kernels::RL_ISA {
namespace {

using simd::Vec;

constexpr int kMostVectors = 8, kBatch = 256;
// Entries between asking for a dense row and needing it.
constexpr int64_t kLookAhead = 8;

RL_INLINE bool is_below(int64_t index, int64_t limit) {
  return static_cast<uint64_t>(index) < static_cast<uint64_t>(limit);
}

// The address may come from a bad index, which a prefetch ignores.
template <int kBytes>
RL_INLINE void prefetch_row(const void* base, uint64_t row, uint64_t step) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(base) + row * step;
  RL_UNROLLED for (int at = 0; at < kBytes; at += 64)
      __builtin_prefetch(reinterpret_cast<const void*>(address + at));
}

template <class T>
RL_INLINE T plus_product(T sum, T a, T b) {
  if constexpr (std::is_integral_v<T>) return static_cast<uint64_t>(a) * b + sum;
  else return multiply_add(Vec<T, 1>(a), b, sum)[0];
}

// Adjacent columns of one row of the result, in registers. The last vector has `tail` of them.
template <class T, int kVectors>
struct Panel {
  using V = Vec<T>;
  static constexpr int kBytes = kVectors * sizeof(V);

  int64_t tail;
  V sums[kVectors];

  RL_INLINE int64_t lanes(int k) const { return k + 1 < kVectors ? V::size() : tail; }
  RL_INLINE void clear() { RL_UNROLLED for (int k = 0; k < kVectors; ++k) sums[k] = V(0); }
  RL_INLINE void load(const T* row) {
    RL_UNROLLED for (int k = 0; k < kVectors; ++k) sums[k] = V::load(row + k * V::size(), lanes(k));
  }
  RL_INLINE void add(T factor, const T* row) {
    RL_UNROLLED for (int k = 0; k < kVectors; ++k) sums[k] =
        multiply_add(V(factor), V::load(row + k * V::size(), lanes(k)), sums[k]);
  }
  RL_INLINE void store(T* row) const {
    RL_UNROLLED for (int k = 0; k < kVectors; ++k) sums[k].store(row + k * V::size(), lanes(k));
  }
};

// Calls `body(panel, first_column)` for panels that cover the width, until it returns false.
template <class T, int kVectors = kMostVectors, class Body>
RL_INLINE bool for_each_panel(int64_t width, const Body& body, int64_t at = 0) {
  constexpr int kLanes = Vec<T>::size();
  for (; width - at > (kVectors - 1) * kLanes; at += kVectors * kLanes) {
    if (!body(Panel<T, kVectors>{smaller(kLanes, width - at - (kVectors - 1) * kLanes)}, at))
      return false;
  }
  if constexpr (kVectors > 1) return for_each_panel<T, kVectors / 2>(width, body, at);
  else return true;
}

// A job with its types. It is passed by value, so that no store makes the compiler read it again.
template <class T, class Index>
struct Typed {
  const Index *rows, *columns;
  const T *values, *dense;
  T* result;
  int64_t entries, row_count, column_count, width;

  // Calls `begin()`, `term(entry, column)` for each entry and `end(row)`, for each of these rows.
  template <class Begin, class Term, class End>
  RL_INLINE bool walk_rows(int64_t first, int64_t last, const Begin& begin, const Term& term,
                           const End& end) const {
    int64_t entry = rows[first];
    if (entry < 0) return false;
    for (int64_t row = first; row < last; ++row) {
      const int64_t stop = rows[row + 1];
      if (RL_UNLIKELY(stop < entry || stop > entries)) return false;
      begin();
      for (; entry < stop; ++entry) {
        const int64_t column = columns[entry];
        if (RL_UNLIKELY(!is_below(column, column_count))) return false;
        term(entry, column);
      }
      end(row);
    }
    return true;
  }

  // Calls `term(row, column, value)` for each entry of the share, whichever its row is.
  template <class Term>
  RL_INLINE bool walk_entries(const SparseShare& share, const Term& term) const {
    if (share.columns_are_offsets) {
      const Typed turned{columns, rows, values, dense, result, entries, column_count, row_count};
      int64_t column = 0;
      return turned.walk_rows(
          0, column_count, [] {},
          [&](int64_t entry, int64_t row) { term(row, column, values[entry]); },
          [&](int64_t) { ++column; });
    }
    const int64_t lowest = share.has_only_its_rows ? share.first_row : 0;
    const int64_t span = share.has_only_its_rows ? share.last_row - lowest : row_count;
    for (int64_t entry = share.first_entry, stop = share.last_entry; entry < stop; ++entry) {
      const int64_t row = rows[entry], column = columns[entry];
      if (RL_UNLIKELY(!is_below(static_cast<uint64_t>(row) - lowest, span) ||
                      !is_below(column, column_count))) {
        return false;
      }
      term(row, column, values[entry]);
    }
    return true;
  }
};

// The loops for one column are apart from the others, so that all they use stays in registers.
template <class T, class Index>
RL_NOINLINE bool multiply_vector(const Typed<T, Index> job, int64_t first, int64_t last) {
  T sum = 0;
  return job.walk_rows(
      first, last, [&] { sum = 0; },
      [&](int64_t entry, int64_t column) {
        sum = plus_product(sum, job.values[entry], job.dense[column]);
      },
      [&](int64_t row) { job.result[row] = sum; });
}

template <class T, class Index>
RL_NOINLINE bool scatter_vector(const Typed<T, Index> job, const SparseShare share) {
  return job.walk_entries(share, [&](int64_t row, int64_t column, T value) {
    job.result[row] = plus_product(job.result[row], value, job.dense[column]);
  });
}

template <class T, class Index>
bool multiply_as(const Typed<T, Index> job, int64_t first, int64_t last) {
  if (job.width == 1) return multiply_vector(job, first, last);
  return for_each_panel<T>(job.width, [&](auto panel, int64_t at) {
    return job.walk_rows(
        first, last, [&] { panel.clear(); },
        [&](int64_t entry, int64_t column) {
          const int64_t later = job.columns[smaller(entry + kLookAhead, job.entries - 1)];
          prefetch_row<decltype(panel)::kBytes>(job.dense + at, later, job.width * sizeof(T));
          panel.add(job.values[entry], job.dense + column * job.width + at);
        },
        [&](int64_t row) { panel.store(job.result + row * job.width + at); });
  });
}

// Checked entries, as offsets into the result and the dense matrix.
template <class T>
struct Batch {
  int64_t targets[kBatch + kLookAhead] = {}, sources[kBatch + kLookAhead] = {};
  T values[kBatch];

  RL_NOINLINE void add_to(T* result, const T* dense, int64_t width, int64_t count) const {
    for_each_panel<T>(width, [&](auto panel, int64_t at) {
      for (int64_t i = 0; i < count;) {
        const int64_t target = targets[i];
        panel.load(result + target + at);
        do {
          prefetch_row<decltype(panel)::kBytes>(result + at, targets[i + kLookAhead], sizeof(T));
          prefetch_row<decltype(panel)::kBytes>(dense + at, sources[i + kLookAhead], sizeof(T));
          panel.add(values[i], dense + sources[i] + at);
        } while (++i < count && targets[i] == target);
        panel.store(result + target + at);
      }
      return true;
    });
  }
};

template <class T, class Index>
bool scatter_as(const Typed<T, Index> job, const SparseShare share) {
  const int64_t first = share.first_row, span = share.last_row - first;
  std::memset(job.result + first * job.width, 0, span * job.width * sizeof(T));
  if (job.width == 1 && (share.has_only_its_rows || span == job.row_count))
    return scatter_vector(job, share);
  Batch<T> batch;
  int64_t count = 0;
  const bool is_valid = job.walk_entries(share, [&](int64_t row, int64_t column, T value) {
    batch.targets[count] = row * job.width;
    batch.sources[count] = column * job.width;
    batch.values[count] = value;
    // No branch, since whose row comes next cannot be predicted.
    count += is_below(row - first, span);
    if (count == kBatch) batch.add_to(job.result, job.dense, job.width, std::exchange(count, 0));
  });
  batch.add_to(job.result, job.dense, job.width, count);
  return is_valid;
}

template <class T, class Index>
bool sample_as(const Typed<T, Index> job, const T* left, bool by_rows, int64_t first,
               int64_t last) {
  using V = Vec<T>;
  constexpr int kLanes = V::size();
  const auto sample = [&](int64_t entry, int64_t row,
                          int64_t column) __attribute__((always_inline)) {
    const int64_t later = job.columns[smaller(entry + kLookAhead, job.entries - 1)];
    prefetch_row<256>(job.dense, later, job.width * sizeof(T));
    const T *a = left + row * job.width, *b = job.dense + column * job.width;
    V sums[4] = {V(0), V(0), V(0), V(0)};
    int64_t k = 0;
    for (; k + 4 * kLanes <= job.width; k += 4 * kLanes) {
      RL_UNROLLED for (int i = 0; i < 4; ++i) sums[i] =
          multiply_add(V::load(a + k + i * kLanes), V::load(b + k + i * kLanes), sums[i]);
    }
    for (; k < job.width; k += kLanes)
      sums[0] = multiply_add(V::load(a + k, job.width - k), V::load(b + k, job.width - k), sums[0]);
    job.result[entry] = sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
  };
  if (by_rows) {
    int64_t row = first;
    return job.walk_rows(
        first, last, [] {}, [&](int64_t entry, int64_t column) { sample(entry, row, column); },
        [&](int64_t) { ++row; });
  }
  for (int64_t entry = first; entry < last; ++entry) {
    const int64_t row = job.rows[entry], column = job.columns[entry];
    if (!is_below(row, job.row_count) || !is_below(column, job.column_count)) return false;
    sample(entry, row, column);
  }
  return true;
}

template <class T, class Body>
RL_INLINE bool with_indices(const SparseProduct& job, const Body& body) {
  const auto run = [&]<class Index>(const Index* rows) {
    return body(Typed<T, Index>{rows, static_cast<const Index*>(job.columns),
                                static_cast<const T*>(job.values), static_cast<const T*>(job.dense),
                                static_cast<T*>(job.result), job.entries, job.row_count,
                                job.column_count, job.width});
  };
  return job.index_dtype == kInt ? run(static_cast<const int32_t*>(job.rows))
                                 : run(static_cast<const int64_t*>(job.rows));
}

template <class Body>
RL_INLINE bool with_types(const SparseProduct& job, const Body& body) {
  if (job.dtype == kLong) return with_indices<int64_t>(job, body);
  return in_precision(job.dtype, [&]<class T>() { return with_indices<T>(job, body); });
}

}  // namespace

bool multiply_rows(const SparseProduct& job, int64_t first, int64_t last) {
  return with_types(job, [&](auto typed) { return multiply_as(typed, first, last); });
}

bool scatter_products(const SparseProduct& job, const SparseShare& share) {
  return with_types(job, [&](auto typed) { return scatter_as(typed, share); });
}

bool sample_products(const SparseProduct& job, const void* left, bool by_rows, int64_t first,
                     int64_t last) {
  return with_types(job, [&]<class T, class Index>(Typed<T, Index> typed) {
    return sample_as(typed, static_cast<const T*>(left), by_rows, first, last);
  });
}

}  // namespace rushlight::kernels::RL_ISA

// One thread computes each row of a result, so no value depends on how many there are.
#include "generated/ops/sparse_products.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <vector>

#include "core/dispatch.h"
#include "core/empty.h"
#include "core/parallel.h"
#include "kernels/counts.h"
#include "kernels/sparse_products.h"
#include "ops/shaping/copy_elements.h"

namespace rushlight {
namespace {

using kernels::SparseProduct;

// Below this width, reading every entry on every thread costs more than the threads save.
constexpr int64_t kLeastSharedWidth = 8;

void check_indices(bool are_valid) {
  RL_CHECK(are_valid, "a sparse matrix has an index out of bounds, or offsets out of order");
}

// Contiguous, and with no history.
Tensor packed(const Tensor& tensor, int64_t ndim, ScalarType dtype) {
  RL_CHECK(tensor.dim() == ndim && tensor.dtype() == dtype, "a sparse product expected ", ndim,
           " dimensions of ", dtype, ", but got ", tensor.dtype(), " ", tensor.sizes());
  if (tensor.is_contiguous()) return alias(tensor);
  Tensor copy = allocate(tensor.sizes(), dtype);
  copy_elements(copy, tensor);
  return copy;
}

// `count` is the number of entries, or of the rows or columns if there are offsets.
Tensor packed_indices(const Tensor& indices, ScalarType dtype, int64_t count, bool are_offsets) {
  RL_CHECK(
      (dtype == kInt || dtype == kLong) && count >= 0 && indices.numel() - are_offsets == count,
      "a sparse product expected int32 or int64 ", are_offsets ? "offsets" : "indices", " for ",
      count, ", but got ", dtype, " ", indices.sizes());
  return packed(indices, 1, dtype);
}

void check_dtype(ScalarType dtype) {
  if (dtype != kFloat && dtype != kDouble && dtype != kLong)
    fail_unsupported_dtype("a sparse product", dtype);
}

int64_t index_at(const void* indices, ScalarType dtype, int64_t position) {
  return dtype == kInt ? static_cast<const int32_t*>(indices)[position]
                       : static_cast<const int64_t*>(indices)[position];
}

// The first entry at or after `row`, if the entries are sorted by row.
int64_t first_entry_of(const SparseProduct& job, int64_t row) {
  if (row == 0 || row == job.row_count) return row == 0 ? 0 : job.entries;
  int64_t low = 0, high = job.entries;
  while (low < high) {
    const int64_t middle = low + (high - low) / 2;
    if (index_at(job.rows, job.index_dtype, middle) < row) low = middle + 1;
    else high = middle;
  }
  return low;
}

bool seems_sorted(const SparseProduct& job) {
  const int64_t step = job.entries / 16 + 1;
  for (int64_t at = step; at < job.entries; at += step) {
    if (index_at(job.rows, job.index_dtype, at) < index_at(job.rows, job.index_dtype, at - step))
      return false;
  }
  return true;
}

// The cost of one entry, in elements of cheap arithmetic.
int64_t work_per_entry(int64_t width) { return 8 + width / 2; }

int64_t row_grain(int64_t entries, int64_t rows, int64_t width) {
  return grain_for((entries / rows + 1) * work_per_entry(width));
}

void scatter(const SparseProduct& job, bool columns_are_offsets) {
  const int64_t grain = row_grain(job.entries, job.row_count, job.width);
  if (!columns_are_offsets && seems_sorted(job)) {
    std::atomic<bool> is_done = true;
    parallel_for(0, job.row_count, grain, [&](int64_t first, int64_t last) {
      const kernels::SparseShare share{
          first, last, first_entry_of(job, first), first_entry_of(job, last), true, false};
      if (!kernels::scatter_products(job, share)) is_done = false;
    });
    if (is_done) return;
  }
  const bool is_large = job.row_count / 2 >= grain;
  const int64_t threads = is_large && job.width >= kLeastSharedWidth ? get_num_threads() : 1;
  const int64_t span = pieces_of(job.row_count, threads);
  parallel_for(0, pieces_of(job.row_count, span), !is_large, [&](int64_t first, int64_t last) {
    const kernels::SparseShare share{
        first * span,       smaller(last * span, job.row_count), 0, job.entries, false,
        columns_are_offsets};
    check_indices(kernels::scatter_products(job, share));
  });
}

// A matrix of compressed rows, which checks each index as it is read.
template <class T>
struct Rows {
  const int64_t *offsets, *columns;
  const T* values;
  int64_t count, column_count, entries;

  Rows(const Tensor* parts, int64_t column_count)
      : offsets(parts[0].data_ptr<int64_t>()),
        columns(parts[1].data_ptr<int64_t>()),
        values(parts[2].data_ptr<T>()),
        count(parts[0].numel() - 1),
        column_count(column_count),
        entries(parts[2].numel()) {}

  RL_INLINE void prefetch(int64_t row) const {
    const int64_t first = row >= 0 && row < count ? offsets[row] : 0;
    if (first < 0 || first >= entries) return;
    __builtin_prefetch(columns + first);
    __builtin_prefetch(columns + smaller(first + 8, entries));
    __builtin_prefetch(values + first);
  }

  template <class Visit>
  RL_INLINE void walk(int64_t row, const Visit& visit) const {
    const int64_t first = offsets[row], last = offsets[row + 1];
    check_indices(first >= 0 && first <= last && last <= entries);
    for (int64_t entry = first; entry < last; ++entry) {
      const int64_t column = columns[entry];
      check_indices(column >= 0 && column < column_count);
      visit(entry, column, values[entry]);
    }
  }
};

TensorVector packed_rows(TensorList parts, ScalarType dtype) {
  RL_CHECK(parts.size() == 3, "a sparse matrix is its offsets, columns and values");
  return {packed_indices(parts[0], kLong, parts[0].numel() - 1, true),
          packed_indices(parts[1], kLong, parts[2].numel(), false), packed(parts[2], 1, dtype)};
}

// The sums of one row. Two levels of bits say which are in use, and so give them back in order.
template <class T>
class RowSums {
 public:
  explicit RowSums(int64_t count)
      : sums_(count, T(0)), words_(count / 64 + 1), groups_(count / 4096 + 1) {}

  RL_INLINE void add(int64_t column, T a, T b) {
    if constexpr (std::is_integral_v<T>) sums_[column] += static_cast<uint64_t>(a) * b;
    else sums_[column] = sums_[column] + a * b;
    words_[column >> 6] |= uint64_t{1} << (column & 63);
    uint64_t& group = groups_[column >> 12];
    if (!group) used_groups_.push_back(column >> 12);
    group |= uint64_t{1} << (column >> 6 & 63);
  }

  // False unless there are exactly `count`, as when the indices have changed since they were
  // counted.
  bool move_to(int64_t* columns, T* values, int64_t count) {
    std::sort(used_groups_.begin(), used_groups_.end());
    for (const int64_t group : used_groups_) {
      for (uint64_t words = std::exchange(groups_[group], 0); words; words &= words - 1) {
        const int64_t word = group * 64 + std::countr_zero(words);
        for (uint64_t bits = std::exchange(words_[word], 0); bits; bits &= bits - 1) {
          if (RL_UNLIKELY(--count < 0)) return false;
          const int64_t column = *columns++ = word * 64 + std::countr_zero(bits);
          *values++ = std::exchange(sums_[column], T(0));
        }
      }
    }
    used_groups_.clear();
    return count == 0;
  }

 private:
  std::vector<T> sums_;
  std::vector<uint64_t> words_, groups_;
  std::vector<int64_t> used_groups_;
};

template <class T>
std::tuple<Tensor, Tensor, Tensor> multiply_sparse(const Rows<T> left, const Rows<T> right) {
  const Tensor offsets = allocate({left.count + 1}, kLong);
  int64_t* starts = offsets.data_ptr<int64_t>();
  const auto mean_length = [](const Rows<T>& matrix) {
    return smaller(matrix.entries / (matrix.count + 1) + 1, kGrainSize);
  };
  const int64_t grain = grain_for(4 * mean_length(left) * mean_length(right));
  // Calls `term(column, factor, value)` for each term of a row of the product.
  const auto for_terms = [left, right](int64_t row, const auto& term) {
    left.walk(row, [&](int64_t entry, int64_t middle, T factor) {
      right.prefetch(left.columns[smaller(entry + 4, left.entries - 1)]);
      right.walk(middle, [&](int64_t, int64_t column, T value) { term(column, factor, value); });
    });
  };
  parallel_for(0, left.count, grain, [&](int64_t first, int64_t last) {
    std::vector<int64_t> last_row(right.column_count, -1);
    for (int64_t row = first; row < last; ++row) {
      int64_t count = 0;
      for_terms(
          row, [&](int64_t column, T, T) { count += std::exchange(last_row[column], row) != row; });
      starts[row + 1] = count;
    }
  });
  starts[0] = 0;
  for (int64_t row = 0; row < left.count; ++row) starts[row + 1] += starts[row];
  const Tensor columns = allocate({starts[left.count]}, kLong);
  const Tensor values = allocate({starts[left.count]}, kScalarTypeOf<T>);
  int64_t* column_data = columns.data_ptr<int64_t>();
  T* value_data = values.data_ptr<T>();
  parallel_for(0, left.count, grain, [&](int64_t first, int64_t last) {
    RowSums<T> sums(right.column_count);
    for (int64_t row = first; row < last; ++row) {
      for_terms(row, [&](int64_t column, T a, T b) { sums.add(column, a, b); });
      const int64_t start = starts[row];
      check_indices(sums.move_to(column_data + start, value_data + start, starts[row + 1] - start));
    }
  });
  return {offsets, columns, values};
}

template <class T>
void find_extremes(const Rows<T> matrix, const T* dense, int64_t width, T sign, int64_t* found) {
  parallel_for(0, matrix.count, row_grain(matrix.entries, matrix.count, 4 * width),
               [&](int64_t first, int64_t last) {
                 std::vector<T> best(width);
                 for (int64_t row = first; row < last; ++row) {
                   int64_t* chosen = found + row * width;
                   std::fill_n(chosen, width, -1);
                   matrix.walk(row, [&](int64_t entry, int64_t column, T value) {
                     for (int64_t k = 0; k < width; ++k) {
                       const T term = sign * value * dense[column * width + k];
                       // A NaN wins, and then stays.
                       const bool is_better = !(term <= best[k]), is_open = best[k] == best[k];
                       const bool wins = (chosen[k] < 0) | (is_better & is_open);
                       best[k] = wins ? term : best[k];
                       chosen[k] = wins ? entry : chosen[k];
                     }
                   });
                 }
               });
}

}  // namespace

Tensor sparse_times_dense(const Tensor& rows, const Tensor& columns, const Tensor& values,
                          const Tensor& dense, int64_t row_count,
                          std::optional<int64_t> compressed_dim) {
  const ScalarType dtype = values.dtype(), index_dtype = rows.dtype();
  check_dtype(dtype);
  const bool is_vector = dense.dim() == 1;
  const Tensor factors = packed(values, 1, dtype), matrix = packed(dense, is_vector ? 1 : 2, dtype);
  const int64_t entries = factors.numel(), column_count = matrix.size(0);
  const int64_t width = is_vector ? 1 : matrix.size(1);
  const bool by_rows = compressed_dim == 0, by_columns = compressed_dim == 1;
  const Tensor across = packed_indices(rows, index_dtype, by_rows ? row_count : entries, by_rows);
  const Tensor along =
      packed_indices(columns, index_dtype, by_columns ? column_count : entries, by_columns);
  RL_CHECK(row_count >= 0, "a sparse matrix cannot have ", row_count, " rows");
  Tensor result = is_vector ? allocate({row_count}, dtype) : allocate({row_count, width}, dtype);
  if (result.numel() == 0) return result;
  const SparseProduct job{dtype,           index_dtype,    across.bytes(), along.bytes(),
                          factors.bytes(), entries,        row_count,      column_count,
                          width,           matrix.bytes(), result.bytes()};
  if (!by_rows) return scatter(job, by_columns), result;
  parallel_for(0, row_count, row_grain(entries, row_count, width),
               [&](int64_t first, int64_t last) {
                 check_indices(kernels::multiply_rows(job, first, last));
               });
  return result;
}

Tensor sampled_product(const Tensor& rows, const Tensor& columns, const Tensor& left,
                       const Tensor& right, bool rows_are_offsets) {
  const ScalarType dtype = left.dtype(), index_dtype = rows.dtype();
  check_dtype(dtype);
  const Tensor first_factor = packed(left, 2, dtype), second_factor = packed(right, 2, dtype);
  const int64_t entries = columns.numel(), width = first_factor.size(1);
  RL_CHECK(second_factor.size(1) == width, "rows of shapes ", left.sizes(), " and ", right.sizes(),
           " cannot be multiplied");
  const int64_t steps = rows_are_offsets ? first_factor.size(0) : entries;
  const Tensor across = packed_indices(rows, index_dtype, steps, rows_are_offsets);
  const Tensor along = packed_indices(columns, index_dtype, entries, false);
  Tensor result = allocate({entries}, dtype);
  const SparseProduct job{dtype,
                          index_dtype,
                          across.bytes(),
                          along.bytes(),
                          nullptr,
                          entries,
                          first_factor.size(0),
                          second_factor.size(0),
                          width,
                          second_factor.bytes(),
                          result.bytes()};
  const char* left_data = first_factor.bytes();
  // Otherwise some of the result would be left unset.
  check_indices(!rows_are_offsets || (index_at(job.rows, index_dtype, 0) == 0 &&
                                      index_at(job.rows, index_dtype, steps) == entries));
  const int64_t grain = rows_are_offsets && steps ? row_grain(entries, steps, width)
                                                  : grain_for(work_per_entry(width));
  parallel_for(0, steps, grain, [&](int64_t first, int64_t last) {
    check_indices(kernels::sample_products(job, left_data, rows_are_offsets, first, last));
  });
  return result;
}

Tensor extreme_entries(const Tensor& offsets, const Tensor& columns, const Tensor& values,
                       const Tensor& dense, bool largest) {
  const TensorVector parts = packed_rows({offsets, columns, values}, values.dtype());
  const Tensor matrix = packed(dense, 2, values.dtype());
  Tensor result = allocate({parts[0].numel() - 1, matrix.size(1)}, kLong);
  dispatch<kFloatTypes>(matrix.dtype(), "sparse.mm", [&]<class T>() {
    if (result.numel() == 0) return;
    find_extremes(Rows<T>(parts.data(), matrix.size(0)), matrix.data_ptr<T>(), matrix.size(1),
                  T(largest ? 1 : -1), result.data_ptr<int64_t>());
  });
  return result;
}

std::tuple<Tensor, Tensor, Tensor> sparse_times_sparse(TensorList left, TensorList right,
                                                       int64_t column_count) {
  const ScalarType dtype = left.empty() ? kFloat : left[left.size() - 1].dtype();
  const TensorVector first = packed_rows(left, dtype), second = packed_rows(right, dtype);
  // Each thread has a sum for every column, so the caller drops those that are unused.
  RL_CHECK(column_count >= 0 && column_count <= 4 * second[2].numel() + 65536,
           "a sparse product cannot have ", column_count, " columns for so few entries");
  return dispatch<kFloatTypes | kComplexTypes | type_set(kLong)>(dtype, "mm", [&]<class T>() {
    return multiply_sparse(Rows<T>(first.data(), second[0].numel() - 1),
                           Rows<T>(second.data(), column_count));
  });
}

}  // namespace rushlight

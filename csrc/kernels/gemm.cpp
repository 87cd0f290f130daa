#include "kernels/gemm.h"

#include <cstdlib>

#include "kernels/counts.h"
#include "simd/transpose.h"

namespace rushlight::kernels::RL_ISA {
namespace {

using simd::Vec;

template <class T>
constexpr int kLanes = Vec<T>::size();
// A tile of 6 rows by 2 vectors keeps 12 sums, 2 operands and a broadcast in 16 registers.
constexpr int kTileRows = 6;
template <class T>
constexpr int kPanelWidth = 2 * kLanes<T>;
// A panel this deep fits the first-level cache.
constexpr int64_t kPanelDepth = 256;

template <class T, int kCount>
RL_INLINE void clear(Vec<T> (&sums)[kCount]) {
  RL_UNROLLED for (Vec<T>& sum : sums) sum = T(0);
}

// The part of a product that starts at one element of the result and one position in the depth.
template <class T>
RL_INLINE Product<T> part_of(const Product<T>& whole, int64_t row, int64_t column, int64_t start) {
  Product<T> part = whole;
  part.depth = smaller(whole.depth - start, kPanelDepth);
  part.left = whole.left.from(row, start);
  part.right = whole.right.from(start, column);
  part.result = whole.result.from(row, column);
  if (start > 0) part.addend = part.result;
  else if (whole.addend.data) part.addend = whole.addend.from(row, column);
  return part;
}

// kRows rows of the result from `row` on. Only the last vector may be partial.
template <class T, int kRows, int kVectors, bool kPartial>
RL_NOINLINE void multiply_tile(const Product<T>& part, int64_t row) {
  constexpr int kWidth = kLanes<T>;
  const int64_t last_lanes = kPartial ? part.columns - (kVectors - 1) * kWidth : kWidth;
  if (kPartial && last_lanes >= kWidth) __builtin_unreachable();
  const int64_t row_step = part.left.row_step, depth_step = part.left.column_step;
  const int64_t right_step = part.right.row_step;
  const T *left = part.left.data + row * row_step, *right = part.right.data;
  Vec<T> sums[kRows][kVectors];
  RL_UNROLLED for (auto& sums_of_row : sums) clear(sums_of_row);
  for (int64_t k = part.depth; k > 0; --k, left += depth_step, right += right_step) {
    Vec<T> factors[kVectors];
    RL_UNROLLED for (int v = 0; v < kVectors; ++v) {
      factors[v] = Vec<T>::load(right + v * kWidth, v == kVectors - 1 ? last_lanes : kWidth);
    }
    RL_UNROLLED for (int r = 0; r < kRows; ++r) {
      const Vec<T> weight = left[r * row_step];
      RL_UNROLLED for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = multiply_add(weight, factors[v], sums[r][v]);
      }
    }
  }
  const Vec<T> scale = part.scale;
  const int64_t result_step = part.result.row_step, addend_step = part.addend.row_step;
  T* result = part.result.data + row * result_step;
  const T* addend = part.addend.data ? part.addend.data + row * addend_step : nullptr;
  RL_UNROLLED for (int r = 0; r < kRows; ++r) {
    RL_UNROLLED for (int v = 0; v < kVectors; ++v) {
      const int64_t lanes = v == kVectors - 1 ? last_lanes : kWidth;
      Vec<T> value = sums[r][v] * scale;
      if (addend) value += Vec<T>::load(addend + r * addend_step + v * kWidth, lanes);
      value.store(result + r * result_step + v * kWidth, lanes);
    }
  }
}

template <class T, int kVectors, bool kPartial>
RL_INLINE void multiply_tiles(const Product<T>& part) {
  int64_t row = 0;
  for (; part.rows - row >= kTileRows && part.rows - row != 8; row += kTileRows) {
    multiply_tile<T, kTileRows, kVectors, kPartial>(part, row);
  }
  for (; part.rows - row >= 4; row += 4) multiply_tile<T, 4, kVectors, kPartial>(part, row);
  if ((part.rows - row) & 2) multiply_tile<T, 2, kVectors, kPartial>(part, row);
  if (part.rows & 1) multiply_tile<T, 1, kVectors, kPartial>(part, part.rows - 1);
}

// At most kPanelWidth columns, whose rows in `right` are contiguous.
template <class T>
void multiply_panel(const Product<T>& part) {
  if (part.columns == kPanelWidth<T>) multiply_tiles<T, 2, false>(part);
  else if (part.columns == kLanes<T>) multiply_tiles<T, 1, false>(part);
  else if (part.columns > kLanes<T>) multiply_tiles<T, 2, true>(part);
  else multiply_tiles<T, 1, true>(part);
}

// Copies `columns` columns into rows of kPanelWidth. It may write up to a multiple of kLanes rows.
template <class T>
RL_NOINLINE void pack_panel(T* panel, const Matrix<const T>& from, int64_t depth, int64_t columns) {
  constexpr int kWidth = kLanes<T>;
  const Matrix<const T> source = from;
  if (source.column_step == 1 && columns == kPanelWidth<T>) {
    for (int64_t k = 0; k < depth; ++k) {
      const T* row = source.data + k * source.row_step;
      Vec<T>::load(row).store(panel + k * kPanelWidth<T>);
      Vec<T>::load(row + kWidth).store(panel + k * kPanelWidth<T> + kWidth);
    }
  } else if (source.row_step == 1) {
    for (int64_t column = 0; column < columns; column += kWidth) {
      const T* starts[kWidth];
      RL_UNROLLED for (int i = 0; i < kWidth; ++i) {
        starts[i] = source.data + smaller(column + i, columns - 1) * source.column_step;
      }
      for (int64_t k = 0; k < depth; k += kWidth) {
        Vec<T> square[kWidth];
        RL_UNROLLED for (int i = 0; i < kWidth; ++i) {
          square[i] = Vec<T>::load(starts[i] + k, depth - k);
        }
        transpose_square(square);
        RL_UNROLLED for (int i = 0; i < kWidth; ++i) {
          square[i].store(panel + (k + i) * kPanelWidth<T> + column);
        }
      }
    }
  } else {
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t j = 0; j < columns; ++j) panel[k * kPanelWidth<T> + j] = source(k, j);
    }
  }
}

// For a product whose left factor stays in cache: one panel at a time, with no heap.
template <class T>
void multiply_by_panels(const Product<T>& product) {
  alignas(64) T panel[kPanelDepth * kPanelWidth<T>];
  const bool is_contiguous = product.right.column_step == 1;
  const bool packs = (!is_contiguous && product.columns > 1) ||
                     (std::abs(product.right.row_step) > 128 && product.rows > 2 * kTileRows);
  for (int64_t start = 0; start == 0 || start < product.depth; start += kPanelDepth) {
    for (int64_t column = 0; column < product.columns;) {
      Product<T> part = part_of(product, 0, column, start);
      part.columns = smaller(product.columns - column, kPanelWidth<T>);
      // A single row needs more sums than two to hide the latency of each.
      if (product.rows == 1 && is_contiguous && product.columns - column >= 8 * kLanes<T>) {
        multiply_tile<T, 1, 8, false>(part, 0);
        column += 8 * kLanes<T>;
        continue;
      }
      if (packs) {
        pack_panel(panel, part.right, part.depth, part.columns);
        part.right = {panel, kPanelWidth<T>};
      }
      multiply_panel(part);
      column += part.columns;
    }
  }
}

// Halving keeps the rounding error of a long sum logarithmic.
template <class T>
T dot(const T* left, const T* right, int64_t length) {
  constexpr int kWidth = kLanes<T>;
  if (length > 4096) {
    const int64_t half = length / 128 * 64;
    return dot(left, right, half) + dot(left + half, right + half, length - half);
  }
  Vec<T> sums[4];
  clear(sums);
  int64_t k = 0;
  for (; k + 4 * kWidth <= length; k += 4 * kWidth) {
    RL_UNROLLED for (int i = 0; i < 4; ++i) {
      const int64_t at = k + i * kWidth;
      sums[i] = multiply_add(Vec<T>::load(left + at), Vec<T>::load(right + at), sums[i]);
    }
  }
  for (; k < length; k += kWidth) {
    sums[0] = multiply_add(Vec<T>::load(left + k, length - k), Vec<T>::load(right + k, length - k),
                           sums[0]);
  }
  return sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

// The products of `vector` with `count` contiguous runs, at most kLanes, that are `step` apart.
template <class T>
RL_NOINLINE Vec<T> dot_with_each(const T* vector, const T* runs, int64_t step, int64_t count,
                                 int64_t length) {
  constexpr int kWidth = kLanes<T>;
  const T* starts[kWidth];
  RL_UNROLLED for (int i = 0; i < kWidth; ++i) starts[i] = runs + smaller(i, count - 1) * step;
  Vec<T> sums[kWidth];
  clear(sums);
  int64_t k = 0;
  for (; k + kWidth <= length; k += kWidth) {
    const Vec<T> shared = Vec<T>::load(vector + k);
    RL_UNROLLED for (int i = 0; i < kWidth; ++i) {
      sums[i] = multiply_add(shared, Vec<T>::load(starts[i] + k), sums[i]);
    }
  }
  if (const int64_t rest = length - k; rest > 0) {
    const Vec<T> shared = Vec<T>::load(vector + k, rest);
    RL_UNROLLED for (int i = 0; i < kWidth; ++i) {
      sums[i] = multiply_add(shared, Vec<T>::load(starts[i] + k, rest), sums[i]);
    }
  }
  return sum_each(sums);
}

template <class T>
RL_INLINE void write_element(const Product<T>& product, int64_t row, int64_t column, T sum) {
  sum *= product.scale;
  if (product.addend.data) sum += product.addend.data[row * product.addend.row_step + column];
  product.result.data[row * product.result.row_step + column] = sum;
}

// The next three are for factors that are both contiguous along the depth.
template <class T>
void multiply_few_rows(const Product<T>& product) {
  for (int64_t column = 0; column < product.columns; column += kLanes<T>) {
    const int64_t lanes = smaller(product.columns - column, kLanes<T>);
    for (int64_t row = 0; row < product.rows; ++row) {
      Vec<T> value = dot_with_each(&product.left(row, 0), &product.right(0, column),
                                   product.right.column_step, lanes, product.depth) *
                     product.scale;
      if (product.addend.data) value += Vec<T>::load(&product.addend(row, column), lanes);
      value.store(&product.result(row, column), lanes);
    }
  }
}

template <class T>
void multiply_few_columns(const Product<T>& product) {
  for (int64_t row = 0; row < product.rows; row += kLanes<T>) {
    const int64_t lanes = smaller(product.rows - row, kLanes<T>);
    for (int64_t column = 0; column < product.columns; ++column) {
      const Vec<T> sums = dot_with_each(&product.right(0, column), &product.left(row, 0),
                                        product.left.row_step, lanes, product.depth);
      for (int i = 0; i < lanes; ++i) write_element(product, row + i, column, sums[i]);
    }
  }
}

template <class T>
void multiply_few_elements(const Product<T>& product) {
  for (int64_t row = 0; row < product.rows; ++row) {
    for (int64_t column = 0; column < product.columns; ++column) {
      write_element(product, row, column,
                    dot(&product.left(row, 0), &product.right(0, column), product.depth));
    }
  }
}

// One dot product, of factors with any steps.
template <class T>
T spaced_dot(const T* left, int64_t left_step, const T* right, int64_t right_step, int64_t length) {
  if (length > 1024) {
    const int64_t half = length / 128 * 64;
    return spaced_dot(left, left_step, right, right_step, half) +
           spaced_dot(left + half * left_step, left_step, right + half * right_step, right_step,
                      length - half);
  }
  T sums[4] = {};
  const auto add = [&](T& sum) __attribute__((always_inline)) {
    sum += *left * *right;
    left += left_step, right += right_step;
  };
  for (; length >= 4; length -= 4) {
    fetch_ahead(left), fetch_ahead(right);
    RL_UNROLLED for (auto& sum : sums) add(sum);
  }
  for (; length > 0; --length) add(sums[0]);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

template <class T>
void multiply_one_element(const Product<T>& product) {
  write_element(product, 0, 0,
                spaced_dot(product.left.data, product.left.column_step, product.right.data,
                           product.right.row_step, product.depth));
}

// A right factor of at most 4 x 4 stays in registers, whatever its strides.
template <class T, int kDepth, int kColumns>
void multiply_tiny(const Product<T>& product) {
  using Row = Vec<T, kColumns <= 2 ? 2 : 4>;
  for (int64_t index = 0; index < product.count; ++index) {
    const Matrix<const T> left = product.left.in_batch(index);
    const Matrix<const T> right = product.right.in_batch(index);
    Row factors[kDepth];
    RL_UNROLLED for (int k = 0; k < kDepth; ++k) {
      typename Row::Raw lanes{};
      RL_UNROLLED for (int j = 0; j < kColumns; ++j) lanes[j] = right(k, j);
      factors[k] = lanes;
    }
    const Row scale = product.scale;
    const Matrix<const T> addend = product.addend.in_batch(index);
    const Matrix<T> results = product.result.in_batch(index);
    for (int64_t row = 0, rows = product.rows; row < rows; ++row) {
      Row sum = T(0);
      RL_UNROLLED for (int k = 0; k < kDepth; ++k) sum += factors[k] * left(row, k);
      sum *= scale;
      if (addend.data) sum += Row::load(&addend(row, 0), kColumns);
      T* result = &results(row, 0);
      if constexpr (kColumns == Row::size()) sum.store(result);
      else RL_UNROLLED for (int j = 0; j < kColumns; ++j) result[j] = sum[j];
    }
  }
}

// Half of each vector would be empty, or summing across lanes would take most of the time.
template <class T>
RL_INLINE bool is_narrow(const Product<T>& product) {
  return product.columns <= kLanes<T> / 2 ||
         (product.right.column_step != 1 && product.depth < (product.rows <= 4 ? 64 : kLanes<T>));
}

template <class T>
using Method = void (*)(const Product<T>&);

template <class T, int kDepth>
constexpr Method<T> kTinyMethods[] = {multiply_tiny<T, kDepth, 1>, multiply_tiny<T, kDepth, 2>,
                                      multiply_tiny<T, kDepth, 3>, multiply_tiny<T, kDepth, 4>};

// The methods for these take the whole batch, and the others one matrix.
template <class T>
RL_INLINE bool is_tiny(const Product<T>& product) {
  return product.columns <= 4 && product.depth <= 4 && product.depth > 0;
}

// Methods round differently, so the choice looks at the whole product and not at one region.
template <class T>
RL_INLINE Method<T> choose_method(const Product<T>& product) {
  static constexpr const Method<T>* kByDepth[] = {kTinyMethods<T, 1>, kTinyMethods<T, 2>,
                                                  kTinyMethods<T, 3>, kTinyMethods<T, 4>};
  if (is_tiny(product)) return kByDepth[product.depth - 1][product.columns - 1];
  if (product.left.column_step == 1 && product.right.row_step == 1 && product.depth > 4) {
    if (product.rows * product.columns <= 2) return multiply_few_elements<T>;
    if (product.columns <= kLanes<T> / 2 && product.rows > product.columns &&
        product.depth >= 8 * product.columns) {
      return multiply_few_columns<T>;
    }
    if (product.rows <= (product.depth >= 32 ? 4 : 2)) return multiply_few_rows<T>;
  }
  if (product.columns <= kPanelWidth<T> && product.depth <= kPanelDepth &&
      product.right.column_step == 1) {
    return multiply_panel<T>;
  }
  return product.rows == 1 && product.columns == 1 ? multiply_one_element<T>
                                                   : multiply_by_panels<T>;
}

template <class T>
RL_NOINLINE void multiply_region(const Product<T>& whole, const Region& region) {
  Product<T> product = part_of(whole, region.first_row, region.first_column, 0);
  product.rows = region.last_row - region.first_row;
  product.columns = region.last_column - region.first_column;
  product.depth = whole.depth;
  const Method<T> method = choose_method(whole);
  if (is_tiny(whole)) return method(product);
  for (int64_t index = 0; index < whole.count; ++index) {
    method(product);
    product.left.data += whole.left.batch_step;
    product.right.data += whole.right.batch_step;
    product.result.data += whole.result.batch_step;
    if (whole.addend.data) product.addend.data += whole.addend.batch_step;
  }
}

// Copying a description that has just been written would stall for longer than an 8 x 8 takes.
template <class T>
RL_INLINE void multiply(const Product<T>& product, const Region* region) {
  if (region) multiply_region(product, *region);
  else if (product.count == 1) choose_method(product)(product);
  else multiply_region(product, {0, product.rows, 0, product.columns});
}

}  // namespace

void multiply_floats(const Product<float>& product, const Region* region) {
  if constexpr (simd::kHasWideVectors) {
    if (is_narrow(product)) return avx2::multiply_floats(product, region);
  }
  multiply(product, region);
}

void multiply_doubles(const Product<double>& product, const Region* region) {
  if constexpr (simd::kHasWideVectors) {
    if (is_narrow(product)) return avx2::multiply_doubles(product, region);
  }
  multiply(product, region);
}

}  // namespace rushlight::kernels::RL_ISA

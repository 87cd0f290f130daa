// What products, convolutions and attention are built from: a few columns of the right factor laid
// out as a panel, and the rows of the left factor passed over it in tiles that fill the registers.
#pragma once

#include "kernels/counts.h"
#include "kernels/large_products.h"
#include "simd/vec.h"

namespace rushlight::kernels::RL_ISA {

using simd::Vec;

template <class T>
inline constexpr int kLanes = Vec<T>::size();
// A tile keeps its sums, one row of the panel and a broadcast in 32 registers, or in 16.
inline constexpr int kTileRows = 6, kTileVectors = simd::kHasWideVectors ? 4 : 2;
template <class T>
inline constexpr int kPanelWidth = kTileVectors * kLanes<T>;
inline constexpr int kLineBytes = 64;
template <class T>
inline constexpr int kLineElements = kLineBytes / sizeof(T);

RL_INLINE constexpr int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }
RL_INLINE constexpr int64_t rounded_up(int64_t count, int64_t unit) {
  return pieces_of(count, unit) * unit;
}
// The length, a multiple of `unit`, that cuts `count` evenly into pieces of at most about `most`.
RL_INLINE constexpr int64_t even_length(int64_t count, int64_t most, int64_t unit = 1) {
  return rounded_up(pieces_of(count, pieces_of(count, most)), unit);
}

RL_INLINE void fill_with_multiples(int64_t* offsets, int64_t count, int64_t step) {
  for (int64_t i = 0; i < count; ++i) offsets[i] = i * step;
}

// The matrix from one element on. It has no runs.
RL_INLINE AnyMatrix from(const AnyMatrix& matrix, int64_t row, int64_t column) {
  const int64_t runs = matrix.run ? row / matrix.run : 0;
  const int64_t offset = runs * matrix.run_step + (row - runs * matrix.run) * matrix.row_step +
                         column * matrix.column_step;
  char* start = static_cast<char*>(matrix.data);
  return {start ? start + offset * element_size(matrix.dtype) : start, matrix.dtype,
          matrix.row_step, matrix.column_step};
}

RL_INLINE AnyMatrix transposed(const AnyMatrix& matrix) {
  return {matrix.data, matrix.dtype, matrix.column_step, matrix.row_step};
}

// Memory to fetch into the second-level cache, in the shadow of the arithmetic. For each line's
// worth of depth, a tile fetches `lines` lines at `count` places that are `step` apart, and moves
// on by `pace`.
struct Lookahead {
  uintptr_t start = 0;
  int64_t count = 0, step = 0, pace = 0;
  int64_t tiles = 0, tile_step = 0;  // how many tiles do so, and how far apart they start
  int64_t lines = 1;
};

// result = addend + scale * left @ panel, with at most kPanelWidth columns.
template <class T>
struct PanelProduct {
  int64_t rows, columns, depth;
  const T* left;
  int64_t row_step;
  const int64_t* depth_offsets;
  const T* panel;  // its rows can be read to the end of their last vector
  int64_t panel_step;
  T* result;
  int64_t result_step;
  const T* addend = nullptr;
  int64_t addend_step = 0;
  T scale = 1;
  bool addend_is_column = false;         // one value for each row
  const int64_t* row_offsets = nullptr;  // in place of `row_step`
  Lookahead ahead = {};
  bool fetches_result = false;  // where that may be outside the cache
};

// Each element is one chain of multiply-adds along the depth, whichever tile it falls in.
template <class T>
void multiply_panel(const PanelProduct<T>& product);

// Copies a matrix without runs into rows that are `step` apart, widening half precision. Each row
// is filled to the end of its last vector, with zeros or with copies of its last element.
template <class T>
void pack_rows(T* to, int64_t step, const AnyMatrix& source, int64_t rows, int64_t columns);

// Writes rows that are `step` apart to a matrix with a row step of 1, plus the addend if there is
// one. The rows can be read to the end of their last vector.
template <class T>
void unpack_transposed(const AnyMatrix& to, const AnyMatrix& addend, const T* packed, int64_t step,
                       int64_t rows, int64_t columns);

// For a few rows of `left`, of the result's dtype, where both factors are contiguous in depth.
void multiply_by_dots(const LargeProduct& product);

// False unless it is one row against a large matrix, or has a depth of one. It has no runs.
bool multiply_if_thin(const LargeProduct& product);

}  // namespace rushlight::kernels::RL_ISA

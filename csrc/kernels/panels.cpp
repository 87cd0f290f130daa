#include "kernels/panels.h"

#include <cstdlib>

#include "kernels/lanes.h"
#include "kernels/widening.h"
#include "simd/transpose.h"

namespace rushlight::kernels::RL_ISA {
namespace {

template <class T, int kRows, int kVectors>
RL_INLINE void write_tile(const PanelProduct<T>& product, int64_t row,
                          const Vec<T> (&sums)[kRows][kVectors]) {
  constexpr int kWidth = kLanes<T>;
  const Vec<T> scale = product.scale;
  const int64_t last_lanes = product.columns - (kVectors - 1) * kWidth;
  const int64_t result_step = product.result_step, addend_step = product.addend_step;
  const auto write = [&](const auto& finish) __attribute__((always_inline)) {
    T* result = product.result + row * result_step;
    RL_UNROLLED for (int r = 0; r < kRows; ++r, result += result_step) {
      RL_UNROLLED for (int v = 0; v < kVectors; ++v) {
        const int64_t lanes = v == kVectors - 1 ? last_lanes : kWidth;
        finish(sums[r][v], (row + r) * addend_step, v * kWidth, lanes)
            .store(result + v * kWidth, lanes);
      }
    }
  };
  const T* addend = product.addend;
  if (!addend) {
    write([&](Vec<T> sum, int64_t, int, int64_t) { return sum * scale; });
  } else if (product.addend_is_column) {
    write(
        [&](Vec<T> sum, int64_t at, int, int64_t) { return multiply_add(sum, scale, addend[at]); });
  } else {
    write([&](Vec<T> sum, int64_t at, int column, int64_t lanes) __attribute__((always_inline)) {
      return multiply_add(sum, scale, Vec<T>::load(addend + at + column, lanes));
    });
  }
}

template <class T, int kRows, int kVectors>
[[gnu::noinline, gnu::flatten]] void multiply_tile(const PanelProduct<T>& product, int64_t row,
                                                   int64_t tile) {
  const T* starts[kRows];
  Vec<T> sums[kRows][kVectors];
  RL_UNROLLED for (int r = 0; r < kRows; ++r) {
    starts[r] = product.left +
                (product.row_offsets ? product.row_offsets[row + r] : (row + r) * product.row_step);
    RL_UNROLLED for (int v = 0; v < kVectors; ++v) sums[r][v] = T(0);
  }
  if (product.fetches_result) {
    RL_UNROLLED for (int r = 0; r < kRows; ++r) {
      const T* result = product.result + (row + r) * product.result_step;
      for (int j = 0; j < kVectors * kLanes<T>; j += kLineElements<T>)
        __builtin_prefetch(result + j, 1, 2);
    }
  }
  const Lookahead& ahead = product.ahead;
  const bool looks_ahead = tile < ahead.tiles;
  uintptr_t wanted = ahead.start + tile * ahead.tile_step;
  const T* panel = product.panel;
  const int64_t panel_step = product.panel_step;
  const int64_t *offset = product.depth_offsets, *const end = offset + product.depth;
  do {
    const int64_t* pause = end;
    if (looks_ahead) {
      for (int64_t line = 0; line < ahead.lines; ++line) {
        uintptr_t place = wanted + line * kLineBytes;
        for (int64_t i = ahead.count; i > 0; --i, place += ahead.step)
          __builtin_prefetch(reinterpret_cast<const void*>(place), 0, 2);
      }
      wanted += ahead.pace;
      pause = offset + smaller(end - offset, kLineElements<T>);
    }
    do {
      Vec<T> factors[kVectors];
      RL_UNROLLED for (int v = 0; v < kVectors; ++v) factors[v] =
          Vec<T>::load(panel + v * kLanes<T>);
      const int64_t at = *offset;
      RL_UNROLLED for (int r = 0; r < kRows; ++r) {
        const Vec<T> weight = starts[r][at];
        RL_UNROLLED for (int v = 0; v < kVectors; ++v) sums[r][v] =
            multiply_add(weight, factors[v], sums[r][v]);
      }
      panel += panel_step;
    } while (++offset != pause);
  } while (offset != end);
  write_tile(product, row, sums);
}

template <class T, int kVectors>
RL_INLINE void multiply_tiles(const PanelProduct<T>& product) {
  if constexpr (kVectors > 1) {
    if (product.columns <= (kVectors - 1) * kLanes<T>)
      return multiply_tiles<T, kVectors - 1>(product);
  }
  const int64_t rows = product.rows;
  int64_t row = 0, tile = 0;
  // A last tile of one or two rows would wait for its own sums, so 7 are 4 + 3 and 8 are 4 + 4.
  for (; rows - row > 8 || rows - row == kTileRows; row += kTileRows)
    multiply_tile<T, kTileRows, kVectors>(product, row, tile++);
  for (; rows - row >= 4; row += 4) multiply_tile<T, 4, kVectors>(product, row, tile++);
  if (rows - row == 3) return multiply_tile<T, 3, kVectors>(product, row, tile);
  for (; row < rows; ++row) multiply_tile<T, 1, kVectors>(product, row, tile++);
}

// `rows` of a vector's worth of columns, each of which is contiguous.
template <class T, class Stored>
RL_INLINE void pack_square(T* to, int64_t step, const Stored* source, int64_t source_step,
                           int64_t rows, int64_t columns) {
  Vec<T> square[kLanes<T>];
  RL_UNROLLED for (int i = 0; i < kLanes<T>; ++i) {
    square[i] = load_as<T>(source, rows);
    if (i + 1 < columns) source += source_step;
  }
  transpose_square(square);
  RL_UNROLLED for (int i = 0; i < kLanes<T>; ++i, to += step) {
    if (i < rows) square[i].store(to);
  }
}

template <class T, class Stored>
void pack_stored(T* to, int64_t step, const AnyMatrix& matrix, int64_t rows, int64_t columns) {
  constexpr int kWidth = kLanes<T>;
  const Stored* source = static_cast<const Stored*>(matrix.data);
  const int64_t row_step = matrix.row_step, column_step = matrix.column_step;
  if (column_step == 1) {
    for (int64_t row = 0; row < rows; ++row, to += step, source += row_step) {
      int64_t j = 0;
      for (; j + kWidth <= columns; j += kWidth) load_as<T>(source + j).store(to + j);
      if (j < columns) load_as<T>(source + j, columns - j).store(to + j);
    }
  } else if (row_step == 1) {
    for (int64_t j = 0; j < columns; j += kWidth) {
      const Stored* start = source + j * column_step;
      int64_t row = 0;
      for (; columns - j >= kWidth && row + kWidth <= rows; row += kWidth)
        pack_square(to + row * step + j, step, start + row, column_step, kWidth, kWidth);
      for (; row < rows; row += kWidth)
        pack_square(to + row * step + j, step, start + row, column_step, rows - row, columns - j);
    }
  } else {
    // A few lines of the source are read side by side, whichever way they run.
    const int64_t padded = rounded_up(columns, kWidth);
    const int64_t width = std::abs(column_step) > std::abs(row_step) ? kWidth : padded;
    for (int64_t first = 0; first < padded; first += width) {
      for (int64_t row = 0; row < rows; ++row) {
        const Stored* line = source + row * row_step;
        int64_t j = first;
        if constexpr (std::is_same_v<T, Stored>) {
          for (; j + kWidth <= smaller(first + width, columns); j += kWidth)
            every_nth(line + j * column_step, column_step).store(to + row * step + j);
        }
        for (; j < first + width; ++j)
          to[row * step + j] = line[smaller(j, columns - 1) * column_step];
      }
    }
  }
}

template <class T>
RL_INLINE void unpack_square(T* to, int64_t to_step, const T* addend, const AnyMatrix& addends,
                             const T* packed, int64_t step, int64_t rows, int64_t columns) {
  Vec<T> square[kLanes<T>];
  RL_UNROLLED for (int i = 0; i < kLanes<T>; ++i) {
    square[i] = Vec<T>::load(packed);
    if (i + 1 < rows) packed += step;
  }
  transpose_square(square);
  const int64_t addend_step = addends.column_step;
  const bool repeats = addends.row_step == 0;
  RL_UNROLLED for (int i = 0; i < kLanes<T>; ++i, to += to_step) {
    if (i >= columns) break;
    if (addend) {
      const T* own = addend + i * addend_step;
      square[i] += repeats ? Vec<T>(*own) : Vec<T>::load(own, rows);
    }
    square[i].store(to, rows);
  }
}

}  // namespace

template <class T>
void multiply_panel(const PanelProduct<T>& product) {
  multiply_tiles<T, kTileVectors>(product);
}

template <class T>
void pack_rows(T* to, int64_t step, const AnyMatrix& source, int64_t rows, int64_t columns) {
  as_stored<T>(source.dtype,
               [&]<class Stored>() { pack_stored<T, Stored>(to, step, source, rows, columns); });
}

template <class T>
void unpack_transposed(const AnyMatrix& to, const AnyMatrix& addend, const T* packed, int64_t step,
                       int64_t rows, int64_t columns) {
  constexpr int kWidth = kLanes<T>;
  const AnyMatrix addends = addend;
  const int64_t to_step = to.column_step;
  for (int64_t j = 0; j < columns; j += kWidth) {
    for (int64_t row = 0; row < rows; row += kWidth) {
      T* corner = static_cast<T*>(to.data) + j * to_step + row;
      const T* own = static_cast<const T*>(addends.data);
      if (own) own += row * addends.row_step + j * addends.column_step;
      const T* source = packed + row * step + j;
      if (rows - row >= kWidth && columns - j >= kWidth)
        unpack_square(corner, to_step, own, addends, source, step, kWidth, kWidth);
      else unpack_square(corner, to_step, own, addends, source, step, rows - row, columns - j);
    }
  }
}

#define RL_PANELS_OF(T)                                                                           \
  template void multiply_panel(const PanelProduct<T>&);                                           \
  template void pack_rows(T*, int64_t, const AnyMatrix&, int64_t, int64_t);                       \
  template void unpack_transposed(const AnyMatrix&, const AnyMatrix&, const T*, int64_t, int64_t, \
                                  int64_t);
RL_PANELS_OF(float)
RL_PANELS_OF(double)
#undef RL_PANELS_OF

}  // namespace rushlight::kernels::RL_ISA

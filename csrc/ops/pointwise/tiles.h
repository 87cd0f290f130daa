// Stages strided or differently typed elements through small contiguous buffers.
#pragma once

#include "kernels/copy.h"
#include "kernels/counts.h"

namespace rushlight {

using kernels::Block;

// Small enough that the buffers of a binary operation stay in the first-level cache.
inline constexpr int64_t kTileBytes = 8192;

// So many do not stay in the cache. Memory then serves several streams at once, if they take turns
// that are a small part of a tile (benchmarks/sweep.py).
inline constexpr int64_t kStreamedElements = 1 << 18, kTurnsInTile = 16;

struct Tile {
  // The extra line keeps neighbouring tiles from competing for the same cache sets.
  alignas(64) char data[kTileBytes + 64];
};

constexpr Block offset(Block block, int64_t column, int64_t row) {
  return {block.data + column * block.column_step + row * block.row_step, block.column_step,
          block.row_step};
}

constexpr bool is_flat(const Block& block, int64_t columns, int64_t rows, int64_t element_bytes) {
  return block.column_step == element_bytes &&
         (rows == 1 || block.row_step == columns * element_bytes);
}

// Starts to load the tile to the right of this one, whose rows are contiguous or repeat an element.
RL_INLINE void fetch_next_tile(const Block& tile, int64_t columns, int64_t rows) {
  const int64_t bytes = columns * tile.column_step;
  for (int64_t row = 0; row < (tile.row_step ? rows : 1); ++row) {
    for (int64_t at = 0; at < bytes; at += 64)
      fetch_ahead(tile.data + row * tile.row_step, bytes + at);
  }
}

// Reads a block of `from_type` into contiguous `to_type`. Both fit a Tile.
void gather_tile(char* to, ScalarType to_type, const Block& from, ScalarType from_type,
                 int64_t columns, int64_t rows);
// The reverse.
void scatter_tile(const Block& to, ScalarType to_type, char* from, ScalarType from_type,
                  int64_t columns, int64_t rows);

// The columns and rows of the tiles that a block is cut into.
struct TileShape {
  int64_t columns, rows;

  // `transposed` says that some operand runs along the rows, so tiles should be nearer square.
  TileShape(int64_t block_columns, int64_t block_rows, int64_t widest_element, bool transposed) {
    const int64_t capacity = kTileBytes >> __builtin_ctzll(widest_element);
    const int64_t longest = transposed && block_rows >= 16 ? capacity / 16 : capacity;
    columns = block_columns < longest ? block_columns : longest;
    rows = columns * block_rows <= capacity ? block_rows : capacity / columns;
  }

  template <class Visit>
  RL_INLINE void cover(int64_t block_columns, int64_t block_rows, const Visit& visit) const {
    for (int64_t row = 0; row < block_rows; row += rows) {
      for (int64_t column = 0; column < block_columns; column += columns) {
        visit(column, row, block_columns - column < columns ? block_columns - column : columns,
              block_rows - row < rows ? block_rows - row : rows);
      }
    }
  }
};

}  // namespace rushlight

#include "ops/pointwise/tiles.h"

namespace rushlight {

void gather_tile(char* to, ScalarType to_type, const Block& from, ScalarType from_type,
                 int64_t columns, int64_t rows) {
  const int64_t bytes = element_size(from_type);
  if (to_type == from_type)
    return kernels::copy_block(Block{to, bytes, columns * bytes}, from, columns, rows, bytes);
  if (is_flat(from, columns, rows, bytes)) {
    return kernels::cast_elements(to, to_type, from.data, from_type, columns * rows);
  }
  Tile staging;
  gather_tile(staging.data, from_type, from, from_type, columns, rows);
  kernels::cast_elements(to, to_type, staging.data, from_type, columns * rows);
}

void scatter_tile(const Block& to, ScalarType to_type, char* from, ScalarType from_type,
                  int64_t columns, int64_t rows) {
  const int64_t bytes = element_size(to_type);
  if (to_type == from_type)
    return kernels::copy_block(to, Block{from, bytes, columns * bytes}, columns, rows, bytes);
  if (is_flat(to, columns, rows, bytes)) {
    return kernels::cast_elements(to.data, to_type, from, from_type, columns * rows);
  }
  Tile staging;
  kernels::cast_elements(staging.data, to_type, from, from_type, columns * rows);
  scatter_tile(to, to_type, staging.data, to_type, columns, rows);
}

}  // namespace rushlight

// Reading and writing the elements that index tensors name. Each is the other's derivative, and
// every operation that takes indices is one of the two.
#pragma once

#include "ops/indexing/walk.h"

namespace rushlight {

struct Addressing {
  enum Style : uint8_t {
    // Indices broadcast together and pick whole slices, as between square brackets.
    kSlices,
    // The same, with negative indices refused, as in index_select.
    kSlicesFromZero,
    // One index for each element, which keeps its other coordinates, as in gather.
    kElements,
    // The same, with negative indices counted from the end.
    kWrappingElements,
  };

  const char* operation;
  Style style;
  // A write that fails may leave its table half done, since nothing else holds that.
  bool has_own_table;
  uint64_t dims;  // a bit for each dimension that has an index

  bool is_elementwise() const { return style >= kElements; }
  bool wraps() const { return style == kSlices || style == kWrappingElements; }

  static Addressing along(const char* operation, Style style, int64_t dim) {
    return {operation, style, false, uint64_t{1} << dim};
  }
  Addressing with_own_table(bool is_own = true) const { return {operation, style, is_own, dims}; }
};

// Indices are int64 or int32, and all are checked before anything is written.
Tensor look_up(const Tensor& table, Addressing addressing, TensorList indices,
               const char* node_name);
// `values` has the table's dtype, and broadcasts to the shape that look_up would give. Only
// Assign and Add can be recorded.
void write_at(const Tensor& table, Addressing addressing, TensorList indices, const Tensor& values,
              Combine combine, const char* node_name);

// The indices between square brackets, with each mask replaced by its coordinates.
class Subscripts {
 public:
  Subscripts(const Tensor& table, const char* operation, bool is_for_writing = false)
      : table_(table),
        addressing_{operation, Addressing::kSlices, false, 0},
        is_for_writing_(is_for_writing) {}

  // Call it in order of `dim`. Returns how many dimensions the index covers.
  int64_t add(int64_t dim, const Tensor& index);

  Tensor read() const { return look_up(table_, addressing_, indices_, "IndexBackward0"); }
  void write(const Tensor& values, Combine combine) const;

 private:
  const Tensor& table_;
  Addressing addressing_;
  TensorVector indices_;
  bool is_for_writing_;
  bool has_unknown_count_ = false;  // because a mask is on meta
};

inline bool is_mask(ScalarType dtype) { return dtype == kBool || dtype == kByte; }
// It can run any Python code.
RL_COLD void warn_of_byte_mask();
inline bool is_index(ScalarType dtype) { return dtype == kLong || dtype == kInt; }

// The coordinates of the elements that are not zero: a row for each dimension.
Tensor nonzero_coordinates(const Tensor& input);

}  // namespace rushlight

// A loop that pairs each element of a dense operand with an element of a table, which it finds by
// steps and an offset. Indexing, gathering, scattering, flipping and repeating are all such loops.
#pragma once

#include "core/tensor.h"

namespace rushlight {

// What a write does with the element that is already in the table.
enum class Combine : uint8_t { Assign, Add, Multiply, Maximum, Minimum };

class Walk {
 public:
  // The first two steps are in bytes, and may be negative. The last counts entries of `offsets`.
  struct Axis {
    int64_t size, table_step, dense_step, offset_step;
  };

  Walk() {}

  // Adds the next faster dimension. The caller knows that the product of the sizes fits.
  RL_INLINE void add(Axis axis) {
    numel_ *= axis.size;
    if (axis.size == 1 || numel_ == 0) return;
    Axis& last = axes_[ndim_ > 0 ? ndim_ - 1 : 0];
    if (ndim_ > 0 && last.table_step == axis.size * axis.table_step &&
        last.dense_step == axis.size * axis.dense_step &&
        last.offset_step == axis.size * axis.offset_step) {
      axis.size *= last.size;
      last = axis;
    } else {
      axes_[ndim_++] = axis;
    }
  }

  // `offsets` are in bytes, and have been checked.
  void read(char* dense, const char* table, int64_t element_bytes,
            const int64_t* offsets = &kNoOffset) const;
  // On one thread and in order, so that repeated offsets have one result.
  void write(char* table, const char* dense, ScalarType dtype, Combine combine,
             const int64_t* offsets, const char* operation) const;

 private:
  static constexpr int64_t kNoOffset = 0;

  int ndim_ = 0;
  int64_t numel_ = 1;
  Axis axes_[kMaxDims];
};

// copy_elements for a target that is a part of something, and so is often small and has gaps.
void copy_to_part(const Tensor& target, const Tensor& source);

}  // namespace rushlight

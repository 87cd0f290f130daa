#include "ops/indexing/within_rows.h"

#include <atomic>

#include "core/dispatch.h"
#include "core/empty.h"
#include "core/parallel.h"
#include "kernels/counts.h"
#include "ops/elements.h"
#include "ops/spaced_elements.h"

namespace rushlight {
namespace {

RL_INLINE bool is_packed(const Tensor& tensor) {
  return tensor.is_contiguous() && !tensor.has(kNotPlainData) && tensor.numel() > 0;
}

// How far apart the elements are, or 0 if they are not in order.
RL_INLINE int64_t step_of(const Tensor& tensor) {
  return is_packed(tensor) ? 1 : tensor.has(kNotPlainData) ? 0 : even_step(tensor);
}

// How many indices each row has, or 0 if the look-up is of another kind.
int64_t indices_in_row(const Tensor& table, Addressing addressing, TensorList indices) {
  const Tensor& index = indices[0];
  const int64_t last = table.dim() - 1;
  if (last < 0 || addressing.dims != uint64_t{1} << last || index.dtype() != kLong ||
      !step_of(table) || !is_packed(index)) {
    return 0;
  }
  if (!addressing.is_elementwise()) return last == 0 ? index.numel() : 0;
  const bool has_same_rows =
      index.dim() == table.dim() && index.sizes().slice(0, last) == table.sizes().slice(0, last);
  return has_same_rows ? index.sizes().back() : 0;
}

// Calls `visit(place in the table, place in the index)`, and stops at an index out of range.
template <class Visit>
RL_INLINE bool visit_places(const int64_t* index, int64_t first, int64_t last, int64_t in_row,
                            uint64_t width, bool wraps, const Visit& visit) {
  for (int64_t row = first / in_row, i = first; i < last; ++row) {
    const int64_t start = row * width, end = smaller((row + 1) * in_row, last);
#pragma GCC unroll 2
    for (; i < end; ++i) {
      uint64_t column = index[i];
      if (RL_UNLIKELY(column >= width) && (!wraps || (column += width) >= width)) return false;
      visit(start + column, i);
    }
  }
  return true;
}

bool are_all_below(const int64_t* index, int64_t count, int64_t width) {
  int64_t signs = 0, i = 0;
  for (; i + 8 <= count; i += 8) {
    for (int j = 0; j < 8; ++j) signs |= index[i + j] | (width - 1 - index[i + j]);
  }
  for (; i < count; ++i) signs |= index[i] | (width - 1 - index[i]);
  return signs >= 0;
}

}  // namespace

Tensor read_within_rows(const Tensor& table, Addressing addressing, TensorList indices) {
  const int64_t in_row = indices_in_row(table, addressing, indices);
  if (in_row == 0) return {};
  Tensor result = allocate_like_contiguous(indices[0].impl(), table.dtype());
  const int64_t *index = indices[0].data_ptr<int64_t>(), width = table.sizes().back();
  std::atomic<bool> is_complete = true;
  dispatch_by_size(table.element_size(), [&]<class T>() {
    const T* from = reinterpret_cast<const T*>(table.bytes());
    T* to = reinterpret_cast<T*>(result.bytes());
    const int64_t step = step_of(table);
    parallel_pass(result.numel(), kGrainSize, [&](int64_t first, int64_t last) {
      if (!visit_places(index, first, last, in_row, width, addressing.wraps(),
                        [=](int64_t at, int64_t i) { to[i] = from[at * step]; }))
        is_complete = false;
    });
  });
  return is_complete ? std::move(result) : Tensor();
}

bool write_within_rows(const Tensor& table, Addressing addressing, TensorList indices,
                       const Tensor& values, Combine combine) {
  constexpr TypeSet kTypes = kFloatTypes | type_set(kLong);
  const int64_t in_row = indices_in_row(table, addressing, indices);
  if (in_row == 0 || combine > Combine::Add || !(type_set(table.dtype()) & kTypes) ||
      values.sizes() != indices[0].sizes() || !step_of(values) || !is_packed(table) ||
      may_share_memory(table.impl(), values.impl())) {
    return false;
  }
  const int64_t *index = indices[0].data_ptr<int64_t>(), count = values.numel(),
                width = table.sizes().back();
  const bool checks_first = !addressing.has_own_table, wraps = addressing.wraps();
  std::atomic<bool> is_valid = true;
  if (checks_first) {
    parallel_pass(count, kGrainSize, [&](int64_t first, int64_t last) {
      if (!are_all_below(index + first, last - first, width)) is_valid = false;
    });
    if (!is_valid) return false;
  }
  dispatch<kTypes>(table.dtype(), addressing.operation, [&]<class T>() {
    const T* from = values.data_ptr<T>();
    T* to = table.data_ptr<T>();
    const int64_t step = step_of(values);
    const auto add = [=](int64_t at, int64_t i) { to[at] += from[i * step]; };
    const auto assign = [=](int64_t at, int64_t i) { to[at] = from[i * step]; };
    // A row is written in order by one thread, so repeated indices have one result.
    parallel_pass(count / in_row, grain_for(in_row), [&](int64_t top, int64_t bottom) {
      const int64_t first = top * in_row, last = bottom * in_row;
      if (!(combine == Combine::Add
                ? visit_places(index, first, last, in_row, width, wraps, add)
                : visit_places(index, first, last, in_row, width, wraps, assign)))
        is_valid = false;
    });
  });
  // The general path names the index that is out of range.
  RL_CHECK(is_valid || (!checks_first && !are_all_below(index, count, width)), addressing.operation,
           ": the index changed while it was read");
  return is_valid;
}

}  // namespace rushlight

#include "ops/indexing/walk.h"

#include <cstring>

#include "core/dispatch.h"
#include "core/parallel.h"
#include "kernels/counts.h"
#include "ops/elements.h"
#include "ops/shaping/copy_elements.h"

namespace rushlight {
namespace {

using Axis = Walk::Axis;

struct Cursor {
  char *table, *dense;
  const int64_t* offsets;

  Cursor advanced(const Axis& axis, int64_t count) const {
    return {table + count * axis.table_step, dense + count * axis.dense_step,
            offsets + count * axis.offset_step};
  }
};

using BlockLoop = void (*)(Cursor, const Axis& rows, const Axis& columns);

constexpr Axis kSingle = {1, 0, 0, 0};
// In bytes. A longer row repays a call.
constexpr int64_t kLongestInlineCopy = 128;
// From this length on, a row is worth a call to a loop made for its steps.
constexpr int64_t kLongRow = 32;
constexpr int64_t kLongestFetched = 4096;

struct Read {
  template <class T>
  static void apply(const T& entry, T& value) {
    value = entry;
  }
};
struct Assign {
  template <class T>
  static void apply(T& entry, T value) {
    entry = value;
  }
};
struct Add {
  template <class T>
  static void apply(T& entry, T value) {
    entry = static_cast<T>(entry + value);
  }
};
struct Multiply {
  template <class T>
  static void apply(T& entry, T value) {
    entry = static_cast<T>(entry * value);
  }
};
struct Maximum {
  template <class T>
  static void apply(T& entry, T value) {
    // Apart, the first choice needs no branch and the second is predicted.
    entry = value > entry ? value : entry;
    if (RL_UNLIKELY(value != value)) entry = value;
  }
};
struct Minimum {
  template <class T>
  static void apply(T& entry, T value) {
    entry = value < entry ? value : entry;
    if (RL_UNLIKELY(value != value)) entry = value;
  }
};

// Bools are combined as bytes, since any byte may be viewed as one.
struct Either {
  static void apply(uint8_t& entry, uint8_t value) { entry = entry || value; }
};

struct Both {
  static void apply(uint8_t& entry, uint8_t value) { entry = entry && value; }
};

// Fills a dense row from the elements before `last`, going backwards.
template <class T>
RL_NOINLINE void read_reversed(T* __restrict row, const T* __restrict last, int64_t count) {
  int64_t i = 0;
  // A fixed count is what lets the compiler vectorise at -O2.
  for (; i + 8 <= count; i += 8) {
    // The processor cannot foresee that the next row is read, since each is read backwards.
    if (count <= kLongestFetched) fetch_ahead(last, i * sizeof(T));
#pragma GCC unroll 8
    for (int j = 0; j < 8; ++j) row[i + j] = last[-i - j];
  }
  for (; i < count; ++i) row[i] = last[-i];
}

// Fills a dense row from one offset each.
template <class T>
RL_NOINLINE void read_listed(T* row, const char* table, const int64_t* offsets, int64_t count) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) row[i] = *reinterpret_cast<const T*>(table + offsets[i]);
}

// Applies the step to kCount neighbours. A fixed count is what lets the compiler vectorise at -O2.
template <class T, class Step, int kValueStep, int kCount>
RL_INLINE void apply_to_few(T* __restrict entries, T* __restrict values) {
  if constexpr (std::is_same_v<Step, Read>) {
    std::memcpy(values, entries, kCount * sizeof(T));
  } else {
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (int j = 0; j < kCount; ++j) Step::apply(entries[j], values[j * kValueStep]);
  }
}

// Each row is a run of the table, beside a dense row or, with a step of 0, one value. Graph
// networks move many rows of a few elements each.
template <class T, class Step, int kValueStep>
RL_NOINLINE void loop_over_runs(Cursor at, const Axis rows, int64_t count) {
  constexpr bool kReads = std::is_same_v<Step, Read>;
  constexpr bool kCopies = kReads || (std::is_same_v<Step, Assign> && kValueStep == 1);
  for (int64_t left = rows.size; left > 0; --left, at = at.advanced(rows, 1)) {
    T *entries = reinterpret_cast<T*>(at.table + *at.offsets),
      *values = reinterpret_cast<T*>(at.dense);
    if (kCopies && count * sizeof(T) > kLongestInlineCopy) {
      std::memcpy(kReads ? values : entries, kReads ? entries : values, count * sizeof(T));
      continue;
    }
    const auto take = [&]<int kCount>() __attribute__((always_inline)) {
      apply_to_few<T, Step, kValueStep, kCount>(entries, values);
      entries += kCount, values += kCount * kValueStep;
    };
    for (int64_t eights = count / 8; eights > 0; --eights) take.template operator()<8>();
    if (count & 4) take.template operator()<4>();
    if (count & 2) take.template operator()<2>();
    if (count & 1) take.template operator()<1>();
  }
}

template <class T, class Step>
void block_loop(Cursor start, const Axis& rows, const Axis& row_axis) {
  constexpr bool kReads = std::is_same_v<Step, Read>;
  constexpr bool kCopies = kReads || std::is_same_v<Step, Assign>;
  constexpr bool kIsCommon = std::is_arithmetic_v<T> && sizeof(T) >= 4;
  const Axis columns = row_axis;
  if (columns.offset_step == 0 && columns.table_step == sizeof(T)) {
    if constexpr (kCopies || kIsCommon) {
      if (columns.dense_step == sizeof(T))
        return loop_over_runs<T, Step, 1>(start, rows, columns.size);
    }
    if constexpr (!kReads && kIsCommon) {
      if (columns.dense_step == 0) return loop_over_runs<T, Step, 0>(start, rows, columns.size);
    }
  }
  for (int64_t row = 0; row < rows.size; ++row) {
    Cursor at = start.advanced(rows, row);
    if (kReads && columns.size >= kLongRow && columns.dense_step == sizeof(T)) {
      T* dense = reinterpret_cast<T*>(at.dense);
      if (columns.offset_step == 1 && columns.table_step == 0) {
        read_listed(dense, at.table, at.offsets, columns.size);
        continue;
      }
      if (columns.offset_step == 0 && -columns.table_step == sizeof(T)) {
        read_reversed(dense, reinterpret_cast<T*>(at.table + *at.offsets), columns.size);
        continue;
      }
    }
    for (int64_t left = columns.size; left > 0; --left, at = at.advanced(columns, 1)) {
      Step::apply(*reinterpret_cast<T*>(at.table + *at.offsets), *reinterpret_cast<T*>(at.dense));
    }
  }
}

void run(BlockLoop loop, Cursor at, const Axis& first, const Axis* rest, int rest_count) {
  if (rest_count == 0) return loop(at, kSingle, first);
  if (rest_count == 1) return loop(at, first, rest[0]);
  for (int64_t i = 0; i < first.size; ++i)
    run(loop, at.advanced(first, i), rest[0], rest + 1, rest_count - 1);
}

template <class Step>
BlockLoop moving_loop(int64_t element_bytes) {
  return dispatch_by_size(element_bytes, []<class T>() { return &block_loop<T, Step>; });
}

template <class Step, TypeSet kTypes>
BlockLoop computing_loop(ScalarType dtype, const char* operation) {
  constexpr bool kRises = std::is_same_v<Step, Add> || std::is_same_v<Step, Maximum>;
  if (dtype == kBool) return &block_loop<uint8_t, std::conditional_t<kRises, Either, Both>>;
  return dispatch<kTypes & ~type_set(kBool)>(dtype, operation,
                                             []<class T>() { return &block_loop<T, Step>; });
}

BlockLoop writing_loop(ScalarType dtype, Combine combine, const char* operation) {
  switch (combine) {
    case Combine::Assign: return moving_loop<Assign>(element_size(dtype));
    case Combine::Add: return computing_loop<Add, kAllTypes>(dtype, operation);
    case Combine::Multiply: return computing_loop<Multiply, kAllTypes>(dtype, operation);
    case Combine::Maximum: return computing_loop<Maximum, kRealTypes>(dtype, operation);
    default: return computing_loop<Minimum, kRealTypes>(dtype, operation);
  }
}

}  // namespace

void Walk::read(char* dense, const char* table, int64_t element_bytes,
                const int64_t* offsets) const {
  if (numel_ == 0) return;
  const BlockLoop loop = moving_loop<Read>(element_bytes);
  const Cursor start{const_cast<char*>(table), dense, offsets};
  if (ndim_ == 0) return loop(start, kSingle, kSingle);
  if (numel_ < kGrainSize) return run(loop, start, axes_[0], axes_ + 1, ndim_ - 1);
  parallel_pass(axes_[0].size, grain_for(numel_ / axes_[0].size), [&](int64_t from, int64_t to) {
    Axis part = axes_[0];
    part.size = to - from;
    run(loop, start.advanced(part, from), part, axes_ + 1, ndim_ - 1);
  });
}

void Walk::write(char* table, const char* dense, ScalarType dtype, Combine combine,
                 const int64_t* offsets, const char* operation) const {
  const BlockLoop loop = writing_loop(dtype, combine, operation);
  if (numel_ == 0) return;
  const Cursor start{table, const_cast<char*>(dense), offsets};
  if (ndim_ == 0) loop(start, kSingle, kSingle);
  else run_serially(numel_, [&] { run(loop, start, axes_[0], axes_ + 1, ndim_ - 1); });
}

void copy_to_part(const Tensor& target, const Tensor& source) {
  constexpr int64_t kMostElements = 512;
  const int64_t missing = target.dim() - source.dim(), bytes = target.element_size();
  if (target.numel() > kMostElements || target.dtype() != source.dtype() ||
      may_share_memory(target.impl(), source.impl()) || missing < 0 || target.has(kNotPlainData) ||
      source.has(kNotPlainData)) {
    return copy_elements(target, source);
  }
  Walk walk;
  for (int64_t d = 0; d < target.dim(); ++d) {
    const int64_t size = target.sizes()[d], given = d < missing ? 1 : source.sizes()[d - missing];
    if ((given != size && given != 1) || target.strides()[d] == 0)
      return copy_elements(target, source);
    const int64_t source_step = given == 1 ? 0 : source.strides()[d - missing] * bytes;
    walk.add({size, source_step, target.strides()[d] * bytes, 0});
  }
  walk.read(target.unchecked_bytes(), source.unchecked_bytes(), bytes);
}

}  // namespace rushlight

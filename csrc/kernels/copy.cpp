#include "kernels/copy.h"

#include <utility>

#include "core/dispatch.h"
#include "kernels/counts.h"
#include "simd/transpose.h"

namespace rushlight::kernels::RL_ISA {
namespace {

using simd::Vec;

// Every kEvery-th lane of kEvery vectors.
template <int kEvery, class T, size_t... kLane>
RL_INLINE Vec<T> pick_lanes(const char* from, std::index_sequence<kLane...> lanes) {
  constexpr size_t kWidth = sizeof...(kLane);
  const auto part = [&](int index) { return Vec<T>::load(from + index * sizeof(Vec<T>)).raw; };
  if constexpr (kEvery == 2) {
    return __builtin_shufflevector(part(0), part(1), (2 * kLane)...);
  } else if constexpr (kEvery == 4) {
    return __builtin_shufflevector(pick_lanes<2, T>(from, lanes).raw,
                                   pick_lanes<2, T>(from + 2 * sizeof(Vec<T>), lanes).raw,
                                   (2 * kLane)...);
  } else {
    // The wanted lanes are at different places in the three vectors, so two blends collect them.
    const auto two =
        __builtin_shufflevector(part(0), part(1), (kLane + ((kLane + kWidth) % 3 ? 0 : kWidth))...);
    const auto all =
        __builtin_shufflevector(two, part(2), (kLane + ((kLane + 2 * kWidth) % 3 ? 0 : kWidth))...);
    return __builtin_shufflevector(all, all, (3 * kLane % kWidth)...);
  }
}

// Returns how many it copied. The last element is left, since the gap after it may not be there.
template <int kEvery, class T>
int64_t copy_every(char* to, const char* from, int64_t count) {
  constexpr int kWidth = Vec<T>::size();
  int64_t done = 0;
  for (; done + kWidth < count; done += kWidth) {
    // Operands are gathered in turn, so each fetches ahead to keep several streams in flight.
    fetch_ahead(from + done * kEvery * sizeof(T), 2048);
    pick_lanes<kEvery, T>(from + done * kEvery * sizeof(T), std::make_index_sequence<kWidth>())
        .store(to + done * sizeof(T));
  }
  return done;
}

template <int kBytes>
void copy_strided(char* to, int64_t to_step, const char* from, int64_t from_step, int64_t count) {
  int64_t i = 0;
  if constexpr (kBytes == 4 || kBytes == 8) {
    using Lane = std::conditional_t<kBytes == 4, float, double>;
    if (to_step == kBytes && count > 8) {
      if (from_step == 2 * kBytes) i = copy_every<2, Lane>(to, from, count);
      if (from_step == 3 * kBytes) i = copy_every<3, Lane>(to, from, count);
      if (from_step == 4 * kBytes) i = copy_every<4, Lane>(to, from, count);
    }
  }
#pragma GCC unroll 4
  for (; i < count; ++i) std::memmove(to + i * to_step, from + i * from_step, kBytes);
}

// Rows that are contiguous on both sides. A short one moves as a single element.
void copy_rows(Block to, Block from, int64_t row_bytes, int64_t rows) {
  switch (row_bytes) {
#define RL_SHORT_ROW(bytes) \
  case bytes: return copy_strided<bytes>(to.data, to.row_step, from.data, from.row_step, rows);
    RL_SHORT_ROW(4)
    RL_SHORT_ROW(8)
    RL_SHORT_ROW(16)
    RL_SHORT_ROW(32)
#undef RL_SHORT_ROW
  }
  for (int64_t row = 0; row < rows; ++row) {
    char* target = to.data + row * to.row_step;
    const char* source = from.data + row * from.row_step;
    if (row_bytes < 8 || row_bytes > 32) {
      std::memmove(target, source, row_bytes);
    } else if (row_bytes < 16) {
      std::memmove(target, source, 8);
      std::memmove(target + row_bytes - 8, source + row_bytes - 8, 8);
    } else {
      std::memmove(target, source, 16);
      std::memmove(target + row_bytes - 16, source + row_bytes - 16, 16);
    }
  }
}

// Writes each lane kTimes over, as the vectors kPart.
template <int kTimes, int kPart = 0, class T, size_t... kLane>
RL_INLINE void repeat_lanes(char* to, Vec<T> values, std::index_sequence<kLane...> lanes) {
  const Vec<T> part = __builtin_shufflevector(values.raw, values.raw,
                                              ((kPart * sizeof...(kLane) + kLane) / kTimes)...);
  part.store(to + kPart * sizeof part);
  if constexpr (kPart + 1 < kTimes) repeat_lanes<kTimes, kPart + 1>(to, values, lanes);
}

// Returns how many rows it filled.
template <int kColumns, class T>
int64_t fill_short_rows(char* to, const char* from, int64_t rows) {
  constexpr int kWidth = Vec<T>::size();
  int64_t row = 0;
  for (; row + kWidth <= rows; row += kWidth) {
    repeat_lanes<kColumns>(to + row * kColumns * sizeof(T), Vec<T>::load(from + row * sizeof(T)),
                           std::make_index_sequence<kWidth>());
  }
  return row;
}

template <class T>
void fill_rows(Block to, Block from, int64_t columns, int64_t rows) {
  constexpr int64_t kWidth = Vec<T>::size();
  // Where rows touch, a whole vector may spill into the next rows, which are written after it.
  const bool rows_touch = to.row_step == columns * static_cast<int64_t>(sizeof(T));
  int64_t row = 0;
  if constexpr (sizeof(T) >= 4) {
    if (rows_touch && from.row_step == sizeof(T)) {
      if (columns == 2) row = fill_short_rows<2, T>(to.data, from.data, rows);
      if (columns == 3) row = fill_short_rows<3, T>(to.data, from.data, rows);
      if (columns == 4) row = fill_short_rows<4, T>(to.data, from.data, rows);
    }
  }
  for (; row < rows; ++row) {
    T* target = reinterpret_cast<T*>(to.data + row * to.row_step);
    const Vec<T> value(*reinterpret_cast<const T*>(from.data + row * from.row_step));
    const int64_t room = rows_touch ? (rows - row) * columns : columns;
    for (int64_t i = 0; i < columns; i += kWidth) value.store(target + i, room - i);
  }
}

// `to` is contiguous along rows and `from` along columns. Both sides are at least a vector long;
// the last square of each overlaps the one before it.
template <class T>
void transpose(Block to, Block from, int64_t columns, int64_t rows) {
  constexpr int64_t kWidth = Vec<T>::size(), kSize = sizeof(T), kStrip = 256 / kSize;
  for (int64_t strip = 0; strip < columns; strip += kStrip) {
    for (int64_t next_row = 0; next_row < rows; next_row += kWidth) {
      const int64_t row = next_row + kWidth <= rows ? next_row : rows - kWidth;
      for (int64_t next = strip; next < columns && next < strip + kStrip; next += kWidth) {
        const int64_t column = next + kWidth <= columns ? next : columns - kWidth;
        Vec<T> lines[kWidth];
#pragma GCC unroll 8
        for (int i = 0; i < kWidth; ++i) {
          lines[i] = Vec<T>::load(from.data + (column + i) * from.column_step + row * kSize);
        }
        transpose_square(lines);
#pragma GCC unroll 8
        for (int i = 0; i < kWidth; ++i)
          lines[i].store(to.data + (row + i) * to.row_step + column * kSize);
      }
    }
  }
}

template <class T>
void copy_elements(Block to, Block from, int64_t columns, int64_t rows) {
  constexpr int64_t kSize = sizeof(T);
  if constexpr (kSize <= 8) {
    if (to.column_step == kSize && from.column_step == 0)
      return fill_rows<T>(to, from, columns, rows);
  }
  if constexpr (kSize == 4 || kSize == 8) {
    using Lane = std::conditional_t<kSize == 4, float, double>;
    if (columns >= Vec<Lane>::size() && rows >= Vec<Lane>::size()) {
      if (to.column_step == kSize && from.row_step == kSize)
        return transpose<Lane>(to, from, columns, rows);
      if (to.row_step == kSize && from.column_step == kSize) {
        return transpose<Lane>({to.data, kSize, to.column_step}, {from.data, from.row_step, kSize},
                               rows, columns);
      }
    }
  }
  if (columns <= 4 && rows > columns) {
    for (int64_t i = 0; i < columns; ++i) {
      copy_strided<kSize>(to.data + i * to.column_step, to.row_step,
                          from.data + i * from.column_step, from.row_step, rows);
    }
    return;
  }
  for (int64_t row = 0; row < rows; ++row) {
    copy_strided<kSize>(to.data + row * to.row_step, to.column_step,
                        from.data + row * from.row_step, from.column_step, columns);
  }
}

template <class To, class From>
void cast_loop(To* __restrict to, const From* __restrict from, int64_t count) {
  constexpr TypeSet kCommon = type_set(kBool, kByte, kInt, kLong, kFloat, kDouble);
  int64_t i = 0;
  // A fixed count is what lets the compiler vectorise at -O2.
  if constexpr ((kCommon & type_set(kScalarTypeOf<To>)) &&
                (kCommon & type_set(kScalarTypeOf<From>))) {
    for (; i + 32 <= count; i += 32) {
      for (int j = 0; j < 32; ++j) to[i + j] = convert<To>(from[i + j]);
    }
  }
  if constexpr (kIsHalfPrecision<To> && std::is_same_v<From, float>) {
    if (count >= 8) return kernels::narrow_floats(to, kScalarTypeOf<To>, from, count);
  } else if constexpr (kIsHalfPrecision<From> && std::is_same_v<To, float>) {
    if (count >= 8) return kernels::widen_to_floats(to, from, kScalarTypeOf<From>, count);
  }
  if constexpr ((kIsHalfPrecision<To> && std::is_same_v<From, double>) ||
                (kIsHalfPrecision<From> && std::is_same_v<To, double>)) {
    // By way of float32, as one element goes.
    for (constexpr int64_t kChunk = 256; i < count; i += kChunk) {
      float singles[kChunk];
      const int64_t length = smaller(count - i, kChunk);
      cast_loop(singles, from + i, length);
      cast_loop(to + i, singles, length);
    }
  }
  for (; i < count; ++i) to[i] = convert<To>(from[i]);
}

}  // namespace

void copy_block(const Block& to, const Block& from, int64_t columns, int64_t rows,
                int64_t element_bytes) {
  if (to.column_step == element_bytes && from.column_step == element_bytes) {
    return copy_rows(to, from, columns * element_bytes, rows);
  }
  dispatch_by_size(element_bytes, [&]<class T>() { copy_elements<T>(to, from, columns, rows); });
}

void cast_elements(char* to, ScalarType to_type, const char* from, ScalarType from_type,
                   int64_t count) {
  dispatch<kAllCastableTypes>(from_type, "a cast", [&]<class From>() {
    // A bool is read as a byte, which the compiler can vectorise.
    using Stored = std::conditional_t<std::is_same_v<From, bool>, uint8_t, From>;
    dispatch<kAllCastableTypes>(to_type, "a cast", [&]<class To>() {
      cast_loop(reinterpret_cast<To*>(to), reinterpret_cast<const Stored*>(from), count);
    });
  });
}

}  // namespace rushlight::kernels::RL_ISA

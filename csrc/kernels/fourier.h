// Discrete Fourier transforms of lines of float32 or float64, in that precision.
#pragma once

#include "core/scalar_type.h"
#include "simd/instruction_set.h"

namespace rushlight::kernels {

// A length with a greater prime factor goes by way of a convolution.
inline constexpr int64_t kLargestRadix = 127;
// The twiddles of a split transform are laid out for so many columns at a time.
inline constexpr int64_t kTwiddleColumns = 16;

// What the next pass splits a sequence of `count` into.
RL_INLINE constexpr int64_t next_radix(int64_t count) {
  if (count % 8 == 0 && count % 32 != 16) return 8;
  if (count % 2 == 0) return count % 4 == 0 ? 4 : 2;
  for (int64_t radix = 3; radix * radix <= count && radix <= kLargestRadix; radix += 2) {
    if (count % radix == 0) return radix;
  }
  return count;
}

// How a tensor holds one side of a transform.
enum class Form : uint8_t {
  kReal,
  kComplex,
  kHalf,         // the first `length / 2 + 1` numbers
  kDoubledHalf,  // the same, where each counts also for its mirror image
};

// A complex transform that runs whole in a lane.
struct Passes {
  int64_t length;
  const char* roots;  // exp(-2 pi i k / length)
};

// Sizes and steps of a tensor's lines, where steps count real numbers.
struct FourierLines {
  char* data;
  Form form;
  int64_t used, step;  // so many elements take part; the rest of the sequence is zeros
  const int64_t* batch_steps;
};

struct Fourier {
  ScalarType dtype;
  int64_t length;
  bool is_inverse;
  double scale;
  FourierLines from, to;
  int64_t batch_dims;
  const int64_t* batch_sizes;

  // With a real side and an even length, the complex transform has half the length, and these are
  // the first `length / 4 + 1` roots of the whole. Otherwise null.
  const char* halving_roots;
  // If `rows.length` is 1, each line takes a lane and `columns` is its complex transform. Otherwise
  // the sequence is seen as a matrix, whose columns and then rows take the lanes.
  Passes columns, rows;
  // For each group of columns and each row, the real parts and then the imaginary ones.
  const char* twiddles;

  // Null, unless the complex transform is Bluestein's convolution, which takes two longer ones as
  // above. Then it is the chirp, followed by the spectrum of the filter.
  const char* chirp;

  // How many numbers a buffer of one line holds.
  RL_INLINE int64_t capacity() const {
    const int64_t count = columns.length * rows.length;
    return count > length ? count : length + 1;
  }
  RL_INLINE int64_t longer_side() const {
    return columns.length > rows.length ? columns.length : rows.length;
  }
  // How many of the widest vectors its working memory takes.
  RL_INLINE int64_t slots() const {
    if (rows.length == 1) return 4 * capacity();
    return 4 * longer_side() + capacity() / (dtype == kFloat ? 4 : 2) + 1;
  }
};

// Transforms the lines from `first` to `last`. No line's values depend on another's.
RL_WIDE_KERNEL(void, transform_lines,
               (const Fourier& job, int64_t first, int64_t last, char* slots))

}  // namespace rushlight::kernels

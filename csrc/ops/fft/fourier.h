// Short discrete Fourier transforms in float64, on raw memory.
#pragma once

#include <cstdint>

#include "core/numbers.h"

namespace rushlight {

// Sums of `x[j] * exp(-2 pi i j k / length)`, for one length. Making one needs the GIL.
//
// Each function takes its input in `values`, overwrites that and `spare`, which both have room for
// `length` numbers, and returns whichever holds the result.
class FourierTransform {
 public:
  using Number = Complex<double>;

  // About how many multiply-adds a transform takes, or 0 for a length that is not supported.
  static int64_t cost(int64_t length);
  explicit FourierTransform(int64_t length);

  Number* of_complex(Number* values, Number* spare) const;
  // The input's imaginary parts are zero.
  Number* of_real(Number* values, Number* spare) const;
  // Only the result's real parts are set.
  Number* real_part_of(Number* values, Number* spare) const;

 private:
  // `count` is the length, or half of it.
  Number* run(Number* values, Number* spare, int64_t count) const;

  int64_t length_;
  const Number* roots_;  // exp(-2 pi i k / length)
};

}  // namespace rushlight

#pragma once

#include "check.h"

namespace rushlight {

TEST(scalar_keeps_every_bit_pattern_of_a_real_value) {
  const auto survives = [](uint64_t bits) {
    const Scalar real(bit_cast<double>(bits)), whole(static_cast<int64_t>(bits)), natural(bits);
    return real.isFloatingPoint() && bit_cast<uint64_t>(real.toDouble()) == bits &&
           whole.isIntegral(false) && whole.toLong() == static_cast<int64_t>(bits) &&
           natural.isIntegral(false) && natural.to<uint64_t>() == bits;
  };
  // The reserved patterns are just below zero.
  for (uint64_t offset = 0; offset < 16; ++offset) {
    for (uint64_t top = 0; top < 4096; ++top)
      EXPECT(survives((top << 52) + offset) && survives((top << 52) - offset));
  }
}

TEST(scalar_stores_a_reserved_imaginary_part_as_nan) {
  for (uint64_t offset = 1; offset < 16; ++offset) {
    const Scalar value(Complex<double>(2, bit_cast<double>(-offset)));
    const Complex<double> back = value.toComplexDouble();
    EXPECT(value.isComplex() && !Operand(value).is_tensor() && back.re == 2 && back.im != back.im);
  }
  EXPECT(Scalar(Complex<float>(1, -2)).toComplexDouble() == Complex<double>(1, -2));
}

TEST(scalar_is_trivial_and_checks_what_fits) {
  static_assert(sizeof(Scalar) == 16 && std::is_trivially_copyable_v<Scalar>);
  EXPECT(Scalar(true).isBoolean() && Scalar(true).toLong() == 1 &&
         Scalar(255).to<uint8_t>() == 255);
  EXPECT(raises([] { Scalar(256).to<uint8_t>(); }) && raises([] { Scalar(1e39).toFloat(); }));
  EXPECT(raises([] { Scalar(0x1p63).toLong(); }) && raises([] { Scalar(~uint64_t{0}).toLong(); }));
}

}  // namespace rushlight

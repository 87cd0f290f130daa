// A number of any category in 16 trivial bytes.
#pragma once

#include "core/macros.h"
#include "core/scalar_type.h"

namespace rushlight {

// The first word is the value, or the real part. The second is the imaginary part, unless it is
// one of a few reserved NaNs, which say what the first word holds. So a Scalar travels in two
// registers, and every bit pattern of a real value survives.
class Scalar {
 public:
  constexpr Scalar() : Scalar(0) {}
  constexpr Scalar(bool value) : value_(value), tag_(kBoolTag) {}
  template <class T>
    requires std::is_integral_v<T>
  constexpr Scalar(T value)
      : value_(static_cast<uint64_t>(value)),
        tag_(std::is_unsigned_v<T> && value_ >> 63 ? kUnsignedTag : kIntegerTag) {}
  template <class T>
    requires(std::is_floating_point_v<T> || kIsHalfPrecision<T>)
  constexpr Scalar(T value)
      : value_(bit_cast<uint64_t>(static_cast<double>(value))), tag_(kDoubleTag) {}
  template <class T>
  constexpr Scalar(Complex<T> value)
      : value_(bit_cast<uint64_t>(static_cast<double>(value.re))),
        tag_(bit_cast<uint64_t>(static_cast<double>(value.im))) {
    if (!isComplex()) tag_ = kOrdinaryNan;
  }

  constexpr bool isBoolean() const { return tag_ == kBoolTag; }
  constexpr bool isFloatingPoint() const { return tag_ == kDoubleTag; }
  constexpr bool isComplex() const { return tag_ < kFirstTag; }
  constexpr bool isIntegral(bool include_bool) const {
    return tag_ == kIntegerTag || tag_ == kUnsignedTag || (include_bool && isBoolean());
  }
  constexpr Category category() const {
    if (isFloatingPoint()) return Category::Floating;
    return isComplex() ? Category::Complex : isBoolean() ? Category::Boolean : Category::Integer;
  }
  // The widest dtype of the value's kind.
  constexpr ScalarType type() const {
    if (isComplex()) return kComplexDouble;
    if (tag_ == kUnsignedTag) return ScalarType::UInt64;
    return isFloatingPoint() ? kDouble : isBoolean() ? kBool : kLong;
  }

  // Converts as a cast does: integers wrap.
  template <class T>
  RL_INLINE constexpr T cast() const {
    if (tag_ == kDoubleTag) return convert<T>(bit_cast<double>(value_));
    if (tag_ == kIntegerTag || tag_ == kBoolTag) return convert<T>(static_cast<int64_t>(value_));
    if (tag_ == kUnsignedTag) return convert<T>(value_);
    return convert<T>(Complex<double>(bit_cast<double>(value_), bit_cast<double>(tag_)));
  }
  // Raises RuntimeError if the value does not fit.
  template <class T>
  T to() const {
    check_fits(kScalarTypeOf<T>);
    return cast<T>();
  }
  bool toBool() const { return cast<bool>(); }
  int32_t toInt() const { return to<int32_t>(); }
  int64_t toLong() const { return tag_ == kIntegerTag ? cast<int64_t>() : to<int64_t>(); }
  float toFloat() const { return to<float>(); }
  double toDouble() const { return isComplex() ? to<double>() : cast<double>(); }
  Complex<double> toComplexDouble() const { return cast<Complex<double>>(); }

  constexpr bool equals(double number) const {
    return cast<Complex<double>>() == Complex<double>(number);
  }

  void check_fits(ScalarType type) const;
  // Casts to `type` and writes one element.
  void store(void* element, ScalarType type) const;
  static Scalar load(const void* element, ScalarType type);

 private:
  friend class Operand;

  // All ones but the last bits: negative quiet NaNs that are short immediates in machine code.
  static constexpr uint64_t kBoolTag = ~uint64_t{0};
  static constexpr uint64_t kIntegerTag = kBoolTag - 1;
  static constexpr uint64_t kUnsignedTag = kBoolTag - 2;
  static constexpr uint64_t kDoubleTag = kBoolTag - 3;
  static constexpr uint64_t kTensorTag = kBoolTag - 4;  // only inside an Operand
  static constexpr uint64_t kFirstTag = kTensorTag;
  static constexpr uint64_t kOrdinaryNan = 0x7ff8000000000000;

  uint64_t value_;
  uint64_t tag_;
};

static_assert(sizeof(Scalar) == 16);
static_assert(std::is_trivially_copyable_v<Scalar> && std::is_trivially_destructible_v<Scalar>);

}  // namespace rushlight

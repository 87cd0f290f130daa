// The element types that C++ lacks, and conversion between all element types.
#pragma once

#include <cstdint>
#include <type_traits>

namespace rushlight {

template <class To, class From>
constexpr To bit_cast(const From& value) {
  return __builtin_bit_cast(To, value);
}

// IEEE binary16. Arithmetic happens in float.
struct Half {
  uint16_t bits;

  Half() = default;
  Half(float value) {
    const uint32_t word = bit_cast<uint32_t>(value), magnitude = word & 0x7fffffff;
    uint32_t rounded;
    if (magnitude >= 0x47800000) {
      rounded = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
    } else if (magnitude < 0x38800000) {
      // Next to 0.5, a float's last place is worth one subnormal half, so the sum rounds for us.
      rounded = bit_cast<uint32_t>(bit_cast<float>(magnitude) + 0.5f) - 0x3f000000;
    } else {
      rounded = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
    }
    bits = static_cast<uint16_t>(rounded | (word >> 16 & 0x8000));
  }
  operator float() const {
    const uint32_t magnitude = bits & 0x7fffu;
    uint32_t word = (magnitude << 13) + (magnitude >= 0x7c00 ? 0x70000000 : 0x38000000);
    if (magnitude < 0x400) word = bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24f);
    return bit_cast<float>(word | (bits & 0x8000u) << 16);
  }
};

// The upper half of a float.
struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;
  BFloat16(float value) {
    const uint32_t word = bit_cast<uint32_t>(value);
    bits =
        static_cast<uint16_t>(value != value ? 0x7fc0 : (word + 0x7fff + (word >> 16 & 1)) >> 16);
  }
  operator float() const { return bit_cast<float>(static_cast<uint32_t>(bits) << 16); }
};

// Laid out as std::complex, whose header would add a third to the time that each file compiles.
template <class T>
struct Complex {
  using value_type = T;
  T re, im;

  Complex() = default;
  constexpr Complex(T real, T imaginary = 0) : re(real), im(imaginary) {}
  template <class U>
  constexpr explicit Complex(Complex<U> other)
      : re(static_cast<T>(other.re)), im(static_cast<T>(other.im)) {}

  constexpr T real() const { return re; }
  constexpr T imag() const { return im; }

  friend constexpr bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }
  friend constexpr Complex operator-(Complex a) { return {-a.re, -a.im}; }
  friend constexpr Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend constexpr Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  friend constexpr Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  // Smith's method, which does not overflow where the quotient is representable.
  friend constexpr Complex operator/(Complex a, Complex b) {
    if (b.re == 0 && b.im == 0) return {a.re / T(0), a.im / T(0)};
    if ((b.re < 0 ? -b.re : b.re) >= (b.im < 0 ? -b.im : b.im)) {
      const T ratio = b.im / b.re, scale = b.re + b.im * ratio;
      return {(a.re + a.im * ratio) / scale, (a.im - a.re * ratio) / scale};
    }
    const T ratio = b.re / b.im, scale = b.im + b.re * ratio;
    return {(a.re * ratio + a.im) / scale, (a.im * ratio - a.re) / scale};
  }
  constexpr Complex& operator+=(Complex other) { return *this = *this + other; }
  constexpr Complex& operator-=(Complex other) { return *this = *this - other; }
  constexpr Complex& operator*=(Complex other) { return *this = *this * other; }
  constexpr Complex& operator/=(Complex other) { return *this = *this / other; }
};

template <class T>
inline constexpr bool kIsComplex = false;
template <class T>
inline constexpr bool kIsComplex<Complex<T>> = true;
template <class T>
inline constexpr bool kIsHalfPrecision = std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>;

// The cast that `Tensor.to` applies to each element: integers wrap, and fractions are dropped.
// A float beyond an integer's range gives what the processor makes of it, as in PyTorch, so the
// result must be checked before it serves as a size or an index.
template <class To, class From>
__attribute__((no_sanitize("float-cast-overflow"))) constexpr To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (kIsHalfPrecision<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return !(value == From(0));
  } else if constexpr (kIsComplex<From>) {
    if constexpr (kIsComplex<To>) return To(value);
    else return convert<To>(value.re);
  } else if constexpr (kIsComplex<To>) {
    return To(static_cast<typename To::value_type>(value));
  } else if constexpr (kIsHalfPrecision<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_unsigned_v<To> && sizeof(To) < 8) {
    return static_cast<To>(static_cast<int64_t>(value));
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace rushlight

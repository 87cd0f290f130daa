#include "core/scalar.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "core/dispatch.h"

namespace rushlight {
namespace {

template <class T>
bool real_fits(double value) {
  double largest;
  if constexpr (std::is_same_v<T, Half>) largest = 65504;
  else if constexpr (std::is_same_v<T, BFloat16>) largest = 0x1.fep127;
  else largest = std::numeric_limits<T>::max();
  return !std::isfinite(value) || std::fabs(value) <= largest;
}

template <class T>
bool integer_fits(Scalar scalar) {
  using Limits = std::numeric_limits<T>;
  if (scalar.type() == ScalarType::UInt64) return std::is_same_v<T, uint64_t>;
  if (!scalar.isIntegral(true)) {
    const double value = scalar.cast<double>();
    return value >= static_cast<double>(Limits::lowest()) &&
           value <= static_cast<double>(Limits::max()) && value < std::ldexp(1.0, Limits::digits);
  }
  // As in PyTorch, a negative integer may wrap once into an unsigned type.
  const __int128 value = scalar.cast<int64_t>(), largest = Limits::max();
  return value <= largest && value >= (Limits::is_signed ? -largest - 1 : -largest);
}

template <class T>
bool fits(Scalar scalar) {
  const Complex<double> value = scalar.toComplexDouble();
  if constexpr (std::is_same_v<T, bool>) {
    return true;
  } else if constexpr (kIsComplex<T>) {
    using Part = typename T::value_type;
    return real_fits<Part>(value.re) && real_fits<Part>(value.im);
  } else if constexpr (std::is_integral_v<T>) {
    return value.im == 0 && integer_fits<T>(scalar);
  } else {
    return value.im == 0 && real_fits<T>(value.re);
  }
}

}  // namespace

void Scalar::check_fits(ScalarType type) const {
  const bool ok = dispatch<kAllCastableTypes>(type, "converting a number",
                                              [&]<class T>() { return fits<T>(*this); });
  RL_CHECK(ok, "value ", *this, " cannot be converted to type ", type, " without overflow");
}

void Scalar::store(void* element, ScalarType type) const {
  dispatch<kAllCastableTypes>(type, "writing a number", [&]<class T>() {
    const T value = cast<T>();
    std::memcpy(element, &value, sizeof(T));
  });
}

Scalar Scalar::load(const void* element, ScalarType type) {
  if (type == kBool) return *static_cast<const uint8_t*>(element) != 0;
  return dispatch<kAllCastableTypes>(type, "reading a number", [&]<class T>() {
    T value;
    std::memcpy(&value, element, sizeof(T));
    return Scalar(value);
  });
}

}  // namespace rushlight

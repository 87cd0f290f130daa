// From a run-time dtype to a C++ type.
#pragma once

#include "core/error.h"

namespace rushlight {

// Sets of dtypes, one bit each.
using TypeSet = uint32_t;

template <class... Types>
constexpr TypeSet type_set(Types... types) {
  return ((TypeSet{1} << index_of(types)) | ...);
}

inline constexpr TypeSet kFloatTypes = type_set(kFloat, kDouble);
inline constexpr TypeSet kHalfTypes = type_set(kHalf, kBFloat16);
inline constexpr TypeSet kComplexTypes = type_set(kComplexFloat, kComplexDouble);
inline constexpr TypeSet kIntegerTypes = type_set(kByte, kChar, kShort, kInt, kLong);
inline constexpr TypeSet kRealTypes = type_set(kBool) | kIntegerTypes | kHalfTypes | kFloatTypes;
inline constexpr TypeSet kAllTypes = kRealTypes | kComplexTypes;
inline constexpr TypeSet kAllCastableTypes = (TypeSet{1} << kCastableTypes) - 1;

[[noreturn]] RL_COLD void fail_unsupported_dtype(const char* operation, ScalarType type);

// Calls `body.template operator()<T>()` for the T of `type`, or raises NotImplementedError:
//   dispatch<kFloatTypes>(x.dtype(), "name", [&]<class T>() { ... });
template <TypeSet kTypes, class Body>
RL_INLINE decltype(auto) dispatch(ScalarType type, const char* operation, Body&& body) {
  switch (type) {
#define RL_DISPATCH_CASE(Type, Name)                            \
  case ScalarType::Name:                                        \
    if constexpr ((kTypes & type_set(ScalarType::Name)) != 0) { \
      return body.template operator()<Type>();                  \
    }                                                           \
    break;
    RL_FOR_EACH_CASTABLE_TYPE(RL_DISPATCH_CASE)
#undef RL_DISPATCH_CASE
    default: break;
  }
  fail_unsupported_dtype(operation, type);
}

// The same for code that only moves elements: T is some type of the element's size.
template <class Body>
RL_INLINE decltype(auto) dispatch_by_size(int64_t bytes, Body&& body) {
  switch (bytes) {
    case 1: return body.template operator()<uint8_t>();
    case 2: return body.template operator()<uint16_t>();
    case 4: return body.template operator()<uint32_t>();
    case 8: return body.template operator()<uint64_t>();
    default: return body.template operator()<Complex<double>>();
  }
}

}  // namespace rushlight

#include "core/scalar_type.h"

#include "core/error.h"

namespace rushlight {

const char* name_of(ScalarType type) {
  static constexpr const char* kNames[] = {"bool",           "uint8",
                                           "int8",           "int16",
                                           "int32",          "int64",
                                           "float16",        "bfloat16",
                                           "float32",        "float64",
                                           "complex64",      "complex128",
                                           "uint16",         "uint32",
                                           "uint64",         "complex32",
                                           "float8_e4m3fn",  "float8_e4m3fnuz",
                                           "float8_e5m2",    "float8_e5m2fnuz",
                                           "float8_e8m0fnu", "float4_e2m1fn_x2",
                                           "undefined"};
  return kNames[index_of(type)];
}

ScalarType detail::promote_different_types(ScalarType a, ScalarType b) {
  if (a == ScalarType::Undefined) return b;
  if (b == ScalarType::Undefined) return a;
  const ScalarType low = a < b ? a : b, high = a < b ? b : a;
  if (index_of(high) >= kComputeTypes) {
    RL_CHECK(is_integral(high) && is_floating(low), "promotion of ", a, " and ", b,
             " is not supported");
    return low;
  }
  // The enumerators are in order of promotion, except where neither type holds the other.
  if (low == kByte && high == kChar) return kShort;
  if (low == kHalf && high == kBFloat16) return kFloat;
  if (low == kDouble && high == kComplexFloat) return kComplexDouble;
  return high;
}

}  // namespace rushlight

// Element types, their properties and PyTorch's promotion rules.
#pragma once

#include "core/numbers.h"

namespace rushlight {

// The twelve types that operations compute on: X(C++ type, enumerator).
#define RL_FOR_EACH_COMPUTE_TYPE(X)            \
  X(bool, Bool)                                \
  X(uint8_t, Byte)                             \
  X(int8_t, Char)                              \
  X(int16_t, Short)                            \
  X(int32_t, Int)                              \
  X(int64_t, Long)                             \
  X(::rushlight::Half, Half)                   \
  X(::rushlight::BFloat16, BFloat16)           \
  X(float, Float)                              \
  X(double, Double)                            \
  X(::rushlight::Complex<float>, ComplexFloat) \
  X(::rushlight::Complex<double>, ComplexDouble)

// Those, and the types that can only be stored and cast.
#define RL_FOR_EACH_CASTABLE_TYPE(X) \
  RL_FOR_EACH_COMPUTE_TYPE(X) X(uint16_t, UInt16) X(uint32_t, UInt32) X(uint64_t, UInt64)

enum class ScalarType : uint8_t {
  Bool,
  Byte,
  Char,
  Short,
  Int,
  Long,
  Half,
  BFloat16,
  Float,
  Double,
  ComplexFloat,
  ComplexDouble,
  UInt16,
  UInt32,
  UInt64,
  // These can only be stored.
  ComplexHalf,
  Float8_e4m3fn,
  Float8_e4m3fnuz,
  Float8_e5m2,
  Float8_e5m2fnuz,
  Float8_e8m0fnu,
  Float4_e2m1fn_x2,
  Undefined,
};

inline constexpr int kComputeTypes = 12;
inline constexpr int kCastableTypes = 15;
inline constexpr int kScalarTypes = static_cast<int>(ScalarType::Undefined);

inline constexpr ScalarType kBool = ScalarType::Bool;
inline constexpr ScalarType kUInt8 = ScalarType::Byte, kByte = kUInt8;
inline constexpr ScalarType kInt8 = ScalarType::Char, kChar = kInt8;
inline constexpr ScalarType kInt16 = ScalarType::Short, kShort = kInt16;
inline constexpr ScalarType kInt32 = ScalarType::Int, kInt = kInt32;
inline constexpr ScalarType kInt64 = ScalarType::Long, kLong = kInt64;
inline constexpr ScalarType kFloat16 = ScalarType::Half, kHalf = kFloat16;
inline constexpr ScalarType kBFloat16 = ScalarType::BFloat16;
inline constexpr ScalarType kFloat32 = ScalarType::Float, kFloat = kFloat32;
inline constexpr ScalarType kFloat64 = ScalarType::Double, kDouble = kFloat64;
inline constexpr ScalarType kComplexFloat = ScalarType::ComplexFloat;
inline constexpr ScalarType kComplexDouble = ScalarType::ComplexDouble;

// In the order in which they win a promotion.
enum class Category : uint8_t { Boolean, Integer, Floating, Complex };

namespace detail {

inline constexpr uint8_t kElementSizes[] = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16,
                                            2, 4, 8, 4, 1, 1, 1, 1, 1, 1, 1};
inline constexpr uint8_t kCategories[] = {0, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3,
                                          1, 1, 1, 3, 2, 2, 2, 2, 2, 2, 0};

ScalarType promote_different_types(ScalarType a, ScalarType b);

}  // namespace detail

constexpr int index_of(ScalarType type) { return static_cast<int>(type); }
constexpr int64_t element_size(ScalarType type) { return detail::kElementSizes[index_of(type)]; }
constexpr Category category(ScalarType type) {
  return static_cast<Category>(detail::kCategories[index_of(type)]);
}
constexpr bool is_floating(ScalarType type) { return category(type) == Category::Floating; }
constexpr bool is_complex(ScalarType type) { return category(type) == Category::Complex; }
// Integers and bool.
constexpr bool is_integral(ScalarType type) { return category(type) <= Category::Integer; }
constexpr bool is_differentiable(ScalarType type) { return !is_integral(type); }
constexpr bool is_half_precision(ScalarType type) { return type == kHalf || type == kBFloat16; }
// Whether a result of type `from` may be written to a tensor of type `to`.
constexpr bool can_cast(ScalarType from, ScalarType to) { return category(from) <= category(to); }

constexpr ScalarType to_real(ScalarType type) {
  if (type == ScalarType::ComplexHalf) return kHalf;
  return type == kComplexFloat ? kFloat : type == kComplexDouble ? kDouble : type;
}
constexpr ScalarType to_complex(ScalarType type) {
  return to_real(type) == kDouble ? kComplexDouble : kComplexFloat;
}
// Half-precision arithmetic is done in float32.
constexpr ScalarType widen_half(ScalarType type) { return is_half_precision(type) ? kFloat : type; }

inline ScalarType promote_types(ScalarType a, ScalarType b) {
  return a == b ? a : detail::promote_different_types(a, b);
}

// The name after `torch.`, such as "float32".
const char* name_of(ScalarType type);

template <class T>
inline constexpr ScalarType kScalarTypeOf = ScalarType::Undefined;
#define RL_SCALAR_TYPE_OF(Type, Name) \
  template <>                         \
  inline constexpr ScalarType kScalarTypeOf<Type> = ScalarType::Name;
RL_FOR_EACH_CASTABLE_TYPE(RL_SCALAR_TYPE_OF)
#undef RL_SCALAR_TYPE_OF

}  // namespace rushlight

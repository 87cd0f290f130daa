#include "ops/random/fills.h"

#include <cfloat>
#include <cmath>

#include "core/empty.h"
#include "core/geometry.h"
#include "kernels/normal_pairs.h"
#include "ops/elements.h"
#include "ops/shaping/copy_elements.h"

namespace rushlight {
namespace {

using kernels::kNormalBlock;

constexpr TypeSet kInexactTypes = kFloatTypes | kHalfTypes | kComplexTypes;

// A complex element counts as its two parts.
int64_t count_reals(const Tensor& tensor) { return tensor.numel() << tensor.is_complex(); }

template <class T>
T* reals_of(const Tensor& dense) {
  return reinterpret_cast<T*>(dense.bytes());
}

double rounded_to(ScalarType dtype, double value) {
  if (dtype == kHalf) return Half(static_cast<float>(value));
  if (dtype == kBFloat16) return BFloat16(static_cast<float>(value));
  return dtype == kFloat ? static_cast<float>(value) : value;
}

void box_muller(float* values, int64_t blocks, double mean, double deviation) {
  kernels::box_muller_floats(values, blocks, static_cast<float>(mean),
                             static_cast<float>(deviation));
}
void box_muller(double* values, int64_t blocks, double mean, double deviation) {
  kernels::box_muller_doubles(values, blocks, mean, deviation);
}

// Whether `value` is within 1,024 of its own last places of halfway between two floats.
RL_INLINE bool is_near_float_tie(double value) {
  constexpr uint64_t kFloatPlace = uint64_t{1} << (DBL_MANT_DIG - FLT_MANT_DIG), kMargin = 1024;
  return (bit_cast<uint64_t>(value) + kFloatPlace / 2 + kMargin) % kFloatPlace < 2 * kMargin;
}

// The floats that `generator.normal()` would round to, from pairs that are transformed side by
// side. Where the last bits of a double could decide the rounding, libm has the last word.
void draw_standard_pairs(float* values, int64_t pairs, GeneratorImpl& generator) {
  using kernels::kPairsAtOnce;
  for (; pairs > 0; pairs -= kPairsAtOnce) {
    const int count = pairs < kPairsAtOnce ? static_cast<int>(pairs) : kPairsAtOnce;
    double angles[kPairsAtOnce] = {}, uniforms[kPairsAtOnce] = {};
    for (int i = 0; i < count; ++i) {
      angles[i] = 2 * M_PI * generator.uniform();
      uniforms[i] = generator.uniform();
    }
    double cosines[kPairsAtOnce], sines[kPairsAtOnce];
    kernels::normal_pairs(cosines, sines, angles, uniforms);
    for (int i = 0; i < count; ++i, values += 2) {
      if (RL_UNLIKELY(is_near_float_tie(cosines[i]) || is_near_float_tie(sines[i]))) {
        const double radius = std::sqrt(-2 * std::log1p(-uniforms[i]));
        cosines[i] = radius * std::cos(angles[i]);
        sines[i] = radius * std::sin(angles[i]);
      }
      values[0] = static_cast<float>(cosines[i]);
      values[1] = static_cast<float>(sines[i]);
    }
  }
}

template <class T>
void draw_normals(T* values, int64_t count, const Tensor& target, double mean, double deviation,
                  GeneratorImpl& generator) {
  if (count < kNormalBlock || !target.is_contiguous()) {
    const bool is_standard = mean == 0 && deviation == 1;
    if constexpr (std::is_same_v<T, float>) {
      if (is_standard && count >= 4) {
        if (generator.has_spare_normal) *values++ = static_cast<float>(generator.normal()), --count;
        draw_standard_pairs(values, count / 2, generator);
        values += count / 2 * 2, count %= 2;
      }
    }
    for (int64_t i = 0; i < count; ++i) {
      const double draw = generator.normal();
      values[i] = static_cast<T>(is_standard ? draw : std::fma(draw, deviation, mean));
    }
    return;
  }
  // A piece at a time, so that the uniforms are still in the cache when they are transformed.
  constexpr int64_t kPiece = 128 * kNormalBlock;
  const int64_t remainder = count % kNormalBlock, whole = count - remainder;
  for (int64_t start = 0; start < whole; start += kPiece) {
    const int64_t piece = whole - start < kPiece ? whole - start : kPiece;
    generator.fill_uniform(values + start, piece);
    box_muller(values + start, piece / kNormalBlock, mean, deviation);
  }
  if (remainder == 0) return;
  if (!is_half_precision(target.dtype())) generator.fill_uniform(values + whole, remainder);
  generator.fill_uniform(values + count - kNormalBlock, kNormalBlock);
  box_muller(values + count - kNormalBlock, 1, mean, deviation);
}

// The distance from `value` to its neighbour in the dtype, on the side of `direction`.
double spacing(double value, int direction, ScalarType dtype) {
  int exponent;
  const double mantissa = std::frexp(value, &exponent);
  if (mantissa * direction == -0.5) --exponent;
  return std::ldexp(1.0, exponent) / static_cast<double>(last_exact_integer(dtype, ""));
}

// Moves the ends of [low, last] inwards, where rounding to the dtype would take them outside.
void narrow_to_representable(int64_t& low, int64_t& last, ScalarType dtype, const char* operation) {
  const double largest = largest_finite(dtype);
  RL_CHECK(low >= -largest && last <= largest, operation, ": the range from ", low, " to ", last,
           " is out of bounds for ", dtype);
  const double bottom = rounded_to(dtype, static_cast<double>(low));
  const double top = rounded_to(dtype, static_cast<double>(last));
  const __int128 first = static_cast<__int128>(bottom) < low
                             ? static_cast<__int128>(bottom + spacing(bottom, 1, dtype))
                             : low;
  const __int128 final = static_cast<__int128>(top) > last
                             ? static_cast<__int128>(top - spacing(top, -1, dtype)) - 1
                             : last;
  RL_CHECK(first <= final, operation, ": the range from ", low, " to ", last,
           " is too narrow for the precision of ", dtype);
  low = static_cast<int64_t>(first), last = static_cast<int64_t>(final);
}

}  // namespace

Tensor contiguous_reals(const Tensor& input, IntArrayRef sizes, const char* operation) {
  check_dtype_among(kFloatTypes | kHalfTypes, input.dtype(), operation);
  if (input.is_contiguous() && !is_half_precision(input.dtype()) && input.sizes() == sizes) {
    return input;
  }
  RL_CHECK(is_expandable_to(input.sizes(), sizes), operation, ": a parameter of shape ",
           input.sizes(), " cannot be broadcast to ", sizes);
  Tensor reals = allocate(sizes, widen_half(input.dtype()), input.device());
  copy_elements(reals, input);
  return reals;
}

void fill_through(const Tensor& target, ScalarType dtype, GeneratorImpl& generator,
                  const char* operation, function_ref<void(const Tensor&)> fill) {
  if (RL_UNLIKELY(target.is_meta())) return;
  if (RL_LIKELY(target.dtype() == dtype &&
                (target.is_contiguous() || target.is_non_overlapping_and_dense()))) {
    return generator.exclusively(target.numel(), [&] { fill(target); });
  }
  check_no_internal_overlap(target, operation);
  const Tensor dense = allocate_like(target, dtype, kCPU);
  generator.exclusively(dense.numel(), [&] { fill(dense); });
  copy_elements(target, dense);
}

void fill_uniform(const Tensor& target, double low, double high, GeneratorImpl& generator,
                  const char* operation) {
  check_dtype_among(kInexactTypes, target.dtype(), operation);
  const ScalarType real = to_real(target.dtype());
  const double largest = largest_finite(real);
  RL_CHECK(low >= -largest && high <= largest && high - low <= largest, operation,
           ": the range from ", low, " to ", high, " is out of bounds for ", real);
  RL_CHECK(low <= high, operation, " expects to return a [from, to) range, but found from=", low,
           " > to=", high);
  fill_through(target, widen_half(target.dtype()), generator, operation, [&](const Tensor& dense) {
    const int64_t count = count_reals(dense);
    if (real == kDouble) return generator.fill_uniform(reals_of<double>(dense), count, low, high);
    float* values = reals_of<float>(dense);
    generator.fill_uniform(values, count, static_cast<float>(low), static_cast<float>(high));
    if (real == kFloat) return;
    const double excluded = rounded_to(real, high);
    for (int64_t i = 0; i < count; ++i) {
      if (rounded_to(real, values[i]) == excluded) values[i] = static_cast<float>(low);
    }
  });
}

void fill_normal(const Tensor& target, double mean, double deviation, GeneratorImpl& generator,
                 const char* operation) {
  check_dtype_among(kInexactTypes, target.dtype(), operation);
  RL_CHECK(deviation >= 0, operation, " expects std >= 0.0, but found std ", deviation);
  if (target.is_complex()) deviation /= M_SQRT2;
  fill_through(target, widen_half(target.dtype()), generator, operation, [&](const Tensor& dense) {
    const int64_t count = count_reals(dense);
    if (to_real(dense.dtype()) == kDouble) {
      draw_normals(reals_of<double>(dense), count, target, mean, deviation, generator);
    } else {
      draw_normals(reals_of<float>(dense), count, target, mean, deviation, generator);
    }
  });
}

void fill_exponential(const Tensor& target, double rate, GeneratorImpl& generator,
                      const char* operation) {
  RL_CHECK(target.is_floating_point(), operation, " needs a floating dtype, but got ",
           target.dtype());
  RL_CHECK(rate > 0, operation, " expects lambda > 0.0, but found lambda=", rate);
  const double scale = -1 / rate;
  fill_with_draws(target, generator, operation,
                  [&] { return scale * std::log1p(-generator.uniform()); });
}

int64_t last_exact_integer(ScalarType dtype, const char* operation) {
  switch (dtype) {
    case kBool: return 1;
    case kByte: return UINT8_MAX;
    case kChar: return INT8_MAX;
    case kShort: return INT16_MAX;
    case kInt: return INT32_MAX;
    case ScalarType::UInt16: return UINT16_MAX;
    case ScalarType::UInt32: return UINT32_MAX;
    case ScalarType::UInt64:
    case kLong: return INT64_MAX;
    case kBFloat16: return 1 << 8;
    case kHalf: return 1 << 11;
    case kFloat: return 1 << FLT_MANT_DIG;
    case kDouble: return int64_t{1} << DBL_MANT_DIG;
    default: RL_FAIL(Runtime, operation, " cannot draw whole numbers of dtype ", dtype);
  }
}

void fill_integers(const Tensor& target, int64_t low, std::optional<int64_t> high,
                   GeneratorImpl& generator, const char* operation) {
  const ScalarType dtype = target.dtype();
  const int64_t limit = last_exact_integer(dtype, operation);
  const bool is_any_word = !high && low == INT64_MIN;
  RL_CHECK(!high || low < *high, operation,
           " expects 'from' to be less than 'to', but got from=", low, " >= to=", high.value_or(0));
  int64_t last = is_any_word ? INT64_MAX : high ? *high - 1 : limit;
  RL_CHECK(low <= last, operation, ": from=", low, " is out of bounds for ", dtype);
  if (!is_floating(dtype)) {
    const bool is_signed = dtype >= kChar && dtype <= kLong;
    RL_CHECK(low >= (is_signed ? -limit - 1 : 0) && last <= limit, operation, ": the range from ",
             low, " to ", last, " is out of bounds for ", dtype);
  } else if (is_any_word) {
    RL_CHECK(dtype != kHalf, operation, ": from=", low, " is out of bounds for ", dtype);
  } else if (low < -limit || last > limit) {
    narrow_to_representable(low, last, dtype, operation);
  }
  const uint64_t range = static_cast<uint64_t>(last - low) + 1;
  fill_through(target, kLong, generator, operation, [&](const Tensor& dense) {
    int64_t* values = dense.data_ptr<int64_t>();
    const int64_t count = dense.numel();
    if (is_any_word) {
      for (int64_t i = 0; i < count; ++i) values[i] = generator.double_word();
    } else if (range < 1 << 28) {
      const auto narrow_range = static_cast<uint32_t>(range);
      for (int64_t i = 0; i < count; ++i) values[i] = low + generator.word() % narrow_range;
    } else {
      for (int64_t i = 0; i < count; ++i) values[i] = low + generator.double_word() % range;
    }
  });
}

}  // namespace rushlight

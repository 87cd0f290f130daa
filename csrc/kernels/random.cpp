#include "kernels/random.h"

#include <cmath>
#include <utility>

#include "simd/vec.h"

namespace rushlight::kernels::RL_ISA {
namespace {

using Floats = simd::Vec<float>;
using Words = simd::Vec<uint32_t>;
constexpr int kLanes = Floats::size();
constexpr int kTwisterShift = 397;
constexpr int kPairs = kNormalBlock / 2;

// Rounded once even where the processor cannot fuse, so that a seed means the same everywhere.
RL_INLINE Floats fused(Floats a, Floats b, Floats c) {
  if constexpr (simd::kHasFusedMultiplyAdd) return simd::multiply_add(a, b, c);
  else return simd::lanewise([](float x, float y, float z) { return std::fma(x, y, z); }, a, b, c);
}

template <class... Rest>
RL_INLINE Floats horner(Floats x, Floats leading, Rest... rest) {
  ((leading = fused(leading, x, rest)), ...);
  return leading;
}

// The stream is defined by these two approximations (Moshier's), down to the order of their
// roundings, so the more accurate vector maths cannot stand in for them.

// For x in (0, 1].
RL_INLINE Floats stream_log(Floats x) {
  Floats exponent = simd::convert_lanes<float>((x.bits() >> 23) - 126);
  const Floats mantissa = Floats::from_bits((x.bits() & 0x007fffff) | 0x3f000000);
  const auto is_low = mantissa < 0.707106781186547524f;
  exponent = where(is_low, exponent - 1, exponent);
  x = (mantissa - 1) + where(is_low, mantissa, Floats(0));
  const Floats square = x * x;
  const Floats series = horner(x, 7.0376836292e-2f, -1.1514610310e-1f, 1.1676998740e-1f,
                               -1.2420140846e-1f, 1.4249322787e-1f, -1.6668057665e-1f,
                               2.0000714765e-1f, -2.4999993993e-1f, 3.3333331174e-1f);
  const Floats tail = fused(square, -0.5f, fused(series * x, square, exponent * -2.12194440e-4f));
  return fused(exponent, 0.693359375f, x + tail);
}

// For x in [0, 2 pi].
RL_INLINE void stream_sincos(Floats x, Floats& sine, Floats& cosine) {
  const Floats::Bits octant = (simd::convert_lanes<int32_t>(x * 1.27323954473516f) + 1) & ~1;
  const Floats turns = simd::convert_lanes<float>(octant);
  x = fused(turns, -0.78515625f, x);
  x = fused(turns, -2.4187564849853515625e-4f, x);
  x = fused(turns, -3.77489497744594108e-8f, x);
  const Floats square = x * x;
  const Floats even_series =
      horner(square, 2.443315711809948e-5f, -1.388731625493765e-3f, 4.166664568298827e-2f);
  const Floats odd_series = horner(square, -1.9515295891e-4f, 8.3321608736e-3f, -1.6666654611e-1f);
  const Floats even = fused(even_series * square, square, -(square * 0.5f)) + 1;
  const Floats odd = fused(odd_series * square, x, x);
  const auto is_straight = (octant & 2) == 0;
  sine = Floats::from_bits(where(is_straight, odd, even).bits() ^ ((octant & 4) << 29));
  cosine = Floats::from_bits(where(is_straight, even, odd).bits() ^ (((octant + 2) & 4) << 29));
}

template <class Word>
RL_INLINE Word twisted(Word current, Word following, Word distant) {
  const Word joined = (current & 0x80000000u) | (following & 0x7fffffffu);
  return distant ^ (joined >> 1) ^ (-(following & 1u) & 0x9908b0dfu);
}

RL_INLINE void twist_range(uint32_t* state, int begin, int end, int distance) {
  int i = begin;
  for (; i + kLanes <= end; i += kLanes) {
    twisted(Words::load(state + i), Words::load(state + i + 1), Words::load(state + i + distance))
        .store(state + i);
  }
  for (; i < end; ++i) state[i] = twisted(state[i], state[i + 1], state[i + distance]);
}

}  // namespace

void twist(uint32_t* state) {
  constexpr int kWrap = kTwisterWords - kTwisterShift, kLast = kTwisterWords - 1;
  twist_range(state, 0, kWrap, kTwisterShift);
  twist_range(state, kWrap, kLast, -kWrap);
  state[kLast] = twisted(state[kLast], state[0], state[kTwisterShift - 1]);
}

void temper(uint32_t* words, const uint32_t* state) {
  static_assert(kTwisterWords % kLanes == 0);
  for (int i = 0; i < kTwisterWords; i += kLanes) {
    Words word = Words::load(state + i);
    word ^= word >> 11;
    word ^= (word << 7) & 0x9d2c5680u;
    word ^= (word << 15) & 0xefc60000u;
    (word ^ (word >> 18)).store(words + i);
  }
}

void uniform_floats(float* values, const uint32_t* words, int64_t count, float low, float high) {
  const bool is_standard = low == 0 && high == 1;
  for (int64_t i = 0; i < count; i += kLanes) {
    const auto bits = Floats::Bits::load(words + i, count - i) & 0xffffff;
    Floats value = simd::convert_lanes<float>(bits) * 0x1p-24f;
    if (!is_standard) {
      value = fused(value, high - low, low);
      value = where(value == high, Floats(low), value);
    }
    value.store(values + i, count - i);
  }
}

void trials(float* values, const uint32_t* words, int64_t count, double p, float success) {
  using Wide = simd::Vec<int64_t>;
  // The double is a whole number over 2^53, so the comparison is one of whole numbers.
  const int64_t bound = static_cast<int64_t>(__builtin_ceil(p * 0x1p53));
  const auto is_below = [&](int64_t i) {
    const Wide pairs = Wide::load(words + 2 * i, count - i);
    const Wide low = (Wide::Raw)((simd::Vec<uint64_t>::Raw)pairs.raw >> 32);
    return (Floats::Bits::Raw)(((pairs & 0x1fffff) << 32 | low) < bound).raw;
  };
  for (int64_t i = 0; i < count; i += kLanes) {
    const auto first = is_below(i),
               second = count - i > kLanes / 2 ? is_below(i + kLanes / 2) : first;
    const Floats::Bits outcomes = [&]<size_t... kLane>(std::index_sequence<kLane...>) {
      return __builtin_shufflevector(first, second, (2 * kLane)...);
    }(std::make_index_sequence<kLanes>());
    Floats::from_bits(outcomes & Floats(success).bits()).store(values + i, count - i);
  }
}

void uniform_doubles(double* values, const uint32_t* words, int64_t count, double low,
                     double high) {
  for (int64_t i = 0; i < count; ++i) {
    const int64_t bits = static_cast<int64_t>(words[2 * i] & 0x1fffff) << 32 | words[2 * i + 1];
    const double value = std::fma(static_cast<double>(bits) * 0x1p-53, high - low, low);
    values[i] = value == high ? low : value;
  }
}

void box_muller_floats(float* values, int64_t blocks, float mean, float deviation) {
  for (; blocks > 0; --blocks, values += kNormalBlock) {
    for (float* pair = values; pair < values + kPairs; pair += kLanes) {
      const Floats radius = simd::sqrt(stream_log(1 - Floats::load(pair)) * -2);
      Floats sine, cosine;
      stream_sincos(Floats::load(pair + kPairs) * static_cast<float>(2 * M_PI), sine, cosine);
      fused(radius * cosine, deviation, mean).store(pair);
      fused(radius * sine, deviation, mean).store(pair + kPairs);
    }
  }
}

void box_muller_doubles(double* values, int64_t blocks, double mean, double deviation) {
  for (; blocks > 0; --blocks, values += kNormalBlock) {
    for (double* pair = values; pair < values + kPairs; ++pair) {
      const double radius = std::sqrt(-2 * std::log(1 - pair[0])), angle = 2 * M_PI * pair[kPairs];
      pair[0] = std::fma(radius * std::cos(angle), deviation, mean);
      pair[kPairs] = std::fma(radius * std::sin(angle), deviation, mean);
    }
  }
}

}  // namespace rushlight::kernels::RL_ISA

// Casts between float32 and half precision, which every operation in half precision makes.
#include "kernels/copy.h"
#include "kernels/counts.h"
#include "kernels/widening.h"

namespace rushlight::kernels::RL_ISA {
namespace {

using simd::Vec;
using Floats = Vec<float>;
using Halves = Vec<uint16_t, Floats::size()>;

// The conversions of core/numbers.h, with every case computed and the right one selected.
template <class Narrow>
RL_INLINE Halves narrowed(Floats x) {
  using Words = Vec<int32_t>;
  if constexpr (std::is_same_v<Narrow, BFloat16>) {
    const Words rounded = (x.bits() + 0x7fff + (x.bits() >> 16 & 1)) >> 16;
    return simd::convert_lanes<uint16_t>(where(x != x, Words(0x7fc0), rounded));
  }
  // The instructions would keep some of a NaN's bits, which one element alone does not.
#if defined(__AVX512F__)
  if (RL_LIKELY(!_mm512_cmpunord_ps_mask(x.raw, x.raw)))
    return (Halves::Raw)_mm512_cvtps_ph(x.raw, _MM_FROUND_TO_NEAREST_INT);
#elif defined(__AVX2__)
  if (RL_LIKELY(!(x != x).any()))
    return (Halves::Raw)_mm256_cvtps_ph(x.raw, _MM_FROUND_TO_NEAREST_INT);
#endif
  const Words size = abs(x).bits(), sign = x.bits() >> 16 & 0x8000;
  const Words normal = (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
  const Words subnormal = (abs(x) + 0.5f).bits() - 0x3f000000;
  const Words huge = where(x != x, Words(0x7e00), Words(0x7c00));
  return simd::convert_lanes<uint16_t>(
      where(size > 0x477fffff, huge, where(size < 0x38800000, subnormal, normal)) | sign);
}

// Stores `cast(source, count)` for each vector's worth.
template <class To, class From, class Cast>
RL_INLINE void cast_each(To* to, const From* from, int64_t count, const Cast& cast) {
  constexpr int kLanes = Floats::size();
  for (; count >= kLanes; count -= kLanes, to += kLanes, from += kLanes) {
    // A tile's casts take turns with its arithmetic, so each fetches for its next turn.
    if constexpr (simd::kHasWideVectors)
      fetch_ahead(sizeof(To) == 2 ? static_cast<const void*>(to) : from, 4096);
    cast(from, kLanes).store(to);
  }
  if (count > 0) cast(from, count).store(to, count);
}

}  // namespace

void narrow_floats(void* to, ScalarType to_type, const float* from, int64_t count) {
  const auto narrow_to = [&]<class Narrow>(Narrow* target) {
    cast_each(target, from, count,
              [](const float* source, int64_t lanes) __attribute__((always_inline)) {
                return narrowed<Narrow>(Floats::load(source, lanes));
              });
  };
  if (to_type == kHalf) narrow_to(static_cast<Half*>(to));
  else narrow_to(static_cast<BFloat16*>(to));
}

void widen_to_floats(float* to, const void* from, ScalarType from_type, int64_t count) {
  const auto widen = [](const auto* source, int64_t lanes)
                         __attribute__((always_inline)) { return load_as<float>(source, lanes); };
  if (from_type == kHalf) cast_each(to, static_cast<const Half*>(from), count, widen);
  else cast_each(to, static_cast<const BFloat16*>(from), count, widen);
}

}  // namespace rushlight::kernels::RL_ISA

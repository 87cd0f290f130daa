#include "kernels/resample.h"

#include "kernels/across_lines.h"

namespace rushlight::kernels::RL_ISA {
namespace {

using simd::Vec;

template <class Element>
using Weight = std::conditional_t<std::is_integral_v<Element>, int32_t, Element>;

template <class V>
RL_INLINE V add_weighted(V total, V x, typename V::value_type weight) {
#ifdef __AVX2__
  // Bytes and their weights fit in 16 bits, whose products are quicker.
  if constexpr (std::is_same_v<V, Vec<int32_t>>)
    return total + (typename V::Raw)_mm256_madd_epi16((__m256i)x.raw, _mm256_set1_epi32(weight));
#endif
  return multiply_add(x, weight, total);
}

// The taps of one new slice.
template <class T>
struct Terms {
  const int64_t* positions;
  const T* weights;
  int64_t count;
  int fraction_bits;

  RL_INLINE Terms(const Resampling& job, int64_t slice)
      : positions(job.positions + job.starts[slice]),
        weights(reinterpret_cast<const T*>(job.weights) + job.starts[slice]),
        count(job.starts[slice + 1] - job.starts[slice]),
        fraction_bits(job.fraction_bits) {}

  // Sums kCount neighbouring vectors, where old slices are `step` elements apart.
  template <class V, int kCount, class From, class To>
  RL_INLINE void sum(const From* from, int64_t step, To* to) const {
    constexpr bool kIsFixedPoint = std::is_integral_v<T>;
    V totals[kCount];
#pragma GCC unroll 4
    for (V& total : totals) total = kIsFixedPoint ? 1 << fraction_bits >> 1 : 0;
    for (int64_t k = 0; k < count; ++k) {
      const From* slice = from + positions[k] * step;
#pragma GCC unroll 4
      for (int i = 0; i < kCount; ++i)
        totals[i] = add_weighted(totals[i], load_widened<V>(slice + i * V::size()), weights[k]);
    }
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) {
      if constexpr (kIsFixedPoint) totals[i] = totals[i] >> fraction_bits;
      store_narrowed(totals[i], to + i * V::size());
    }
  }
};

template <class Element>
void slices_as(const Resampling job, int64_t first, int64_t last) {
  using T = Weight<Element>;
  constexpr int kLanes = Vec<T>::size();
  const int64_t width = job.slice, slab = job.old_length * width;
  const Element* in = reinterpret_cast<const Element*>(job.input) + first / job.new_length * slab;
  Element* out = reinterpret_cast<Element*>(job.output) + first * width;
  for (int64_t at = first, slice = first % job.new_length; at < last; ++at, out += width) {
    const Terms<T> terms(job, slice);
    int64_t i = 0;
    if (width < kLanes) {
      for (; i < width; ++i) terms.template sum<Vec<T, 1>, 1>(in + i, width, out + i);
    }
    for (; i + 4 * kLanes <= width; i += 4 * kLanes)
      terms.template sum<Vec<T>, 4>(in + i, width, out + i);
    for (; i < width; i += kLanes) {
      const int64_t start = smaller(i, width - kLanes);
      terms.template sum<Vec<T>, 1>(in + start, width, out + start);
    }
    if (++slice == job.new_length) slice = 0, in += slab;
  }
}

template <class Element>
void slabs_as(const Resampling job, int64_t first, int64_t last, char* slots) {
  using T = Weight<Element>;
  using V = Vec<T>;
  constexpr int kLanes = V::size();
  const int64_t old_slab = job.old_length * job.slice, new_slab = job.new_length * job.slice;
  const int64_t step = job.slice * kLanes;
  V *const olds = reinterpret_cast<V*>(slots), *const news = olds + old_slab;
  for (int64_t at = first; at < last; at += kLanes) {
    const auto* in = reinterpret_cast<const Element*>(job.input) + at * old_slab;
    load_across(olds, EvenLines<V, const Element>(in, old_slab, last - at).starts, old_slab);
    const T* from = reinterpret_cast<const T*>(olds);
    T* to = reinterpret_cast<T*>(news);
    for (int64_t slice = 0; slice < job.new_length; ++slice, to += step) {
      const Terms<T> terms(job, slice);
      int64_t i = 0;
      // Three is the width of a pixel in colour.
      for (; i + 3 * kLanes <= step; i += 3 * kLanes)
        terms.template sum<V, 3>(from + i, step, to + i);
      for (; i < step; i += kLanes) terms.template sum<V, 1>(from + i, step, to + i);
    }
    auto* out = reinterpret_cast<Element*>(job.output) + at * new_slab;
    store_across(news, EvenLines<V, Element>(out, new_slab, last - at).starts, new_slab);
  }
}

}  // namespace

void resample_slices(const Resampling& job, int64_t first, int64_t last) {
  if (job.dtype == kFloat) slices_as<float>(job, first, last);
  else if (job.dtype == kDouble) slices_as<double>(job, first, last);
  else slices_as<uint8_t>(job, first, last);
}

void resample_slabs(const Resampling& job, int64_t first, int64_t last, char* slots) {
  if (job.dtype == kFloat) slabs_as<float>(job, first, last, slots);
  else if (job.dtype == kDouble) slabs_as<double>(job, first, last, slots);
  else slabs_as<uint8_t>(job, first, last, slots);
}

}  // namespace rushlight::kernels::RL_ISA

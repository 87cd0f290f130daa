// Logarithms of ratios, and differences from them, that neither cancel nor leave the dtype's range.
#pragma once

#include "simd/math.h"

namespace rushlight::simd {
inline namespace RL_ISA {

// A ratio `top / bottom`, with `excess`, the ratio less one, which the caller has to more digits.
template <class T, int N>
struct Ratio {
  using V = Vec<T, N>;
  V top, bottom, excess;

  // The range over which the logarithm's own series holds.
  RL_INLINE auto is_near_one() const { return abs(excess) < T(0.29); }

  RL_NOINLINE V logarithm() const {
    const V ratio = where(is_near_one(), excess + 1, top / bottom);
    const V lost = where(is_near_one(), (excess - (ratio - 1)) / ratio, V(0));
    const V usual = math_detail::Logarithm<T, N>(ratio).plus(lost);
    const auto is_out_of_range =
        (abs(ratio) < Coefficients<T>::kSmallestNormal) | (ratio == kInfinity<T>);
    if (RL_LIKELY(!is_out_of_range.any())) return usual;
    return where(is_out_of_range, log(top) - log(bottom), usual);
  }

  // `excess - logarithm()`, where the ratio is near one.
  RL_INLINE V tangent_gap() const {
    const V s = excess / (excess + 2);
    return s * (excess - s * s * polynomial(s * s, Coefficients<T>::kLog));
  }
};

template <class T, int N>
RL_INLINE Ratio<T, N> ratio_of(Vec<T, N> top, Vec<T, N> bottom) {
  return {top, bottom, (top - bottom) / bottom};
}

template <class T, int N>
RL_INLINE Vec<T, N> log_ratio(Vec<T, N> top, Vec<T, N> bottom) {
  return ratio_of(top, bottom).logarithm();
}

template <class T, int N>
RL_INLINE Vec<T, N> ratio_excess(Vec<T, N> top, Vec<T, N> bottom) {
  const Ratio<T, N> ratio = ratio_of(top, bottom);
  const Vec<T, N> far =
      where(ratio.excess == kInfinity<T>, ratio.excess, ratio.excess - ratio.logarithm());
  return where(ratio.is_near_one(), ratio.tangent_gap(), far);
}

// `gap` is `mean - count`.
template <class T, int N>
RL_INLINE Vec<T, N> deviance(Vec<T, N> count, Vec<T, N> mean, Vec<T, N> gap) {
  const Ratio<T, N> ratio = {mean, count, gap / count};
  if (ratio.is_near_one().all()) return count * ratio.tangent_gap();
  const Vec<T, N> far =
      where((count == 0) | (mean == kInfinity<T>), gap, gap - count * ratio.logarithm());
  return where(ratio.is_near_one(), count * ratio.tangent_gap(), far);
}
template <class T, int N>
RL_INLINE Vec<T, N> deviance(Vec<T, N> count, Vec<T, N> mean) {
  return deviance(count, mean, mean - count);
}

template <class T, int N>
RL_INLINE Vec<T, N> log1p_square(Vec<T, N> top, Vec<T, N> bottom) {
  const Vec<T, N> ratio = top / bottom, usual = log1p(ratio * ratio);
  const auto overflows = usual == kInfinity<T>;
  if (RL_LIKELY(!overflows.any())) return usual;
  return where(overflows, log_ratio(abs(top), bottom) * 2, usual);
}

// A gamma log-density at `x`, less its value at the mean. `gap` is `shape * (x / mean - 1)`.
template <class T, int N>
RL_INLINE Vec<T, N> fall_from_mean(Vec<T, N> x, Vec<T, N> mean, Vec<T, N> shape, Vec<T, N> gap) {
  const Ratio<T, N> ratio = {x, mean, gap / shape};
  const Vec<T, N> logarithm = ratio.logarithm();
  const Vec<T, N> far =
      where((shape == 1) | (x == kInfinity<T>), -gap, (shape - 1) * logarithm - gap);
  return where(ratio.is_near_one(), -shape * ratio.tangent_gap() - logarithm, far);
}

}  // namespace RL_ISA
}  // namespace rushlight::simd

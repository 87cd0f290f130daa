// Norms and moments of elements whose powers leave the range of their dtype.
// These scale by the largest element, one at a time, so they are the retry after a quick sum.
#pragma once

#include "core/macros.h"
#include "core/scalar_type.h"

namespace rushlight::simd {

// A sum of powers that is at least this has lost nothing to terms that underflowed.
template <class T>
inline constexpr T kLeastSoundSum = T(sizeof(T) == 4 ? 0x1p-103 : 0x1p-970);

template <class T>
RL_INLINE bool is_sound_sum(T sum) {
  return (sum >= kLeastSoundSum<T>)&(sum < T(__builtin_inf()));
}

// `count` runs of float32 or float64, `gap` elements apart.
struct Runs {
  ScalarType dtype;
  const char* first;
  int64_t length, step = 1, count = 1, gap = 0;
};

struct Moments {
  double mean, deviation;  // the root mean square about the mean

  // 1 / sqrt(variance + epsilon).
  double inverse_deviation(double epsilon) const;
};

// Both return false where the quick result stands, as it does if an element is not finite.
bool find_rescaled_norm(const Runs& runs, double ord, double& norm);
// Unless it `centers`, the mean is taken to be zero.
bool find_rescaled_moments(const Runs& runs, bool centers, Moments& moments);

}  // namespace rushlight::simd

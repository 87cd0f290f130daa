// Modified Bessel functions of float32 and float64 vectors, computed in float64.
#pragma once

#include "simd/in_float64.h"
#include "simd/math.h"
#include "simd/special_functions.h"

namespace rushlight::simd {
inline namespace RL_ISA {
namespace math_detail {

// Below this the power series reaches full precision, and from here on bessel.cpp takes over.
inline constexpr double kLargestSeriesArgument = 20;

// In (x / 2)^2, from the highest power down.
template <int kOrder, int kTerms>
struct BesselSeries {
  double coefficients[kTerms];

  constexpr BesselSeries() {
    double term = 1;
    for (int k = 1; k <= kTerms; term /= k * (k + kOrder), ++k) coefficients[kTerms - k] = term;
  }
};

template <int kOrder, int kTerms, int N>
RL_NOINLINE Vec<double, N> bessel_by_series(Vec<double, N> x, bool is_scaled) {
  static constexpr BesselSeries<kOrder, kTerms> kSeries;
  Vec<double, N> sum = polynomial(x * x * 0.25, kSeries.coefficients);
  if (kOrder == 1) sum *= x * 0.5;
  return is_scaled ? sum * Exponential<double, N>(-abs(x)).value() : sum;
}

template <int kOrder, class T, int N>
RL_INLINE Vec<T, N> modified_bessel(Vec<T, N> x, bool is_scaled, double (&general)(double)) {
  const auto by_series = [=](auto wide) {
    return bessel_by_series<kOrder, sizeof(T) == 8 ? 36 : 27>(wide, is_scaled);
  };
  const Vec<T, N> usual = in_float64(by_series, x);
  return except_where(abs(x) >= kLargestSeriesArgument, usual, general, x);
}

}  // namespace math_detail

#define RL_MODIFIED_BESSEL(name, order, is_scaled)                           \
  template <class T, int N>                                                  \
    requires(N > 1)                                                          \
  RL_NOINLINE Vec<T, N> name(Vec<T, N> x) {                                  \
    return math_detail::modified_bessel<order>(x, is_scaled, float64::name); \
  }
RL_MODIFIED_BESSEL(i0, 0, false)
RL_MODIFIED_BESSEL(i0e, 0, true)
RL_MODIFIED_BESSEL(i1, 1, false)
RL_MODIFIED_BESSEL(i1e, 1, true)
#undef RL_MODIFIED_BESSEL

}  // namespace RL_ISA
}  // namespace rushlight::simd

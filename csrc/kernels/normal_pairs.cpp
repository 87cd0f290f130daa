#include "kernels/normal_pairs.h"

#include "simd/trigonometry.h"

namespace rushlight::kernels::RL_ISA {

void normal_pairs(double* cosines, double* sines, const double* angles, const double* uniforms) {
  using V = simd::Vec<double>;
  // Lane by lane, since one wide load would wait for the caller's narrow stores to retire.
  const auto read = [](const double* values) __attribute__((always_inline)) {
    V lanes = 0;
#pragma GCC unroll 4
    for (int i = 0; i < V::size(); ++i)
      lanes.raw[i] = *static_cast<const volatile double*>(values + i);
    return lanes;
  };
  for (int i = 0; i < kPairsAtOnce; i += V::size()) {
    const V radius = sqrt(log(1 - read(uniforms + i)) * -2);
    const simd::math_detail::Angle<double, V::size()> angle(read(angles + i));
    (radius * angle.sine_ahead(1)).store(cosines + i);
    (radius * angle.sine_ahead(0)).store(sines + i);
  }
}

}  // namespace rushlight::kernels::RL_ISA

// The Box-Muller transform of a few pairs at once, in double precision.
#pragma once

#include <cstdint>

#include "simd/instruction_set.h"

namespace rushlight::kernels {

// A multiple of every vector width.
inline constexpr int kPairsAtOnce = 4;

// Each of `angles` and `uniforms` holds kPairsAtOnce numbers. The results are within a few units in
// the last place of libm's, and so only stand in for them once rounded.
RL_KERNEL(void, normal_pairs,
          (double* cosines, double* sines, const double* angles, const double* uniforms))

}  // namespace rushlight::kernels

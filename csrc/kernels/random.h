// The vector loops of the random stream. Every instruction set gives the same bits.
#pragma once

#include <cstdint>

#include "simd/instruction_set.h"

namespace rushlight::kernels {

inline constexpr int kTwisterWords = 624;
inline constexpr int kNormalBlock = 16;

// One full turn of MT19937's state.
RL_KERNEL(void, twist, (uint32_t* state))
// The words that a state yields.
RL_KERNEL(void, temper, (uint32_t* words, const uint32_t* state))

// Numbers in [low, high), from one word for each float and from two for each double.
RL_KERNEL(void, uniform_floats,
          (float* values, const uint32_t* words, int64_t count, float low, float high))
RL_KERNEL(void, uniform_doubles,
          (double* values, const uint32_t* words, int64_t count, double low, double high))

// `success` where the double in [0, 1) that two words give is below `p`, and otherwise zero.
RL_KERNEL(void, trials,
          (float* values, const uint32_t* words, int64_t count, double p, float success))

// Turns blocks of standard uniforms into normals, in place.
RL_KERNEL(void, box_muller_floats, (float* values, int64_t blocks, float mean, float deviation))
RL_KERNEL(void, box_muller_doubles, (double* values, int64_t blocks, double mean, double deviation))

}  // namespace rushlight::kernels

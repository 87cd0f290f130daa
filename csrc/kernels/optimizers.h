// One step of an optimizer over one parameter, in a single pass through its memory.
#pragma once

#include <cstdint>

#include "simd/instruction_set.h"

namespace rushlight::kernels {

// Dense arrays of float or double with one layout. State that a rule does not use is null.
struct StepArrays {
  char* parameter;
  const char* gradient;
  char* state[3];
  bool is_double;
};

struct GradientRule {
  bool maximize;
  double weight_decay;
};

// State: the momentum buffer.
struct SgdRule : GradientRule {
  double lr, momentum, dampening;
  bool nesterov;
};

// State: the two moments, and the largest second moment so far.
struct AdamRule : GradientRule {
  double beta1, beta2, eps;
  double shrinkage;  // the factor of decoupled weight decay
  double step_size, second_correction;
};

// State: the mean square, the momentum buffer and the mean.
struct RmspropRule : GradientRule {
  double lr, alpha, eps, momentum;
};

RL_KERNEL(void, sgd_step,
          (const SgdRule& rule, const StepArrays& arrays, int64_t first, int64_t last))
RL_KERNEL(void, adam_step,
          (const AdamRule& rule, const StepArrays& arrays, int64_t first, int64_t last))
RL_KERNEL(void, rmsprop_step,
          (const RmspropRule& rule, const StepArrays& arrays, int64_t first, int64_t last))

}  // namespace rushlight::kernels

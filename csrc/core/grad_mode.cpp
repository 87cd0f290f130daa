#include "core/grad_mode.h"

namespace rushlight {

int detail::threads_in_inference_mode = 0;

GradState& grad_state() {
  thread_local GradState state;
  return state;
}

void set_inference_mode(bool enabled) {
  GradState& state = grad_state();
  detail::threads_in_inference_mode += enabled - state.inference;
  state.inference = enabled;
}

}  // namespace rushlight

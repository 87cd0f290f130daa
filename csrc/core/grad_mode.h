// Whether this thread records operations for autograd.
#pragma once

#include "core/macros.h"

namespace rushlight {

struct GradState {
  bool enabled = true;
  bool inference = false;
};

// This thread's state. It costs a call, so read it only once an input requires grad.
GradState& grad_state();

namespace detail {
extern int threads_in_inference_mode;
}

inline bool is_grad_enabled() {
  const GradState& state = grad_state();
  return state.enabled && !state.inference;
}
RL_INLINE bool is_inference_mode_enabled() {
  return RL_UNLIKELY(detail::threads_in_inference_mode) && grad_state().inference;
}
void set_inference_mode(bool enabled);

class AutoGradMode {
 public:
  explicit AutoGradMode(bool enabled) : state_(grad_state()), previous_(state_.enabled) {
    state_.enabled = enabled;
  }
  AutoGradMode(const AutoGradMode&) = delete;
  ~AutoGradMode() { state_.enabled = previous_; }

 private:
  GradState& state_;
  bool previous_;
};

struct NoGradGuard : AutoGradMode {
  NoGradGuard() : AutoGradMode(false) {}
};

}  // namespace rushlight

#include "core/tensor_options.h"

#include <utility>

#include "core/error.h"

namespace rushlight {

ScalarType detail::default_dtype = kFloat;
int detail::option_overrides = 0;

namespace {

thread_local TensorOptions thread_guards;
thread_local TensorOptions thread_device;

void count_overrides(int change) {
  __atomic_fetch_add(&detail::option_overrides, change, __ATOMIC_RELAXED);
}

}  // namespace

void set_default_dtype(ScalarType dtype) {
  RL_CHECK_TYPE(is_floating(dtype) && index_of(dtype) < kComputeTypes,
                "set_default_dtype: only floating-point types can be the default, not ", dtype);
  detail::default_dtype = dtype;
}

TensorOptions TensorOptions::thread_defaults() { return thread_guards.over(thread_device); }

TensorOptions enter_options_scope(TensorOptions options) {
  count_overrides(1);
  return std::exchange(thread_guards, options.over(thread_guards));
}

void leave_options_scope(TensorOptions previous) {
  thread_guards = previous;
  count_overrides(-1);
}

void set_default_device(std::optional<Device> device) {
  if (device == kCPU) device.reset();
  count_overrides(device.has_value() - thread_device.has_device());
  thread_device = thread_device.device(device);
}

void SuspendOptionsGuards::exchange() {
  std::swap(guards_, thread_guards);
  std::swap(device_, thread_device);
}

}  // namespace rushlight

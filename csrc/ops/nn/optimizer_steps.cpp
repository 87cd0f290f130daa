// One step of an optimizer for one parameter.
#include <cmath>

#include "autograd/record.h"
#include "core/parallel.h"
#include "generated/ops/updates.h"
#include "kernels/optimizers.h"

namespace rushlight {
namespace {

RL_INLINE bool is_float_array(const Tensor& tensor) {
  return (tensor.dtype() == kFloat || tensor.dtype() == kDouble) &&
         !tensor.has(TensorImpl::kSpecial) &&
         !(tensor.storage()->flags & (StorageImpl::kReadOnly | StorageImpl::kInference));
}

bool lines_up(const Tensor& tensor, const Tensor& parameter) {
  return tensor.defined() && is_float_array(tensor) && tensor.dtype() == parameter.dtype() &&
         tensor.sizes() == parameter.sizes() &&
         (parameter.is_contiguous() ? tensor.is_contiguous()
                                    : tensor.strides() == parameter.strides());
}

template <class T>
double increment(const Tensor& counter) {
  return ++*reinterpret_cast<T*>(counter.unchecked_bytes());
}

// Null stands for what the rule does not use. `prepare(step)` returns the kernel for that step.
template <class Prepare>
RL_INLINE bool update(const Tensor& parameter, const Tensor& gradient, const Tensor* counter,
                      const Tensor* const (&state)[3], const Prepare& prepare) {
  if (!is_float_array(parameter) || !parameter.is_non_overlapping_and_dense() ||
      !lines_up(gradient, parameter) ||
      (counter && !(is_float_array(*counter) && counter->numel() == 1))) {
    return false;
  }
  kernels::StepArrays arrays{parameter.bytes(), gradient.bytes(), {}, parameter.dtype() == kDouble};
  for (int i = 0; i < 3; ++i) {
    if (!state[i]) continue;
    if (!lines_up(*state[i], parameter)) return false;
    arrays.state[i] = state[i]->bytes();
  }
  double step = 0;
  if (counter)
    step = counter->dtype() == kFloat ? increment<float>(*counter) : increment<double>(*counter);
  const auto kernel = prepare(step);
  parallel_for(0, parameter.numel(), kGrainSize,
               [&](int64_t first, int64_t last) { kernel(arrays, first, last); });
  bump_version(parameter);
  for (const Tensor* written : state) {
    if (written) bump_version(*written);
  }
  return true;
}

RL_INLINE const Tensor* if_defined(const Tensor& tensor) {
  return tensor.defined() ? &tensor : nullptr;
}

// `1 - beta ** step`, remembered, since a group's parameters share it. The GIL guards it.
class BiasCorrection {
 public:
  double operator()(double beta, double step) {
    if (beta != beta_ || step != step_)
      beta_ = beta, step_ = step, value_ = 1 - std::pow(beta, step);
    return value_;
  }

 private:
  double beta_ = 0, step_ = 0, value_ = 0;
};

}  // namespace

bool sgd_update(const Tensor& param, const Tensor& grad, const Tensor& momentum_buffer, double lr,
                double momentum, double dampening, double weight_decay, bool nesterov,
                bool maximize) {
  const kernels::SgdRule rule{{maximize, weight_decay}, lr, momentum, dampening, nesterov};
  return update(param, grad, nullptr, {momentum != 0 ? &momentum_buffer : nullptr}, [&](double) {
    return [&](const auto&... range) { kernels::sgd_step(rule, range...); };
  });
}

bool adam_update(const Tensor& param, const Tensor& grad, const Tensor& step, const Tensor& exp_avg,
                 const Tensor& exp_avg_sq, const Tensor& max_exp_avg_sq, double lr, double beta1,
                 double beta2, double eps, double weight_decay, bool decoupled_weight_decay,
                 bool maximize) {
  static BiasCorrection of_mean, of_square;
  kernels::AdamRule rule{{maximize, weight_decay}, beta1, beta2, eps, 1};
  if (decoupled_weight_decay) rule.shrinkage = 1 - lr * std::exchange(rule.weight_decay, 0);
  return update(param, grad, &step, {&exp_avg, &exp_avg_sq, if_defined(max_exp_avg_sq)},
                [&](double count) {
                  rule.step_size = lr / of_mean(beta1, count);
                  rule.second_correction = std::sqrt(of_square(beta2, count));
                  return [&](const auto&... range) { kernels::adam_step(rule, range...); };
                });
}

bool rmsprop_update(const Tensor& param, const Tensor& grad, const Tensor& step,
                    const Tensor& square_avg, const Tensor& momentum_buffer, const Tensor& grad_avg,
                    double lr, double alpha, double eps, double weight_decay, double momentum,
                    bool maximize) {
  const kernels::RmspropRule rule{{maximize, weight_decay}, lr, alpha, eps, momentum};
  return update(
      param, grad, &step,
      {&square_avg, momentum > 0 ? &momentum_buffer : nullptr, if_defined(grad_avg)},
      [&](double) { return [&](const auto&... range) { kernels::rmsprop_step(rule, range...); }; });
}

}  // namespace rushlight

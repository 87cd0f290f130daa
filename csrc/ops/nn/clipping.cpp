// Limits on the size of gradients, each in one pass over them all.
#include "generated/ops/updates.h"
#include "ops/nn/layers.h"

namespace rushlight {
namespace {

bool suit_raw_loops(TensorList grads) {
  for (const Tensor& grad : grads) {
    if (!is_single_or_double(grad.dtype()) || grad.dtype() != grads[0].dtype() ||
        !grad.is_contiguous() || grad.has(TensorImpl::kSpecial)) {
      return false;
    }
  }
  return !grads.empty();
}

// The inner loop has a fixed length, so that the compiler vectorises it at -O2.
template <class Change>
void update_each(TensorList grads, const char* operation, const Change& change) {
  for (const Tensor& grad : grads) check_writable(grad, operation);
  for (const Tensor& grad : grads) {
    dispatch<kFloatTypes>(grad.dtype(), operation, [&]<class T>() {
      constexpr int kUnrolled = 8;
      run_serially(grad.numel(), [&] {
        T *next = elements_of<T>(grad), *end = next + grad.numel();
        for (; end - next >= kUnrolled; next += kUnrolled) {
          for (int i = 0; i < kUnrolled; ++i) next[i] = change(next[i]);
        }
        for (; next < end; ++next) *next = change(*next);
      });
    });
    bump_version(grad);
  }
}

// A norm as `unit * multiple`, since even the product may be out of range.
struct ScaledNorm {
  double unit, multiple;
};

// For gradients whose squares overflow or underflow: the largest element is the unit.
RL_NOINLINE ScaledNorm rescaled_norm(TensorList grads) {
  double peak = 0, squares = 0;
  const auto for_each_element = [&](const auto& visit) {
    for (const Tensor& grad : grads) {
      dispatch<kFloatTypes>(grad.dtype(), "clip_grad_norm_", [&]<class T>() {
        const T* elements = elements_of<T>(grad);
        for (int64_t i = 0; i < grad.numel(); ++i) visit(static_cast<double>(elements[i]));
      });
    }
  };
  for_each_element([&](double x) { peak = __builtin_fabs(x) > peak ? __builtin_fabs(x) : peak; });
  if (peak == 0 || __builtin_isinf(peak)) return {1, peak};
  for_each_element([&](double x) { squares += (x / peak) * (x / peak); });
  return {peak, __builtin_sqrt(squares)};
}

}  // namespace

Tensor clip_gradient_norm(TensorList grads, double max_norm) {
  if (!suit_raw_loops(grads)) return {};
  double squares = 0;
  for (const Tensor& grad : grads) {
    run_serially(grad.numel(), [&] {
      squares += kernels::sum_of_squares(grad.dtype(), grad.bytes(), grad.numel());
    });
  }
  const ScalarType dtype = grads[0].dtype();
  // Above this, the squares that underflowed are too small to have counted.
  const double least = dtype == kFloat ? 1e-26 : 1e-290;
  if (RL_UNLIKELY(squares < least || __builtin_isinf(squares))) {
    const auto [unit, multiple] = rescaled_norm(grads);
    const double length = max_norm / (multiple + 1e-6 / unit);
    if (!(max_norm / (unit * multiple + 1e-6) >= 1))
      update_each(grads, "clip_grad_norm_",
                  [divisor = unit, length]<class T>(T x) { return T(x / divisor * length); });
    return allocate_scalar(unit * multiple, dtype);
  }
  const double norm = __builtin_sqrt(squares), scale = max_norm / (norm + 1e-6);
  if (!(scale >= 1))
    update_each(grads, "clip_grad_norm_", [scale]<class T>(T x) { return x * T(scale); });
  return allocate_scalar(norm, dtype);
}

bool clip_gradient_value(TensorList grads, double limit) {
  if (!suit_raw_loops(grads) || limit != limit) return false;
  update_each(grads, "clip_grad_value_", [limit]<class T>(T x) {
    const T raised = x < T(-limit) ? T(-limit) : x;
    return raised > T(limit) ? T(limit) : raised;
  });
  return true;
}

}  // namespace rushlight

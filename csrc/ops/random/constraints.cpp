#include "ops/random/constraints.h"

#include <cmath>

#include "core/grad_mode.h"
#include "core/parallel.h"
#include "generated/ops/constraints.h"
#include "generated/ops/copies.h"

namespace rushlight {
namespace {

using namespace constraints;

Tensor packed(const Tensor& tensor) {
  if (RL_LIKELY(tensor.is_contiguous())) return tensor;
  const NoGradGuard no_grad;
  return contiguous(tensor);
}

// One end of an interval: a number, or a tensor that matches the value element for element.
template <class T>
class Bound {
 public:
  bool read(Operand given, const Tensor& value) {
    if (!given.is_tensor()) {
      const Scalar number = given.scalar();
      if (number.category() > category(value.dtype())) return false;
      number_ = number.cast<T>();
      return true;
    }
    const Tensor& bound = given.tensor();
    if (bound.has(TensorImpl::kSpecial)) return false;
    if (bound.dtype() != value.dtype() || (bound.dim() > 0 && bound.sizes() != value.sizes())) {
      return false;
    }
    if (bound.dim() == 0) number_ = *bound.data_ptr<T>();
    else tensor_ = packed(bound), elements_ = tensor_.data_ptr<T>();
    return true;
  }
  T operator[](int64_t index) const { return elements_ ? elements_[index] : number_; }

 private:
  T number_ = 0;
  const T* elements_ = nullptr;
  Tensor tensor_;
};

template <class T>
bool is_whole(T x) {
  if constexpr (std::is_floating_point_v<T>) return x - std::floor(x) == 0;
  else return true;
}

template <class T>
bool rows_are_on_simplex(const T* x, int64_t count, int64_t length) {
  for (const T* end = x + count; x < end;) {
    double total = 0;
    for (const T* row_end = x + length; x < row_end; ++x) {
      if (!(*x >= 0)) return false;
      total += static_cast<double>(*x);
    }
    if (!(std::fabs(total - 1) < 1e-6)) return false;
  }
  return true;
}

template <class T>
bool elements_hold(Check check, Operand lower, Operand upper, const Tensor& value) {
  Bound<T> low, high;
  if (!low.read(lower, value) || !high.read(upper, value)) return false;
  const T* x = value.data_ptr<T>();
  const auto all = [count = value.numel()](auto holds) {
    bool result = true;
    run_serially(count, [&] {
      bool so_far = true;
      for (int64_t i = 0; i < count; ++i) so_far &= holds(i);
      result = so_far;
    });
    return result;
  };
  switch (check) {
    case kReal: return all([&](int64_t i) { return x[i] == x[i]; });
    case kGreaterThan: return all([&](int64_t i) { return x[i] > low[i]; });
    case kGreaterThanEq: return all([&](int64_t i) { return x[i] >= low[i]; });
    case kLessThan: return all([&](int64_t i) { return x[i] < high[i]; });
    case kInterval: return all([&](int64_t i) { return x[i] >= low[i] && x[i] <= high[i]; });
    case kHalfOpenInterval: return all([&](int64_t i) { return x[i] >= low[i] && x[i] < high[i]; });
    case kIntegerInterval:
      return all([&](int64_t i) { return is_whole(x[i]) && x[i] >= low[i] && x[i] <= high[i]; });
    case kIntegerGreaterThan:
      return all([&](int64_t i) { return is_whole(x[i]) && x[i] >= low[i]; });
    case kBoolean: return all([&](int64_t i) { return (x[i] == 0) | (x[i] == 1); });
    default: break;
  }
  bool result = value.dim() > 0 && value.numel() > 0;
  if (result) {
    run_serially(value.numel(),
                 [&] { result = rows_are_on_simplex(x, value.numel(), value.size(-1)); });
  }
  return result;
}

}  // namespace

bool meets_constraint(const Tensor& value, int64_t check, Operand lower, Operand upper) {
  RL_CHECK_VALUE(check >= 0 && check <= kSimplex, "there is no constraint of kind ", check);
  if (value.has(TensorImpl::kSpecial)) return false;
  switch (value.dtype()) {
    case kFloat: return elements_hold<float>(Check(check), lower, upper, packed(value));
    case kDouble: return elements_hold<double>(Check(check), lower, upper, packed(value));
    case kLong: return elements_hold<int64_t>(Check(check), lower, upper, packed(value));
    default: return false;
  }
}

}  // namespace rushlight

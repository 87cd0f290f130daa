#include "transforms/dual.h"

#include "ops/pointwise/pointwise.h"
#include "transforms/calls.h"
#include "transforms/wrappers.h"

namespace rushlight {
namespace {

// A tangent need not have the strides of its primal.
const Overload& for_any_strides(const Overload& overload) {
  static const Overload* const kPairs[][2] = {
      {&find_overload("view"), &find_overload("reshape")},
      {&find_overload("view_as"), &find_overload("reshape_as")}};
  for (const auto& [strict, lenient] : kPairs) {
    if (overload.declared == strict->declared) return *lenient;
  }
  return overload;
}

// Each rule returns null, with no error set, for a call that it leaves to Python.
class Rules {
 public:
  Rules(DualLevel& level, const Overload& overload, const Arguments& arguments)
      : self_(level.handler), tangents_(*level.tangents), overload_(overload), given_(arguments) {}

  // The Jacobian is diagonal, so for real numbers the formula for a gradient serves a tangent.
  PyObject* elementwise() {
    ChosenKernel chosen;
    if (!choose(chosen)) return nullptr;
    const PointwiseOp& op = *chosen.op;
    Tensor inputs[kMaxPointwiseInputs];
    for (int k = 0; k < op.arity; ++k) {
      if (chosen.inputs[k].category() == Category::Complex) return nullptr;
      if (chosen.inputs[k].is_tensor()) inputs[k] = tangents_.of(chosen.inputs[k].tensor(), self_);
    }
    Object primal = Object::steal(pass_on(self_, overload_, given_));
    if (!op.derivatives || !is_tensor(primal.get()) || !Tensor::in(primal).is_floating_point())
      return primal.release();
    Tensor result = Tensor::in(primal), total;
    bool uses_result = false;
    for (int k = 0; k < op.arity; ++k) {
      if (!inputs[k].defined()) continue;
      uses_result |= op.derivatives[k].uses >> Derivative::kResult;
      const Tensor term = slope(chosen, k, inputs[k], result);
      if (term.defined()) total = total.defined() ? beneath::add(self_, total, term) : term;
    }
    if (!total.defined()) total = beneath::zeros_like(self_, result);
    if (total.dtype() != result.dtype()) total = beneath::to(self_, total, result.dtype());
    if (total.sizes() != result.sizes()) total = beneath::expand(self_, total, result.sizes());
    // A gradient with respect to the result must not pass through the result's own tangent.
    if (uses_result && innermost(result).requires_grad()) result = beneath::view_of(self_, result);
    tangents_.set_own(result, std::move(total));
    return result.release();
  }

  PyObject* linear() {
    const Declaration& declared = *overload_.declared;
    Object primal = Object::steal(pass_on(self_, overload_, given_));
    const auto parts = parts_of(primal.get());
    const bool has_receiver = given_.holds_tensor(overload_, 0);
    if (parts.empty() || (has_receiver && parts[0] == given_.tensor(0).object()) ||
        !is_tensor(parts[0]) || !is_differentiable(Tensor::in(parts[0]).dtype())) {
      return primal.release();
    }
    Object found = term(declared.linear, declared.linear);
    if (declared.factor >= 0) {
      const uint32_t factor = 1u << declared.factor;
      const Object other = term(factor, factor | (declared.linear & ~(factor >> 1)));
      if (other) found = found ? sum(found, other) : other;
    }
    const auto tangent_parts = found ? parts_of(found.get()) : SmallVector<PyObject*, 4>();
    for (int64_t i = 0; i < parts.size(); ++i) {
      if (!is_tensor(parts[i])) continue;
      const Tensor& part = Tensor::in(parts[i]);
      const bool has_tangent = i < tangent_parts.size() && is_tensor(tangent_parts[i]);
      const Tensor tangent = has_tangent ? Tensor::in(tangent_parts[i]) : Tensor();
      if (has_receiver && shares_storage(part, given_.tensor(0)))
        tangents_.set_of_view(part, tangent, tangents_.root_of(given_.tensor(0)));
      else if (has_tangent) tangents_.set_own(part, tangent);
    }
    return primal.release();
  }

 private:
  bool choose(ChosenKernel& chosen) const {
    const Declaration& declared = *overload_.declared;
    if (declared.choose) declared.choose(given_, chosen);
    if (!declared.kernel) return chosen.op;
    chosen.op = declared.kernel;
    for (int k = 0; k < overload_.count; ++k) chosen.inputs[k] = given_.operand(k);
    return true;
  }

  // A fused slope has no derivative of its own.
  bool may_be_differentiated(ArrayRef<Operand> sources) const {
    for (int64_t i = 0; self_.stack && i < self_.stack->visible; ++i) {
      if (self_.stack->handlers[i]->handle == handle_dual) return true;
    }
    for (const Operand& source : sources) {
      if (source.is_tensor() && innermost(source.tensor()).requires_grad())
        return is_grad_enabled();
    }
    return false;
  }

  Tensor slope(const ChosenKernel& chosen, int input, const Tensor& tangent, const Tensor& result) {
    const Derivative& derivative = chosen.op->derivatives[input];
    RL_CHECK_AS(NotImplemented, derivative.kind != Derivative::kMissing,
                "forward AD: the derivative of ", chosen.op->name, " with respect to argument ",
                input, " is not implemented");
    if (derivative.kind != Derivative::kFormula)
      return derivative.kind == Derivative::kIdentity ? tangent : Tensor();
    // A gradient has the result's dtype, which the formula may count on.
    const Tensor seed =
        tangent.dtype() == result.dtype() ? tangent : beneath::to(self_, tangent, result.dtype());
    Operand sources[kMaxPointwiseInputs] = {seed};
    int count = 1;
    for (uint32_t left = derivative.uses; left; left &= left - 1) {
      const int k = __builtin_ctz(left);
      sources[count++] = k == Derivative::kResult ? Operand(result) : chosen.inputs[k];
    }
    if (!may_be_differentiated({sources, count}))
      return beneath::pointwise(self_, *derivative.fused, sources);
    return run_steps(derivative, {sources, count},
                     [&](const PointwiseOp& op, const Operand* inputs) {
                       return beneath::pointwise(self_, op, inputs);
                     });
  }

  // The call with tangents for the parameters in `wanted`, and zeros for the rest of `replaced`.
  // Null if there is no tangent among them.
  Object term(uint32_t wanted, uint32_t replaced) {
    EditedArguments edited(given_);
    uint32_t without_tangent = replaced;
    for (uint32_t left = wanted; left; left &= left - 1) {
      const int i = __builtin_ctz(left);
      if (given_.has(i) && substitute(edited, i)) without_tangent &= ~(1u << i);
    }
    if (without_tangent == replaced) return {};
    for (uint32_t left = without_tangent; left; left &= left - 1) {
      const int i = __builtin_ctz(left);
      if (!given_.has(i) || overload_.parameters[i].accepts_none) edited.remove(i);
      else if (given_.holds_tensor(overload_, i))
        edited.set(i, beneath::zeros_like(self_, given_.tensor(i)));
      else if (overload_.parameters[i].type == ArgumentType::Operand) edited.set(i, 0);
    }
    const Overload& overload = for_any_strides(overload_);
    return Object::steal(pass_on(self_, overload, edited.finish(overload)));
  }

  bool substitute(EditedArguments& edited, int index) {
    if (given_.holds_tensor(overload_, index)) {
      const Tensor tangent = tangents_.of(given_.tensor(index), self_);
      if (tangent.defined()) edited.set(index, tangent);
      return tangent.defined();
    }
    if (overload_.parameters[index].type != ArgumentType::Tensors) return false;
    const TensorList primals = given_.tensors(index);
    TensorVector found;
    bool any = false;
    for (const Tensor& each : primals) {
      found.push_back(tangents_.of(each, self_));
      any |= found.back().defined();
    }
    for (int64_t i = 0; any && i < found.size(); ++i) {
      if (!found[i].defined()) found[i] = beneath::zeros_like(self_, primals[i]);
    }
    if (any) edited.set_tensors(index, found);
    return any;
  }

  Object sum(const Object& first, const Object& second) const {
    RL_CHECK_TYPE(is_tensor(first.get()) && is_tensor(second.get()), "expected two tensors");
    return Object::steal(beneath::add(self_, Tensor::in(first), Tensor::in(second)).release());
  }

  Handler& self_;
  Tangents& tangents_;
  const Overload& overload_;
  const Arguments& given_;
};

}  // namespace

PyObject* handle_dual(Handler& self, const Overload& overload, const Arguments& arguments) {
  DualLevel& level = reinterpret_cast<DualLevel&>(self);
  const Declaration& declared = *overload.declared;
  if (declared.has(Declaration::kCallsBack)) return apply_rule(self, overload, arguments);
  if (declared.has(Declaration::kDetaches) ||
      !arguments.any_tensor(overload,
                            [&](const Tensor& each) { return level.tangents->concern(each); })) {
    return pass_on(self, overload, arguments);
  }
  PyObject* result = nullptr;
  if (!declared.has(Declaration::kMutates) && !arguments.has_out(overload)) {
    Rules rules(level, overload, arguments);
    if (declared.linear) result = rules.linear();
    else if (declared.kind == Kind::Elementwise) result = rules.elementwise();
  }
  return result ? result : apply_rule(self, overload, arguments);
}

}  // namespace rushlight

// Records a pointwise operation, and runs its declared derivatives.
#include "autograd/record.h"
#include "core/empty.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/copies.h"
#include "generated/ops/factories.h"
#include "ops/pointwise.h"

namespace rushlight {
namespace {

// The same formula as the fused kernel's, one recorded operation at a time.
Tensor run_steps(const Derivative& derivative, ArrayRef<Operand> sources) {
  bool complex = false;
  for (Operand source : sources) complex |= source.category() == Category::Complex;
  const ScalarType real_type = to_real(sources[0].tensor().dtype());
  const auto constant = [&](Scalar number) {
    return allocate_scalar(number, number.isComplex() ? to_complex(real_type) : real_type);
  };
  SmallVector<Tensor, 24> values;
  for (const Operand& source : sources) {
    values.push_back(source.is_tensor() ? source.tensor() : constant(source.scalar()));
  }
  for (const DerivativeStep& step : complex ? derivative.complex_steps : derivative.real_steps) {
    if (!step.op) {
      values.push_back(constant(step.constant));
      continue;
    }
    Operand inputs[kMaxPointwiseInputs];
    for (int k = 0; k < step.op->arity; ++k) inputs[k] = values[step.inputs[k]];
    // A complex formula may have real operands, which are their own conjugates.
    const bool is_identity =
        step.op == &pointwise_ops::conjugated && inputs[0].category() != Category::Complex;
    values.push_back(is_identity ? inputs[0].tensor() : pointwise(*step.op, inputs));
  }
  return values.back();
}

// `inputs` gives the numbers; its tensors may be dead, and are read from the saved slots.
void differentiate(const PointwiseOp& op, const Operand* inputs, Backward& backward) {
  for (int input = 0; input < op.arity; ++input) {
    if (!backward.needs(input)) continue;
    const Derivative& derivative = op.derivatives[input];
    if (derivative.kind != Derivative::kFormula) {
      RL_CHECK_AS(NotImplemented, derivative.kind != Derivative::kMissing, "the derivative of ",
                  op.name, " with respect to argument ", input, " is not implemented");
      backward.set(input, derivative.kind == Derivative::kZero ? zeros_like(backward.grad())
                                                               : backward.grad());
      continue;
    }
    TensorVector unpacked;
    Operand sources[kMaxPointwiseInputs];
    sources[0] = backward.grad();
    int count = 1;
    for (uint32_t left = derivative.uses; left; left &= left - 1) {
      const int k = __builtin_ctz(left);
      if (k != Derivative::kResult && !inputs[k].is_tensor()) {
        sources[count++] = inputs[k];
        continue;
      }
      unpacked.push_back(backward.saved(k == Derivative::kResult ? op.arity : k));
      sources[count++] = unpacked.back();
    }
    backward.set(input, backward.creates_graph() ? run_steps(derivative, {sources, count})
                                                 : compute_pointwise(*derivative.fused, sources));
  }
}

template <int kSlots>
RL_INLINE void set_derivative(Recording& node, const PointwiseOp& op, const Operand* inputs) {
  struct Closure {
    const PointwiseOp* op;
    Operand inputs[kSlots];

    void operator()(Backward& backward) const { differentiate(*op, inputs, backward); }
  } closure{&op, {}};
  for (int k = 0; k < kSlots && k < op.arity; ++k) closure.inputs[k] = inputs[k];
  node.set_backward(closure);
}

}  // namespace

Tensor record_pointwise(const PointwiseOp& op, const Operand* inputs, Destination destination) {
  const Tensor* written = destination.tensor;
  if (written) check_in_place(*written, op.name);
  Recording node(op.node_name);
  uint32_t uses = 0;
  for (int k = 0; k < op.arity; ++k) {
    node.add_input(inputs[k]);
    if (node.needs(k)) uses |= op.derivatives[k].uses;
  }
  for (int k = 0; k < op.arity; ++k) {
    if (!(uses >> k & 1) || !inputs[k].is_tensor()) continue;
    if (written && inputs[k].tensor().storage().get() == written->storage().get()) {
      // The write would spoil it, so a copy with the same history is saved.
      const AutoGradMode differentiable(true);
      node.save(k, clone(inputs[k].tensor()));
    } else {
      node.save(k, inputs[k].tensor());
    }
  }
  Tensor result = compute_pointwise(op, inputs, destination);
  if (op.arity <= 2) set_derivative<2>(node, op, inputs);
  else if (op.arity <= 5) set_derivative<5>(node, op, inputs);
  else set_derivative<kMaxPointwiseInputs>(node, op, inputs);
  if (written) {
    bump_version(result);
    node.rebase(result);
  } else {
    node.attach(result);
  }
  if (uses >> Derivative::kResult & 1) node.save_output(op.arity, result);
  return result;
}

}  // namespace rushlight

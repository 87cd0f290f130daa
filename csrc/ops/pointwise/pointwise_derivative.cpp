// Records a pointwise operation, and runs its declared derivatives.
#include "autograd/inspection.h"
#include "autograd/record.h"
#include "core/empty.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/copies.h"
#include "generated/ops/factories.h"
#include "ops/pointwise/pointwise.h"

namespace rushlight {
namespace {

Tensor record_step(const PointwiseOp& op, const Operand* inputs) { return pointwise(op, inputs); }

RL_INLINE int slot_of(const PointwiseOp& op, int source) {
  return source == Derivative::kResult ? op.arity : source;
}

// Whether none of the saved tensors among `uses` has been written to or given other memory.
RL_INLINE bool is_intact(const PointwiseOp& op, uint32_t uses, const Node& node) {
  for (; uses; uses &= uses - 1) {
    const Saved& saved = node.saved[slot_of(op, __builtin_ctz(uses))];
    if (!saved.value) continue;
    const StorageImpl* storage = Tensor::in(saved.value).storage().get();
    if (storage != saved.storage || storage->version != saved.version) return false;
  }
  return true;
}

// `inputs` gives the numbers; its tensors may be dead, and are read with `saved(slot)`.
template <class ReadSaved>
RL_INLINE Tensor run_formula(const PointwiseOp& op, const Derivative& derivative,
                             const Operand* inputs, const Backward& backward,
                             const ReadSaved& saved) {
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
    unpacked.push_back(saved(slot_of(op, k)));
    sources[count++] = unpacked.back();
  }
  return backward.creates_graph() ? run_steps(derivative, {sources, count}, &record_step)
                                  : compute_pointwise(*derivative.fused, sources);
}

// For a node that kept nothing but a copy of its one tensor.
RL_COLD Tensor run_formula_afresh(const PointwiseOp& op, const Operand* inputs, int input,
                                  const Backward& backward) {
  const Tensor copy = backward.saved(input);
  Operand again[kMaxPointwiseInputs];
  for (int k = 0; k < op.arity; ++k) again[k] = k == input ? Operand(copy) : inputs[k];
  const Tensor result = pointwise(op, again);
  return run_formula(op, op.derivatives[input], inputs, backward,
                     [&](int slot) { return slot == input ? copy : result; });
}

void differentiate(const PointwiseOp& op, const Operand* inputs, Backward& backward) {
  for (int input = 0; input < op.arity; ++input) {
    if (!backward.needs(input)) continue;
    const Derivative* derivative = op.derivatives + input;
    if (derivative->kind != Derivative::kFormula) {
      RL_CHECK_AS(NotImplemented, derivative->kind != Derivative::kMissing, "the derivative of ",
                  op.name, " with respect to argument ", input, " is not implemented");
      backward.set(input, derivative->kind == Derivative::kZero ? zeros_like(backward.grad())
                                                                : backward.grad());
      continue;
    }
    if (derivative->fallback) {
      if (RL_UNLIKELY(backward.node().saved.size() <= op.arity)) {
        return backward.set(input, run_formula_afresh(op, inputs, input, backward));
      }
      if (RL_UNLIKELY(!is_intact(op, derivative->uses, backward.node())))
        derivative = derivative->fallback;
    }
    backward.set(input, run_formula(op, *derivative, inputs, backward,
                                    [&](int slot) { return backward.saved(slot); }));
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

Tensor run_steps(const Derivative& derivative, ArrayRef<Operand> sources,
                 function_ref<Tensor(const PointwiseOp&, const Operand*)> run) {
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
    values.push_back(is_identity ? inputs[0].tensor() : run(*step.op, inputs));
  }
  return values.back();
}

Tensor record_pointwise(const PointwiseOp& op, const Operand* inputs, Destination destination) {
  const Tensor* written = destination.tensor;
  if (written) check_in_place(*written, op.name);
  Recording node(op.node_name);
  node.take_batches();
  uint32_t uses = 0;
  for (int k = 0, arity = op.arity; k < arity; ++k) {
    const Derivative& derivative = op.derivatives[k];
    if (RL_UNLIKELY(derivative.kind == Derivative::kUnconnected)) node.add_input(Tensor());
    else node.add_input(inputs[k]);
    if (node.needs(k)) uses |= derivative.uses;
  }
  bool copies = false;
  if (op.rules & PointwiseOp::kHasFallback) {
    // A write cannot be seen through a pack hook, so the hook gets a copy that nothing writes to.
    copies = saved_tensor_hook_scopes;
    uses = ((1u << op.arity) - 1) | !copies << Derivative::kResult;
  }
  for (uint32_t left = uses & ~(1u << Derivative::kResult); left; left &= left - 1) {
    const int k = __builtin_ctz(left);
    if (!inputs[k].is_tensor()) continue;
    if (copies || (written && inputs[k].tensor().storage().get() == written->storage().get())) {
      // A write would spoil it, so a copy with the same history is saved.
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

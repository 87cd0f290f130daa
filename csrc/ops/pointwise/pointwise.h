// Runs a declared pointwise operation: promotion, broadcasting, the kernel and the graph.
#pragma once

#include "core/function_ref.h"
#include "core/tensor.h"
#include "kernels/pointwise_kernel.h"

namespace rushlight {

struct Overload;
struct PointwiseOp;

inline constexpr int kMaxPointwiseInputs = 7;

// One operation of a derivative, for running it on tensors under create_graph. Values are numbered
// from the derivative's sources on through the steps.
struct DerivativeStep {
  const PointwiseOp* op;  // null for a constant
  double constant;
  uint8_t inputs[kMaxPointwiseInputs];
};

struct Derivative {
  enum Kind : uint8_t { kMissing, kIdentity, kZero, kUnconnected, kFormula };
  static constexpr int kResult = kMaxPointwiseInputs;

  Kind kind = kMissing;
  // The formula takes the gradient, then the inputs whose bits are set, then perhaps the result.
  uint8_t uses = 0;
  const PointwiseOp* fused = nullptr;
  ArrayRef<DerivativeStep> real_steps = {}, complex_steps = {};
  const Derivative* fallback = nullptr;  // for when a tensor in `uses` has been overwritten
};

struct PointwiseOp {
  enum Rule : uint8_t {
    kIntegersToFloat = 1,
    kReturnsBool = 2,
    kReturnsReal = 4,
    kRefusesBools = 8,
    kRoundsNumbers = 16,
    kHasFallback = 32
  };

  const char* name;
  const char* node_name;
  uint8_t arity;
  uint8_t rules;
  uint8_t conditions;  // a bit for each input that is a bool tensor and takes no part in promotion
  uint8_t parameters;  // a bit for each number that takes no part in promotion
  const Derivative* derivatives;  // one for each input, or null if the result has no gradient

  // Filled in at import.
  uint32_t direct_types = 0;  // dtypes whose kernel needs no cast on either side
  PointwiseKernel kernels[kComputeTypes] = {};
  // For passing it through the gate by itself; made on first use.
  mutable const Overload* overload = nullptr;
};

// Gives each operation the kernels in its row, of the chosen instruction set where it has them.
void install_kernels(ArrayRef<PointwiseOp*> ops, const PointwiseKernels* baseline,
                     const PointwiseKernels* chosen);

// What an elementwise operation would run for some arguments.
struct ChosenKernel {
  Tensor nowhere;                   // first, so that a Destination can point at it
  const PointwiseOp* op = nullptr;  // null unless one kernel does all the work
  Operand inputs[kMaxPointwiseInputs];
};

// Where a result goes: to a new tensor, over the first input, or to `out=`. Or nothing is computed,
// the kernel is reported, and the result is undefined.
struct Destination {
  const Tensor* tensor = nullptr;
  bool in_place = false;
  bool reports = false;

  static Destination over(const Tensor& input) { return {&input, true}; }
  static Destination out(const Tensor& out) { return {out.defined() ? &out : nullptr, false}; }
  static Destination report(ChosenKernel& chosen) { return {&chosen.nowhere, false, true}; }
};

Tensor pointwise(const PointwiseOp& op, Operand input);
Tensor pointwise(const PointwiseOp& op, Operand input, Operand other);
Tensor pointwise(const PointwiseOp& op, const Operand& input, const Operand& other,
                 const Operand& third);
Tensor pointwise(const PointwiseOp& op, const Operand* inputs, Destination destination = {});
void pointwise_in_place(const PointwiseOp& op, const Tensor& input, Operand other);

template <class... Inputs>
Tensor pointwise_to(Destination destination, const PointwiseOp& op, const Inputs&... inputs) {
  if constexpr (sizeof...(Inputs) <= 3) {
    if (!destination.tensor && (sizeof...(Inputs) == 3 || !op.conditions))
      return pointwise(op, Operand(inputs)...);
  }
  const Operand operands[] = {inputs...};
  return pointwise(op, operands, destination);
}

// The parts of the above. The first two know nothing of autograd or of versions.

// For any operands.
Tensor compute_pointwise_strided(const PointwiseOp& op, const Operand* inputs,
                                 Destination destination);
// The same, with the shortcut for contiguous operands of one shape and dtype in front.
Tensor compute_pointwise(const PointwiseOp& op, const Operand* inputs,
                         Destination destination = {});
// A derivative's formula, one operation at a time, so that it can be differentiated in turn.
Tensor run_steps(const Derivative& derivative, ArrayRef<Operand> sources,
                 function_ref<Tensor(const PointwiseOp&, const Operand*)> run);
// Computes the result and records its node.
Tensor record_pointwise(const PointwiseOp& op, const Operand* inputs, Destination destination);

}  // namespace rushlight

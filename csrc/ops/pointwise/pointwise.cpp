// The entry points, and the shortcut for contiguous operands of one shape and dtype.
#include "ops/pointwise/pointwise.h"

#include <cstring>

#include "autograd/record.h"
#include "core/dispatch.h"
#include "core/empty.h"
#include "core/parallel.h"
#include "ops/elements.h"

namespace rushlight {
namespace {

using Impl = const TensorImpl*;

RL_INLINE bool is_plain(Impl tensor) {
  return (tensor->flags & (TensorImpl::kContiguous | TensorImpl::kMeta)) == TensorImpl::kContiguous;
}

RL_INLINE char* data_of(Impl tensor) { return tensor->storage->data + tensor->byte_offset; }

RL_INLINE bool same_sizes(Impl a, Impl b) {
  if (a->ndim != b->ndim || a->numel != b->numel) return false;
  return a->ndim <= 1 || IntArrayRef(a->shape, a->ndim) == IntArrayRef(b->shape, b->ndim);
}

// Inputs whose number is known only at run time.
struct InputList {
  const Operand* inputs;
  int count;
};

template <class Input>
constexpr int kSlotsFor = std::is_same_v<Input, InputList> ? kMaxPointwiseInputs : 1;

// Whether writing one contiguous tensor leaves what is still to be read of the other alone.
RL_INLINE bool is_safe_to_write(Impl output, Impl input) {
  if (input == output || !may_share_memory(input, output)) return true;
  return data_of(input) >= data_of(output) + output->numel * element_size(output->dtype) ||
         data_of(output) >= data_of(input) + input->numel * element_size(input->dtype);
}
RL_INLINE bool is_safe_to_write(Impl, Scalar) { return true; }
RL_INLINE bool is_safe_to_write(Impl output, InputList list) {
  for (int k = 0; k < list.count; ++k) {
    if (list.inputs[k].is_tensor() && !is_safe_to_write(output, list.inputs[k].impl()))
      return false;
  }
  return true;
}

// Fills a kernel's arguments. Each admit() says whether input k suits the shape and dtype of
// `like`. The arrays lie apart from it, since the kernel sees them and the rest should stay in
// registers.
struct KernelArguments {
  Impl like;
  ScalarType dtype;
  uint32_t conditions;
  const char** pointers;
  Complex<double>* numbers;
  uint32_t repeated = 0;

  RL_INLINE bool admit(int k, Impl input) {
    if (!is_plain(input) || input->dtype != (conditions >> k & 1 ? kBool : dtype)) return false;
    if (input != like && !same_sizes(input, like)) {
      if (input->ndim != 0) return false;
      repeated |= 1u << k;
    }
    pointers[k] = data_of(input);
    return true;
  }

  RL_INLINE bool admit(int k, Scalar number) {
    void* slot = numbers + k;
    if (RL_LIKELY(dtype == kFloat || dtype == kDouble) && number.isFloatingPoint()) {
      store_real(slot, number.cast<double>());
    } else if (dtype == kFloat && number.type() == kLong) {
      *static_cast<float*>(slot) = number.cast<float>();
    } else {
      if (number.category() > category(dtype)) return false;
      number.store(slot, dtype);
    }
    pointers[k] = static_cast<const char*>(slot);
    repeated |= 1u << k;
    return true;
  }

  RL_INLINE bool admit(int k, const Operand& input) {
    if (input.is_tensor()) return admit(k, Impl{input.impl()});
    return !(conditions >> k & 1) && admit(k, input.scalar());
  }

  RL_INLINE bool admit(int, InputList list) {
    for (int k = 0; k < list.count; ++k) {
      if (!admit(k, list.inputs[k])) return false;
    }
    return true;
  }

  RL_INLINE void store_real(void* slot, double value) const {
    if (dtype == kFloat) *static_cast<float*>(slot) = static_cast<float>(value);
    else *static_cast<double*>(slot) = value;
  }
};

// The shortcut: one kernel call, if the inputs suit it. `output` is a Tensor to make or an Impl to
// write to. An input that is passed as an Impl or a Scalar skips the tests for the other kind.
template <class Output, class... Inputs>
RL_INLINE bool try_directly(const PointwiseOp& op, Impl like, uint32_t conditions, Output& output,
                            const Inputs&... inputs) {
  const char* pointers[(kSlotsFor<Inputs> + ...)];
  Complex<double> numbers[(kSlotsFor<Inputs> + ...)];
  const ScalarType dtype = like->dtype;
  KernelArguments arguments{like, dtype, conditions, pointers, numbers};
  int k = 0;
  if (RL_UNLIKELY(!(op.direct_types >> index_of(dtype) & 1) || like->numel >= 2 * kGrainSize ||
                  !(arguments.admit(k++, inputs) && ...))) {
    return false;
  }
  const ScalarType result_type = op.rules & PointwiseOp::kReturnsBool ? kBool : dtype;
  char* data;
  if constexpr (std::is_same_v<Output, Tensor>) {
    output = allocate_like_contiguous(like, result_type);
    data = output.storage()->data;
  } else {
    if (RL_UNLIKELY(output->dtype != result_type ||
                    (output != like && !(is_plain(output) && same_sizes(output, like))) ||
                    !(is_safe_to_write(output, inputs) && ...))) {
      return false;
    }
    data = data_of(output);
  }
  op.kernels[index_of(dtype)](data, pointers, arguments.repeated, like->numel);
  return true;
}

RL_INLINE Tensor compute(const PointwiseOp& op, Operand input) {
  if (RL_LIKELY(input.is_tensor())) {
    if (Tensor result; try_directly(op, input.impl(), 0, result, Impl{input.impl()})) return result;
  }
  const Operand inputs[] = {input};
  return compute_pointwise_strided(op, inputs, {});
}

// A small contiguous `whole`, and a `part` that has its last sizes, such as a bias. The part is
// repeated to the size of the whole. Undefined for any other operands.
RL_INLINE Tensor try_repeating(const PointwiseOp& op, Impl whole, Impl part, bool part_is_first) {
  constexpr int64_t kMostBytes = 2048, kShortCopy = 32;
  const ScalarType dtype = whole->dtype;
  const int64_t size = element_size(dtype), extra = whole->ndim - part->ndim;
  if (part->dtype != dtype || !(op.direct_types >> index_of(dtype) & 1) || op.conditions ||
      !is_plain(whole) || !is_plain(part) || whole->numel == 0 ||
      whole->numel * size > kMostBytes ||
      IntArrayRef(whole->shape + extra, part->ndim) != IntArrayRef(part->shape, part->ndim)) {
    return {};
  }
  alignas(64) char tile[kMostBytes];
  const char* row = data_of(part);
  const int64_t total = whole->numel * size, bytes = part->numel * size;
  if (bytes % kShortCopy == 0) {
    for (int64_t to = 0; to < total; to += bytes) {
      for (int64_t at = 0; at < bytes; at += kShortCopy)
        std::memcpy(tile + to + at, row + at, kShortCopy);
    }
  } else {
    std::memcpy(tile, row, bytes);
    for (int64_t done = bytes; done < total; done *= 2)
      std::memcpy(tile + done, tile, done < total - done ? done : total - done);
  }
  const char* pointers[2];
  pointers[part_is_first] = data_of(whole);
  pointers[!part_is_first] = tile;
  Tensor result =
      allocate_like_contiguous(whole, op.rules & PointwiseOp::kReturnsBool ? kBool : dtype);
  op.kernels[index_of(dtype)](result.storage()->data, pointers, 0, whole->numel);
  return result;
}

RL_NOINLINE Tensor compute_strided(const PointwiseOp& op, Operand input, Operand other) {
  if (input.is_tensor() && other.is_tensor() && input.impl()->ndim != other.impl()->ndim) {
    const bool swaps = input.impl()->ndim < other.impl()->ndim;
    Tensor result =
        try_repeating(op, (swaps ? other : input).impl(), (swaps ? input : other).impl(), swaps);
    if (result.defined()) return result;
  }
  const Operand inputs[] = {input, other};
  return compute_pointwise_strided(op, inputs, {});
}

RL_INLINE Tensor compute(const PointwiseOp& op, Operand input, Operand other) {
  const Impl left = input.impl(), right = other.impl();
  Tensor result;
  if (RL_LIKELY(input.is_tensor() && other.is_tensor())) {
    if (RL_LIKELY(left->ndim >= right->ndim) ? try_directly(op, left, 0, result, left, right)
                                             : try_directly(op, right, 0, result, left, right))
      return result;
  } else if (input.is_tensor()
                 ? try_directly(op, left, 0, result, left, other.scalar())
                 : other.is_tensor() && try_directly(op, right, 0, result, input.scalar(), right)) {
    return result;
  }
  return compute_strided(op, input, other);
}

RL_NOINLINE Tensor compute_any(const PointwiseOp& op, const Operand* inputs,
                               Destination destination) {
  Impl like = nullptr;
  for (int k = 0; k < op.arity && !(like && like->ndim); ++k) {
    if (inputs[k].is_tensor() && !(op.conditions >> k & 1)) like = inputs[k].impl();
  }
  if (like) {
    const InputList list{inputs, op.arity};
    if (!destination.tensor) {
      if (Tensor result; try_directly(op, like, op.conditions, result, list)) return result;
    } else if (const Impl output = destination.tensor->impl();
               try_directly(op, like, op.conditions, output, list)) {
      return *destination.tensor;
    }
  }
  return compute_pointwise_strided(op, inputs, destination);
}

// A condition and two values, as in `where`. Undefined unless the shortcut suits them.
RL_NOINLINE Tensor try_choosing(const PointwiseOp& op, Impl condition, Operand input,
                                Operand other) {
  const Operand like = input.is_tensor() ? input : other;
  Tensor result;
  if (like.is_tensor()) try_directly(op, like.impl(), 1, result, condition, input, other);
  return result;
}

RL_NOINLINE Tensor compute_or_record(const PointwiseOp& op, Operand input, Operand other) {
  const Operand inputs[] = {input, other};
  if (op.derivatives && is_grad_enabled()) return record_pointwise(op, inputs, {});
  return compute_pointwise(op, inputs);
}

RL_NOINLINE void write_in_place(const PointwiseOp& op, const Tensor& input, Operand other) {
  const Operand inputs[] = {input, other};
  pointwise(op, inputs, Destination::over(input));
}

RL_NOINLINE Tensor report(const PointwiseOp& op, const Operand* inputs, Destination destination) {
  auto& chosen = *reinterpret_cast<ChosenKernel*>(const_cast<Tensor*>(destination.tensor));
  chosen.op = &op;
  for (int k = 0; k < op.arity; ++k) chosen.inputs[k] = inputs[k];
  return {};
}

template <class Other>
RL_INLINE bool try_in_place(const PointwiseOp& op, const Tensor& input, Other other) {
  const Impl own = input.impl();
  if (RL_UNLIKELY(input.storage()->flags & (StorageImpl::kReadOnly | StorageImpl::kInference)) ||
      !try_directly(op, own, 0, own, own, other)) {
    return false;
  }
  bump_version(input);
  return true;
}

}  // namespace

void install_kernels(ArrayRef<PointwiseOp*> ops, const PointwiseKernels* baseline,
                     const PointwiseKernels* chosen) {
  for (int64_t row = 0; row < ops.size(); ++row) {
    PointwiseOp& op = *ops[row];
    for (size_t column = 0; column < sizeof kKernelTypes; ++column) {
      const ScalarType type = kKernelTypes[column];
      // With no baseline, this is a second round, whose gaps keep what the first installed.
      const PointwiseKernel fallback =
          baseline ? baseline[row][column] : op.kernels[index_of(type)];
      const PointwiseKernel kernel = chosen[row][column] ? chosen[row][column] : fallback;
      op.kernels[index_of(type)] = kernel;
      const bool casts_result = op.rules & PointwiseOp::kReturnsReal && is_complex(type);
      if (kernel && !casts_result) op.direct_types |= type_set(type);
    }
  }
}

Tensor compute_pointwise(const PointwiseOp& op, const Operand* inputs, Destination destination) {
  if (op.arity == 2 && !op.conditions && !destination.tensor)
    return compute(op, inputs[0], inputs[1]);
  return compute_any(op, inputs, destination);
}

Tensor pointwise(const PointwiseOp& op, Operand input) {
  if (should_record(input) && op.derivatives) return record_pointwise(op, &input, {});
  return compute(op, input);
}

Tensor pointwise(const PointwiseOp& op, Operand input, Operand other) {
  if (any_requires_grad(input) || any_requires_grad(other))
    return compute_or_record(op, input, other);
  return compute(op, input, other);
}

Tensor pointwise(const PointwiseOp& op, const Operand& input, const Operand& other,
                 const Operand& third) {
  if (RL_LIKELY(input.is_tensor() && !op.conditions && !should_record(input, other, third))) {
    const Impl first = input.impl();
    if (Tensor result; try_directly(op, first, 0, result, first, other, third)) return result;
  }
  if (op.conditions == 1 && input.is_tensor() && !should_record(other, third)) {
    if (Tensor chosen = try_choosing(op, input.impl(), other, third); chosen.defined())
      return chosen;
  }
  const Operand inputs[] = {input, other, third};
  return pointwise(op, inputs);
}

void pointwise_in_place(const PointwiseOp& op, const Tensor& input, Operand other) {
  const bool done = !should_record(input, other) &&
                    (other.is_tensor() ? try_in_place(op, input, Impl{other.impl()})
                                       : try_in_place(op, input, other.scalar()));
  if (RL_UNLIKELY(!done)) write_in_place(op, input, other);
}

Tensor pointwise(const PointwiseOp& op, const Operand* inputs, Destination destination) {
  bool requires_grad = false;
  for (int k = 0; k < op.arity; ++k) requires_grad |= any_requires_grad(inputs[k]);
  requires_grad &= op.derivatives != nullptr;
  if (destination.tensor && !destination.in_place) {
    if (RL_UNLIKELY(destination.reports)) return report(op, inputs, destination);
    check_out(*destination.tensor, requires_grad, op.name);
  }
  if (requires_grad && is_grad_enabled()) return record_pointwise(op, inputs, destination);
  if (!destination.tensor) return compute_pointwise(op, inputs);
  return overwrite(*destination.tensor, op.name, [&] { compute_any(op, inputs, destination); });
}

}  // namespace rushlight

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

// The arguments of one kernel call over the shape and dtype of `like`. Each admit() says whether
// input k suits; its overloads let a caller that knows an operand's kind skip the tests for it.
template <int kSlots>
class DirectCall {
 public:
  RL_INLINE DirectCall(const PointwiseOp& op, Impl like)
      : op_(op), like_(like), dtype_(like->dtype) {}

  RL_INLINE bool has_kernel() const {
    return op_.direct_types >> index_of(dtype_) & 1 && like_->numel < 2 * kGrainSize;
  }

  RL_INLINE bool admit(int k, Impl input, bool is_condition = false) {
    if (!is_plain(input) || input->dtype != (is_condition ? kBool : dtype_)) return false;
    if (input != like_ && !same_sizes(input, like_)) {
      if (input->ndim != 0) return false;
      repeated_ |= 1u << k;
    }
    pointers_[k] = data_of(input);
    return true;
  }

  RL_INLINE bool admit(int k, Scalar number) {
    void* slot = numbers_ + k;
    if (RL_LIKELY(dtype_ == kFloat || dtype_ == kDouble) && number.isFloatingPoint()) {
      store_real(slot, number.cast<double>());
    } else if (dtype_ == kFloat && number.type() == kLong) {
      *static_cast<float*>(slot) = number.cast<float>();
    } else {
      if (number.category() > category(dtype_)) return false;
      number.store(slot, dtype_);
    }
    pointers_[k] = static_cast<const char*>(slot);
    repeated_ |= 1u << k;
    return true;
  }

  RL_INLINE bool admit(int k, Operand input, bool is_condition = false) {
    if (input.is_tensor()) return admit(k, input.impl(), is_condition);
    return !is_condition && admit(k, input.scalar());
  }

  RL_INLINE ScalarType result_type() const {
    return op_.rules & PointwiseOp::kReturnsBool ? kBool : dtype_;
  }

  RL_INLINE void run(char* output) const {
    op_.kernels[index_of(dtype_)](output, pointers_, repeated_, like_->numel);
  }

  RL_INLINE Tensor run() const {
    Tensor result = allocate_like_contiguous(like_, result_type());
    run(result.storage()->data);
    return result;
  }

 private:
  RL_INLINE void store_real(void* slot, double value) const {
    if (dtype_ == kFloat) *static_cast<float*>(slot) = static_cast<float>(value);
    else *static_cast<double*>(slot) = value;
  }

  const PointwiseOp& op_;
  Impl like_;
  ScalarType dtype_;
  uint32_t repeated_ = 0;
  const char* pointers_[kSlots];
  Complex<double> numbers_[kSlots];
};

// Whether writing one contiguous tensor leaves what is still to be read of the other alone.
RL_INLINE bool is_safe_to_write(Impl output, Impl input) {
  if (!may_share_memory(input, output)) return true;
  return input == output ||
         data_of(input) >= data_of(output) + output->numel * element_size(output->dtype) ||
         data_of(output) >= data_of(input) + input->numel * element_size(input->dtype);
}
RL_INLINE bool is_safe_to_write(Impl, Scalar) { return true; }

RL_INLINE Tensor compute(const PointwiseOp& op, Operand input) {
  if (RL_LIKELY(input.is_tensor())) {
    DirectCall<1> call(op, input.impl());
    if (RL_LIKELY(call.has_kernel() && call.admit(0, input.impl()))) return call.run();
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
  if (RL_LIKELY(input.is_tensor() && other.is_tensor())) {
    DirectCall<2> call(op, input.impl()->ndim ? input.impl() : other.impl());
    if (RL_LIKELY(call.has_kernel() && call.admit(0, input.impl()) && call.admit(1, other.impl())))
      return call.run();
  } else if (input.is_tensor() || other.is_tensor()) {
    const int k = other.is_tensor();
    const Impl tensor = k ? other.impl() : input.impl();
    DirectCall<2> call(op, tensor);
    if (RL_LIKELY(call.has_kernel() && call.admit(k, tensor) &&
                  call.admit(1 - k, (k ? input : other).scalar()))) {
      return call.run();
    }
  }
  return compute_strided(op, input, other);
}

RL_NOINLINE Tensor compute_any(const PointwiseOp& op, const Operand* inputs,
                               Destination destination) {
  Impl like = nullptr;
  for (int k = 0; k < op.arity && !(like && like->ndim); ++k) {
    if (inputs[k].is_tensor() && !(op.conditions >> k & 1)) like = inputs[k].impl();
  }
  if (!like) return compute_pointwise_strided(op, inputs, destination);
  DirectCall<kMaxPointwiseInputs> call(op, like);
  bool direct = call.has_kernel();
  for (int k = 0; direct && k < op.arity; ++k)
    direct = call.admit(k, inputs[k], op.conditions >> k & 1);
  if (direct && !destination.tensor) return call.run();
  if (direct) {
    const Impl output = destination.tensor->impl();
    direct = output->dtype == call.result_type() && is_plain(output) && same_sizes(output, like);
    for (int k = 0; direct && k < op.arity; ++k) {
      direct = !inputs[k].is_tensor() || is_safe_to_write(output, inputs[k].impl());
    }
  }
  if (!direct) return compute_pointwise_strided(op, inputs, destination);
  call.run(destination.tensor->unchecked_bytes());
  return *destination.tensor;
}

// A condition and two values, as in `where`. Undefined unless the shortcut suits them.
RL_NOINLINE Tensor try_choosing(const PointwiseOp& op, Impl condition, Operand input,
                                Operand other) {
  const Operand like = input.is_tensor() ? input : other;
  if (!like.is_tensor()) return {};
  DirectCall<3> call(op, like.impl());
  const bool suits = call.has_kernel() && call.admit(0, condition, true) && call.admit(1, input) &&
                     call.admit(2, other);
  return suits ? call.run() : Tensor();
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
  DirectCall<2> call(op, input.impl());
  if (RL_UNLIKELY(input.storage()->flags & (StorageImpl::kReadOnly | StorageImpl::kInference) ||
                  op.rules & PointwiseOp::kReturnsBool || !call.has_kernel() ||
                  !call.admit(0, input.impl()) || !call.admit(1, other) ||
                  !is_safe_to_write(input.impl(), other))) {
    return false;
  }
  bump_version(input);
  call.run(input.unchecked_bytes());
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
    DirectCall<3> call(op, input.impl());
    if (call.has_kernel() && call.admit(0, input.impl()) && call.admit(1, other) &&
        call.admit(2, third))
      return call.run();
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

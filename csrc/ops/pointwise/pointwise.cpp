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

// The shortcut: one kernel call over the shape and dtype of `like`, if the inputs suit that. A
// caller that knows an input to be a tensor or a number passes it as one, which skips the tests.
template <class... Inputs>
class DirectCall {
 public:
  RL_INLINE DirectCall(const PointwiseOp& op, Impl like, uint32_t conditions,
                       const Inputs&... inputs)
      : op_(op), like_(like), dtype_(like->dtype), conditions_(conditions) {
    int k = 0;
    suits_ = op.direct_types >> index_of(dtype_) & 1 && like->numel < 2 * kGrainSize &&
             (admit(k++, inputs) && ...);
  }

  RL_INLINE explicit operator bool() const { return RL_LIKELY(suits_); }

  RL_INLINE Tensor run() const {
    Tensor result = allocate_like_contiguous(like_, result_type());
    run_into(result.storage()->data);
    return result;
  }

  // False if the inputs, or `output` beside them, do not suit.
  RL_INLINE bool try_writing(Impl output, const Inputs&... inputs) const {
    if (RL_UNLIKELY(!suits_ || output->dtype != result_type() ||
                    (output != like_ && !(is_plain(output) && same_sizes(output, like_))) ||
                    !(is_safe_to_write(output, inputs) && ...))) {
      return false;
    }
    run_into(data_of(output));
    return true;
  }

 private:
  static constexpr int kSlots = (kSlotsFor<Inputs> + ...);

  RL_INLINE bool admit(int k, Impl input) {
    if (!is_plain(input) || input->dtype != (conditions_ >> k & 1 ? kBool : dtype_)) return false;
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

  RL_INLINE bool admit(int k, const Operand& input) {
    if (input.is_tensor()) return admit(k, Impl{input.impl()});
    return !(conditions_ >> k & 1) && admit(k, input.scalar());
  }

  RL_INLINE bool admit(int, InputList list) {
    for (int k = 0; k < list.count; ++k) {
      if (!admit(k, list.inputs[k])) return false;
    }
    return true;
  }

  RL_INLINE ScalarType result_type() const {
    return op_.rules & PointwiseOp::kReturnsBool ? kBool : dtype_;
  }

  RL_INLINE void run_into(char* output) const {
    op_.kernels[index_of(dtype_)](output, pointers_, repeated_, like_->numel);
  }

  RL_INLINE void store_real(void* slot, double value) const {
    if (dtype_ == kFloat) *static_cast<float*>(slot) = static_cast<float>(value);
    else *static_cast<double*>(slot) = value;
  }

  const PointwiseOp& op_;
  Impl like_;
  ScalarType dtype_;
  uint32_t conditions_, repeated_ = 0;
  bool suits_;
  const char* pointers_[kSlots];
  Complex<double> numbers_[kSlots];
};

RL_INLINE Tensor compute(const PointwiseOp& op, Operand input) {
  if (RL_LIKELY(input.is_tensor())) {
    if (const DirectCall call(op, input.impl(), 0, Impl{input.impl()}); call) return call.run();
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
  if (RL_LIKELY(input.is_tensor() && other.is_tensor())) {
    if (const DirectCall call(op, left->ndim ? left : right, 0, left, right); call)
      return call.run();
  } else if (input.is_tensor()) {
    if (const DirectCall call(op, left, 0, left, other.scalar()); call) return call.run();
  } else if (other.is_tensor()) {
    if (const DirectCall call(op, right, 0, input.scalar(), right); call) return call.run();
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
    const DirectCall call(op, like, op.conditions, list);
    if (call && !destination.tensor) return call.run();
    if (call && call.try_writing(destination.tensor->impl(), list)) return *destination.tensor;
  }
  return compute_pointwise_strided(op, inputs, destination);
}

// A condition and two values, as in `where`. Undefined unless the shortcut suits them.
RL_NOINLINE Tensor try_choosing(const PointwiseOp& op, Impl condition, Operand input,
                                Operand other) {
  const Operand like = input.is_tensor() ? input : other;
  if (!like.is_tensor()) return {};
  const DirectCall call(op, like.impl(), 1, condition, input, other);
  return call ? call.run() : Tensor();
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
      !DirectCall(op, own, 0, own, other).try_writing(own, own, other)) {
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
    if (const DirectCall call(op, first, 0, first, other, third); call) return call.run();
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

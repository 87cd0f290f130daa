// The entry points, and the shortcut for contiguous operands of one shape and dtype.
#include "ops/pointwise.h"

#include "autograd/record.h"
#include "core/dispatch.h"
#include "core/empty.h"
#include "core/parallel.h"

namespace rushlight {
namespace {

constexpr uint32_t kLayoutFlags = TensorImpl::kContiguous | TensorImpl::kMeta;

RL_INLINE bool is_plain(const TensorImpl* tensor) {
  return (tensor->flags & kLayoutFlags) == TensorImpl::kContiguous;
}

RL_INLINE char* data_of(const TensorImpl* tensor) {
  return tensor->storage->data + tensor->byte_offset;
}

RL_INLINE bool same_sizes(const TensorImpl* a, const TensorImpl* b) {
  if (a->ndim != b->ndim) return false;
  if (a->ndim <= 1) return a->numel == b->numel;
  return IntArrayRef(a->shape, a->ndim) == IntArrayRef(b->shape, b->ndim);
}

// The arguments of one kernel call. An arity of zero means that of the operation.
template <int kArity>
struct DirectCall {
  static constexpr int kSlots = kArity ? kArity : kMaxPointwiseInputs;

  const TensorImpl* like = nullptr;
  const char* pointers[kSlots];
  uint32_t repeated = 0;
  Complex<double> numbers[kSlots];

  RL_INLINE bool prepare(const PointwiseOp& op, const Operand* inputs) {
    const int arity = kArity ? kArity : op.arity;
    const uint32_t conditions = kArity ? 0 : op.conditions;
#pragma GCC unroll 2
    for (int k = 0; k < arity; ++k) {
      if (!inputs[k].is_tensor() || conditions >> k & 1) continue;
      if (!like || like->ndim == 0) like = inputs[k].impl();
    }
    if (!like || !(op.direct_types >> index_of(like->dtype) & 1) || like->numel >= 2 * kGrainSize)
      return false;
#pragma GCC unroll 2
    for (int k = 0; k < arity; ++k) {
      if (!inputs[k].is_tensor()) {
        if (!store_number(inputs[k].scalar(), k)) return false;
        continue;
      }
      const TensorImpl* input = inputs[k].impl();
      if (!is_plain(input) || input->dtype != (conditions >> k & 1 ? kBool : like->dtype))
        return false;
      if (input->ndim == 0) repeated |= 1u << k;
      else if (input != like && !same_sizes(input, like)) return false;
      pointers[k] = data_of(input);
    }
    return true;
  }

  RL_INLINE bool store_number(Scalar number, int k) {
    if (number.category() > category(like->dtype)) return false;
    if (like->dtype == kFloat) *reinterpret_cast<float*>(numbers + k) = number.cast<float>();
    else if (like->dtype == kDouble) numbers[k].re = number.cast<double>();
    else number.store(numbers + k, like->dtype);
    pointers[k] = reinterpret_cast<const char*>(numbers + k);
    repeated |= 1u << k;
    return true;
  }

  RL_INLINE ScalarType result_type(const PointwiseOp& op) const {
    return op.rules & PointwiseOp::kReturnsBool ? kBool : like->dtype;
  }

  // Whether `output` has the result's shape and dtype, and is either an input or apart from it.
  RL_INLINE bool can_write_to(const PointwiseOp& op, const Operand* inputs,
                              const TensorImpl* output) const {
    if (output->dtype != result_type(op)) return false;
    if (output != like && !(is_plain(output) && same_sizes(output, like))) return false;
#pragma GCC unroll 2
    for (int k = 0; k < (kArity ? kArity : op.arity); ++k) {
      if (!inputs[k].is_tensor() || inputs[k].impl() == output) continue;
      const TensorImpl* input = inputs[k].impl();
      const StorageImpl *read = input->storage.get(), *written = output->storage.get();
      if (read != written && !((read->flags | written->flags) & StorageImpl::kForeign)) continue;
      if (pointers[k] < data_of(output) + output->numel * element_size(output->dtype) &&
          data_of(output) < pointers[k] + input->numel * element_size(input->dtype)) {
        return false;
      }
    }
    return true;
  }

  RL_INLINE void run(const PointwiseOp& op, const TensorImpl* output) const {
    op.kernels[index_of(like->dtype)](data_of(output), pointers, repeated, like->numel);
  }
};

template <int kArity>
RL_INLINE Tensor compute(const PointwiseOp& op, const Operand* inputs) {
  DirectCall<kArity> call;
  if (RL_UNLIKELY(!call.prepare(op, inputs))) return compute_pointwise_strided(op, inputs, {});
  Tensor result = allocate_like_contiguous(call.like, call.result_type(op));
  call.run(op, result.impl());
  return result;
}

template <int kArity>
RL_INLINE void compute_into(const PointwiseOp& op, const Operand* inputs, Destination destination) {
  DirectCall<kArity> call;
  const TensorImpl* output = destination.tensor->impl();
  if (RL_LIKELY(call.prepare(op, inputs) && call.can_write_to(op, inputs, output)))
    call.run(op, output);
  else compute_pointwise_strided(op, inputs, destination);
}

}  // namespace

void install_kernels(ArrayRef<PointwiseOp*> ops, const PointwiseKernels* baseline,
                     const PointwiseKernels* chosen) {
  for (int64_t row = 0; row < ops.size(); ++row) {
    PointwiseOp& op = *ops[row];
    for (size_t column = 0; column < sizeof kKernelTypes; ++column) {
      const ScalarType type = kKernelTypes[column];
      const PointwiseKernel kernel =
          chosen[row][column] ? chosen[row][column] : baseline[row][column];
      op.kernels[index_of(type)] = kernel;
      if (kernel && !(op.rules & PointwiseOp::kReturnsReal && is_complex(type)))
        op.direct_types |= type_set(type);
    }
  }
}

Tensor compute_pointwise(const PointwiseOp& op, const Operand* inputs, Destination destination) {
  if (destination.tensor) {
    compute_into<0>(op, inputs, destination);
    return *destination.tensor;
  }
  return op.arity == 2 && !op.conditions ? compute<2>(op, inputs) : compute<0>(op, inputs);
}

Tensor pointwise(const PointwiseOp& op, Operand input) {
  if (should_record(input) && op.derivatives) return record_pointwise(op, &input, {});
  return compute<1>(op, &input);
}

Tensor pointwise(const PointwiseOp& op, Operand input, Operand other) {
  const Operand inputs[] = {input, other};
  if (should_record(input, other) && op.derivatives) return record_pointwise(op, inputs, {});
  return compute<2>(op, inputs);
}

void pointwise_in_place(const PointwiseOp& op, const Tensor& input, Operand other) {
  const Operand inputs[] = {input, other};
  if (should_record(input, other)) {
    pointwise(op, inputs, Destination::over(input));
    return;
  }
  check_writable(input, op.name);
  compute_into<2>(op, inputs, Destination::over(input));
  bump_version(input);
}

Tensor pointwise(const PointwiseOp& op, const Operand* inputs, Destination destination) {
  bool requires_grad = false;
  for (int k = 0; k < op.arity; ++k) requires_grad |= any_requires_grad(inputs[k]);
  requires_grad &= op.derivatives != nullptr;
  if (destination.tensor && !destination.in_place)
    check_out(*destination.tensor, requires_grad, op.name);
  if (requires_grad && is_grad_enabled()) return record_pointwise(op, inputs, destination);
  if (!destination.tensor) return compute_pointwise(op, inputs);
  return overwrite(*destination.tensor, op.name, [&] { compute_into<0>(op, inputs, destination); });
}

}  // namespace rushlight

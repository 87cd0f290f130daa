#include "core/tensor.h"

#include "core/geometry.h"

namespace rushlight {

void fail_dim_out_of_range(int64_t dim, int64_t ndim) {
  RL_CHECK_INDEX(ndim > 0, "Dimension specified as ", dim, " but tensor has no dimensions");
  RL_FAIL(Index, "Dimension out of range (expected to be in range of [", -ndim, ", ", ndim - 1,
          "], but got ", dim, ")");
}

void fail_mixed_devices(const char* operation) {
  RL_FAIL(Runtime, operation,
          ": Expected all tensors to be on the same device, but found meta and cpu");
}

void Tensor::fail_no_data() {
  RL_FAIL(NotImplemented, "a meta tensor has no data to read or write");
}

void Tensor::fail_other_dtype(ScalarType wanted) const {
  RL_FAIL(Runtime, "expected a tensor of dtype ", wanted, " but found ", dtype());
}

bool Tensor::is_contiguous(MemoryFormat format) const {
  if (format == MemoryFormat::Contiguous || format == MemoryFormat::Preserve)
    return is_contiguous();
  return dim() == rank_of(format) && is_channels_last(sizes(), strides());
}

bool Tensor::is_non_overlapping_and_dense() const {
  return is_contiguous() || is_dense(sizes(), strides());
}

const Tensor& Tensor::set_requires_grad(bool wanted) const {
  if (impl_->grad_fn) {
    RL_CHECK(wanted,
             "you can only change requires_grad flags of leaf variables; use detach() to "
             "take a computed tensor out of its graph");
  } else if (wanted) {
    RL_CHECK(is_differentiable(dtype()),
             "only Tensors of floating point and complex dtype can require gradients, not ",
             dtype());
    RL_CHECK(!is_inference() || is_inference_mode_enabled(),
             "Setting requires_grad=True on inference tensor outside InferenceMode is not allowed");
    impl_->flags |= TensorImpl::kRequiresGrad;
  } else {
    impl_->flags &= ~TensorImpl::kRequiresGrad;
  }
  return *this;
}

}  // namespace rushlight

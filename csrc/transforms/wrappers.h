// A wrapper is a tensor with a logical shape, no data, and a payload that a handler understands.
// It has meta's null storage, so a path that misses it raises.
#pragma once

#include "core/empty.h"

namespace rushlight {

// Makes a tensor over meta storage a wrapper.
RL_INLINE void set_payload(const Tensor& wrapper, Object payload, bool is_on_meta) {
  TensorImpl* impl = wrapper.impl();
  const Object old = Object::steal(wrapper.has(TensorImpl::kWrapper) ? impl->payload : nullptr);
  impl->payload = payload.release();
  impl->flags &= ~(TensorImpl::kHasEarlierWrites | TensorImpl::kWrapsMeta);
  impl->flags |= TensorImpl::kWrapper | TensorImpl::kMeta;
  if (is_on_meta) impl->flags |= TensorImpl::kWrapsMeta;
  impl->track();
}

// The device as the program sees it.
RL_INLINE bool is_logically_meta(const Tensor& tensor) {
  return tensor.has(tensor.has(TensorImpl::kWrapper) ? TensorImpl::kWrapsMeta : TensorImpl::kMeta);
}

// What autograd follows: for a wrapper whose payload is a tensor, the tensor inside them all.
RL_INLINE const Tensor& innermost(const Tensor& tensor) {
  const Tensor* inner = &tensor;
  while (RL_UNLIKELY(inner->has(TensorImpl::kWrapper)) && is_tensor(inner->impl()->payload))
    inner = &Tensor::in(inner->impl()->payload);
  return *inner;
}

inline bool shares_storage(const Tensor& first, const Tensor& second) {
  return innermost(first).storage().get() == innermost(second).storage().get();
}

}  // namespace rushlight

// One level of `vmap`. Its wrappers show one sample, and hold the batch with that dimension first.
// The rules for kinds are here; `_dispatch/batching` has the rest.
#pragma once

#include "transforms/gate.h"
#include "transforms/wrappers.h"

namespace rushlight {

struct BatchLevel {
  Handler handler;
  // Every wrapper of the level has it and keeps it alive, so no later level can be taken for it.
  Storage identity;
  int64_t size;
  // A tensor whose node is no older than this is spread over the batch where it meets a sample.
  unsigned long long spreads_since;

  bool holds(const Tensor& tensor) const {
    return tensor.storage().get() == identity.get() && tensor.has(TensorImpl::kWrapper);
  }
  Tensor wrap(const Tensor& batch) const;
  // Makes a wrapper show another batch, after its shape was changed in place.
  void rewrap(const Tensor& wrapper, const Tensor& batch) const;
  // The batch in a wrapper, or any other tensor once for each sample.
  Tensor batch_of(const Tensor& tensor) const;
  // Wraps a tensor, or each in a tuple.
  Object wrap_result(Object result) const;
};

PyObject* handle_batch(Handler& self, const Overload& overload, const Arguments& arguments);

}  // namespace rushlight

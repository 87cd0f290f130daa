// A call looks for conjugate and negated operands before it has read all of its arguments, and
// reading one can run Python code, such as an __index__, that turns an operand into one.
#pragma once

#include "core/empty.h"

namespace rushlight::python {

namespace detail {
inline uint64_t tensors_made_lazy = 0;
}

// `point_at`, for a source that Python chose.
inline void repoint(const Tensor& tensor, const Tensor& source) {
  if (source.impl()->flags & ~tensor.impl()->flags & TensorImpl::kLazyBits)
    ++detail::tensors_made_lazy;
  point_at(tensor, source);
}

// Make one before reading an argument that may run Python code, and call check() after.
class LazyViewWatch {
 public:
  void check() const {
    RL_CHECK(count_ == detail::tensors_made_lazy,
             "a tensor was made a conjugate or negated view while the arguments of a call were "
             "being read");
  }

 private:
  uint64_t count_ = detail::tensors_made_lazy;
};

}  // namespace rushlight::python

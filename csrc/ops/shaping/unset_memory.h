// With deterministic algorithms, elements that nothing has set get a value that stands out: NaN,
// or the largest that the dtype holds.
#pragma once

#include "core/tensor.h"

namespace rushlight {

// While this is false, the two functions below need not be called.
extern bool may_fill_unset_memory;

RL_COLD void fill_as_unset(const Tensor& tensor);
// The same for the storage of `tensor`, from this byte on.
RL_COLD void fill_unset_storage(const Tensor& tensor, int64_t first_byte);

}  // namespace rushlight

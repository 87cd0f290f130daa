// The `@` operator.
#include "python/tensor_type.h"

namespace rushlight::python {

void add_matmul_slot(Slots&) {}

}  // namespace rushlight::python

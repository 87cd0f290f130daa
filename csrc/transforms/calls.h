// Calls that a handler in C++ makes of its own accord. They go to the handlers beneath it.
#pragma once

#include "transforms/gate.h"

namespace rushlight {

// The result of a call that a handler passes on, which must be a tensor.
Tensor pass_on_for_tensor(const Handler& self, const Overload& overload,
                          EditedArguments& arguments);

namespace beneath {

Tensor pointwise(const Handler& self, const PointwiseOp& op, const Operand* inputs);
Tensor add(const Handler& self, const Tensor& input, const Tensor& other);
Tensor expand(const Handler& self, const Tensor& input, IntArrayRef sizes);
Tensor unsqueeze(const Handler& self, const Tensor& input, int64_t dim);
Tensor to(const Handler& self, const Tensor& input, ScalarType dtype);
Tensor view_of(const Handler& self, const Tensor& input);
Tensor zeros_like(const Handler& self, const Tensor& input);

}  // namespace beneath

// The tensors of a result that is one, or a tuple of them. They are borrowed.
SmallVector<PyObject*, 4> parts_of(PyObject* result);

}  // namespace rushlight

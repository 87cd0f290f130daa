// The Python type of tensors, and the parts that other files contribute to it.
#pragma once

#include "core/tensor.h"

namespace rushlight::python {

void add_tensor_type(PyObject* module);

// Sets or clears kOverridesFunctions and kDispatchesInPython to suit the tensor's class.
void update_override_flag(const Tensor& tensor);

using Slots = SmallVector<PyType_Slot, 64>;

void add_operator_slots(Slots& slots);
void add_conversion_slots(Slots& slots);
void add_indexing_slots(Slots& slots);
PyGetSetDef* tensor_properties();

}  // namespace rushlight::python

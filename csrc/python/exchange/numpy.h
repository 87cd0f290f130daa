// Recognising NumPy's objects. NumPy is not imported until one of them is seen.
#pragma once

#include "core/tensor.h"
#include "python/exchange/numpy_api.h"

namespace rushlight::python {

// Null unless the object is an ndarray.
const numpy::Array* as_array(PyObject* object);
// Whether a tensor can show the array's memory as it is.
bool is_viewable(const numpy::Array& array);
// Raises unless the array is viewable.
Tensor view_of_array(const numpy::Array& array);
// Undefined unless the object is a NumPy scalar of a dtype that tensors have.
ScalarType dtype_of_numpy_scalar(PyObject* object);

}  // namespace rushlight::python

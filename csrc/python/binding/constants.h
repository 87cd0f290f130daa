// The Python objects that stand for dtypes, devices, layouts and memory formats. Their classes
// are written in Python, over a native base that holds the enumerator.
#pragma once

#include "core/tensor.h"

namespace rushlight::python {

enum class ConstantKind : uint8_t { Dtype, Device, Layout, MemoryFormat };

// False for an object of another kind. Raises for a device or layout that Rushlight lacks.
bool read_constant(PyObject* object, ConstantKind kind, int64_t& code);

// Borrowed references.
PyObject* constant_object(ConstantKind kind, int code);
inline PyObject* dtype_object(ScalarType dtype) {
  return constant_object(ConstantKind::Dtype, index_of(dtype));
}
inline PyObject* device_object(Device device) {
  return constant_object(ConstantKind::Device, static_cast<int>(device));
}

// `rushlight.Generator`, whose instances are GeneratorImpls.
extern PyTypeObject* generator_type;

}  // namespace rushlight::python

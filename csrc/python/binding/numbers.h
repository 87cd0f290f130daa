// Python and NumPy numbers, to and from C++.
#pragma once

#include "core/tensor.h"

namespace rushlight::python {

// Reads an exact int of one digit, which nearly every size and index is, without a call.
RL_INLINE bool read_small_int(PyObject* object, int64_t& value) {
  if (!PyLong_CheckExact(object)) return false;
  auto* number = reinterpret_cast<PyLongObject*>(object);
#if PY_VERSION_HEX >= 0x030C0000
  if (!PyUnstable_Long_IsCompact(number)) return false;
  value = PyUnstable_Long_CompactValue(number);
#else
  const Py_ssize_t digits = Py_SIZE(object);
  if (digits < -1 || digits > 1) return false;
  value = digits == 0 ? 0 : digits * static_cast<int64_t>(number->ob_digit[0]);
#endif
  return true;
}

namespace detail {
bool read_other_integer(PyObject* object, int64_t& value);
bool read_other_number(PyObject* object, Scalar& value);
}  // namespace detail

// These return false for an object of another kind, and raise OverflowError past 64 bits.

// An int, an integer tensor of one element, or anything with __index__, but not a bool.
RL_INLINE bool read_integer(PyObject* object, int64_t& value) {
  return RL_LIKELY(read_small_int(object, value)) || detail::read_other_integer(object, value);
}

// A Python or NumPy bool, int, float or complex, but not a tensor or an array.
RL_INLINE bool read_number(PyObject* object, Scalar& value) {
  if (PyFloat_CheckExact(object)) {
    value = PyFloat_AS_DOUBLE(object);
    return true;
  }
  if (int64_t integer; read_small_int(object, integer)) {
    value = integer;
    return true;
  }
  return detail::read_other_number(object, value);
}

// Whether the type or a base has this C-level name. It finds NumPy's types without importing it.
bool inherits_from(PyObject* object, std::string_view type_name);

// The only element of a tensor, with its conjugate and negative bits applied.
Scalar only_element(const Tensor& tensor);
// The same for an argument that stands for a number, which handlers must see being read.
Scalar element_through_gate(const Tensor& tensor);

// A new reference, or null with an error set.
PyObject* number_object(Scalar value);

}  // namespace rushlight::python

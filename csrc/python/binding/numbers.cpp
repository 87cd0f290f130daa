#include "python/binding/numbers.h"

#include "generated/ops/copies.h"
#include "python/binding/lazy_views.h"
#include "transforms/gate.h"

namespace rushlight::python {
namespace {

Scalar wide_integer(PyObject* object) {
  const Object number = Object::checked(PyNumber_Index(object));
  int overflow;
  const long long value = PyLong_AsLongLongAndOverflow(number.get(), &overflow);
  if (overflow == 0) return value;
  const unsigned long long large = PyLong_AsUnsignedLongLong(number.get());
  if (PyErr_Occurred()) {
    PyErr_Clear();
    RL_FAIL(Overflow, "int too big to convert: it does not fit in 64 bits");
  }
  return large;
}

}  // namespace

bool inherits_from(PyObject* object, std::string_view type_name) {
  PyObject* order = Py_TYPE(object)->tp_mro;
  for (Py_ssize_t i = 0; order && i < PyTuple_GET_SIZE(order); ++i) {
    if (reinterpret_cast<PyTypeObject*>(PyTuple_GET_ITEM(order, i))->tp_name == type_name)
      return true;
  }
  return false;
}

bool detail::read_other_integer(PyObject* object, int64_t& value) {
  if (is_tensor(object)) {
    const Tensor& tensor = Tensor::in(object);
    if (tensor.numel() != 1 || category(tensor.dtype()) != Category::Integer) return false;
    value = element_through_gate(tensor).toLong();
    return true;
  }
  if (PyBool_Check(object) || !PyIndex_Check(object)) return false;
  const LazyViewWatch watch;
  // Every array has __index__, though only an integer one without dimensions answers.
  const Object index = Object::steal(PyNumber_Index(object));
  if (!index) {
    if (!PyErr_ExceptionMatches(PyExc_TypeError)) fail_with_python_error();
    PyErr_Clear();
    return false;
  }
  watch.check();
  const Scalar number = wide_integer(index.get());
  RL_CHECK_AS(Overflow, number.type() == kLong, "int too big to convert: ", number,
              " does not fit in int64");
  value = number.toLong();
  return true;
}

bool detail::read_other_number(PyObject* object, Scalar& value) {
  const LazyViewWatch watch;
  if (PyBool_Check(object)) {
    value = object == Py_True;
  } else if (PyLong_Check(object)) {
    value = wide_integer(object);
  } else if (!PyNumber_Check(object) || is_tensor(object)) {
    return false;
  } else if (PyFloat_Check(object) || inherits_from(object, "numpy.floating")) {
    value = PyFloat_AsDouble(object);
  } else if (PyComplex_Check(object) || inherits_from(object, "numpy.complexfloating")) {
    const Py_complex parts = PyComplex_AsCComplex(object);
    value = Complex<double>(parts.real, parts.imag);
  } else if (inherits_from(object, "numpy.integer")) {
    value = wide_integer(object);
  } else if (inherits_from(object, "numpy.bool")) {
    value = PyObject_IsTrue(object) == 1;
  } else {
    return false;
  }
  if (PyErr_Occurred()) fail_with_python_error();
  watch.check();
  return true;
}

Scalar only_element(const Tensor& tensor) {
  RL_CHECK(tensor.numel() == 1, "a Tensor with ", tensor.numel(),
           " elements cannot be converted to Scalar");
  if (RL_UNLIKELY(tensor.has(TensorImpl::kLazyBits))) return only_element(clone(tensor));
  RL_CHECK(!tensor.is_meta(), "Tensor.item() cannot be called on meta tensors, which have no data");
  return Scalar::load(tensor.bytes(), tensor.dtype());
}

Scalar element_through_gate(const Tensor& tensor) {
  if (RL_LIKELY(is_ordinary(tensor))) return only_element(tensor);
  static const Overload& item = find_overload("item");
  const LazyViewWatch watch;
  EditedArguments arguments;
  arguments.set(0, tensor);
  const Object number =
      Object::steal(pass_through_gate(this_threads_handlers(), item, arguments.finish(item)));
  watch.check();
  Scalar value;
  RL_CHECK_TYPE(read_number(number.get(), value), "item() gave a ", Py_TYPE(number.get())->tp_name);
  return value;
}

PyObject* number_object(Scalar value) {
  if (value.isFloatingPoint()) return PyFloat_FromDouble(value.toDouble());
  if (value.isBoolean()) return PyBool_FromLong(value.toBool());
  if (value.isComplex())
    return PyComplex_FromDoubles(value.toComplexDouble().re, value.toComplexDouble().im);
  return value.type() == kLong ? PyLong_FromLongLong(value.toLong())
                               : PyLong_FromUnsignedLongLong(value.cast<uint64_t>());
}

}  // namespace rushlight::python

// C++ results as new Python references. These throw rather than return null.
#pragma once

#include "python/binding/constants.h"
#include "python/binding/numbers.h"

namespace rushlight::python {

RL_INLINE PyObject* wrap(Tensor tensor) {
  return tensor.defined() ? tensor.release() : none().release();
}
inline PyObject* wrap(Object object) { return object.release(); }
inline PyObject* wrap(bool value) { return Py_NewRef(value ? Py_True : Py_False); }
inline PyObject* wrap(int64_t value) {
  return Object::checked(PyLong_FromLongLong(value)).release();
}
inline PyObject* wrap(Scalar value) { return Object::checked(number_object(value)).release(); }
inline PyObject* wrap(double value) { return wrap(Scalar(value)); }
inline PyObject* wrap(ScalarType dtype) { return Py_NewRef(dtype_object(dtype)); }

// `rushlight.return_types.<name>`, made on first use.
class NamedTupleType {
 public:
  // `fields` are separated by spaces.
  constexpr NamedTupleType(const char* name, const char* fields) : name_(name), fields_(fields) {}
  PyTypeObject* get();

 private:
  const char* name_;
  const char* fields_;
  PyTypeObject* type_ = nullptr;
};

// A tuple, of `type` if there is one. Undefined tensors become None.
PyObject* wrap(TensorList tensors, NamedTupleType* type = nullptr);
inline PyObject* wrap(const TensorVector& tensors) { return wrap(TensorList(tensors)); }
template <class... Tensors>
PyObject* wrap(std::tuple<Tensors...> tensors, NamedTupleType* type = nullptr) {
  return std::apply([&](Tensors&... each) { return wrap(TensorList({std::move(each)...}), type); },
                    tensors);
}

// A tuple of ints, of `type` if there is one.
Object int_tuple(IntArrayRef values, PyTypeObject* type = nullptr);
// A `rushlight.Size`.
Object size_object(IntArrayRef sizes);

}  // namespace rushlight::python

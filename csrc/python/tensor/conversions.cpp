// Tensors as Python numbers and lists.
#include "generated/ops/conversions.h"

#include "generated/ops/views.h"
#include "python/binding/operation.h"
#include "python/tensor/tensor_type.h"

namespace rushlight {
namespace {

using python::only_element;
using python::wrap;

template <class T, class Make>
void fill_list(PyObject* list, const char* first, int64_t step, Make make) {
  PyObject** items = PySequence_Fast_ITEMS(list);
  for (int64_t i = 0, size = PyList_GET_SIZE(list); i < size; ++i)
    items[i] = Object::checked(make(*reinterpret_cast<const T*>(first + i * step))).release();
}

// A row of one of the commonest dtypes, without a Scalar for each element.
bool fill_row(PyObject* list, const Tensor& tensor, int64_t byte_offset, int64_t step) {
  if (PyList_GET_SIZE(list) == 0) return true;
  const char* first = tensor.bytes() + byte_offset;
  switch (tensor.dtype()) {
    case kFloat: return fill_list<float>(list, first, step, PyFloat_FromDouble), true;
    case kDouble: return fill_list<double>(list, first, step, PyFloat_FromDouble), true;
    case kLong: return fill_list<int64_t>(list, first, step, PyLong_FromLongLong), true;
    default: return false;
  }
}

Object nested_list(const Tensor& tensor, int64_t dim, int64_t byte_offset) {
  if (dim == tensor.dim())
    return Object::steal(wrap(Scalar::load(tensor.bytes() + byte_offset, tensor.dtype())));
  const int64_t size = tensor.sizes()[dim], step = tensor.strides()[dim] * tensor.element_size();
  Object list = Object::checked(PyList_New(size));
  if (dim + 1 == tensor.dim() && fill_row(list.get(), tensor, byte_offset, step)) return list;
  for (int64_t i = 0; i < size; ++i) {
    PyList_SET_ITEM(list.get(), i, nested_list(tensor, dim + 1, byte_offset + i * step).release());
  }
  return list;
}

Scalar convertible_element(const Tensor& tensor) {
  RL_CHECK_VALUE(tensor.numel() == 1,
                 "only one element tensors can be converted to Python scalars, not one of shape ",
                 tensor.sizes());
  return only_element(tensor);
}

python::DeclaredFunction declared_float("__float__"), declared_int("__int__"),
    declared_index("__index__"), declared_bool("__bool__");

template <auto kConvert, python::DeclaredFunction& kDeclared>
PyObject* convert_slot(PyObject* self) {
  return guarded([&] {
    const Tensor& tensor = Tensor::in(self);
    return RL_LIKELY(is_ordinary(tensor)) ? wrap(kConvert(tensor)) : kDeclared({self}).release();
  });
}

int bool_slot(PyObject* self) {
  return guarded([&]() -> int {
    const Tensor& tensor = Tensor::in(self);
    if (RL_LIKELY(is_ordinary(tensor))) return is_nonzero(tensor);
    return PyObject_IsTrue(declared_bool({self}).get());
  });
}

}  // namespace

double as_float(const Tensor& input) { return convertible_element(input).toDouble(); }

Object as_int(const Tensor& input) {
  if (input.dtype() == kLong && input.numel() == 1 &&
      !input.has(TensorImpl::kNegative | TensorImpl::kMeta))
    return Object::steal(wrap(*input.data_ptr<int64_t>()));
  const Scalar value = convertible_element(input);
  if (!value.isIntegral(true)) return Object::checked(PyLong_FromDouble(value.toDouble()));
  return Object::steal(wrap(value.isBoolean() ? Scalar(value.toLong()) : value));
}

Object as_index(const Tensor& input) {
  RL_CHECK_TYPE(input.numel() == 1 && is_integral(input.dtype()),
                "only integer tensors of a single element can be converted to an index");
  return as_int(input);
}

Scalar item(const Tensor& input) { return only_element(input); }

bool is_nonzero(const Tensor& input) {
  RL_CHECK(input.numel() == 1, "Boolean value of Tensor with ",
           input.numel() == 0 ? "no values" : "more than one value", " is ambiguous");
  return only_element(input).toBool();
}

Object tolist(const Tensor& input) {
  // Making lists can run finalisers, which must not be able to reshape what is being read.
  return nested_list(detach(input), 0, 0);
}

void python::add_conversion_slots(Slots& slots) {
  slots.append({{Py_nb_float, slot(convert_slot<as_float, declared_float>)},
                {Py_nb_int, slot(convert_slot<as_int, declared_int>)},
                {Py_nb_index, slot(convert_slot<as_index, declared_index>)},
                {Py_nb_bool, slot(bool_slot)}});
}

}  // namespace rushlight

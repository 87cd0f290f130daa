#include "python/tensor/subscript.h"

#include "core/callback.h"
#include "core/empty.h"
#include "generated/ops/copies.h"
#include "generated/ops/factories.h"
#include "ops/indexing/lookup.h"
#include "python/binding/lazy_views.h"

namespace rushlight::python {
namespace {

// A short list that holds slices, sequences or the like stands for the tuple of its items.
bool stands_for_tuple(PyObject* key) {
  constexpr Py_ssize_t kLongest = 31;
  if (!PyList_Check(key) || PyList_GET_SIZE(key) > kLongest) return false;
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(key); ++i) {
    PyObject* item = PyList_GET_ITEM(key, i);
    if (item == Py_None || item == Py_Ellipsis || PySlice_Check(item) || PySequence_Check(item))
      return true;
  }
  return false;
}

// Undefined unless every item is a small int.
Tensor list_of_integers(PyObject* list) {
  Tensor index = allocate({PyList_GET_SIZE(list)}, kLong);
  int64_t* values = index.data_ptr<int64_t>();
  for (int64_t i = 0; i < index.numel(); ++i) {
    if (!read_small_int(PyList_GET_ITEM(list, i), values[i])) return {};
  }
  return index;
}

Tensor sequence_as_index(PyObject* sequence) {
  if (PyList_CheckExact(sequence)) {
    if (Tensor index = list_of_integers(sequence); index.defined()) return index;
  }
  static Callback make_tensor("tensor");
  const SuspendOptionsGuards suspended;
  const Object made = call(make_tensor.get(), sequence);
  RL_CHECK_TYPE(is_tensor(made.get()), "tensor() did not return a tensor");
  const Tensor& index = Tensor::in(made);
  return is_mask(index.dtype()) ? index : to_long(index);
}

}  // namespace

RL_INLINE void Subscript::add_integer(int64_t index) {
  items_.emplace_back(Item::kInteger, index);
  ++consumed_;
  ++dropped_;
}

RL_INLINE void Subscript::read_slice(PyObject* object) {
  Item item;
  if (RL_UNLIKELY(!read_plain_slice(object, item))) {
    Py_ssize_t start, stop, step;
    check_status(PySlice_Unpack(object, &start, &stop, &step));
    RL_CHECK_VALUE(step > 0, "slice step must be greater than zero, not ", step);
    item = {Item::kSlice, start, stop, step};
  }
  items_.push_back(item);
  ++consumed_;
}

RL_INLINE void Subscript::read(PyObject* object) {
  if (int64_t index; read_small_int(object, index)) add_integer(index);
  else if (PySlice_Check(object)) read_slice(object);
  else read_rarer(object);
}

Subscript::Subscript(PyObject* key) {
  const LazyViewWatch watch;
  Object tuple;
  if (RL_UNLIKELY(stands_for_tuple(key))) {
    tuple = Object::checked(PyList_AsTuple(key));
    key = tuple.get();
    warn({"a list of slices or sequences is read as a tuple of indices; write x[tuple(items)]"});
  }
  if (PyTuple_Check(key)) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(key); ++i) read(PyTuple_GET_ITEM(key, i));
  } else {
    read(key);
  }
  watch.check();
}

void Subscript::read_rarer(PyObject* object) {
  if (object == Py_None) {
    items_.emplace_back(Item::kNewAxis);
    ++added_;
  } else if (object == Py_Ellipsis) {
    items_.emplace_back(Item::kEllipsis);
  } else if (is_tensor(object)) {
    add_tensor(Tensor::borrow(object));
  } else if (PyList_Check(object) || PyTuple_Check(object) ||
             inherits_from(object, "numpy.ndarray")) {
    add_tensor(sequence_as_index(object));
  } else if (PyBool_Check(object) || inherits_from(object, "numpy.bool")) {
    add_flag(check_status(PyObject_IsTrue(object)));
  } else if (PyIndex_Check(object)) {
    const Py_ssize_t index = PyNumber_AsSsize_t(object, PyExc_IndexError);
    if (index == -1 && PyErr_Occurred()) fail_with_python_error();
    add_integer(index);
  } else {
    RL_CHECK_INDEX(PySequence_Check(object),
                   "only integers, slices (`:`), ellipsis (`...`), None and long or byte Variables "
                   "are valid indices (got ",
                   Py_TYPE(object)->tp_name, ")");
    add_tensor(sequence_as_index(object));
  }
}

void Subscript::add_flag(bool flag) {
  items_.emplace_back(Item::kFlag, tensors_.size());
  tensors_.push_back(zero_(allocate({int64_t{flag}}, kLong)));
  ++added_;
}

void Subscript::add_tensor(Tensor index) {
  const bool masks = is_mask(index.dtype());
  if (index.dim() == 0 && is_integral(index.dtype()) && !index.is_meta()) {
    const Scalar value = only_element(index);
    return masks ? add_flag(value.toBool()) : add_integer(value.toLong());
  }
  if (index.dtype() == kByte) warn_of_byte_mask();
  const int64_t covered = masks && index.dim() > 0 ? index.dim() : 1;
  items_.emplace_back(Item::kTensor, tensors_.size(), covered);
  tensors_.push_back(std::move(index));
  consumed_ += covered;
}

}  // namespace rushlight::python

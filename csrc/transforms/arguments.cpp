#include "transforms/arguments.h"

#include <algorithm>
#include <cstring>

namespace rushlight {
namespace {

// Lists may hold themselves, or one another many times over. What reads them later says so.
class LeafSearch {
 public:
  explicit LeafSearch(function_ref<bool(PyObject*)> test) : test_(test) {}

  bool finds(PyObject* object, int depth) {
    if (PyFloat_CheckExact(object) || PyLong_CheckExact(object)) return false;
    if (PyTuple_Check(object) || PyList_Check(object)) {
      if (!may_enter(depth)) return false;
      for (Py_ssize_t i = 0; containers_left_ > 0 && i < PySequence_Fast_GET_SIZE(object); ++i) {
        if (finds(PySequence_Fast_GET_ITEM(object, i), depth + 1)) return true;
      }
      return false;
    }
    if (PyDict_Check(object)) {
      PyObject* value;
      for (Py_ssize_t at = 0; may_enter(depth) && PyDict_Next(object, &at, nullptr, &value);) {
        if (finds(value, depth + 1)) return true;
      }
      return false;
    }
    if (!PySlice_Check(object)) return test_(object);
    const auto* slice = reinterpret_cast<PySliceObject*>(object);
    return test_(slice->start) || test_(slice->stop) || test_(slice->step);
  }

 private:
  bool may_enter(int depth) {
    containers_left_ = depth > kMaxDims ? 0 : containers_left_ - 1;
    return containers_left_ > 0;
  }

  function_ref<bool(PyObject*)> test_;
  int64_t containers_left_ = int64_t{1} << 26;
};

}  // namespace

bool any_leaf(PyObject* object, function_ref<bool(PyObject*)> test) {
  return LeafSearch(test).finds(object, 0);
}

TensorOptions Arguments::given_options(int first) const {
  TensorOptions options;
  if (has(first)) options = options.dtype(dtype(first));
  if (has(first + 1)) options = options.device(device(first + 1));
  if (has(first + 2)) options = options.layout(layout(first + 2));
  if (has(first + 3)) options = options.requires_grad(boolean(first + 3));
  if (has(first + 4)) options = options.pinned_memory(boolean(first + 4));
  if (has(first + 5)) options = options.memory_format(memory_format(first + 5));
  return options;
}

EditedArguments::EditedArguments(const Arguments& original) {
  present_ = original.present_;
  for (uint32_t left = present_; left; left &= left - 1) {
    const int index = __builtin_ctz(left);
    std::memcpy(static_cast<void*>(&values_[index]), &original.values_[index], sizeof(Operand));
  }
}

void EditedArguments::set(int index, Operand operand) {
  if (operand.is_tensor()) owned_.push_back(Object::borrow(operand.tensor().object()));
  slot(index).operand = operand;
}

void EditedArguments::set_tensors(int index, TensorList tensors) {
  Object tuple = Object::checked(PyTuple_New(tensors.size()));
  for (int64_t i = 0; i < tensors.size(); ++i)
    PyTuple_SET_ITEM(tuple.get(), i, Py_NewRef(tensors[i].object()));
  slot(index).tensors = {reinterpret_cast<const Tensor*>(PySequence_Fast_ITEMS(tuple.get())),
                         tensors.size()};
  owned_.push_back(std::move(tuple));
}

void EditedArguments::set_ints(int index, IntArrayRef ints) {
  RL_CHECK(ints.size() <= kMostInts - ints_used_, "a tensor has at most ", kMaxDims,
           " dimensions, not ", ints.size());
  std::copy(ints.begin(), ints.end(), ints_ + ints_used_);
  slot(index).ints = {ints_ + ints_used_, ints.size()};
  ints_used_ += ints.size();
}

void EditedArguments::set_object(int index, Object object) {
  slot(index).object = object.get();
  owned_.push_back(std::move(object));
}

const Arguments& EditedArguments::finish(const Overload& overload) {
  uint32_t flags = 0;
  any_tensor(overload, [&](const Tensor& tensor) { return flags |= tensor.impl()->flags, false; });
  tensor_flags_ = flags;
  return *this;
}

}  // namespace rushlight

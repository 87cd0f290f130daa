// What stands between square brackets, read once and for all.
#pragma once

#include "python/binding/numbers.h"

namespace rushlight::python {

// Reading can run any Python code, so it never looks at the tensor that is being indexed.
class Subscript {
 public:
  struct Item {
    enum Kind : uint8_t { kInteger, kSlice, kNewAxis, kEllipsis, kFlag, kTensor } kind;
    // `start` also holds an integer, or the position in tensors() of a flag or a tensor. For a
    // tensor, `stop` is the number of dimensions that it covers.
    int64_t start = 0, stop = 0, step = 1;
  };

  explicit Subscript(PyObject* key);

  ArrayRef<Item> items() const { return items_; }
  // The index tensors and masks. A flag has one too, for the dimension that it adds.
  TensorList tensors() const { return tensors_; }
  // The dimensions that the items use up, those of them that go, and those that are new.
  int64_t consumed() const { return consumed_; }
  int64_t dropped() const { return dropped_; }
  int64_t added() const { return added_; }

 private:
  void read(PyObject* object);
  void read_slice(PyObject* object);
  void read_rarer(PyObject* object);
  void add_integer(int64_t index);
  void add_flag(bool flag);
  void add_tensor(Tensor index);

  SmallVector<Item, 6> items_;
  TensorVector tensors_;
  int64_t consumed_ = 0, dropped_ = 0, added_ = 0;
};

// Reads a slice of Nones and small ints with a positive step, and returns false for any other.
RL_INLINE bool read_plain_slice(PyObject* object, Subscript::Item& item) {
  const auto* slice = reinterpret_cast<PySliceObject*>(object);
  item = {Subscript::Item::kSlice, 0, INT64_MAX, 1};
  return (slice->start == Py_None || read_small_int(slice->start, item.start)) &&
         (slice->stop == Py_None || read_small_int(slice->stop, item.stop)) &&
         (slice->step == Py_None || (read_small_int(slice->step, item.step) && item.step > 0));
}

}  // namespace rushlight::python

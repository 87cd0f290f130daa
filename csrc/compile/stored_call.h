// A call of a primitive, kept with numbers in place of its tensors.
#pragma once

#include <memory>
#include <vector>

#include "transforms/gate.h"

namespace rushlight::compile {

// A tensor's number on a tape.
using ValueId = int32_t;
inline constexpr ValueId kNoValue = -1;

using Numbering = function_ref<ValueId(const Tensor&)>;

// Why a function cannot be replayed, or cannot be planned. It never reaches Python.
struct Refusal {
  std::string reason;
};

// Nested tuples, lists and slices of tensors and of constants.
struct Pattern {
  enum Kind : uint8_t { kConstant, kTensor, kTuple, kList, kSlice };

  Kind kind = kConstant;
  ValueId value = kNoValue;
  Object constant;
  std::vector<Pattern> items;

  // Refuses an object that could change, or that is too large.
  static Pattern of(PyObject* object, Numbering number);

  template <class Lookup>
  Object build(const Lookup& tensor_of) const;
  // Whether `object` has this form and these constants, and `accept(value, leaf)` for each tensor.
  template <class Accept>
  bool matches(PyObject* object, const Accept& accept) const;
};

// Numbers must have one type and the same bits.
bool are_same_constants(PyObject* first, PyObject* second);

class StoredCall {
 public:
  StoredCall() = default;
  StoredCall(const Overload& overload, const Arguments& arguments, Numbering number);

  const Declaration& declared() const { return *overload_.declared; }
  // `tensor_of(value)` gives a `const Tensor&`. Returns a new reference.
  template <class Lookup>
  PyObject* run(const Lookup& tensor_of) const;

 private:
  class Filled;

  struct Hole {
    uint8_t index;
    ValueId value;
  };
  struct Nest {
    uint8_t index;
    Pattern pattern;
  };
  struct Bytes {
    uint64_t words[2];
  };

  Overload overload_;
  uint32_t present_ = 0, flags_ = 0;
  SmallVector<Hole, 3> holes_;
  SmallVector<Bytes, 3> values_;
  std::vector<Nest> nests_;
  std::vector<Object> owned_;  // what `values_` points into
};

class StoredCall::Filled : public Arguments {
 public:
  RL_INLINE explicit Filled(const StoredCall& call) {
    present_ = call.present_;
    tensor_flags_ = call.flags_;
    const Bytes* stored = call.values_.data();
    for (int64_t i = 0; i < call.values_.size(); ++i)
      __builtin_memcpy(static_cast<void*>(&values_[i]), stored + i, sizeof(Bytes));
  }

  static Bytes bytes_of(const Arguments& arguments, int index) {
    Bytes bytes;
    __builtin_memcpy(&bytes, &(arguments.*&Filled::values_)[index], sizeof bytes);
    return bytes;
  }
  Value& operator[](int index) { return values_[index]; }
};

template <class Lookup>
RL_INLINE PyObject* StoredCall::run(const Lookup& tensor_of) const {
  Filled arguments(*this);
  for (const Hole& hole : holes_) arguments[hole.index].operand = tensor_of(hole.value);
  if (RL_LIKELY(nests_.empty())) {
    if (RL_LIKELY(overload_.invoke && !flags_)) return overload_.invoke(arguments);
    return run_beneath_handlers(overload_, arguments);
  }
  SmallVector<Object, 4> built;
  for (const Nest& nest : nests_) {
    built.push_back(nest.pattern.build(tensor_of));
    PyObject* object = built.back().get();
    if (overload_.parameters[nest.index].type != ArgumentType::Tensors) {
      arguments[nest.index].object = object;
      continue;
    }
    arguments[nest.index].tensors = {reinterpret_cast<const Tensor*>(PySequence_Fast_ITEMS(object)),
                                     PyTuple_GET_SIZE(object)};
  }
  return run_beneath_handlers(overload_, arguments);
}

template <class Lookup>
Object Pattern::build(const Lookup& tensor_of) const {
  if (kind == kConstant) return constant;
  if (kind == kTensor) return Object::borrow(tensor_of(value).object());
  const Py_ssize_t count = items.size();
  Object sequence = Object::checked(kind == kList ? PyList_New(count) : PyTuple_New(count));
  PyObject** places = PySequence_Fast_ITEMS(sequence.get());
  for (Py_ssize_t i = 0; i < count; ++i) places[i] = items[i].build(tensor_of).release();
  return kind == kSlice ? Object::checked(PySlice_New(places[0], places[1], places[2])) : sequence;
}

template <class Accept>
RL_INLINE bool Pattern::matches(PyObject* object, const Accept& accept) const {
  if (RL_LIKELY(kind == kTensor)) return accept(value, object);
  if (kind == kConstant)
    return object == constant.get() || are_same_constants(object, constant.get());
  const Py_ssize_t count = items.size();
  if (!(PyTuple_Check(object) || PyList_Check(object)) || Py_SIZE(object) != count) return false;
  // The results of primitives nest no deeper.
  for (Py_ssize_t i = 0; i < count; ++i) {
    PyObject* item = PySequence_Fast_GET_ITEM(object, i);
    const Pattern& part = items[i];
    if (!(part.kind == kTensor ? accept(part.value, item)
                               : part.constant && are_same_constants(item, part.constant.get()))) {
      return false;
    }
  }
  return true;
}

}  // namespace rushlight::compile

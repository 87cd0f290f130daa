// The `__torch_function__` protocol, which stands in front of the gate.
#pragma once

#include "python/binding/parser.h"
#include "transforms/gate.h"

namespace rushlight::python {

// Whether the class of `object` has a `__torch_function__` that is not the disabled one.
bool overrides_functions(PyObject* object);

// The arguments of a call that ask to take it over: one of each class, subclasses first.
class Overriders {
 public:
  Overriders(const HandlerStack& stack, const Call& call);
  explicit Overriders(const HandlerStack& stack) : stack_(stack) {}

  void add(PyObject* object, bool looks_inside);
  bool empty() const { return found_.empty(); }
  // Whether one of them, or a mode, is to be offered the call.
  bool any_takes_over() const { return !empty() || stack_.has_function_mode(); }
  // Offers it to the innermost mode and then to each argument, and raises if all decline.
  Object offer(PyObject* function, const Call& call) const;
  Object offer(PyObject* function, PyObject* positional, PyObject* named) const;

 private:
  const HandlerStack& stack_;
  SmallVector<Object, 4> found_;
};

// A call's arguments as Python has them, with the receiver first.
Object positional_tuple(const Call& call);
Object keyword_dict(const Call& call);

}  // namespace rushlight::python

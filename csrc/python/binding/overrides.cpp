#include "python/binding/overrides.h"

#include "core/callback.h"
#include "python/binding/registration.h"
#include "python/binding/results.h"

namespace rushlight::python {
namespace {

using Honours = HandlerStack::Honours;

Interned protocol("__torch_function__");
PyObject* disabled_protocol = nullptr;

Object call_protocol(PyObject* owner, PyObject* const* rest) {
  PyObject* values[] = {owner, rest[0], rest[1], rest[2], rest[3]};
  return Object::checked(PyObject_VectorcallMethod(protocol.get(), values, 5, nullptr));
}

// The mode is off while it runs.
Object call_innermost_mode(PyObject* const* arguments) {
  HandlerStack& stack = this_threads_handlers();
  struct Restore {
    HandlerStack& stack;
    ~Restore() {
      stack.visible_function_modes += stack.visible_function_modes < stack.function_modes.size();
    }
  } restore{stack};
  return call_protocol(Object::borrow(stack.function_modes[--stack.visible_function_modes]).get(),
                       arguments);
}

Overriders overriders_among(PyObject* values) {
  Overriders found(this_threads_handlers());
  const Object tuple = Object::checked(PySequence_Tuple(values));
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(tuple.get()); ++i)
    found.add(PyTuple_GET_ITEM(tuple.get(), i), false);
  return found;
}

PyObject* has_torch_function(PyObject*, PyObject* values) {
  return guarded([&] { return wrap(overriders_among(values).any_takes_over()); });
}

PyObject* has_torch_function_variadic(PyObject*, PyObject* const* values, Py_ssize_t count) {
  return guarded([&] {
    Overriders found(this_threads_handlers());
    for (Py_ssize_t i = 0; i < count; ++i) found.add(values[i], false);
    return wrap(found.any_takes_over());
  });
}

PyObject* offer_call(PyObject*, PyObject* arguments) {
  PyObject *function, *relevant, *positional, *named;
  if (!PyArg_ParseTuple(arguments, "OOO!O!", &function, &relevant, &PyTuple_Type, &positional,
                        &PyDict_Type, &named)) {
    return nullptr;
  }
  return guarded(
      [&] { return overriders_among(relevant).offer(function, positional, named).release(); });
}

PyObject* call_as_plain(PyObject*, PyObject* arguments, PyObject* keywords) {
  static const char* names[] = {"func", "types", "args", "kwargs", nullptr};
  PyObject *function, *types, *positional = nullptr, *named = Py_None;
  if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "OO|OO", const_cast<char**>(names),
                                   &function, &types, &positional, &named)) {
    return nullptr;
  }
  return guarded([&] {
    RL_CHECK_TYPE(named == Py_None || PyDict_Check(named), "kwargs must be a dict or None");
    const Object tuple =
        Object::checked(positional ? PySequence_Tuple(positional) : PyTuple_New(0));
    Honours& honours = this_threads_handlers().honours;
    const Honours previous = honours;
    if (previous == Honours::Everything) honours = Honours::ModesOnly;
    PyObject* result = PyObject_Call(function, tuple.get(), named == Py_None ? nullptr : named);
    honours = previous;
    return result;
  });
}

PyObject* exchange_honours(PyObject*, PyObject* level) {
  return guarded([&] {
    Honours& honours = this_threads_handlers().honours;
    const int64_t previous = static_cast<int64_t>(honours);
    if (int64_t wanted; level != Py_None) {
      RL_CHECK_VALUE(read_small_int(level, wanted) && wanted >= 0 && wanted <= 2,
                     "expected 0 to 2");
      honours = static_cast<Honours>(wanted);
    }
    return wrap(previous);
  });
}

PyObject* push_mode(PyObject*, PyObject* mode) {
  return guarded([&] {
    HandlerStack& stack = this_threads_handlers();
    stack.function_modes.insert(stack.visible_function_modes, mode);
    Py_INCREF(mode);
    ++stack.visible_function_modes;
    count_interceptors(1);
    return none().release();
  });
}

PyObject* pop_mode(PyObject*, PyObject*) {
  return guarded([&] {
    HandlerStack& stack = this_threads_handlers();
    RL_CHECK(stack.visible_function_modes > 0, "there is no TorchFunctionMode to leave");
    PyObject* mode = stack.function_modes[--stack.visible_function_modes];
    stack.function_modes.erase(stack.visible_function_modes);
    count_interceptors(-1);
    return mode;
  });
}

PyObject* list_modes(PyObject*, PyObject*) {
  return guarded([&] {
    const HandlerStack& stack = this_threads_handlers();
    Object modes = Object::checked(PyList_New(0));
    for (int64_t i = 0; i < stack.visible_function_modes; ++i)
      check_status(PyList_Append(modes.get(), stack.function_modes[i]));
    return modes.release();
  });
}

const Registration kRegistration([](PyObject* module) {
  static PyMethodDef functions[] = {
      {"_has_torch_function", has_torch_function, METH_O,
       "_has_torch_function(relevant_args, /)\n--\n\n"
       "Whether a mode, or one of these values, would take over a call."},
      {"_has_torch_function_variadic", as_method(has_torch_function_variadic), METH_FASTCALL,
       "_has_torch_function_variadic(*relevant_args)\n--\n\n"
       "`has_torch_function` of the arguments."},
      {"_offer_call", offer_call, METH_VARARGS,
       "_offer_call(function, relevant_args, args, kwargs, /)\n--\n\n"
       "Hand a call to the mode, or to those of `relevant_args` that ask."},
      {"_disabled_torch_function_impl", as_method(call_as_plain), METH_VARARGS | METH_KEYWORDS,
       "_disabled_torch_function_impl(func, types, args=(), kwargs=None)\n--\n\n"
       "As a class's `__torch_function__`, says that its instances behave as plain tensors."},
      {"_exchange_honours", exchange_honours, METH_O,
       "_exchange_honours(level, /)\n--\n\n"
       "Whether this thread honoured nothing (0), modes (1) or arguments too (2). None keeps it."},
      {"_push_on_torch_function_stack", push_mode, METH_O,
       "_push_on_torch_function_stack(mode, /)\n--\n\nEnter a mode on this thread."},
      {"_pop_torch_function_stack", pop_mode, METH_NOARGS,
       "_pop_torch_function_stack()\n--\n\nLeave this thread's innermost mode, and return it."},
      {"_function_modes", list_modes, METH_NOARGS,
       "_function_modes()\n--\n\nThis thread's modes, with the innermost last."},
      {}};
  check_status(PyModule_AddFunctions(module, functions));
  disabled_protocol =
      Object::checked(PyObject_GetAttrString(module, "_disabled_torch_function_impl")).release();
});

}  // namespace

bool overrides_functions(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  if (type == tensor_type || !PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE)) return false;
  PyObject* found = _PyType_Lookup(type, protocol.get());
  return found && found != disabled_protocol;
}

Overriders::Overriders(const HandlerStack& stack, const Call& call) : stack_(stack) {
  if (call.self) add(call.self, false);
  const Py_ssize_t named = call.keywords ? PyTuple_GET_SIZE(call.keywords) : 0;
  for (Py_ssize_t i = 0; i < call.positional + named; ++i) add(call.values[i], true);
}

void Overriders::add(PyObject* object, bool looks_inside) {
  if (stack_.honours != Honours::Everything) return;
  if (!overrides_functions(object)) {
    if (!looks_inside || !(PyTuple_Check(object) || PyList_Check(object))) return;
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(object); ++i)
      add(PySequence_Fast_GET_ITEM(object, i), false);
    return;
  }
  int64_t position = found_.size();
  for (int64_t i = position - 1; i >= 0; --i) {
    if (Py_TYPE(object) == Py_TYPE(found_[i].get())) return;
    if (PyObject_TypeCheck(object, Py_TYPE(found_[i].get()))) position = i;
  }
  found_.insert(position, Object::borrow(object));
}

Object Overriders::offer(PyObject* function, const Call& call) const {
  return offer(function, positional_tuple(call).get(), keyword_dict(call).get());
}

Object Overriders::offer(PyObject* function, PyObject* positional, PyObject* named) const {
  const Object types = Object::checked(PyTuple_New(found_.size()));
  for (int64_t i = 0; i < found_.size(); ++i)
    PyTuple_SET_ITEM(types.get(), i, Py_NewRef(Py_TYPE(found_[i].get())));
  PyObject* const arguments[] = {function, types.get(), positional, named};
  if (stack_.has_function_mode()) {
    Object result = call_innermost_mode(arguments);
    if (result.get() != Py_NotImplemented) return result;
  }
  for (const Object& each : found_) {
    Object result = call_protocol(each.get(), arguments);
    if (result.get() != Py_NotImplemented) return result;
  }
  static Callback refuse("refuse_declined_call");
  return call(refuse.get(), function, types.get());
}

Object positional_tuple(const Call& call) {
  const int receivers = call.self != nullptr;
  Object tuple = Object::checked(PyTuple_New(receivers + call.positional));
  if (call.self) PyTuple_SET_ITEM(tuple.get(), 0, Py_NewRef(call.self));
  for (Py_ssize_t i = 0; i < call.positional; ++i)
    PyTuple_SET_ITEM(tuple.get(), receivers + i, Py_NewRef(call.values[i]));
  return tuple;
}

Object keyword_dict(const Call& call) {
  Object named = Object::checked(PyDict_New());
  for (Py_ssize_t i = 0; call.keywords && i < PyTuple_GET_SIZE(call.keywords); ++i) {
    check_status(PyDict_SetItem(named.get(), PyTuple_GET_ITEM(call.keywords, i),
                                call.values[call.positional + i]));
  }
  return named;
}

}  // namespace rushlight::python

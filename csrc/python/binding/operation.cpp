#include "python/binding/operation.h"

#include <string>

#include "python/binding/parse.h"

namespace rushlight::python {

uint32_t intercept_all_calls = 0;

namespace {

// A call that the slow path has already dealt with, until it has been parsed.
struct ClearedCall {
  PyObject *callable = nullptr, *positional = nullptr, *named = nullptr;

  // Parsing may run an __index__ that calls the same operation on other tensors.
  bool has_arguments_of(const Call& call) const {
    const Py_ssize_t receivers = call.self != nullptr;
    const Py_ssize_t keywords = call.keywords ? PyTuple_GET_SIZE(call.keywords) : 0;
    if (PyTuple_GET_SIZE(positional) != receivers + call.positional ||
        PyDict_GET_SIZE(named) != keywords) {
      return false;
    }
    PyObject* const* items = PySequence_Fast_ITEMS(positional);
    bool same = !receivers || items[0] == call.self;
    for (Py_ssize_t i = 0; i < call.positional; ++i) same &= items[receivers + i] == call.values[i];
    PyObject* value;
    for (Py_ssize_t position = 0, i = 0; PyDict_Next(named, &position, nullptr, &value); ++i)
      same &= value == call.values[call.positional + i];
    return same;
  }
};

thread_local ClearedCall cleared;

PyObject* callable_of(const Operation& operation, const Call& call) {
  return call.self ? operation.method : operation.function;
}

RL_NOINLINE bool needs_slow_path(const Operation& operation, const Call& call, uint32_t flags) {
  if (operation.traits & Operation::kHandlesMeta) flags &= ~TensorImpl::kMeta;
  if (operation.traits & Operation::kHandlesLazyBits) flags &= ~TensorImpl::kLazyBits;
  if (cleared.callable == callable_of(operation, call) && cleared.has_arguments_of(call)) {
    cleared = {};
    return false;
  }
  return flags & TensorImpl::kSpecial;
}

RL_COLD PyObject* take_slow_path(const Operation& operation, const Call& call) {
  static Imported handler("rushlight._dispatch", "call_special");
  const Object traits = Object::steal(wrap(int64_t{operation.traits}));
  return hand_to_python(handler.get(), callable_of(operation, call), call, traits.get()).release();
}

RL_COLD PyObject* handle_mismatch(const Operation& operation, const Call& call,
                                  const Arguments& arguments) {
  // An argument that is no tensor may still know what to do, through __torch_function__.
  static Imported handler("rushlight._dispatch", "call_unmatched");
  Object result =
      hand_to_python(handler.get(), callable_of(operation, call), call, Py_NotImplemented);
  if (result.get() != Py_NotImplemented) return result.release();
  if (operation.overloads.size() == 1) arguments.fail(operation.name, operation.overloads[0]);
  std::string given, expected;
  const Py_ssize_t named = call.keywords ? PyTuple_GET_SIZE(call.keywords) : 0;
  for (Py_ssize_t i = 0; i < call.positional + named; ++i) {
    if (i > 0) given += ", ";
    if (i >= call.positional) {
      const char* keyword = PyUnicode_AsUTF8(PyTuple_GET_ITEM(call.keywords, i - call.positional));
      if (!keyword) fail_with_python_error();
      given.append(keyword).append("=");
    }
    given += Py_TYPE(call.values[i])->tp_name;
  }
  for (const Overload& overload : operation.overloads)
    expected.append("\n * ").append(overload.signature);
  RL_FAIL(Type, operation.name, "() received an invalid combination of arguments: got (", given,
          "), but expected one of:", expected);
}

// One copy of the parser for each of these keeps the common ones in registers.
enum class Calling { kFunction, kMethod, kWithKeywords };

template <Calling kCalling>
RL_NOINLINE PyObject* parse_and_call(PyObject* self, PyObject* const* values, Py_ssize_t positional,
                                     PyObject* keywords, const Operation& operation) {
  if (kCalling == Calling::kFunction) self = nullptr;
  if (kCalling == Calling::kMethod && !self) __builtin_unreachable();
  if (kCalling != Calling::kWithKeywords) keywords = nullptr;
  return guarded([&]() __attribute__((always_inline)) {
    // Made afresh for each use, so that only the cold ones put it in memory.
    const auto call = [&] { return Call{self, values, positional, keywords}; };
    Arguments arguments;
    const Overload* overload = operation.overloads.begin();
    while (RL_UNLIKELY(!arguments.parse(*overload, call()))) {
      if (++overload == operation.overloads.end())
        return handle_mismatch(operation, call(), arguments);
    }
    const uint32_t flags = arguments.tensor_flags() | intercept_all_calls;
    if (RL_UNLIKELY(flags & TensorImpl::kSpecial) && needs_slow_path(operation, call(), flags))
      return take_slow_path(operation, call());
    return overload->invoke(arguments);
  });
}

PyObject* get_property(PyObject* self, void* operation) {
  return call_operation(self, nullptr, 0, nullptr, *static_cast<const Operation*>(operation));
}

int assign_to_property(PyObject* self, PyObject* value, void* operation) {
  return guarded([&] {
    RL_CHECK_TYPE(value, "a tensor's attribute '", static_cast<const Operation*>(operation)->name,
                  "' cannot be deleted");
    const Object view = Object::checked(get_property(self, operation));
    return PyObject_SetItem(view.get(), Py_Ellipsis, value);
  });
}

}  // namespace

Object hand_to_python(PyObject* handler, PyObject* first, const Call& call, PyObject* last) {
  const int receivers = call.self != nullptr;
  const Object positional = Object::checked(PyTuple_New(receivers + call.positional));
  if (call.self) PyTuple_SET_ITEM(positional.get(), 0, Py_NewRef(call.self));
  for (Py_ssize_t i = 0; i < call.positional; ++i) {
    PyTuple_SET_ITEM(positional.get(), receivers + i, Py_NewRef(call.values[i]));
  }
  const Object named = Object::checked(PyDict_New());
  for (Py_ssize_t i = 0; call.keywords && i < PyTuple_GET_SIZE(call.keywords); ++i) {
    check_status(PyDict_SetItem(named.get(), PyTuple_GET_ITEM(call.keywords, i),
                                call.values[call.positional + i]));
  }
  return rushlight::call(handler, first, positional.get(), named.get(), last);
}

PyObject* call_operation(PyObject* self, PyObject* const* values, Py_ssize_t positional,
                         PyObject* keywords, const Operation& operation) {
  if (keywords)
    return parse_and_call<Calling::kWithKeywords>(self, values, positional, keywords, operation);
  if (self) return parse_and_call<Calling::kMethod>(self, values, positional, keywords, operation);
  return parse_and_call<Calling::kFunction>(self, values, positional, keywords, operation);
}

PyObject* call_unary(PyObject* self, PyObject* const* values, Py_ssize_t positional,
                     PyObject* keywords, const Operation& operation, const PointwiseOp& op) {
  if (RL_LIKELY(!keywords && positional == !self)) {
    PyObject* input = self ? self : values[0];
    if (RL_LIKELY(is_tensor(input) && is_ordinary(Tensor::in(input)))) {
      return guarded([&] { return pointwise(op, Tensor::in(input)).release(); });
    }
  }
  return call_operation(self, values, positional, keywords, operation);
}

PyObject* call_binary(PyObject* self, PyObject* const* values, Py_ssize_t positional,
                      PyObject* keywords, const Operation& operation, const PointwiseOp& op) {
  return guarded([&] {
    if (RL_LIKELY(!keywords && positional == 1 + !self)) {
      PyObject* input = self ? self : values[0];
      Operand other;
      if (RL_LIKELY(is_tensor(input) && is_ordinary(Tensor::in(input)) &&
                    read_ordinary_operand(values[positional - 1], other))) {
        return pointwise(op, Tensor::in(input), other).release();
      }
    }
    return call_operation(self, values, positional, keywords, operation);
  });
}

PyObject* call_binary_in_place(PyObject* self, PyObject* const* values, Py_ssize_t positional,
                               PyObject* keywords, const Operation& operation,
                               const PointwiseOp& op) {
  return guarded([&] {
    Operand other;
    if (RL_LIKELY(self && !keywords && positional == 1 && is_ordinary(Tensor::in(self)) &&
                  read_ordinary_operand(values[0], other))) {
      pointwise_in_place(op, Tensor::in(self), other);
      return Py_NewRef(self);
    }
    return call_operation(self, values, positional, keywords, operation);
  });
}

void add_bindings(PyObject* module, Binding* bindings, int64_t count) {
  static Interned package("rushlight");
  const Object public_names = Object::checked(PyObject_GetAttrString(module, "__all__"));
  for (Binding* binding = bindings; binding != bindings + count; ++binding) {
    Operation& operation = *binding->operation;
    for (const Overload& overload : operation.overloads) {
      for (Parameter* parameter = overload.parameters;
           parameter != overload.parameters + overload.count; ++parameter) {
        if (!parameter->key)
          parameter->key = Object::checked(PyUnicode_InternFromString(parameter->name)).release();
      }
    }
    const Object name = Object::checked(PyUnicode_InternFromString(binding->definition.ml_name));
    if (binding->form <= Binding::kPrivateFunction) {
      static Interned core("rushlight._C");
      const bool is_public = binding->form == Binding::kPublicFunction;
      Object function = Object::checked(
          PyCFunction_NewEx(&binding->definition, nullptr, (is_public ? package : core).get()));
      check_status(PyObject_SetAttr(module, name.get(), function.get()));
      if (is_public) check_status(PyList_Append(public_names.get(), name.get()));
      if (!operation.function) operation.function = function.release();
      continue;
    }
    Object attribute = Object::checked(PyDescr_NewMethod(tensor_type, &binding->definition));
    if (!operation.method) operation.method = Py_NewRef(attribute.get());
    if (binding->form >= Binding::kProperty) {
      const setter assign = binding->form == Binding::kProperty ? nullptr : assign_to_property;
      // Lives as long as the type, which is for ever.
      auto* getter = new PyGetSetDef{binding->definition.ml_name, get_property, assign,
                                     binding->definition.ml_doc, &operation};
      attribute = Object::checked(PyDescr_NewGetSet(tensor_type, getter));
    }
    check_status(
        PyObject_SetAttr(reinterpret_cast<PyObject*>(tensor_type), name.get(), attribute.get()));
  }
}

namespace {

PyObject* call_past_slow_path(PyObject*, PyObject* arguments) {
  PyObject *callable, *positional, *named;
  if (!PyArg_ParseTuple(arguments, "OO!O!", &callable, &PyTuple_Type, &positional, &PyDict_Type,
                        &named)) {
    return nullptr;
  }
  const ClearedCall outer = std::exchange(cleared, {callable, positional, named});
  PyObject* result = PyObject_Call(callable, positional, named);
  cleared = outer;
  return result;
}

PyObject* count_interceptors(PyObject*, PyObject* change) {
  static long interceptors = 0;
  const long added = PyLong_AsLong(change);
  if (PyErr_Occurred()) return nullptr;
  interceptors += added;
  intercept_all_calls = interceptors > 0 ? uint32_t{TensorImpl::kOverridesFunctions} : 0;
  Py_RETURN_NONE;
}

// Not declared operations, which would themselves be intercepted.
const Registration kRegistration([](PyObject* module) {
  static PyMethodDef functions[] = {
      {"_call_past_slow_path", call_past_slow_path, METH_VARARGS,
       "_call_past_slow_path(function, args, kwargs, /)\n--\n\n"
       "Call a native operation without handing it to the slow path."},
      {"_count_interceptors", count_interceptors, METH_O,
       "_count_interceptors(change, /)\n--\n\n"
       "While the changes add up to more than zero, every call takes the slow path."},
      {}};
  check_status(PyModule_AddFunctions(module, functions));
});

}  // namespace
}  // namespace rushlight::python

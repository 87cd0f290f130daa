#include "python/binding/operation.h"

#include <string>

#include <vector>

#include "core/callback.h"
#include "python/binding/overrides.h"
#include "python/binding/parse.h"
#include "python/binding/registration.h"

namespace rushlight::python {
namespace {

std::vector<ArrayRef<Binding>> all_bindings;

PyObject* published(const Operation& operation) {
  static Callback publish("published_form");
  if (!operation.published) operation.published = call(publish.get(), operation.callable).release();
  return operation.published;
}

RL_NOINLINE PyObject* call_specially(const Operation& operation, const Overload& overload,
                                     const Call& call, const Arguments& arguments) {
  const Kind kind = overload.declared->kind;
  if (kind == Kind::Control) return run_operation(overload, arguments);
  HandlerStack& stack = this_threads_handlers();
  if ((arguments.tensor_flags() & TensorImpl::kOverridesFunctions || stack.has_function_mode()) &&
      !overload.declared->has(Declaration::kHiddenFromOverrides)) {
    const Overriders overriders(stack, call);
    if (overriders.any_takes_over()) return overriders.offer(published(operation), call).release();
  }
  if (kind == Kind::Query) return run_operation(overload, arguments);
  return pass_through_gate(stack, overload, arguments);
}

RL_COLD PyObject* handle_mismatch(const Operation& operation, const Call& call,
                                  const Parser& arguments) {
  // An argument that is no tensor may still know what to do, through __torch_function__.
  const Overriders overriders(this_threads_handlers(), call);
  if (overriders.any_takes_over() && operation.overloads[0].declared->kind != Kind::Control)
    return overriders.offer(published(operation), call).release();
  static Callback call_older_form("call_in_older_form");
  Object result = rushlight::call(call_older_form.get(), operation.callable,
                                  positional_tuple(call).get(), keyword_dict(call).get());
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
  for (const Overload& overload : operation.overloads) {
    const Object signature =
        Object::checked(PyObject_GetAttrString(primitive_of(overload), "signature"));
    const char* text = PyUnicode_AsUTF8(signature.get());
    if (!text) fail_with_python_error();
    expected.append("\n * ").append(text);
  }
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
    Parser arguments;
    const Overload* overload = operation.overloads.begin();
    while (RL_UNLIKELY(!arguments.parse(*overload, call()))) {
      if (++overload == operation.overloads.end())
        return handle_mismatch(operation, call(), arguments);
    }
    const uint32_t flags = arguments.tensor_flags() | intercept_all_calls;
    if (RL_UNLIKELY(flags & TensorImpl::kSpecial))
      return call_specially(operation, *overload, call(), arguments);
    return overload->invoke(arguments);
  });
}

PyObject* passes_gate(PyObject*, PyObject* function) {
  const PyMethodDef* definition = nullptr;
  if (PyCFunction_Check(function))
    definition = reinterpret_cast<PyCFunctionObject*>(function)->m_ml;
  if (Py_IS_TYPE(function, &PyMethodDescr_Type))
    definition = reinterpret_cast<PyMethodDescrObject*>(function)->d_method;
  for (ArrayRef<Binding> bindings : all_bindings) {
    for (const Binding& binding : bindings) {
      if (&binding.definition == definition)
        return wrap(binding.operation->overloads[0].declared->kind != Kind::Control);
    }
  }
  return wrap(false);
}

const Registration kRegistration([](PyObject* module) {
  static PyMethodDef functions[] = {{"_passes_gate", passes_gate, METH_O,
                                     "_passes_gate(function, /)\n--\n\nWhether it is a declared "
                                     "operation that changes no setting."},
                                    {}};
  check_status(PyModule_AddFunctions(module, functions));
});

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

const Operation& find_operation(std::string_view name, bool is_method) {
  for (ArrayRef<Binding> bindings : all_bindings) {
    for (const Binding& binding : bindings) {
      if (binding.definition.ml_name == name && (binding.form >= Binding::kMethod) == is_method)
        return *binding.operation;
    }
  }
  RL_FAIL(Value, "no operation is declared as ", name);
}

PyObject* call_operation(PyObject* self, PyObject* const* values, Py_ssize_t positional,
                         PyObject* keywords, const Operation& operation) {
  if (keywords)
    return parse_and_call<Calling::kWithKeywords>(self, values, positional, keywords, operation);
  if (self) return parse_and_call<Calling::kMethod>(self, values, positional, keywords, operation);
  return parse_and_call<Calling::kFunction>(self, values, positional, keywords, operation);
}

Object DeclaredFunction::operator()(std::initializer_list<PyObject*> values) {
  if (!operation_) operation_ = &find_operation(name_, false);
  return Object::checked(
      call_operation(nullptr, values.begin(), values.size(), nullptr, *operation_));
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
  all_bindings.emplace_back(bindings, count);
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
      if (!operation.callable) operation.callable = function.release();
      continue;
    }
    Object attribute = Object::checked(PyDescr_NewMethod(tensor_type, &binding->definition));
    if (!operation.callable) operation.callable = Py_NewRef(attribute.get());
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

}  // namespace rushlight::python

const rushlight::Overload& rushlight::find_overload(std::string_view identifier) {
  for (ArrayRef<python::Binding> bindings : python::all_bindings) {
    for (const python::Binding& binding : bindings) {
      for (const Overload& overload : binding.operation->overloads) {
        if (overload.declared->identifier == identifier) return overload;
      }
    }
  }
  RL_FAIL(Value, "there is no declaration ", identifier);
}

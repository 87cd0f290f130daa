// A primitive is one overload as a Python object: what handlers are shown, and call to pass a call
// on. It takes every parameter by position too. Python can define more of them.
#include <string>
#include <vector>

#include "core/callback.h"
#include "python/binding/parse.h"
#include "python/binding/registration.h"
#include "python/binding/results.h"
#include "transforms/gate.h"

namespace rushlight::python {
namespace {

// What the tables of a primitive that Python defines point into.
struct OwnTables {
  std::string name;
  std::vector<Parameter> parameters;
  std::vector<Object> keys;
  Declaration declared;
};

struct Primitive {
  PyObject header;
  vectorcallfunc vectorcall;
  Overload overload;
  OwnTables* own;
  PyObject* defaults;  // a tuple, with None for a parameter that has no default
  PyObject* dict;
  PyObject* weak_references;
};

PyTypeObject* primitive_type = nullptr;

Primitive& as_primitive(PyObject* object) { return *reinterpret_cast<Primitive*>(object); }

template <class Run>
RL_INLINE PyObject* parse_and_run(PyObject* self, const Call& call, const Run& run) {
  return guarded([&] {
    const Overload& overload = as_primitive(self).overload;
    Parser arguments;
    if (!arguments.parse(overload, call)) arguments.fail(overload.declared->name, overload);
    return run(overload, arguments);
  });
}

RL_NOINLINE PyObject* call_primitive(PyObject* self, PyObject* const* values, size_t flagged_count,
                                     PyObject* keywords) {
  const Call call{nullptr, values, PyVectorcall_NARGS(flagged_count), keywords};
  return parse_and_run(self, call, [&](const Overload& overload, const Arguments& arguments) {
    if ((arguments.tensor_flags() | intercept_all_calls) & TensorImpl::kSpecial)
      return pass_through_gate(this_threads_handlers(), overload, arguments);
    const Object function = Object::borrow(overload.declared->function);
    if (function && !keywords && call.positional == overload.count)
      return PyObject_Vectorcall(function.get(), values, flagged_count, nullptr);
    return run_operation(overload, arguments);
  });
}

PyObject* run_primitive(PyObject* self, PyObject* const* values, Py_ssize_t count) {
  return parse_and_run(self, {nullptr, values, count, nullptr}, run_operation);
}

Object make_primitive(const Overload& overload) {
  Object self = Object::checked(primitive_type->tp_alloc(primitive_type, 0));
  Primitive& primitive = as_primitive(self.get());
  primitive.vectorcall = call_primitive;
  primitive.overload = overload;
  primitive.overload.positional = overload.count;
  primitive.overload.spreads = false;
  return self;
}

#define RL_NAME_OF(enumerator) #enumerator,

// The enumerator whose name, among `names`, is `text`.
template <class Enumeration>
Enumeration enumerator(std::string_view text, std::initializer_list<std::string_view> names) {
  for (const std::string_view& name : names) {
    if (name == text) return static_cast<Enumeration>(&name - names.begin());
  }
  RL_FAIL(Value, "a primitive that Python defines cannot have ", text);
}

Parameter read_parameter(PyObject* description, std::vector<Object>& keys) {
  PyObject* name;
  const char *type, *role;
  int accepts_none;
  RL_CHECK_TYPE(PyTuple_Check(description), "a parameter is described by a tuple");
  if (!PyArg_ParseTuple(description, "Usps", &name, &type, &accepts_none, &role))
    fail_with_python_error();
  Py_INCREF(name);
  PyUnicode_InternInPlace(&name);
  keys.push_back(Object::steal(name));
  const char* text = PyUnicode_AsUTF8(name);
  if (!text) fail_with_python_error();
  return {text,
          enumerator<ArgumentType>(type, {RL_ARGUMENT_TYPES(RL_NAME_OF)}),
          accepts_none != 0,
          enumerator<Role>(role, {RL_ROLES(RL_NAME_OF)}),
          Parameter::kNoDefault,
          name};
}

PyObject* define_primitive(PyTypeObject*, PyObject* arguments, PyObject*) {
  PyObject *function, *parameters, *defaults;
  const char *name, *kind;
  unsigned int required, linear;
  unsigned char rank;
  int mutates, calls_back;
  if (!PyArg_ParseTuple(arguments, "OsO!O!IsbIpp:_Primitive", &function, &name, &PyTuple_Type,
                        &parameters, &PyTuple_Type, &defaults, &required, &kind, &rank, &linear,
                        &mutates, &calls_back)) {
    return nullptr;
  }
  return guarded([&] {
    const Py_ssize_t count = PyTuple_GET_SIZE(parameters);
    RL_CHECK_VALUE(count <= Arguments::kMostParameters && PyTuple_GET_SIZE(defaults) == count, name,
                   ": an operation has at most ", Arguments::kMostParameters,
                   " parameters, and a default for each");
    Object self = make_primitive({});
    Primitive& primitive = as_primitive(self.get());
    OwnTables& own = *(primitive.own = new OwnTables{name});
    for (Py_ssize_t i = 0; i < count; ++i)
      own.parameters.push_back(read_parameter(PyTuple_GET_ITEM(parameters, i), own.keys));
    const bool starts_with_tensor = count > 0 && own.parameters[0].type == ArgumentType::Tensor &&
                                    required & 1 && !own.parameters[0].accepts_none;
    RL_CHECK_VALUE(!mutates || starts_with_tensor, name, ": there is no tensor to write to");
    const auto traits = static_cast<uint8_t>(
        Declaration::kChecksDevices | Declaration::kHandlesLazyBits |
        mutates * Declaration::kMutates | calls_back * Declaration::kCallsBack);
    const auto size = static_cast<uint8_t>(count);
    own.declared = {own.name.c_str(),
                    own.name.c_str(),
                    "",
                    enumerator<Kind>(kind, {RL_KINDS(RL_NAME_OF)}),
                    traits,
                    rank,
                    -1,
                    linear & ((1u << count) - 1)};
    own.declared.function = Py_NewRef(function);
    own.declared.primitive = self.get();
    primitive.overload = {own.parameters.data(),          size,    size,         false,
                          required & ((1u << count) - 1), nullptr, &own.declared};
    primitive.defaults = Py_NewRef(defaults);
    return self.release();
  });
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  const Primitive& primitive = as_primitive(self);
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(primitive.dict);
  if (primitive.own) Py_VISIT(primitive.own->declared.function);
  return 0;
}

int clear(PyObject* self) {
  Primitive& primitive = as_primitive(self);
  Py_CLEAR(primitive.dict);
  if (primitive.own) Py_CLEAR(primitive.own->declared.function);
  return 0;
}

void deallocate(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  PyObject_ClearWeakRefs(self);
  clear(self);
  Py_CLEAR(as_primitive(self).defaults);
  delete as_primitive(self).own;
  type->tp_free(self);
  Py_DECREF(type);
}

PyObject* represent(PyObject* self) {
  return PyUnicode_FromFormat("<primitive %s>", as_primitive(self).overload.declared->identifier);
}

PyObject* primitive_named(PyObject*, PyObject* identifier) {
  const char* text = PyUnicode_AsUTF8(identifier);
  if (!text) return nullptr;
  return guarded([&] { return Py_NewRef(primitive_of(find_overload(text))); });
}

Object value_of(const Parameter& parameter, int index, const Arguments& arguments) {
  const auto constant = [&](ConstantKind kind) {
    return Object::borrow(constant_object(kind, static_cast<int>(arguments.integer(index))));
  };
  switch (parameter.type) {
    case ArgumentType::Tensor:
    case ArgumentType::Operand:
    case ArgumentType::Scalar:
      return Object::steal(arguments.operand(index).is_tensor() ? wrap(arguments.tensor(index))
                                                                : wrap(arguments.scalar(index)));
    case ArgumentType::Int: return Object::steal(wrap(arguments.integer(index)));
    case ArgumentType::Float: return Object::steal(wrap(arguments.real(index)));
    case ArgumentType::Bool: return Object::steal(wrap(arguments.boolean(index)));
    case ArgumentType::Text: {
      const std::string_view text = arguments.text(index);
      return Object::checked(PyUnicode_FromStringAndSize(text.data(), text.size()));
    }
    case ArgumentType::Ints: return int_tuple(arguments.ints(index));
    case ArgumentType::Tensors: return Object::steal(wrap(arguments.tensors(index)));
    case ArgumentType::Dtype: return constant(ConstantKind::Dtype);
    case ArgumentType::Device: return constant(ConstantKind::Device);
    case ArgumentType::Layout: return constant(ConstantKind::Layout);
    case ArgumentType::MemoryFormat: return constant(ConstantKind::MemoryFormat);
    default: return Object::borrow(arguments.object(index));
  }
}

const Registration kRegistration([](PyObject* module) {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Primitive, vectorcall), READONLY},
      {"__dictoffset__", T_PYSSIZET, offsetof(Primitive, dict), READONLY},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Primitive, weak_references), READONLY},
      {"defaults", T_OBJECT_EX, offsetof(Primitive, defaults), READONLY},
      {}};
  static PyGetSetDef properties[] = {{"__dict__", PyObject_GenericGetDict}, {}};
  static PyMethodDef methods[] = {
      {"run", as_method(run_primitive), METH_FASTCALL,
       "run($self, /, *args)\n--\n\nCall it past every handler, with wrappers taken for meta."},
      {}};
  static PyType_Slot slots[] = {{Py_tp_new, slot(define_primitive)},
                                {Py_tp_call, slot(PyVectorcall_Call)},
                                {Py_tp_traverse, slot(traverse)},
                                {Py_tp_clear, slot(clear)},
                                {Py_tp_dealloc, slot(deallocate)},
                                {Py_tp_repr, slot(represent)},
                                {Py_tp_members, members},
                                {Py_tp_getset, properties},
                                {Py_tp_methods, methods},
                                {}};
  static PyType_Spec spec = {"rushlight._C._Primitive", sizeof(Primitive), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL |
                                 Py_TPFLAGS_IMMUTABLETYPE,
                             slots};
  primitive_type = add_type(module, spec);
  static PyMethodDef functions[] = {
      {"_primitive", primitive_named, METH_O,
       "_primitive(identifier, /)\n--\n\nThe primitive of a native declaration."},
      {}};
  check_status(PyModule_AddFunctions(module, functions));
});

RL_COLD PyObject* make_declared_primitive(const Overload& overload) {
  static Callback describe("describe_primitive");
  Declaration& declared = *overload.declared;
  Object self = make_primitive(overload);
  Object defaults =
      Object::checked(PyObject_CallFunction(describe.get(), "Osss", self.get(), declared.name,
                                            declared.identifier, declared.description));
  RL_CHECK_TYPE(PyTuple_Check(defaults.get()) && PyTuple_GET_SIZE(defaults.get()) == overload.count,
                declared.name, ": expected a default for each parameter");
  as_primitive(self.get()).defaults = defaults.release();
  // Another thread may have been quicker.
  if (!declared.primitive) declared.primitive = self.release();
  return declared.primitive;
}

}  // namespace
}  // namespace rushlight::python

namespace rushlight {

PyObject* primitive_of(const Overload& overload) {
  PyObject* primitive = overload.declared->primitive;
  return RL_LIKELY(primitive) ? primitive : python::make_declared_primitive(overload);
}

PyObject* call_with_arguments(PyObject* function, ArrayRef<PyObject*> first,
                              const Overload& overload, const Arguments& arguments) {
  PyObject* defaults = python::as_primitive(primitive_of(overload)).defaults;
  SmallVector<Object, 16> values;
  for (PyObject* each : first) values.push_back(Object::borrow(each));
  for (int i = 0; i < overload.count; ++i) {
    values.push_back(arguments.has(i) ? python::value_of(overload.parameters[i], i, arguments)
                                      : Object::borrow(PyTuple_GET_ITEM(defaults, i)));
  }
  return Object::checked(PyObject_Vectorcall(function, reinterpret_cast<PyObject**>(values.data()),
                                             values.size(), nullptr))
      .release();
}

}  // namespace rushlight

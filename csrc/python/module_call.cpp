// The fast paths of `nn.Module`: calling one, and listing its parameters.
//
// Module stays a plain Python class with no fields of its own, so that it combines with any base.
// Its classes get their call and attribute slots replaced instead. CPython puts the general slots
// back whenever `__call__` or `__getattr__` is assigned on a class or one of its bases.
#include <algorithm>

#include "core/tensor.h"
#include "python/registration.h"

namespace rushlight::python {
namespace {

constexpr int kHookKinds = 4;
Interned hook_names[kHookKinds] = {Interned("_forward_pre_hooks"), Interned("_forward_hooks"),
                                   Interned("_backward_pre_hooks"), Interned("_backward_hooks")};
Interned forward_name("forward"), call_name("__call__"), call_impl_name("_call_impl"),
    compiled_name("_compiled_call_impl"), parameters_name("_parameters"), modules_name("_modules");

// Given once by nn/modules/module.py, and kept for good.
struct {
  PyObject* methods;       // Module's attributes before anything was patched
  PyObject* global_hooks;  // a tuple of dicts
  PyObject* members_type;
  PyObject* update_mirror;
} setup;

PyObject* item_of(PyObject* dict, Interned& name) { return PyDict_GetItem(dict, name.get()); }
Object dict_of(PyObject* module) {
  return Object::checked(PyObject_GenericGetDict(module, nullptr));
}

bool is_original(PyObject* module, PyObject* dict, Interned& name) {
  return _PyType_Lookup(Py_TYPE(module), name.get()) == item_of(setup.methods, name) &&
         !item_of(dict, name);
}

// Whether the module's parameters are mirrored exactly when its class needs them to be.
bool mirror_is_current(PyObject* module, PyObject* dict) {
  static Interned followed_name("_mirrored"), buffers_name("_buffers"), owners_name("owners");
  const bool is_wanted = Py_TYPE(module)->tp_getattro == PyObject_GenericGetAttr;
  PyObject *followed = item_of(dict, followed_name), *parameters = item_of(dict, parameters_name);
  if (!followed) return !is_wanted || !parameters;
  if (!is_wanted || !PyTuple_Check(followed) || PyTuple_GET_SIZE(followed) != 3 ||
      PyTuple_GET_ITEM(followed, 0) != parameters ||
      PyTuple_GET_ITEM(followed, 1) != item_of(dict, buffers_name) ||
      PyTuple_GET_ITEM(followed, 2) != item_of(dict, modules_name) ||
      reinterpret_cast<PyObject*>(Py_TYPE(parameters)) != setup.members_type) {
    return false;
  }
  // The dict may have been filled from another module's.
  const Object owners = Object::checked(PyObject_GetAttr(parameters, owners_name.get()));
  const Object reference = Object::checked(PyWeakref_NewRef(module, nullptr));
  for (Py_ssize_t i = 0; PyTuple_Check(owners.get()) && i < PyTuple_GET_SIZE(owners.get()); ++i) {
    if (PyTuple_GET_ITEM(owners.get(), i) == reference.get()) return true;
  }
  return false;
}

// What a call has to know. The pointers are borrowed from the module's dict and class.
struct CallPlan {
  bool is_patched;
  PyObject* forward;  // null unless it is a plain function of the class
  PyObject* hooks[kHookKinds];
};

RL_NOINLINE CallPlan plan_call(PyObject* module) {
  if (!mirror_is_current(module, dict_of(module).get())) call(setup.update_mirror, module);
  const Object dict = dict_of(module);
  CallPlan plan;
  plan.is_patched = !is_original(module, dict.get(), call_impl_name) ||
                    !is_original(module, dict.get(), compiled_name);
  for (int kind = 0; kind < kHookKinds; ++kind) {
    plan.hooks[kind] = item_of(dict.get(), hook_names[kind]);
    plan.is_patched |= !plan.hooks[kind] || !PyDict_Check(plan.hooks[kind]);
  }
  plan.forward = _PyType_Lookup(Py_TYPE(module), forward_name.get());
  if (!plan.forward || !PyFunction_Check(plan.forward) || item_of(dict.get(), forward_name) ||
      Py_TYPE(module)->tp_getattro != PyObject_GenericGetAttr) {
    plan.forward = nullptr;
  }
  return plan;
}

RL_INLINE CallPlan current_plan(PyObject* module) {
#if PY_VERSION_HEX < 0x030C0000
  // A dict's version is unique in the process and changes with every write (PEP 509), and so does
  // a type's while it is not zero. Later releases withdraw the first.
  struct Entry {
    uint64_t dict_version;
    unsigned int type_version;
    CallPlan plan;
  };
  static Entry cache[256];
  const auto dict_version = [&] {
    return reinterpret_cast<PyDictObject*>(dict_of(module).get())->ma_version_tag;
  };
  Entry& entry = cache[reinterpret_cast<uintptr_t>(module) * 0x9E3779B97F4A7C15u >> 56];
  if (RL_UNLIKELY(entry.dict_version != dict_version() || entry.type_version == 0 ||
                  entry.type_version != Py_TYPE(module)->tp_version_tag)) {
    const CallPlan plan = plan_call(module);
    entry = {dict_version(), Py_TYPE(module)->tp_version_tag, plan};
  }
  return entry.plan;
#else
  return plan_call(module);
#endif
}

RL_INLINE PyObject* call_named(PyObject* name, PyObject* const* values, size_t count,
                               PyObject* keywords) {
  return PyObject_VectorcallMethod(name, values, count, keywords);
}

// `values[0]` is the module.
PyObject* call_module(PyObject* const* values, size_t count, PyObject* keywords) {
  const CallPlan plan = current_plan(values[0]);
  if (RL_LIKELY(!plan.is_patched)) {
    Py_ssize_t hooks = 0;
    for (int kind = 0; kind < kHookKinds; ++kind) {
      hooks |= PyDict_GET_SIZE(plan.hooks[kind]) |
               PyDict_GET_SIZE(PyTuple_GET_ITEM(setup.global_hooks, kind));
    }
    if (RL_LIKELY(hooks == 0)) {
      if (!plan.forward) return call_named(forward_name.get(), values, count, keywords);
      const Object forward = Object::borrow(plan.forward);
      return PyVectorcall_Function(forward.get())(forward.get(), values, count, keywords);
    }
  }
  static Interned general("_wrapped_call_impl");
  return call_named(general.get(), values, count, keywords);
}

PyObject* call_method(PyObject*, PyObject* const* values, Py_ssize_t count, PyObject* keywords) {
  return guarded([&] {
    RL_CHECK_TYPE(count > 0 && setup.methods, "Module.__call__ needs a module");
    return call_module(values, count, keywords);
  });
}

PyObject* call_slot(PyObject* module, PyObject* arguments, PyObject* keywords) {
  return guarded([&] {
    SmallVector<PyObject*, 8> values;
    values.push_back(module);
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(arguments); ++i)
      values.push_back(PyTuple_GET_ITEM(arguments, i));
    const Py_ssize_t positional = values.size();
    if (RL_LIKELY(!keywords || PyDict_GET_SIZE(keywords) == 0))
      return call_module(values.data(), positional, nullptr);
    const Object names = Object::checked(PySequence_Tuple(keywords));
    const Object named = Object::checked(PyDict_Values(keywords));
    RL_CHECK_TYPE(PyTuple_GET_SIZE(names.get()) == PyList_GET_SIZE(named.get()),
                  "the keywords of a module's call changed while they were read");
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(named.get()); ++i) {
      RL_CHECK_TYPE(PyUnicode_Check(PyTuple_GET_ITEM(names.get(), i)), "keywords must be strings");
      values.push_back(PyList_GET_ITEM(named.get(), i));
    }
    return call_module(values.data(), positional, names.get());
  });
}

PyObject* call_in_turn(PyObject*, PyObject* const* values, Py_ssize_t count) {
  return guarded([&]() -> PyObject* {
    RL_CHECK_TYPE(count == 2, "_call_in_turn takes modules and an input");
    const Object modules = Object::checked(PyObject_GetIter(values[0]));
    Object value = Object::borrow(values[1]);
    while (const Object module = Object::steal(PyIter_Next(modules.get()))) {
      PyObject* pair[] = {module.get(), value.get()};
      value = Py_TYPE(module.get())->tp_call == call_slot
                  ? Object::checked(call_module(pair, 2, nullptr))
                  : call(module.get(), value.get());
    }
    return PyErr_Occurred() ? nullptr : value.release();
  });
}

PyObject* set_up(PyObject*, PyObject* arguments) {
  PyObject *methods, *hooks[kHookKinds], *members_type, *update_mirror;
  PyTypeObject* dict = &PyDict_Type;
  if (!PyArg_ParseTuple(arguments, "O!(O!O!O!O!)O!O", dict, &methods, dict, &hooks[0], dict,
                        &hooks[1], dict, &hooks[2], dict, &hooks[3], &PyType_Type, &members_type,
                        &update_mirror)) {
    return nullptr;
  }
  PyObject* global_hooks = PyTuple_Pack(kHookKinds, hooks[0], hooks[1], hooks[2], hooks[3]);
  if (!global_hooks) return nullptr;
  setup = {Py_NewRef(methods), global_hooks, Py_NewRef(members_type), Py_NewRef(update_mirror)};
  Py_RETURN_NONE;
}

PyObject* tune_class(PyObject*, PyObject* arguments) {
  PyTypeObject* type;
  int mirrors;
  if (!PyArg_ParseTuple(arguments, "O!p", &PyType_Type, &type, &mirrors)) return nullptr;
  return guarded([&] {
    RL_CHECK_TYPE(setup.methods && _PyType_Lookup(type, call_impl_name.get()) &&
                      !PyType_HasFeature(type, Py_TPFLAGS_IMMUTABLETYPE),
                  "expected a subclass of Module, not ", type->tp_name);
    if (_PyType_Lookup(type, call_name.get()) == item_of(setup.methods, call_name))
      type->tp_call = call_slot;
    if (mirrors && type->tp_getattro != PyObject_GenericGetAttr) {
      type->tp_getattro = PyObject_GenericGetAttr;
      PyType_Modified(type);
    }
    return none().release();
  });
}

// Walks a tree of modules, unless something in it has its own idea of how.
class ParameterWalk {
 public:
  bool visit(PyObject* module, int depth) {
    static Interned named_modules("named_modules");
    constexpr int kDeepest = 200;
    if (!is_new(module)) return true;
    if (depth > kDeepest || !_PyType_Lookup(Py_TYPE(module), call_impl_name.get())) return false;
    const Object dict = dict_of(module);
    const Object parameters = members(dict.get(), parameters_name);
    const Object children = members(dict.get(), modules_name);
    if (!parameters || !children || !is_original(module, dict.get(), named_modules)) return false;
    PyObject* value;
    for (Py_ssize_t at = 0; PyDict_Next(parameters.get(), &at, nullptr, &value);) {
      if (value != Py_None && is_new(value)) check_status(PyList_Append(found.get(), value));
    }
    for (Py_ssize_t at = 0; PyDict_Next(children.get(), &at, nullptr, &value);) {
      if (value != Py_None && !visit(Object::borrow(value).get(), depth + 1)) return false;
    }
    return true;
  }

  Object found = Object::checked(PyList_New(0));

 private:
  static Object members(PyObject* dict, Interned& name) {
    PyObject* members = item_of(dict, name);
    const bool usual = members && PyDict_Check(members) &&
                       reinterpret_cast<PyObject*>(Py_TYPE(members)) == setup.members_type;
    return Object::borrow(usual ? members : nullptr);
  }

  bool is_new(PyObject* object) {
    const auto address = reinterpret_cast<uintptr_t>(object);
    const uintptr_t* place = std::lower_bound(seen_.begin(), seen_.end(), address);
    if (place != seen_.end() && *place == address) return false;
    seen_.insert(place - seen_.begin(), address);
    return true;
  }

  SmallVector<uintptr_t, 64> seen_;
};

PyObject* list_parameters(PyObject*, PyObject* module) {
  static Interned named_parameters("named_parameters"), named_members("_named_members");
  return guarded([&] {
    RL_CHECK(setup.methods, "rushlight.nn has not been imported");
    const Object dict = dict_of(module);
    ParameterWalk walk;
    const bool usual = is_original(module, dict.get(), named_parameters) &&
                       is_original(module, dict.get(), named_members) && walk.visit(module, 0);
    return (usual ? walk.found : none()).release();
  });
}

PyObject* drop_gradients(PyObject*, PyObject* tensors) {
  static Interned grad_name("grad");
  return guarded([&]() -> PyObject* {
    const Object iterator = Object::checked(PyObject_GetIter(tensors));
    while (const Object item = Object::steal(PyIter_Next(iterator.get()))) {
      if (is_tensor(item.get()) && !Tensor::in(item).has(TensorImpl::kOverridesFunctions))
        Tensor::in(item).impl()->grad = {};
      else check_status(PyObject_SetAttr(item.get(), grad_name.get(), Py_None));
    }
    return PyErr_Occurred() ? nullptr : none().release();
  });
}

const Registration kRegistration([](PyObject* module) {
  static PyMethodDef functions[] = {
      {"_set_up_modules", set_up, METH_VARARGS, "Say what an unpatched Module looks like."},
      {"_tune_module_class", tune_class, METH_VARARGS, "Give a class of modules its fast slots."},
      {"_call_module", as_method(call_method), METH_FASTCALL | METH_KEYWORDS,
       "_call_module(self, /, *args, **kwargs)\n--\n\nRun `forward`, with any hooks around it."},
      {"_call_in_turn", as_method(call_in_turn), METH_FASTCALL,
       "Pass a value through each of the modules."},
      {"_list_parameters", list_parameters, METH_O,
       "A module's distinct parameters, or None if the walk is overridden."},
      {"_drop_gradients", drop_gradients, METH_O, "Set each tensor's `grad` to None."},
      {}};
  check_status(PyModule_AddFunctions(module, functions));
  // Binds as a function does, so it can be `Module.__call__`.
  const Object function = Object::checked(PyObject_GetAttrString(module, "_call_module"));
  check_status(PyModule_AddObjectRef(module, "_module_call_method",
                                     Object::checked(PyInstanceMethod_New(function.get())).get()));
});

}  // namespace
}  // namespace rushlight::python

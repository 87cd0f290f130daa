// The fast path for calling an `nn.Module`.
//
// Module stays a plain Python class with no fields of its own, so that it combines with any base.
// Its classes get their call and attribute slots replaced instead. CPython puts the general slots
// back whenever `__call__` or `__getattr__` is assigned on a class or one of its bases.
#include "core/small_vector.h"
#include "python/binding/registration.h"
#include "python/compile/compiled.h"
#include "python/nn/dict_version.h"
#include "python/nn/module_class.h"

namespace rushlight::python::modules {
namespace {

Interned hook_names[kHookKinds] = {Interned("_forward_pre_hooks"), Interned("_forward_hooks"),
                                   Interned("_backward_pre_hooks"), Interned("_backward_hooks")};
Interned forward_name("forward"), call_name("__call__"), call_impl_name("_call_impl"),
    compiled_name("_compiled_call_impl");

// What a call has to know. The pointers are borrowed from the module's dict and class.
struct CallPlan {
  bool is_patched;
  PyObject* forward;  // null unless it is a plain function of the class
  PyObject* hooks[kHookKinds];
};

// A look-up can run the `__eq__` of a key that is not a str, and so change what was found before.
// The plan is therefore used while `held` keeps its objects alive, or while nothing has changed.
struct HeldPlan {
  CallPlan plan;
  Object held[kHookKinds + 1];
};

RL_NOINLINE HeldPlan plan_call(PyObject* module) {
  const Object dict = dict_of(module);
  HeldPlan result;
  auto& [plan, held] = result;
  plan.is_patched = !is_original(module, dict.get(), call_impl_name) ||
                    !is_original(module, dict.get(), compiled_name);
  for (int kind = 0; kind < kHookKinds; ++kind) {
    held[kind] = item_of(dict.get(), hook_names[kind]);
    plan.hooks[kind] = held[kind].get();
    plan.is_patched |= !plan.hooks[kind] || !PyDict_Check(plan.hooks[kind]);
  }
  held[kHookKinds] = Object::borrow(_PyType_Lookup(Py_TYPE(module), forward_name.get()));
  plan.forward = held[kHookKinds].get();
  if (!plan.forward || !PyFunction_Check(plan.forward) || item_of(dict.get(), forward_name) ||
      Py_TYPE(module)->tp_getattro != get_attribute) {
    plan.forward = nullptr;
  }
  return result;
}

// `values[0]` is the module.
RL_INLINE PyObject* follow(const CallPlan& plan, PyObject* const* values, size_t count,
                           PyObject* keywords) {
  if (RL_LIKELY(!plan.is_patched)) {
    Py_ssize_t hooks = 0;
    for (int kind = 0; kind < kHookKinds; ++kind) {
      hooks |= PyDict_GET_SIZE(plan.hooks[kind]) |
               PyDict_GET_SIZE(PyTuple_GET_ITEM(setup.global_hooks, kind));
    }
    if (RL_LIKELY(hooks == 0)) {
      if (!plan.forward)
        return PyObject_VectorcallMethod(forward_name.get(), values, count, keywords);
      const Object forward = Object::borrow(plan.forward);
      return PyVectorcall_Function(forward.get())(forward.get(), values, count, keywords);
    }
  }
  static Interned general("_wrapped_call_impl");
  return PyObject_VectorcallMethod(general.get(), values, count, keywords);
}

// A type's version is unique in the process and changes with every write, while it is not zero.
struct Versions {
  DictVersion dict;
  unsigned int type;
  bool operator==(const Versions&) const = default;
};

RL_INLINE Versions versions_of(PyObject* module) {
  return {version_of(dict_of(module).get()), Py_TYPE(module)->tp_version_tag};
}

struct KeptPlan {
  Versions versions;
  CallPlan plan;
};

// Two to a slot, the newer first. With one, two layers of a small model often took turns to evict
// each other, which cost a neural ODE a tenth more instructions.
KeptPlan kept_plans[kSlots][2];

RL_NOINLINE PyObject* plan_and_follow(PyObject* const* values, size_t count, PyObject* keywords) {
  PyObject* module = values[0];
  const Versions before = versions_of(module);
  const bool can_keep = keep_version(dict_of(module).get());
  const HeldPlan fresh = plan_call(module);
  if (can_keep && versions_of(module) == before) {
    KeptPlan* kept = kept_plans[slot_of(module)];
    kept[1] = std::exchange(kept[0], {before, fresh.plan});
  }
  return follow(fresh.plan, values, count, keywords);
}

RL_INLINE PyObject* call_module(PyObject* const* values, size_t count, PyObject* keywords) {
  const Versions now = versions_of(values[0]);
  const KeptPlan* kept = kept_plans[slot_of(values[0])];
  if (RL_UNLIKELY(kept->versions != now)) ++kept;
  if (RL_UNLIKELY(kept->versions != now || now.type == 0))
    return plan_and_follow(values, count, keywords);
  return follow(kept->plan, values, count, keywords);
}

PyObject* call_method(PyObject*, PyObject* const* values, Py_ssize_t count, PyObject* keywords) {
  return guarded([&] {
    RL_CHECK_TYPE(count > 0 && setup.methods, "Module.__call__ needs a module");
    return call_module(values, count, keywords);
  });
}

template <bool kIsForced>
RL_INLINE PyObject* call_or_force(PyObject* const* values, size_t count, PyObject* keywords) {
  PyObject* result = kIsForced ? call_forced(values, count, keywords) : nullptr;
  return result ? result : call_module(values, count, keywords);
}

template <bool kIsForced>
PyObject* call_slot(PyObject* module, PyObject* arguments, PyObject* keywords) {
  return guarded([&] {
    SmallVector<PyObject*, 8> values;
    values.push_back(module);
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(arguments); ++i)
      values.push_back(PyTuple_GET_ITEM(arguments, i));
    const Py_ssize_t positional = values.size();
    if (RL_LIKELY(!keywords || PyDict_GET_SIZE(keywords) == 0))
      return call_or_force<kIsForced>(values.data(), positional, nullptr);
    const Object names = Object::checked(PySequence_Tuple(keywords));
    const Object named = Object::checked(PyDict_Values(keywords));
    RL_CHECK_TYPE(PyTuple_GET_SIZE(names.get()) == PyList_GET_SIZE(named.get()),
                  "the keywords of a module's call changed while they were read");
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(named.get()); ++i) {
      RL_CHECK_TYPE(PyUnicode_Check(PyTuple_GET_ITEM(names.get(), i)), "keywords must be strings");
      values.push_back(PyList_GET_ITEM(named.get(), i));
    }
    return call_or_force<kIsForced>(values.data(), positional, names.get());
  });
}

PyObject* call_in_turn(PyObject*, PyObject* const* values, Py_ssize_t count) {
  return guarded([&]() -> PyObject* {
    RL_CHECK_TYPE(count == 2, "_call_in_turn takes modules and an input");
    const Object modules = Object::checked(PyObject_GetIter(values[0]));
    Object value = Object::borrow(values[1]);
    while (const Object module = Object::steal(PyIter_Next(modules.get()))) {
      PyObject* pair[] = {module.get(), value.get()};
      value = Py_TYPE(module.get())->tp_call == call_slot<false>
                  ? Object::checked(call_module(pair, 2, nullptr))
                  : call(module.get(), value.get());
    }
    return PyErr_Occurred() ? nullptr : value.release();
  });
}

PyObject* set_up(PyObject*, PyObject* arguments) {
  PyTypeObject *module_type, *dict = &PyDict_Type;
  PyObject* hooks[kHookKinds];
  if (!PyArg_ParseTuple(arguments, "O!(O!O!O!O!)", &PyType_Type, &module_type, dict, &hooks[0],
                        dict, &hooks[1], dict, &hooks[2], dict, &hooks[3])) {
    return nullptr;
  }
  return guarded([&] {
    RL_CHECK_TYPE(PyType_HasFeature(module_type, Py_TPFLAGS_HEAPTYPE), "expected Module");
    Object methods = Object::checked(PyDict_Copy(module_type->tp_dict));
    Object global_hooks =
        Object::checked(PyTuple_Pack(kHookKinds, hooks[0], hooks[1], hooks[2], hooks[3]));
    Py_INCREF(module_type);
    setup = {module_type, methods.release(), global_hooks.release()};
    return none().release();
  });
}

PyObject* tune_class(PyObject*, PyObject* arguments) {
  static Interned fallback("__getattr__"), lookup("__getattribute__");
  PyTypeObject* type;
  if (!PyArg_ParseTuple(arguments, "O!", &PyType_Type, &type)) return nullptr;
  return guarded([&] {
    RL_CHECK_TYPE(setup.methods && _PyType_Lookup(type, call_impl_name.get()) &&
                      !PyType_HasFeature(type, Py_TPFLAGS_IMMUTABLETYPE),
                  "expected a subclass of Module, not ", type->tp_name);
    if (class_inherits(type, call_name))
      type->tp_call = is_compilation_forced() ? call_slot<true> : call_slot<false>;
    if (type->tp_getattro != get_attribute && class_inherits(type, fallback) &&
        _PyType_Lookup(type, lookup.get()) == _PyType_Lookup(&PyBaseObject_Type, lookup.get())) {
      type->tp_getattro = get_attribute;
      PyType_Modified(type);
    }
    return none().release();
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
      {}};
  check_status(PyModule_AddFunctions(module, functions));
  // Binds as a function does, so it can be `Module.__call__`.
  const Object function = Object::checked(PyObject_GetAttrString(module, "_call_module"));
  check_status(PyModule_AddObjectRef(module, "_module_call_method",
                                     Object::checked(PyInstanceMethod_New(function.get())).get()));
});

}  // namespace
}  // namespace rushlight::python::modules

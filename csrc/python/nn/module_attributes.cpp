// Finds a module's parameters, buffers and children without a failed look-up and a Python frame.
#include "python/nn/dict_version.h"
#include "python/nn/module_class.h"

namespace rushlight::python::modules {
namespace {

// Where a name was found last time. Each pointer is alive while the versions before it hold.
struct Finding {
  static constexpr int kMostDicts = 4;

  PyObject* name;  // owned, so that no other string takes its address
  unsigned int type_version;
  int searched;  // the module's dict, then its registries in order
  PyObject* dicts[kMostDicts];
  DictVersion versions[kMostDicts];
  PyObject* value;
};

Finding findings[kSlots];

PyObject* ask_python(PyObject* module, PyObject* name) {
  static Interned fallback("__getattr__");
  return PyObject_CallMethodOneArg(module, fallback.get(), name);
}

// As `Module.__getattr__` does. Libraries probe modules with `hasattr` at every step.
PyObject* refuse(PyObject* module, PyObject* name) {
  const Object type_name = Object::checked(PyType_GetName(Py_TYPE(module)));
  return PyErr_Format(PyExc_AttributeError, "'%U' object has no attribute '%U'", type_name.get(),
                      name);
}

RL_NOINLINE PyObject* find_in_class(PyObject* module, PyObject* name) {
  PyObject* value = PyObject_GenericGetAttr(module, name);
  if (value || !PyErr_ExceptionMatches(PyExc_AttributeError)) return value;
  PyErr_Clear();
  return ask_python(module, name);
}

RL_NOINLINE PyObject* search(PyObject* module, PyObject* name, Finding& kept) {
  if (!PyUnicode_CheckExact(name) || _PyType_Lookup(Py_TYPE(module), name))
    return find_in_class(module, name);
  return guarded([&] {
    Interned* const registries[] = {&parameters_name, &buffers_name, &modules_name};
    Finding found{name, Py_TYPE(module)->tp_version_tag};
    Object dicts[Finding::kMostDicts] = {dict_of(module)};
    bool can_keep = found.type_version != 0;
    for (int& i = found.searched; !found.value; ++i) {
      if (i == Finding::kMostDicts) return refuse(module, name);
      if (i > 0) dicts[i] = item_of(dicts[0].get(), *registries[i - 1]);
      PyObject* dict = found.dicts[i] = dicts[i].get();
      if (!dict || (i > 0 && !PyDict_CheckExact(dict))) return ask_python(module, name);
      // Read first, so that a key whose `__eq__` changes the dict spoils the finding.
      can_keep &= keep_version(dict);
      found.versions[i] = version_of(dict);
      found.value = PyDict_GetItemWithError(dict, name);
      if (!found.value && PyErr_Occurred()) fail_with_python_error();
    }
    Py_INCREF(found.value);
    if (can_keep) {
      Py_INCREF(name);
      Py_XDECREF(std::exchange(kept, found).name);
    }
    return found.value;
  });
}

}  // namespace

PyObject* get_attribute(PyObject* module, PyObject* name) {
  Finding& kept = findings[slot_of(module) ^ slot_of(name)];
  if (RL_UNLIKELY(kept.name != name || kept.type_version != Py_TYPE(module)->tp_version_tag))
    return search(module, name, kept);
  PyObject** dict = _PyObject_GetDictPtr(module);
  bool holds = dict && *dict && version_of(*dict) == kept.versions[0];
  for (int i = 1; holds && i < kept.searched; ++i)
    holds = version_of(kept.dicts[i]) == kept.versions[i];
  return RL_LIKELY(holds) ? Py_NewRef(kept.value) : search(module, name, kept);
}

}  // namespace rushlight::python::modules

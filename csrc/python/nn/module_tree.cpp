// Walks over a tree of modules that training loops make at every step. Each yields to an override.
#include "core/small_vector.h"
#include "python/binding/registration.h"
#include "python/nn/module_class.h"

namespace rushlight::python::modules {
namespace {

// Open addressing, at most half full.
template <int kInlineSlots>
class AddressSet {
 public:
  // False if it was there already.
  bool insert(const PyObject* object) {
    const PyObject*& slot = slot_for(object);
    if (slot) return false;
    slot = object;
    if (2 * ++count_ > slots_.size()) grow();
    return true;
  }

 private:
  using Slots = SmallVector<const PyObject*, kInlineSlots>;
  static_assert((kInlineSlots & (kInlineSlots - 1)) == 0);

  const PyObject*& slot_for(const PyObject* object) {
    for (uint64_t at = reinterpret_cast<uintptr_t>(object) * 0x9E3779B97F4A7C15u >> 32;; ++at) {
      const PyObject*& slot = slots_[at & (slots_.size() - 1)];
      if (!slot || slot == object) return slot;
    }
  }

  RL_NOINLINE void grow() {
    const Slots old = std::exchange(slots_, Slots(4 * slots_.size(), nullptr));
    for (const PyObject* object : old) {
      if (object) slot_for(object) = object;
    }
  }

  Slots slots_ = Slots(kInlineSlots, nullptr);
  int64_t count_ = 0;
};

bool is_module(PyObject* object) {
  return setup.module_type && PyObject_TypeCheck(object, setup.module_type);
}

// One of a module's registries, or null if another kind of mapping has taken its place.
Object registry_of(PyObject* dict, Interned& name) {
  Object members = item_of(dict, name);
  return members && PyDict_CheckExact(members.get()) ? members : Object();
}

class ParameterWalk {
 public:
  // False if something in the tree has its own idea of how to walk it.
  bool visit(PyObject* module, int depth) {
    static Interned named_modules("named_modules");
    constexpr int kDeepest = 200;
    if (!seen_.insert(module)) return true;
    if (depth > kDeepest || !is_module(module)) return false;
    const Object dict = dict_of(module);
    const Object parameters = registry_of(dict.get(), parameters_name);
    const Object children = registry_of(dict.get(), modules_name);
    if (!parameters || !children || !is_original(module, dict.get(), named_modules)) return false;
    PyObject* value;
    for (Py_ssize_t at = 0; PyDict_Next(parameters.get(), &at, nullptr, &value);) {
      if (value != Py_None && seen_.insert(value)) check_status(PyList_Append(found.get(), value));
    }
    for (Py_ssize_t at = 0; PyDict_Next(children.get(), &at, nullptr, &value);) {
      if (value != Py_None && !visit(Object::borrow(value).get(), depth + 1)) return false;
    }
    return true;
  }

  Object found = Object::checked(PyList_New(0));

 private:
  AddressSet<64> seen_;
};

PyObject* list_parameters(PyObject*, PyObject* module) {
  static Interned named_parameters("named_parameters"), named_members("_named_members");
  return guarded([&] {
    if (!is_module(module)) return none().release();
    const Object dict = dict_of(module);
    ParameterWalk walk;
    const bool is_usual = is_original(module, dict.get(), named_parameters) &&
                          is_original(module, dict.get(), named_members) && walk.visit(module, 0);
    return (is_usual ? walk.found : none()).release();
  });
}

class RecursionGuard {
 public:
  explicit RecursionGuard(int depth) {
    // Python's own limit may have been raised past what the C stack holds.
    constexpr int kDeepest = 2000;
    if (depth > kDeepest) {
      PyErr_Format(PyExc_RecursionError, "Module.train: modules nest more than %d deep", kDeepest);
      fail_with_python_error();
    }
    if (Py_EnterRecursiveCall(" in Module.train")) fail_with_python_error();
  }
  RecursionGuard(const RecursionGuard&) = delete;
  ~RecursionGuard() { Py_LeaveRecursiveCall(); }
};

Interned training_name("training");

// Whether assigning `training` on an instance does no more than write to its dict.
bool stores_training_plainly(PyTypeObject* type) {
  static Interned setattr_name("__setattr__");
  if (!class_inherits(type, setattr_name) || _PyType_Lookup(type, training_name.get()))
    return false;
  // Module's `__setattr__` passes the value on, so the bases before `object` must have none.
  const Object bases = Object::borrow(type->tp_mro);
  for (Py_ssize_t i = PyTuple_GET_SIZE(bases.get()) - 2; i >= 0; --i) {
    auto* base = reinterpret_cast<PyTypeObject*>(PyTuple_GET_ITEM(bases.get(), i));
    if (base == setup.module_type) return true;
    if (!PyType_HasFeature(base, Py_TPFLAGS_HEAPTYPE) || item_of(base->tp_dict, setattr_name))
      break;
  }
  return false;
}

// The body of `Module.train`. False, with nothing done, if this module needs the one in Python.
bool switch_mode(PyObject* module, PyObject* mode, int depth) {
  static Interned train("train"), children_name("children"), named_children("named_children");
  const RecursionGuard guard(depth);
  const Object dict = dict_of(module);
  const Object children = registry_of(dict.get(), modules_name);
  const Object current = item_of(dict.get(), training_name);
  if (!children || !current || !PyBool_Check(current.get()) ||
      !stores_training_plainly(Py_TYPE(module)) ||
      !is_original(module, dict.get(), children_name) ||
      !is_original(module, dict.get(), named_children)) {
    return false;
  }
  // A write makes the next call look the module over.
  if (current.get() != mode) check_status(PyDict_SetItem(dict.get(), training_name.get(), mode));
  if (PyDict_GET_SIZE(children.get()) == 0) return true;
  // A copy, which an override of `train` can neither change nor free.
  const Object listed = Object::checked(PyDict_Values(children.get()));
  AddressSet<16> seen;
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(listed.get()); ++i) {
    const Object held = Object::borrow(PyList_GET_ITEM(listed.get(), i));
    PyObject* child = held.get();
    if (child == Py_None || !seen.insert(child)) continue;
    if (is_module(child) && is_original(child, dict_of(child).get(), train) &&
        switch_mode(child, mode, depth + 1)) {
      continue;
    }
    Object::checked(PyObject_CallMethodOneArg(child, train.get(), mode));
  }
  return true;
}

PyObject* set_training(PyObject*, PyObject* const* values, Py_ssize_t count) {
  return guarded([&] {
    RL_CHECK_TYPE(count == 2 && PyBool_Check(values[1]), "expected a module and a bool");
    return PyBool_FromLong(is_module(values[0]) && switch_mode(values[0], values[1], 0));
  });
}

const Registration kRegistration([](PyObject* module) {
  static PyMethodDef functions[] = {
      {"_list_parameters", list_parameters, METH_O,
       "_list_parameters(module, /)\n--\n\n"
       "A module's distinct parameters, or None if the walk is overridden."},
      {"_set_training", as_method(set_training), METH_FASTCALL,
       "_set_training(module, mode, /)\n--\n\n"
       "Switch a tree's mode. False if its root needs the general path."},
      {}};
  check_status(PyModule_AddFunctions(module, functions));
});

}  // namespace
}  // namespace rushlight::python::modules

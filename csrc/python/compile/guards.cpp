#include "python/compile/guards.h"

#include <algorithm>

#include "compile/stored_call.h"

namespace rushlight::python {
namespace {

PyObject* attributes_of(PyObject* object) {
  static Imported local_type("_thread", "_local");
  static Interned name("__dict__");
  // Each thread has its own attributes in one of these.
  auto* local = reinterpret_cast<PyTypeObject*>(local_type.get());
  PyObject* dict = RL_UNLIKELY(Py_TYPE(object)->tp_new == local->tp_new)
                       ? local->tp_getattro(object, name.get())
                       : PyObject_GenericGetDict(object, nullptr);
  if (!dict) fail_with_python_error();
  Py_DECREF(dict);  // the object has it
  return dict;
}

}  // namespace

Guards::Guards(PyObject* rows, int64_t register_count) : registers_(register_count) {
#define RL_NAME_OF(name) #name,
  static constexpr std::string_view kNames[] = {RL_GUARD_CODES(RL_NAME_OF)};
  static Interned any_name("__class__");
  const Py_ssize_t count = PyTuple_GET_SIZE(rows);
  for (Py_ssize_t i = 0; i < count; ++i) {
    const char* name;
    Check check{};
    PyObject* object;
    long long number;
    if (!PyArg_ParseTuple(PyTuple_GET_ITEM(rows, i), "siiLO", &name, &check.source, &check.target,
                          &number, &object))
      fail_with_python_error();
    check.code = static_cast<Code>(std::ranges::find(kNames, name) - kNames);
    check.number = number;
    check.object = Object::borrow(object);
    const int64_t loaded = check.code == Code::Items      ? 2 * number
                           : check.code == Code::Elements ? number
                                                          : 1;
    RL_CHECK(check.code <= Code::Bare && std::min(check.source, check.target) >= 0 &&
                 check.source < register_count && check.target + loaded <= register_count,
             "a guard is malformed");
    if (check.code == Code::Root) {
      registers_[check.target] = object;
      roots_.push_back(std::move(check.object));
      continue;
    }
    if (check.code == Code::Version) {
      // A look-up gives the type a version, which a write to it or to a base takes away.
      auto* type = reinterpret_cast<PyTypeObject*>(object);
      _PyType_Lookup(type, any_name.get());
      check.number = type->tp_version_tag ? type->tp_version_tag : -1;
    }
    checks_.push_back(std::move(check));
  }
}

RL_NOINLINE bool Guards::passes_rarely(const Check& check, PyObject* value) {
  PyObject** target = registers_.data() + check.target;
  PyObject* object = check.object.get();
  switch (check.code) {
    case Code::Key:
      *target = PyDict_GetItemWithError(value, object);
      if (!*target && PyErr_Occurred()) fail_with_python_error();
      return (*target != nullptr) == check.number;
    case Code::Items:
      if (PyDict_GET_SIZE(value) != check.number) return false;
      for (Py_ssize_t at = 0, i = 0; i < check.number; ++i)
        PyDict_Next(value, &at, target + 2 * i, target + 2 * i + 1);
      return true;
    case Code::Order: {
      // `move_to_end` leaves the dict underneath as it was. `object` has the keys' registers.
      if (!PyODict_Check(value)) return false;
      const Object keys = Object::checked(PyODict_Type.tp_iter(value));
      for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(object); ++i) {
        const Object key = Object::steal(PyIter_Next(keys.get()));
        if (!key && PyErr_Occurred()) fail_with_python_error();
        if (key.get() != registers_[PyLong_AsLong(PyTuple_GET_ITEM(object, i))]) return false;
      }
      return true;
    }
    case Code::Member: {
      const Object member = Object::steal(Py_TYPE(object)->tp_descr_get(object, value, nullptr));
      if (!member) PyErr_Clear();
      *target = member.get();
      return member ? check.number && Py_REFCNT(member.get()) > 1 : !check.number;
    }
    case Code::Weak: return call(object).get() == value;
    case Code::Equal:
      return Py_TYPE(value) == Py_TYPE(object) && compile::are_same_constants(value, object);
    case Code::Same: return value == *target;
    case Code::Distinct: return value != *target;
    default: return false;
  }
}

bool Guards::hold(ArrayRef<PyObject*> arguments) {
  PyObject** registers = registers_.data();
  std::ranges::copy(arguments, registers);
  for (Check *next = checks_.data(), *end = next + checks_.size(); next != end; ++next) {
    Check& check = *next;
    PyObject *value = registers[check.source], *object = check.object.get();
    bool passes = true;
    switch (check.code) {
      // The `number` checks after it need only the dict, so they stand while it is unchanged.
      case Code::Dict:
        passes = PyDict_Check(value);
        if (RL_LIKELY(passes && version_of(value) == check.version)) next += check.number;
        else check.version = {};
        break;
      case Code::Seal:
        if (keep_version(value)) next[-check.number].version = version_of(value);
        break;
      case Code::Size:
        passes = PyDict_Check(value) && PyDict_GET_SIZE(value) == check.number;
        break;
      case Code::Elements:
        passes = Py_TYPE(value) == reinterpret_cast<PyTypeObject*>(object) &&
                 Py_SIZE(value) == check.number;
        if (passes)
          std::copy_n(PySequence_Fast_ITEMS(value), check.number, registers + check.target);
        break;
      case Code::Cell:
        passes = PyCell_Check(value) &&
                 ((registers[check.target] = PyCell_GET(value)) != nullptr) == check.number;
        break;
      case Code::Attributes:
        passes = Py_TYPE(value) == reinterpret_cast<PyTypeObject*>(object);
        if (passes) registers[check.target] = attributes_of(value);
        break;
      case Code::Is: passes = value == object; break;
      case Code::Address: passes = reinterpret_cast<intptr_t>(value) == check.number; break;
      case Code::Type: passes = Py_TYPE(value) == reinterpret_cast<PyTypeObject*>(object); break;
      case Code::Version:
        passes = reinterpret_cast<PyTypeObject*>(object)->tp_version_tag == check.number;
        break;
      case Code::Code:
        passes = PyFunction_Check(value) && PyFunction_GET_CODE(value) == object;
        break;
      // A tensor with no attributes of its own.
      case Code::Bare:
        passes = is_tensor(value) && (!Tensor::in(value).impl()->dict ||
                                      !PyDict_GET_SIZE(Tensor::in(value).impl()->dict));
        break;
      case Code::Equal: passes = value == object || passes_rarely(check, value); break;
      default: passes = passes_rarely(check, value);
    }
    if (RL_UNLIKELY(!passes)) return false;
  }
  return true;
}

int Guards::traverse(visitproc visit, void* arg) const {
  for (const Check& check : checks_) Py_VISIT(check.object.get());
  for (const Object& root : roots_) Py_VISIT(root.get());
  return 0;
}

}  // namespace rushlight::python

// Shortcuts for building and validating distributions. Each says yes only where it is certain, and
// otherwise leaves the general Python code to decide and to word the error.
#include "core/empty.h"
#include "core/geometry.h"
#include "generated/ops/constraints.h"
#include "generated/ops/views.h"
#include "ops/random/constraints.h"
#include "python/binding/shortcut.h"

namespace rushlight::python {
namespace {

using namespace constraints;

// A constraint is recognised by its `check`, so one that is overridden or patched is not.
PyObject* known_checks[kUnknown];
PyTypeObject* lazy_property_type = nullptr;

// Null if the lookup raises. The Python code then repeats it, and meets the same error.
Object attribute(PyObject* owner, PyObject* name) {
  Object value = Object::steal(PyObject_GetAttr(owner, name));
  if (!value) {
    if (!PyErr_ExceptionMatches(PyExc_Exception)) fail_with_python_error();
    PyErr_Clear();
  }
  return value;
}

Check check_of(PyObject* constraint) {
  static Interned name("check");
  const Object method = attribute(constraint, name.get());
  if (!method || !PyMethod_Check(method.get()) || PyMethod_GET_SELF(method.get()) != constraint) {
    return kUnknown;
  }
  int check = 0;
  while (check < kUnknown && known_checks[check] != PyMethod_GET_FUNCTION(method.get())) ++check;
  return static_cast<Check>(check);
}

// A tensor, or a number that is sure to compare as it does in Python.
bool read_bound(PyObject* object, Operand& bound) {
  if (int64_t small; read_small_int(object, small)) bound = small;
  else if (PyFloat_CheckExact(object)) bound = PyFloat_AS_DOUBLE(object);
  else if (is_tensor(object)) bound = Tensor::in(object);
  else return false;
  return true;
}

// `event_dims` is how many dimensions the independent constraints around this one take.
bool holds(PyObject* constraint, PyObject* object, int64_t event_dims = 0) {
  static Interned lower_name("lower_bound"), upper_name("upper_bound");
  static Interned base_name("base_constraint"), dims_name("reinterpreted_batch_ndims");
  const Check check = check_of(constraint);
  if (check == kUnknown) return false;
  if (check == kIndependent) {
    const Object base = attribute(constraint, base_name.get());
    const Object taken = attribute(constraint, dims_name.get());
    int64_t dims;
    return base && taken && read_small_int(taken.get(), dims) && dims > 0 &&
           event_dims + dims <= kMaxDims && holds(base.get(), object, event_dims + dims);
  }
  Object lower, upper;
  if (check > kReal && check < kBoolean && check != kLessThan) {
    if (!(lower = attribute(constraint, lower_name.get()))) return false;
  }
  if (check >= kLessThan && check <= kIntegerInterval) {
    if (!(upper = attribute(constraint, upper_name.get()))) return false;
  }
  static DeclaredFunction declared("_meets_constraint");
  Operand low = 0, high = 0;
  return is_tensor(object) && Tensor::in(object).dim() >= event_dims + (check == kSimplex) &&
         (!lower || read_bound(lower.get(), low)) && (!upper || read_bound(upper.get(), high)) &&
         try_shortcut<meets_constraint>(declared, Tensor::in(object), int64_t{check}, low, high);
}

bool is_lazy_and_unset(PyObject* distribution, PyObject* name) {
  PyObject* declared = _PyType_Lookup(Py_TYPE(distribution), name);
  if (!declared || !PyObject_TypeCheck(declared, lazy_property_type)) return false;
  const Object attributes = Object::checked(PyObject_GenericGetDict(distribution, nullptr));
  return !check_status(PyDict_Contains(attributes.get(), name));
}

bool parameters_hold(PyObject* distribution) {
  static Interned table_name("arg_constraints");
  const Object table = attribute(distribution, table_name.get());
  if (!lazy_property_type || !table || !PyDict_CheckExact(table.get())) return false;
  PyObject *key, *entry;
  for (Py_ssize_t position = 0; PyDict_Next(table.get(), &position, &key, &entry);) {
    const Object name = Object::borrow(key), constraint = Object::borrow(entry);
    if (!PyUnicode_CheckExact(key)) return false;
    if (is_lazy_and_unset(distribution, key)) continue;
    const Object value = attribute(distribution, key);
    if (!value || !holds(constraint.get(), value.get())) return false;
  }
  return true;
}

// Compares `shape` with the last of the first `end` sizes, and moves `end` past those.
bool matches(PyObject* shape, IntArrayRef sizes, int64_t& end, bool may_broadcast) {
  if (!shape || !PyTuple_Check(shape)) return false;
  for (Py_ssize_t d = PyTuple_GET_SIZE(shape) - 1; d >= 0; --d) {
    int64_t expected;
    if (end == 0) return may_broadcast;
    if (!read_small_int(PyTuple_GET_ITEM(shape, d), expected)) return false;
    const int64_t size = sizes[--end];
    if (size != expected && !(may_broadcast && (size == 1 || expected == 1))) return false;
  }
  return true;
}

bool sample_holds(PyObject* distribution, PyObject* value) {
  static Interned batch_name("_batch_shape"), event_name("_event_shape"), support_name("support");
  const Object batch_shape = attribute(distribution, batch_name.get());
  const Object event_shape = attribute(distribution, event_name.get());
  const Object support = attribute(distribution, support_name.get());
  if (!support || !is_tensor(value)) return false;
  const IntArrayRef sizes = Tensor::in(value).sizes();
  int64_t end = sizes.size();
  return matches(event_shape.get(), sizes, end, false) &&
         matches(batch_shape.get(), sizes, end, true) && holds(support.get(), value);
}

// Takes a tuple of ordinary floating tensors and Python's ints and floats; else returns None. The
// general path makes the same tensors, by operations that a handler sees.
Object broadcast_parameters(PyObject* values) {
  if (!PyTuple_CheckExact(values) || TensorOptions::any_overrides() || intercept_all_calls)
    return none();
  const Py_ssize_t count = PyTuple_GET_SIZE(values);
  const Tensor* first = nullptr;
  bool is_ready = true;
  for (Py_ssize_t i = 0; i < count; ++i) {
    PyObject*& item = PySequence_Fast_ITEMS(values)[i];
    if (int64_t small; PyFloat_CheckExact(item) || read_small_int(item, small)) {
      is_ready = false;
    } else if (!is_tensor(item) || !is_ordinary(Tensor::in(item))) {
      return none();
    } else if (!first) {
      first = &Tensor::in(item);
    } else {
      is_ready &= Tensor::in(item).sizes() == first->sizes();
    }
  }
  if (is_ready) return Object::borrow(values);
  if (first && !first->is_floating_point()) return none();
  TensorVector tensors;
  Dims sizes;
  for (Py_ssize_t i = 0; i < count; ++i) {
    PyObject* item = PyTuple_GET_ITEM(values, i);
    if (Scalar number; !is_tensor(item) && read_number(item, number)) {
      tensors.push_back(allocate_scalar(number, first ? first->dtype() : get_default_dtype()));
    } else {
      tensors.push_back(Tensor::borrow(item));
      sizes = broadcast_shapes(sizes, tensors.back().sizes(), "broadcast_all");
    }
  }
  for (Tensor& tensor : tensors) {
    if (tensor.sizes() != sizes) tensor = expand(tensor, sizes);
  }
  return Object::steal(wrap(tensors));
}

PyObject* register_checks(PyObject*, PyObject* arguments) {
  PyObject *checks, *lazy_type;
  if (!PyArg_ParseTuple(arguments, "O!O!", &PyTuple_Type, &checks, &PyType_Type, &lazy_type)) {
    return nullptr;
  }
  return guarded([&] {
    RL_CHECK_VALUE(PyTuple_GET_SIZE(checks) == kUnknown, "expected ", int{kUnknown}, " checks");
    for (int i = 0; i < kUnknown; ++i) known_checks[i] = Py_NewRef(PyTuple_GET_ITEM(checks, i));
    lazy_property_type = reinterpret_cast<PyTypeObject*>(Py_NewRef(lazy_type));
    return none().release();
  });
}

PyObject* enter_parameters_hold(PyObject*, PyObject* distribution) {
  return guarded([&] { return wrap(parameters_hold(distribution)); });
}

PyObject* enter_sample_holds(PyObject*, PyObject* const* values, Py_ssize_t count) {
  return guarded([&] {
    RL_CHECK_TYPE(count == 2, "_sample_holds takes a distribution and a value");
    return wrap(sample_holds(values[0], values[1]));
  });
}

PyObject* general_sample_check = nullptr;

PyObject* validate_sample(PyObject* distribution, PyObject* const* values, Py_ssize_t count,
                          PyObject* keywords) {
  return guarded([&] {
    if (count == 1 && !keywords && sample_holds(distribution, values[0])) return none().release();
    const Object bound = Object::checked(PyMethod_New(general_sample_check, distribution));
    return PyObject_Vectorcall(bound.get(), values, count, keywords);
  });
}

// As a method written in Python, it would add a sixth to a small `log_prob`.
PyObject* make_sample_validator(PyObject*, PyObject* general_check) {
  static PyMethodDef method = {"_validate_sample", as_method(validate_sample),
                               METH_FASTCALL | METH_KEYWORDS,
                               "_validate_sample($self, /, value)\n--\n\n"
                               "Raise ValueError unless a value fits the shape and the support."};
  Py_XSETREF(general_sample_check, Py_NewRef(general_check));
  return PyDescr_NewMethod(&PyBaseObject_Type, &method);
}

PyObject* enter_broadcast(PyObject*, PyObject* values) {
  return guarded([&] { return broadcast_parameters(values).release(); });
}

const Registration kRegistration([](PyObject* module) {
  static PyMethodDef functions[] = {
      {"_register_constraint_checks", register_checks, METH_VARARGS,
       "_register_constraint_checks(checks, lazy_property, /)\n--\n\n"
       "Name the `check` functions that have native forms, and the type of lazy properties."},
      {"_parameters_hold", enter_parameters_hold, METH_O,
       "_parameters_hold(distribution, /)\n--\n\n"
       "Whether a distribution's parameters are known to meet their constraints."},
      {"_sample_holds", as_method(enter_sample_holds), METH_FASTCALL,
       "_sample_holds(distribution, value, /)\n--\n\n"
       "Whether a value is known to fit a distribution's shape and support."},
      {"_sample_validator", make_sample_validator, METH_O,
       "_sample_validator(check, /)\n--\n\n"
       "A method that calls `check(distribution, value)` unless `_sample_holds`."},
      {"_broadcast_parameters", enter_broadcast, METH_O,
       "_broadcast_parameters(values, /)\n--\n\n"
       "`broadcast_all` of a tuple, or None if it holds anything unusual."},
      {}};
  check_status(PyModule_AddFunctions(module, functions));
});

}  // namespace
}  // namespace rushlight::python

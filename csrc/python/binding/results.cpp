#include "python/binding/results.h"

#include "core/callback.h"

namespace rushlight::python {
namespace {

// Making a tuple can run finalisers, so callers fill it from values that those cannot change.
Object make_tuple(int64_t count, PyTypeObject* type) {
  if (!type) return Object::checked(PyTuple_New(count));
  Object tuple = Object::checked(type->tp_alloc(type, count));
#if PY_VERSION_HEX >= 0x030E0000
  // A tuple caches its hash, and the allocator's zero would pass for one.
  reinterpret_cast<PyTupleObject*>(tuple.get())->ob_hash = -1;
#endif
  return tuple;
}

}  // namespace

PyTypeObject* NamedTupleType::get() {
  if (RL_UNLIKELY(!type_)) {
    static Callback define("define_result");
    Object type = call(define.get(), Object::checked(PyUnicode_FromString(name_)).get(),
                       Object::checked(PyUnicode_FromString(fields_)).get());
    RL_CHECK_TYPE(PyType_Check(type.get()) &&
                      PyType_IsSubtype(reinterpret_cast<PyTypeObject*>(type.get()), &PyTuple_Type),
                  "return_types.", name_, " is not a tuple type");
    type_ = reinterpret_cast<PyTypeObject*>(type.release());
  }
  return type_;
}

PyObject* wrap(TensorList tensors, NamedTupleType* type) {
  Object tuple = make_tuple(tensors.size(), type ? type->get() : nullptr);
  for (int64_t i = 0; i < tensors.size(); ++i) PyTuple_SET_ITEM(tuple.get(), i, wrap(tensors[i]));
  return tuple.release();
}

Object int_tuple(IntArrayRef values, PyTypeObject* type) {
  const Dims copy(values);
  Object tuple = make_tuple(copy.size(), type);
  for (int64_t i = 0; i < copy.size(); ++i) PyTuple_SET_ITEM(tuple.get(), i, wrap(copy[i]));
  return tuple;
}

}  // namespace rushlight::python

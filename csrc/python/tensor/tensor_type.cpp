#include "python/tensor/tensor_type.h"

#include "core/callback.h"
#include "core/empty.h"
#include "generated/ops/attributes.h"
#include "python/binding/overrides.h"
#include "python/binding/registration.h"
#include "transforms/wrappers.h"

namespace rushlight::python {
namespace {

PyObject* make_tensor(PyTypeObject* type, PyObject* arguments, PyObject* keywords) {
  static Callback construct("construct_tensor");
  return guarded([&] {
    return call(construct.get(), reinterpret_cast<PyObject*>(type), arguments,
                keywords ? keywords : Py_None)
        .release();
  });
}

// An attribute can close a cycle, so the collector has to know the tensor from then on.
PyObject* set_attribute(PyObject* self, PyObject* const* values, Py_ssize_t count) {
  if (count != 2)
    return PyErr_Format(PyExc_TypeError, "__setattr__ expected 2 arguments, got %zd", count);
  if (PyObject_GenericSetAttr(self, values[0], values[1]) < 0) return nullptr;
  if (Tensor::in(self).impl()->dict) Tensor::in(self).impl()->track();
  Py_RETURN_NONE;
}

Py_hash_t hash_by_identity(PyObject* self) { return PyBaseObject_Type.tp_hash(self); }

}  // namespace

void update_override_flag(const Tensor& tensor) {
  static Interned protocol("__torch_dispatch__");
  PyObject* handler = _PyType_Lookup(Py_TYPE(tensor.object()), protocol.get());
  uint32_t& flags = tensor.impl()->flags;
  flags &= ~(TensorImpl::kOverridesFunctions | TensorImpl::kDispatchesInPython);
  if (overrides_functions(tensor.object())) flags |= TensorImpl::kOverridesFunctions;
  if (handler != _PyType_Lookup(tensor_type, protocol.get()))
    flags |= TensorImpl::kDispatchesInPython;
}

void add_tensor_type(PyObject* module) {
  static PyMemberDef members[] = {
      {"__dictoffset__", T_PYSSIZET, offsetof(TensorImpl, dict), READONLY},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(TensorImpl, weak_references), READONLY},
      {}};
  Slots slots = {
      {Py_tp_doc,
       const_cast<char*>("Tensor(*args, **kwargs)\n--\n\n"
                         "A multi-dimensional array of one dtype that autograd can follow.")},
      {Py_tp_new, slot(make_tensor)},
      {Py_tp_dealloc, slot(rushlight::detail::deallocate_tensor)},
      {Py_tp_traverse, slot(rushlight::detail::traverse_tensor)},
      {Py_tp_clear, slot(rushlight::detail::clear_tensor)},
      {Py_tp_hash, slot(hash_by_identity)},
      {Py_tp_members, members},
      {Py_tp_getset, tensor_properties()},
  };
  add_operator_slots(slots);
  add_conversion_slots(slots);
  add_indexing_slots(slots);
  slots.push_back({});
  PyType_Spec spec = {"rushlight.Tensor", sizeof(TensorImpl), 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots.data()};
  tensor_type = add_type(module, spec);
  // A method and not a slot, because CPython refuses object.__setattr__ on a type with that slot.
  static PyMethodDef setter = {"__setattr__", as_method(set_attribute), METH_FASTCALL,
                               "__setattr__($self, name, value, /)\n--\n\nSet an attribute."};
  check_status(
      PyObject_SetAttrString(reinterpret_cast<PyObject*>(tensor_type), "__setattr__",
                             Object::checked(PyDescr_NewMethod(tensor_type, &setter)).get()));
}

}  // namespace rushlight::python

namespace rushlight {

Tensor alias_of_class(PyObject* cls, const Tensor& data) {
  auto* type = reinterpret_cast<PyTypeObject*>(cls);
  RL_CHECK_TYPE(PyType_Check(cls) && PyType_IsSubtype(type, tensor_type),
                "expected a subclass of Tensor");
  const uint32_t inherited =
      data.impl()->flags & TensorImpl::kInheritedByViews & ~TensorImpl::kUnversioned;
  Tensor result = tensor_over(data.storage(), data.dtype(), data.sizes(), data.strides(),
                              data.impl()->byte_offset, type);
  result.impl()->flags |= inherited;
  if (data.has(TensorImpl::kWrapper) && !is_tensor(data.impl()->payload))
    set_payload(result, Object::borrow(data.impl()->payload), is_logically_meta(data));
  python::update_override_flag(result);
  return result;
}

}  // namespace rushlight

// A storage and its object each keep the other alive, with no cycle: while the storage has handles
// it holds the object, and the object, which is not counted as a handle, frees the storage.
#include "python/tensor/storage_object.h"

#include "core/empty.h"
#include "python/binding/registration.h"

namespace rushlight::python {
namespace {

struct StorageObject {
  PyObject header;
  StorageImpl* storage;
  // The storage's `owner`, whose place this object has taken.
  PyObject* foreign_owner;
};

PyTypeObject* storage_object_type = nullptr;

StorageObject* as_object(PyObject* self) { return reinterpret_cast<StorageObject*>(self); }

Storage storage_of(PyObject* self) { return Storage::of_object(as_object(self)->storage); }

void deallocate(PyObject* self) {
  const StorageObject parts = *as_object(self);
  PyTypeObject* type = Py_TYPE(self);
  type->tp_free(self);
  Py_DECREF(type);
  if (!parts.storage) return;
  parts.storage->owner = parts.foreign_owner;
  parts.storage->flags &= ~StorageImpl::kHasObject;
  detail::destroy_storage(parts.storage);
}

PyObject* object_for(PyObject* cls, PyObject* tensor) {
  return guarded([&] {
    RL_CHECK_TYPE(is_tensor(tensor), "expected a Tensor, not ", Py_TYPE(tensor)->tp_name);
    const Storage storage = Tensor::in(tensor).storage();
    // An attribute of the object may lead back to the tensor.
    Tensor::in(tensor).impl()->track();
    if (!(storage->flags & StorageImpl::kHasObject)) {
      Object made = Object::checked(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(cls), 0));
      // Allocating may have run a finaliser, which may have asked for the object too.
      if (!(storage->flags & StorageImpl::kHasObject)) {
        as_object(made.get())->storage = storage.get();
        as_object(made.get())->foreign_owner = storage->owner;
        storage->owner = made.release();
        storage->flags |= StorageImpl::kHasObject;
      }
    }
    return Py_NewRef(storage->owner);
  });
}

PyObject* bytes_of(PyObject* self, PyObject*) {
  return guarded([&] { return all_bytes(storage_of(self)).release(); });
}

PyObject* snapshot(PyObject* self, PyObject* arguments) {
  return guarded([&] {
    Py_ssize_t start, stop;
    if (!PyArg_ParseTuple(arguments, "nn", &start, &stop)) fail_with_python_error();
    const StorageImpl& storage = *as_object(self)->storage;
    RL_CHECK_AS(NotImplemented, !(storage.flags & StorageImpl::kMeta),
                "a meta storage has no data");
    RL_CHECK(0 <= start && start <= stop && stop <= storage.nbytes, "bytes ", start, " to ", stop,
             " are not within a storage of ", storage.nbytes);
    return PyBytes_FromStringAndSize(storage.data + start, stop - start);
  });
}

const Registration kRegistration([](PyObject* module) {
  static PyMethodDef methods[] = {
      {"_of", object_for, METH_O | METH_CLASS,
       "_of($type, tensor, /)\n--\n\nThe object of the tensor's storage, made if it has none."},
      {"_bytes", bytes_of, METH_NOARGS,
       "_bytes($self, /)\n--\n\nA plain uint8 tensor over the whole storage."},
      {"_snapshot", snapshot, METH_VARARGS,
       "_snapshot($self, start, stop, /)\n--\n\nA copy of a range of the bytes."},
      {}};
  static char doc[] =
      "StorageBase()\n--\n\nThe native base of `UntypedStorage`, which holds the memory.";
  static PyType_Slot slots[] = {
      {Py_tp_doc, doc}, {Py_tp_dealloc, slot(deallocate)}, {Py_tp_methods, methods}, {}};
  static PyType_Spec spec = {"rushlight._C.StorageBase", sizeof(StorageObject), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE |
                                 Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE,
                             slots};
  storage_object_type = add_type(module, spec);
});

}  // namespace

bool is_storage_object(PyObject* object) { return PyObject_TypeCheck(object, storage_object_type); }

Tensor all_bytes(const Storage& storage) {
  return tensor_over(storage, kByte, {storage->nbytes}, {1}, 0);
}

PyObject*& foreign_owner(const Storage& storage) {
  return storage->flags & StorageImpl::kHasObject ? as_object(storage->owner)->foreign_owner
                                                  : storage->owner;
}

}  // namespace rushlight::python

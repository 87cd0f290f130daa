#include "python/exchange/exported_storage.h"

#include "python/binding/registration.h"

namespace rushlight::python {
namespace {

struct Export {
  PyObject header;
  Storage storage;
};

PyTypeObject* export_type = nullptr;
// On this list, an object keeps its reference to the type.
FreeList<PyObject> free_exports;

void release_export(PyObject* self) {
  const Storage storage = std::move(reinterpret_cast<Export*>(self)->storage);
  --storage->exports;
  if (free_exports.push(self)) return;
  PyObject_Free(self);
  Py_DECREF(export_type);
}

int fill_buffer(PyObject* self, Py_buffer* view, int flags) {
  const Storage& storage = reinterpret_cast<Export*>(self)->storage;
  return PyBuffer_FillInfo(view, self, storage->data, storage->nbytes,
                           (storage->flags & StorageImpl::kReadOnly) != 0, flags);
}

const Registration kRegistration([](PyObject* module) {
  static PyType_Slot slots[] = {
      {Py_tp_dealloc, slot(release_export)}, {Py_bf_getbuffer, slot(fill_buffer)}, {}};
  static PyType_Spec spec = {
      "rushlight._C._ExportedStorage", sizeof(Export), 0,
      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE, slots};
  export_type = add_type(module, spec);
});

}  // namespace

Object exported_storage(const Storage& storage) {
  PyObject* reused = free_exports.pop();
  if (reused) Py_SET_REFCNT(reused, 1);
  Object lent = Object::checked(reused ? reused : PyObject_New(PyObject, export_type));
  new (&reinterpret_cast<Export*>(lent.get())->storage) Storage(storage);
  ++storage->exports;
  return lent;
}

}  // namespace rushlight::python

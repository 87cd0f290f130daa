// A file as memory. Python's `mmap` keeps a descriptor for each mapping, and cannot be detached.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "core/parallel.h"
#include "python/binding/registration.h"

namespace rushlight::python {
namespace {

struct FileMapping {
  PyObject header;
  void* data;
  Py_ssize_t nbytes;
  PyObject* weak_references;
};

FileMapping* as_mapping(PyObject* self) { return reinterpret_cast<FileMapping*>(self); }

void* map(Py_ssize_t nbytes, int flags, int descriptor) {
  return mmap(nullptr, nbytes, PROT_READ | PROT_WRITE, flags, descriptor, 0);
}

PyObject* make_mapping(PyTypeObject* type, PyObject* arguments, PyObject*) {
  int descriptor, flags;
  Py_ssize_t nbytes;
  if (!PyArg_ParseTuple(arguments, "ini", &descriptor, &nbytes, &flags)) return nullptr;
  PyThreadState* thread = PyEval_SaveThread();
  void* data = map(nbytes, flags, descriptor);
  PyEval_RestoreThread(thread);
  if (data == MAP_FAILED) return PyErr_SetFromErrno(PyExc_OSError);
  PyObject* self = type->tp_alloc(type, 0);
  if (!self) {
    munmap(data, nbytes);
    return nullptr;
  }
  as_mapping(self)->data = data;
  as_mapping(self)->nbytes = nbytes;
  return self;
}

// The callbacks of weak references find the file unmapped.
void deallocate(PyObject* self) {
  munmap(as_mapping(self)->data, as_mapping(self)->nbytes);
  if (as_mapping(self)->weak_references) PyObject_ClearWeakRefs(self);
  PyTypeObject* type = Py_TYPE(self);
  type->tp_free(self);
  Py_DECREF(type);
}

int fill_buffer(PyObject* self, Py_buffer* view, int flags) {
  return PyBuffer_FillInfo(view, self, as_mapping(self)->data, as_mapping(self)->nbytes, 0, flags);
}

PyObject* detach(PyObject* self, PyObject* arguments) {
  Py_ssize_t file_size;
  if (!PyArg_ParseTuple(arguments, "n", &file_size)) return nullptr;
  return guarded([&]() -> PyObject* {
    // A write between the copy and the move would be lost.
    wait_for_running_kernels();
    void* const data = as_mapping(self)->data;
    const Py_ssize_t nbytes = as_mapping(self)->nbytes;
    void* copy = map(nbytes, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (copy == MAP_FAILED) return PyErr_SetFromErrno(PyExc_OSError);
    std::memcpy(copy, data, std::clamp<Py_ssize_t>(file_size, 0, nbytes));
    if (mremap(copy, nbytes, nbytes, MREMAP_MAYMOVE | MREMAP_FIXED, data) == data) Py_RETURN_NONE;
    PyErr_SetFromErrno(PyExc_OSError);
    munmap(copy, nbytes);
    return nullptr;
  });
}

const Registration kRegistration([](PyObject* module) {
  static PyMethodDef methods[] = {
      {"_detach", detach, METH_VARARGS,
       "_detach($self, file_size, /)\n--\n\nBecome private memory, at the same address."},
      {}};
  static PyMemberDef members[] = {
      {"__weaklistoffset__", T_PYSSIZET, offsetof(FileMapping, weak_references), READONLY}, {}};
  static PyType_Slot slots[] = {{Py_tp_new, slot(make_mapping)},
                                {Py_tp_dealloc, slot(deallocate)},
                                {Py_bf_getbuffer, slot(fill_buffer)},
                                {Py_tp_methods, methods},
                                {Py_tp_members, members},
                                {}};
  static PyType_Spec spec = {"rushlight._C._FileMapping", sizeof(FileMapping), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE,
                             slots};
  add_type(module, spec);
});

}  // namespace
}  // namespace rushlight::python

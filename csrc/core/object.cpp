#include "core/object.h"

#include "core/small_vector.h"

namespace rushlight {

PyObject* Imported::load() {
  const Object module = Object::checked(PyImport_ImportModule(module_));
  return value_ = Object::checked(PyObject_GetAttrString(module.get(), name_)).release();
}

PyObject* Interned::load() {
  return value_ = Object::checked(PyUnicode_InternFromString(text_)).release();
}

PyObject* allocate_collectable(PyTypeObject* type) {
  const bool was_enabled = PyGC_Disable();
  PyObject* object = PyObject_GC_New(PyObject, type);
  if (was_enabled) PyGC_Enable();
  return Object::checked(object).release();
}

void release_iteratively(Object object) {
  constexpr int kDeepest = 32;
  // The GIL guards both. If a finaliser lets another thread in, whichever leaves last drains.
  static int depth = 0;
  static auto& postponed = *new SmallVector<Object, 64>;
  if (!object || Py_REFCNT(object.get()) > 1) return;
  if (depth >= kDeepest) {
    try {
      postponed.reserve(postponed.size() + 1);
      return postponed.push_back(std::move(object));
    } catch (const std::bad_alloc&) {
      // With no memory for the list, going one level deeper frees some.
    }
  }
  ++depth;
  object = {};
  while (depth == 1 && !postponed.empty()) {
    const Object next = std::move(postponed.back());
    postponed.pop_back();
  }
  --depth;
}

}  // namespace rushlight

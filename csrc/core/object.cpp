#include "core/object.h"

#include <pthread.h>

#include "core/small_vector.h"

#ifdef Py_GIL_DISABLED
#error "Rushlight needs a Python with the GIL, which guards its reference counts and free lists"
#endif

namespace rushlight {
namespace {

// Calls of release_iteratively in progress, on any thread. The GIL guards it.
int release_depth = 0;
// A forked child has not the threads that would finish the calls it inherits.
int outermost_depth = 1;
[[maybe_unused]] const int kForkHandler =
    pthread_atfork(nullptr, nullptr, [] { outermost_depth = release_depth + 1; });

}  // namespace

PyObject* module_loader = nullptr;

PyObject* Imported::load() {
  const Object module = Object::checked(PyObject_CallFunction(module_loader, "s", module_));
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
  // If a finaliser lets another thread in, whichever leaves last drains this.
  static auto& postponed = *new SmallVector<Object, 64>;
  if (!object || Py_REFCNT(object.get()) > 1) return;
  if (release_depth >= kDeepest && release_depth >= outermost_depth) {
    try {
      postponed.reserve(postponed.size() + 1);
      return postponed.push_back(std::move(object));
    } catch (const std::bad_alloc&) {
      // With no memory for the list, going one level deeper frees some.
    }
  }
  ++release_depth;
  object = {};
  while (release_depth <= outermost_depth && !postponed.empty()) {
    const Object next = std::move(postponed.back());
    postponed.pop_back();
  }
  --release_depth;
}

}  // namespace rushlight

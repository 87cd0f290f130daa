// An owning handle to a Python object, and the boundary between C++ and Python errors.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <utility>

#include "core/error.h"

namespace rushlight {

RL_INLINE void assert_interpreter_locked() {
  if constexpr (kCheckedBuild) {
    if (!PyGILState_Check()) Py_FatalError("a tensor was created, copied or freed without the GIL");
  }
}

// T is PyObject or a struct that starts with one. Copying and destroying need the GIL.
template <class T>
class Ref {
 public:
  constexpr Ref() = default;
  RL_INLINE Ref(const Ref& other) : pointer_(other.pointer_) {
    if (!pointer_) return;
    assert_interpreter_locked();
    Py_INCREF(object());
  }
  RL_INLINE Ref(Ref&& other) noexcept : pointer_(other.pointer_) { other.pointer_ = nullptr; }
  // The old value is dropped last, since its finaliser may look at this handle.
  RL_INLINE Ref& operator=(Ref other) noexcept {
    std::swap(pointer_, other.pointer_);
    return *this;
  }
  RL_INLINE ~Ref() {
    if (!pointer_) return;
    assert_interpreter_locked();
    Py_DECREF(object());
  }

  RL_INLINE static Ref steal(T* pointer) {
    Ref handle;
    handle.pointer_ = pointer;
    return handle;
  }
  RL_INLINE static Ref borrow(T* pointer) {
    Py_XINCREF(reinterpret_cast<PyObject*>(pointer));
    return steal(pointer);
  }
  // Takes the new reference that a CPython function returned, or throws its error.
  RL_INLINE static Ref checked(T* pointer) {
    if (RL_UNLIKELY(!pointer)) fail_with_python_error();
    return steal(pointer);
  }

  T* get() const { return pointer_; }
  T* operator->() const { return pointer_; }
  PyObject* object() const { return reinterpret_cast<PyObject*>(pointer_); }
  explicit operator bool() const { return pointer_ != nullptr; }
  // Hands the reference to the caller.
  [[nodiscard]] PyObject* release() {
    return reinterpret_cast<PyObject*>(std::exchange(pointer_, nullptr));
  }

 private:
  T* pointer_ = nullptr;
};

using Object = Ref<PyObject>;

inline Object none() { return Object::borrow(Py_None); }

// For CPython functions that return a negative number on failure.
inline int check_status(int status) {
  if (RL_UNLIKELY(status < 0)) fail_with_python_error();
  return status;
}

// Runs `body` for CPython: an exception becomes a Python error and null or -1.
template <class Body>
RL_INLINE auto guarded(Body&& body) -> decltype(body()) {
  try {
    return body();
  } catch (const std::exception&) {
    set_python_error();
    if constexpr (std::is_pointer_v<decltype(body())>) return nullptr;
    else return -1;
  }
}

template <class... Arguments>
Object call(PyObject* callable, Arguments... arguments) {
  PyObject* values[] = {nullptr, arguments...};
  return Object::checked(PyObject_Vectorcall(
      callable, values + 1, sizeof...(arguments) | PY_VECTORCALL_ARGUMENTS_OFFSET, nullptr));
}

// The package's function from a module's name to the module, set when the core is imported.
extern PyObject* module_loader;

// An attribute of a Python module, imported on first use and then kept. Declare it `static`.
class Imported {
 public:
  constexpr Imported(const char* module, const char* name) : module_(module), name_(name) {}
  PyObject* get() { return RL_LIKELY(value_) ? value_ : load(); }

 private:
  RL_COLD PyObject* load();

  const char* module_;
  const char* name_;
  PyObject* value_ = nullptr;
};

// An interned string, made on first use. Declare it `static`.
class Interned {
 public:
  constexpr explicit Interned(const char* text) : text_(text) {}
  PyObject* get() { return RL_LIKELY(value_) ? value_ : load(); }

 private:
  RL_COLD PyObject* load();

  const char* text_;
  PyObject* value_ = nullptr;
};

// Memory for an object that the collector can track, with its fields unset. Unlike
// PyObject_GC_New, this never starts a collection, whose finalisers could change an operand.
PyObject* allocate_collectable(PyTypeObject* type);

// Drops a reference without recursing deeply, however long the chain of objects behind it.
void release_iteratively(Object object);

// Sets aside any pending exception for a scope. It then replaces whatever the scope left pending.
class ErrorSetAside {
 public:
  ErrorSetAside() { PyErr_Fetch(&type_, &value_, &traceback_); }
  ErrorSetAside(const ErrorSetAside&) = delete;
  ~ErrorSetAside() { PyErr_Restore(type_, value_, traceback_); }

 private:
  PyObject *type_, *value_, *traceback_;
};

}  // namespace rushlight

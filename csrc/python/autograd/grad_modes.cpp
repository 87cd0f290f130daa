// `no_grad`, `enable_grad`, `set_grad_enabled` and `inference_mode`.
#include "core/callback.h"
#include "core/grad_mode.h"
#include "core/small_vector.h"
#include "python/binding/registration.h"

namespace rushlight::python {
namespace {

enum class Kind { NoGrad, EnableGrad, SetGradEnabled, Inference };

struct Scope {
  PyObject header;
  // One for each entry that is still open, so that an object can be nested in itself.
  SmallVector<GradState, 4> previous;
  char mode;
  // set_grad_enabled acts when it is made, and its first entry must not save the state again.
  bool is_applied;
};

Scope& as_scope(PyObject* self) { return *reinterpret_cast<Scope*>(self); }

template <Kind kKind>
void apply(Scope& scope) {
  GradState& state = grad_state();
  scope.previous.push_back(state);
  if constexpr (kKind == Kind::Inference) {
    set_inference_mode(scope.mode);
    state.enabled = !scope.mode;
  } else {
    state.enabled = kKind == Kind::SetGradEnabled ? scope.mode : kKind == Kind::EnableGrad;
  }
}

template <Kind kKind>
void restore(Scope& scope) {
  scope.is_applied = false;
  if (scope.previous.empty()) return;
  grad_state().enabled = scope.previous.back().enabled;
  if constexpr (kKind == Kind::Inference) set_inference_mode(scope.previous.back().inference);
  scope.previous.pop_back();
}

template <Kind kKind>
PyObject* enter(PyObject* self, PyObject*) {
  return guarded([&] {
    Scope& scope = as_scope(self);
    if (std::exchange(scope.is_applied, false)) grad_state().enabled = scope.mode;
    else apply<kKind>(scope);
    return none().release();
  });
}

template <Kind kKind>
PyObject* leave(PyObject* self, PyObject* const*, Py_ssize_t) {
  restore<kKind>(as_scope(self));
  Py_RETURN_NONE;
}

template <Kind kKind>
constexpr bool kTakesMode = kKind == Kind::SetGradEnabled || kKind == Kind::Inference;

template <Kind kKind>
int initialize(PyObject* self, PyObject* arguments, PyObject* keywords) {
  static char* names[] = {const_cast<char*>("mode"), nullptr};
  const char* format = kKind == Kind::SetGradEnabled ? "O!:set_grad_enabled"
                       : kKind == Kind::Inference    ? "|O!:inference_mode"
                       : kKind == Kind::NoGrad       ? ":no_grad"
                                                     : ":enable_grad";
  PyObject* mode = Py_True;
  if (!PyArg_ParseTupleAndKeywords(arguments, keywords, format, names + !kTakesMode<kKind>,
                                   &PyBool_Type, &mode)) {
    return -1;
  }
  Scope& scope = as_scope(self);
  scope.mode = mode == Py_True;
  if constexpr (kKind != Kind::SetGradEnabled) return 0;
  return guarded([&] {
    apply<kKind>(scope);
    scope.is_applied = true;
    return 0;
  });
}

// `@no_grad`, without parentheses, arrives here with the function.
template <Kind kKind>
PyObject* make(PyTypeObject* type, PyObject* arguments, PyObject* keywords) {
  if (kKind == Kind::SetGradEnabled || PyTuple_GET_SIZE(arguments) != 1 ||
      (keywords && PyDict_GET_SIZE(keywords) > 0) ||
      !PyCallable_Check(PyTuple_GET_ITEM(arguments, 0))) {
    PyObject* self = type->tp_alloc(type, 0);
    if (self) new (&as_scope(self).previous) decltype(Scope::previous);
    return self;
  }
  return guarded([&] {
    const Object scope = call(reinterpret_cast<PyObject*>(type));
    return call(scope.get(), PyTuple_GET_ITEM(arguments, 0)).release();
  });
}

void deallocate(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  as_scope(self).previous.~SmallVector();
  type->tp_free(self);
  Py_DECREF(type);
}

template <Kind kKind>
int initialize_quickly(PyObject* self, PyObject* arguments, PyObject* keywords) {
  if (kKind == Kind::SetGradEnabled || keywords || PyTuple_GET_SIZE(arguments) != 0)
    return initialize<kKind>(self, arguments, keywords);
  as_scope(self).mode = true;
  return 0;
}

template <Kind kKind>
PyObject* decorate(PyObject* self, PyObject* arguments, PyObject* keywords) {
  static Callback wrap("context_decorator");
  static const char* names[] = {"orig_func", nullptr};
  PyObject* function;
  if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O:__call__", const_cast<char**>(names),
                                   &function)) {
    return nullptr;
  }
  if (as_scope(self).is_applied) restore<kKind>(as_scope(self));
  return guarded([&] {
    const Object factory = Object::checked(PyObject_GetAttrString(self, "clone"));
    return call(wrap.get(), factory.get(), function).release();
  });
}

template <Kind kKind>
PyObject* clone(PyObject* self, PyObject*) {
  PyObject* type = reinterpret_cast<PyObject*>(Py_TYPE(self));
  if constexpr (!kTakesMode<kKind>) return PyObject_CallNoArgs(type);
  return PyObject_CallOneArg(type, as_scope(self).mode ? Py_True : Py_False);
}

PyObject* read_previous(PyObject* self, void*) {
  const Scope& scope = as_scope(self);
  return PyBool_FromLong(!scope.previous.empty() && scope.previous.back().enabled);
}

template <Kind kKind>
void add_scope_type(PyObject* module, const char* name, const char* doc) {
  static PyMethodDef methods[] = {
      {"__enter__", enter<kKind>, METH_NOARGS, "__enter__($self, /)\n--\n\nSwitch to this mode."},
      {"__exit__", as_method(leave<kKind>), METH_FASTCALL,
       "__exit__($self, /, *exception)\n--\n\nReturn to the mode from before."},
      {"clone", clone<kKind>, METH_NOARGS, "clone($self, /)\n--\n\nA new context like this one."},
      {}};
  static PyMemberDef members[] = {
      {"mode", T_BOOL, offsetof(Scope, mode), READONLY, "Whether this turns the mode on or off."},
      {}};
  static PyGetSetDef properties[] = {
      {"prev", read_previous, nullptr, "Whether the thread was recording before."}, {}};
  PyType_Slot slots[] = {{Py_tp_doc, const_cast<char*>(doc)},
                         {Py_tp_new, slot(make<kKind>)},
                         {Py_tp_dealloc, slot(deallocate)},
                         {Py_tp_init, slot(initialize_quickly<kKind>)},
                         {Py_tp_call, slot(decorate<kKind>)},
                         {Py_tp_methods, methods},
                         {Py_tp_members, members + !kTakesMode<kKind>},
                         {Py_tp_getset, properties},
                         {}};
  PyType_Spec spec = {name, sizeof(Scope), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  add_type(module, spec);
}

const Registration kRegistration([](PyObject* module) {
  add_scope_type<Kind::NoGrad>(
      module, "rushlight.autograd.grad_mode.no_grad",
      "no_grad()\n--\n\nA context or decorator inside which this thread records nothing.");
  add_scope_type<Kind::EnableGrad>(
      module, "rushlight.autograd.grad_mode.enable_grad",
      "enable_grad()\n--\n\nA context or decorator inside which this thread records again.");
  add_scope_type<Kind::SetGradEnabled>(
      module, "rushlight.autograd.grad_mode.set_grad_enabled",
      "set_grad_enabled(mode)\n--\n\n"
      "Turn recording on or off in this thread: from now on, or as a context or decorator.");
  add_scope_type<Kind::Inference>(
      module, "rushlight.autograd.grad_mode.inference_mode",
      "inference_mode(mode=True)\n--\n\n"
      "Like no_grad, and the tensors made inside can never be saved for backward.");
});

}  // namespace
}  // namespace rushlight::python

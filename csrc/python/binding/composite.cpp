// Wraps an operation written in Python so that it behaves like a native one: it binds as a
// method, takes `out=`, yields to __torch_function__ and hides the caller's OptionsGuard.
#include "core/callback.h"
#include "python/binding/overrides.h"
#include "python/binding/registration.h"

namespace rushlight::python {
namespace {

struct Composite {
  PyObject header;
  vectorcallfunc vectorcall;
  PyObject* function;
  PyObject* source;  // the name of the module that defines `function`, if that is loaded on demand
  PyObject* doc;
  PyObject* dict;
  PyObject* weak_references;
  int is_factory;
};

Composite* as_composite(PyObject* object) { return reinterpret_cast<Composite*>(object); }

RL_COLD void load_definition(const Composite& composite) {
  if (composite.source) call(module_loader, composite.source);
  RL_CHECK(composite.function, "this operation has no definition");
}

bool may_override(PyObject* object, bool looks_inside) {
  if (is_tensor(object)) return Tensor::in(object).has(TensorImpl::kOverridesFunctions);
  if (PyTuple_Check(object) || PyList_Check(object)) {
    for (Py_ssize_t i = 0; looks_inside && i < PySequence_Fast_GET_SIZE(object); ++i) {
      if (may_override(PySequence_Fast_GET_ITEM(object, i), false)) return true;
    }
    return false;
  }
  return overrides_functions(object);
}

bool is_handled_keyword(PyObject* keyword) {
  static Interned handled[] = {Interned("out"), Interned("axis"), Interned("keepdims")};
  const bool is_interned = PyUnicode_CHECK_INTERNED(keyword);
  for (Interned& name : handled) {
    if (is_interned ? keyword == name.get() : PyUnicode_Compare(keyword, name.get()) == 0)
      return true;
  }
  return false;
}

bool any_sees_composites(const HandlerStack& stack) {
  for (int64_t i = 0; i < stack.visible; ++i) {
    if (stack.handlers[i]->sees_composites) return true;
  }
  return false;
}

PyObject* call_composite(PyObject* self, PyObject* const* values, size_t flagged_count,
                         PyObject* keywords) {
  return guarded([&] {
    const Py_ssize_t positional = PyVectorcall_NARGS(flagged_count);
    const Py_ssize_t named = keywords ? PyTuple_GET_SIZE(keywords) : 0;
    const Call call{nullptr, values, positional, keywords};
    bool may_be_taken_over = intercept_all_calls, slow = false;
    for (Py_ssize_t i = 0; i < positional + named; ++i)
      may_be_taken_over |= may_override(values[i], true);
    for (Py_ssize_t i = 0; i < named; ++i)
      slow |= is_handled_keyword(PyTuple_GET_ITEM(keywords, i));
    if (RL_UNLIKELY(may_be_taken_over)) {
      const HandlerStack& stack = this_threads_handlers();
      const Overriders overriders(stack, call);
      if (overriders.any_takes_over()) return overriders.offer(self, call).release();
      slow |= any_sees_composites(stack);
    }
    const Composite& composite = *as_composite(self);
    if (RL_UNLIKELY(!composite.function)) load_definition(composite);
    std::optional<SuspendOptionsGuards> no_guards;
    if (!composite.is_factory) no_guards.emplace();
    if (RL_LIKELY(!slow))
      return PyObject_Vectorcall(composite.function, values, flagged_count, keywords);
    static Callback handler("call_composite");
    return rushlight::call(handler.get(), self, positional_tuple(call).get(),
                           keyword_dict(call).get())
        .release();
  });
}

PyObject* make_composite(PyTypeObject* type, PyObject* arguments, PyObject* keywords) {
  static const char* names[] = {"", "", nullptr};
  PyObject* function;
  int is_factory;
  if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "Op:_Composite", const_cast<char**>(names),
                                   &function, &is_factory)) {
    return nullptr;
  }
  Composite* self = as_composite(type->tp_alloc(type, 0));
  if (!self) return nullptr;
  self->vectorcall = call_composite;
  (PyUnicode_Check(function) ? self->source : self->function) = Py_NewRef(function);
  self->is_factory = is_factory;
  return &self->header;
}

PyObject* define(PyObject* self, PyObject* function) {
  // A call in progress borrows the function, so that is never replaced.
  if (!as_composite(self)->function) as_composite(self)->function = Py_NewRef(function);
  Py_RETURN_NONE;
}

PyObject* get_attribute(PyObject* self, PyObject* name) {
  return guarded([&] {
    for (const char* defined : {"__wrapped__", "takes_out", "is_factory", "out_rule"}) {
      if (as_composite(self)->function || !PyUnicode_Check(name)) break;
      if (PyUnicode_CompareWithASCIIString(name, defined) == 0)
        load_definition(*as_composite(self));
    }
    return PyObject_GenericGetAttr(self, name);
  });
}

// A descriptor, since `help` reads it without going through `get_attribute`.
PyObject* get_doc(PyObject* self, void*) {
  return guarded([&] {
    const Composite& composite = *as_composite(self);
    if (!composite.function) load_definition(composite);
    return Py_NewRef(composite.doc ? composite.doc : Py_None);
  });
}

int set_doc(PyObject* self, PyObject* doc, void*) {
  Py_XSETREF(as_composite(self)->doc, Py_XNewRef(doc));
  return 0;
}

PyObject* bind(PyObject* self, PyObject* instance, PyObject*) {
  return instance && instance != Py_None ? PyMethod_New(self, instance) : Py_NewRef(self);
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(as_composite(self)->function);
  Py_VISIT(as_composite(self)->doc);
  Py_VISIT(as_composite(self)->dict);
  return 0;
}

int clear(PyObject* self) {
  Py_CLEAR(as_composite(self)->function);
  Py_CLEAR(as_composite(self)->source);
  Py_CLEAR(as_composite(self)->doc);
  Py_CLEAR(as_composite(self)->dict);
  return 0;
}

void deallocate(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  PyObject_ClearWeakRefs(self);
  clear(self);
  type->tp_free(self);
  Py_DECREF(type);
}

// Pickled as a native operation is: a function by its name, and a method through its class.
PyObject* reduce(PyObject* self, PyObject*) {
  static Imported get("builtins", "getattr");
  return guarded([&] {
    Object name = Object::checked(PyObject_GetAttrString(self, "__name__"));
    const Object qualified = Object::checked(PyObject_GetAttrString(self, "__qualname__"));
    if (PyUnicode_Compare(name.get(), qualified.get()) == 0) return name.release();
    return Py_BuildValue("O(OO)", get.get(), tensor_type, name.get());
  });
}

PyObject* represent(PyObject* self) {
  return guarded([&] {
    if (!as_composite(self)->function) load_definition(*as_composite(self));
    return PyObject_Repr(as_composite(self)->function);
  });
}

PyObject* signature(PyObject* self, void*) {
  static Callback signature_of("signature_of");
  return guarded([&] { return call(signature_of.get(), self).release(); });
}

const Registration kRegistration([](PyObject* module) {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Composite, vectorcall), READONLY},
      {"__dictoffset__", T_PYSSIZET, offsetof(Composite, dict), READONLY},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Composite, weak_references), READONLY},
      {"__wrapped__", T_OBJECT_EX, offsetof(Composite, function), READONLY},
      {}};
  static PyGetSetDef properties[] = {
      {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict},
      {"__doc__", get_doc, set_doc},
      {"__signature__", signature, nullptr, "The function's, with the `out` that this adds."},
      {}};
  static PyMethodDef methods[] = {
      {"__reduce__", reduce, METH_NOARGS}, {"_define", define, METH_O}, {}};
  static PyType_Slot slots[] = {{Py_tp_new, slot(make_composite)},
                                {Py_tp_call, slot(PyVectorcall_Call)},
                                {Py_tp_getattro, slot(get_attribute)},
                                {Py_tp_descr_get, slot(bind)},
                                {Py_tp_traverse, slot(traverse)},
                                {Py_tp_clear, slot(clear)},
                                {Py_tp_dealloc, slot(deallocate)},
                                {Py_tp_repr, slot(represent)},
                                {Py_tp_members, members},
                                {Py_tp_getset, properties},
                                {Py_tp_methods, methods},
                                {}};
  static PyType_Spec spec = {"rushlight._C._Composite", sizeof(Composite), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL |
                                 Py_TPFLAGS_METHOD_DESCRIPTOR | Py_TPFLAGS_IMMUTABLETYPE,
                             slots};
  add_type(module, spec);
});

}  // namespace
}  // namespace rushlight::python

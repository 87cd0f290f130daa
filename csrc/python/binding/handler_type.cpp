#include "python/binding/handler_type.h"

#include "python/binding/registration.h"
#include "python/binding/results.h"

namespace rushlight::python {
namespace {

Handler& as_handler(PyObject* object) { return *reinterpret_cast<Handler*>(object); }

// The class says what the handler is: see `_dispatch/handlers.py`.
PyObject* new_handler(PyTypeObject* type, PyObject*, PyObject*) {
  static Interned rank_name("rank"), composites_name("handle_composite"), nodes_name("begin_node");
  return guarded([&] {
    PyObject* declared = _PyType_Lookup(type, rank_name.get());
    int64_t rank = -1;
    RL_CHECK_TYPE(declared && read_small_int(declared, rank) && rank >= 0 &&
                      rank <= static_cast<int>(Handler::Rank::Transform),
                  type->tp_name, " must have a rank of 0, 1 or 2");
    Ref<Handler> handler = make_handler(type, static_cast<Handler::Rank>(rank), apply_rule);
    handler->sees_composites = _PyType_Lookup(type, composites_name.get());
    handler->sees_nodes = _PyType_Lookup(type, nodes_name.get());
    return handler.release();
  });
}

PyObject* enter(PyObject* self, PyObject*) {
  return guarded([&] {
    this_threads_handlers().enter(as_handler(self));
    return Py_NewRef(self);
  });
}

PyObject* leave(PyObject* self, PyObject* const*, Py_ssize_t) {
  return guarded([&] {
    this_threads_handlers().leave(as_handler(self));
    return none().release();
  });
}

template <bool kWithSelf>
PyObject* call_from_here(PyObject* self, PyObject* const* values, Py_ssize_t count,
                         PyObject* keywords) {
  return guarded([&] {
    RL_CHECK_TYPE(count > 0, "expected a function to call");
    HandlerStack& stack = this_threads_handlers();
    if (kWithSelf && !as_handler(self).stack) {
      stack.enter(as_handler(self));
      PyObject* result = PyObject_Vectorcall(values[0], values + 1, count - 1, keywords);
      if (as_handler(self).stack == &stack) stack.leave(as_handler(self));
      return result;
    }
    const VisibleHandlers from_here(stack, stack.position_of(as_handler(self)) + kWithSelf);
    return PyObject_Vectorcall(values[0], values + 1, count - 1, keywords);
  });
}

PyObject* list_handlers(PyObject*, PyObject*) {
  return guarded([&] {
    const HandlerStack& stack = this_threads_handlers();
    Object handlers = Object::checked(PyList_New(0));
    for (int64_t i = 0; i < stack.visible; ++i)
      check_status(PyList_Append(handlers.get(), &stack.handlers[i]->header));
    return handlers.release();
  });
}

// The least that a handler can do. It is the measure of the gate's cost, and of its tests.
struct Counter {
  Handler handler;
  long long calls;
};

PyObject* count_and_pass_on(Handler& self, const Overload& overload, const Arguments& arguments) {
  ++reinterpret_cast<Counter&>(self).calls;
  return pass_on(self, overload, arguments);
}

PyObject* new_counter(PyTypeObject* type, PyObject*, PyObject*) {
  return guarded(
      [&] { return make_handler(type, Handler::Rank::Transform, count_and_pass_on).release(); });
}

const Registration kRegistration([](PyObject* module) {
  static PyMemberDef members[] = {{"calls", T_LONGLONG, offsetof(Counter, calls), READONLY}, {}};
  static PyType_Slot slots[] = {{Py_tp_new, slot(new_counter)}, {Py_tp_members, members}, {}};
  static PyType_Spec spec = {"rushlight._C._CountingHandler", sizeof(Counter), 0,
                             Py_TPFLAGS_DEFAULT, slots};
  add_type(module, spec, handler_type(module));
  static PyMethodDef functions[] = {
      {"_handlers", list_handlers, METH_NOARGS,
       "_handlers()\n--\n\nThe handlers that a call would meet here, with the first of them last."},
      {}};
  check_status(PyModule_AddFunctions(module, functions));
});

}  // namespace

Ref<Handler> make_handler(PyTypeObject* type, Handler::Rank rank,
                          decltype(Handler::handle) handle) {
  auto handler = Ref<Handler>::checked(reinterpret_cast<Handler*>(type->tp_alloc(type, 0)));
  handler->handle = handle;
  handler->rank = rank;
  return handler;
}

int traverse_handler(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(as_handler(self).rules.get());
  return 0;
}

int clear_handler(PyObject* self) {
  as_handler(self).rules = {};
  return 0;
}

PyTypeObject* handler_type(PyObject* module) {
  static PyMemberDef members[] = {{"rules", T_OBJECT, offsetof(Handler, rules), 0}, {}};
  static PyMethodDef methods[] = {
      {"__enter__", enter, METH_NOARGS, "__enter__($self, /)\n--\n\nJoin this thread's stack."},
      {"__exit__", as_method(leave), METH_FASTCALL,
       "__exit__($self, /, *exception)\n--\n\nLeave this thread's stack."},
      {"beneath", as_method(call_from_here<false>), METH_FASTCALL | METH_KEYWORDS,
       "beneath($self, function, /, *args, **kwargs)\n--\n\n"
       "Call `function` with only the handlers beneath this one."},
      {"within", as_method(call_from_here<true>), METH_FASTCALL | METH_KEYWORDS,
       "within($self, function, /, *args, **kwargs)\n--\n\n"
       "Call `function` with this handler on top, even if it has been left."},
      {}};
  static PyType_Slot slots[] = {{Py_tp_new, slot(new_handler)},
                                {Py_tp_traverse, slot(traverse_handler)},
                                {Py_tp_clear, slot(clear_handler)},
                                {Py_tp_dealloc, slot(deallocate_handler<clear_handler>)},
                                {Py_tp_members, members},
                                {Py_tp_methods, methods},
                                {}};
  static PyType_Spec spec = {"rushlight._C._Handler", sizeof(Handler), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots};
  static PyTypeObject* const type = add_type(module, spec);
  return type;
}

}  // namespace rushlight::python

#include "python/compile/tape_type.h"

#include "python/binding/handler_type.h"
#include "python/binding/registration.h"
#include "python/binding/results.h"
#include "transforms/recorder.h"

namespace rushlight::python {
namespace {

using compile::Program;
using compile::Tape;
using compile::TapeObject;

struct ProgramObject {
  PyObject header;
  vectorcallfunc vectorcall;
  Program* program;  // owned
};

PyTypeObject *program_type = nullptr, *tape_type = nullptr;

Handler& handler_of(PyObject* self) { return reinterpret_cast<TapeObject*>(self)->handler; }
Tape& tape_of(PyObject* self) { return *reinterpret_cast<TapeObject*>(self)->tape; }
Program& program_of(PyObject* self) { return *reinterpret_cast<ProgramObject*>(self)->program; }

PyObject* text_or_none(const std::string& text) {
  return text.empty() ? none().release() : PyUnicode_FromStringAndSize(text.data(), text.size());
}

PyObject* replay(PyObject* self, PyObject* const* values, Py_ssize_t count, bool is_rehearsal) {
  return guarded([&] {
    const Object alive = Object::borrow(self);
    Object results = program_of(self).replay({values, count}, is_rehearsal);
    return results ? results.release() : none().release();
  });
}

PyObject* call_program(PyObject* self, PyObject* const* values, size_t count, PyObject*) {
  return replay(self, values, PyVectorcall_NARGS(count), false);
}

PyObject* rehearse(PyObject* self, PyObject* const* values, Py_ssize_t count) {
  return replay(self, values, count, true);
}

// A live step may refer to whatever holds the program.
int traverse_program(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  const Program* program = reinterpret_cast<ProgramObject*>(self)->program;
  for (size_t i = 0; program && i < program->steps.size(); ++i) {
    Py_VISIT(program->steps[i].live.get());
    Py_VISIT(program->steps[i].snapshot.get());
  }
  return 0;
}

void deallocate_program(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  delete reinterpret_cast<ProgramObject*>(self)->program;
  type->tp_free(self);
  Py_DECREF(type);
}

PyObject* new_tape(PyTypeObject* type, PyObject*, PyObject*) {
  return guarded([&] {
    Ref<Handler> handler = make_handler(type, Handler::Rank::Observer, record_call);
    reinterpret_cast<TapeObject*>(handler.get())->tape = new Tape;
    return handler.release();
  });
}

int destroy_tape(PyObject* self) {
  delete std::exchange(reinterpret_cast<TapeObject*>(self)->tape, nullptr);
  return clear_handler(self);
}

PyObject* enter(PyObject* self, PyObject*) {
  return guarded([&] {
    HandlerStack& stack = this_threads_handlers();
    RL_CHECK(stack.handlers.empty() && !stack.has_function_mode(),
             "a tape goes beneath no other handler");
    stack.enter(handler_of(self));
    return Py_NewRef(self);
  });
}

PyObject* begin_live(PyObject* self, PyObject* arguments) {
  PyObject *function, *snapshot;
  if (!PyArg_ParseTuple(arguments, "OO:begin_live", &function, &snapshot)) return nullptr;
  return guarded([&] {
    tape_of(self).begin_live(handler_of(self), function, snapshot);
    return none().release();
  });
}

PyObject* end_live(PyObject* self, PyObject*) {
  tape_of(self).end_live(handler_of(self));
  return none().release();
}

PyObject* refuse(PyObject* self, PyObject* reason) {
  const char* text = PyUnicode_AsUTF8(reason);
  if (!text) return nullptr;
  return guarded([&] {
    tape_of(self).refuse(handler_of(self), text);
    return none().release();
  });
}

PyObject* has_made(PyObject* self, PyObject* object) {
  return wrap(is_tensor(object) && tape_of(self).has_made(Tensor::in(object)));
}

PyObject* finish(PyObject* self, PyObject* arguments) {
  PyObject *inputs, *outputs;
  if (!PyArg_ParseTuple(arguments, "O!O!:finish", &PyTuple_Type, &inputs, &PyTuple_Type, &outputs))
    return nullptr;
  return guarded([&] {
    RL_CHECK(!handler_of(self).stack, "leave the tape before finishing it");
    const auto items = [](PyObject* tuple) {
      return ArrayRef<PyObject*>(PySequence_Fast_ITEMS(tuple), Py_SIZE(tuple));
    };
    std::unique_ptr<Program> program =
        tape_of(self).finish(handler_of(self), items(inputs), items(outputs));
    if (!program) return none().release();
    Object result = Object::checked(program_type->tp_alloc(program_type, 0));
    reinterpret_cast<ProgramObject*>(result.get())->vectorcall = call_program;
    reinterpret_cast<ProgramObject*>(result.get())->program = program.release();
    return result.release();
  });
}

void add_program_type(PyObject* module) {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(ProgramObject, vectorcall), READONLY}, {}};
  static PyMethodDef methods[] = {
      {"rehearse", as_method(rehearse), METH_FASTCALL,
       "rehearse($self, /, *inputs)\n--\n\nReplay, and take back every effect. After the outputs "
       "come each input and gradient as it was left."},
      {"allow_other_unit_strides",
       [](PyObject* self, PyObject*) {
         program_of(self).allow_other_unit_strides();
         return none().release();
       },
       METH_NOARGS,
       "allow_other_unit_strides($self, /)\n--\n\nAdmit indices whatever the strides of their "
       "dimensions of size 1."},
      {}};
  static PyGetSetDef properties[] = {
      {"calls", [](PyObject* self, void*) { return wrap(std::ssize(program_of(self).steps)); }},
      {"nbytes", [](PyObject* self, void*) { return wrap(program_of(self).nbytes()); }},
      {"reason_without_plan",
       [](PyObject* self, void*) { return text_or_none(program_of(self).reason_without_plan); }},
      {}};
  static PyType_Slot slots[] = {{Py_tp_call, slot(PyVectorcall_Call)},
                                {Py_tp_traverse, slot(traverse_program)},
                                {Py_tp_dealloc, slot(deallocate_program)},
                                {Py_tp_members, members},
                                {Py_tp_methods, methods},
                                {Py_tp_getset, properties},
                                {}};
  static PyType_Spec spec = {"rushlight._C._Program", sizeof(ProgramObject), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL |
                                 Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                             slots};
  program_type = add_type(module, spec);
}

const Registration kRegistration([](PyObject* module) {
  add_program_type(module);
  static PyMethodDef methods[] = {
      {"__enter__", enter, METH_NOARGS,
       "__enter__($self, /)\n--\n\nStart to record this thread's calls."},
      {"begin_live", begin_live, METH_VARARGS,
       "begin_live($self, function, snapshot, /)\n--\n\n"
       "See nothing until `end_live`, and replay `function()` instead. `snapshot()` gives its "
       "undo."},
      {"end_live", end_live, METH_NOARGS, "end_live($self, /)\n--\n\nRecord again."},
      {"refuse", refuse, METH_O, "refuse($self, reason, /)\n--\n\nGive up, unless it already has."},
      {"has_made", has_made, METH_O,
       "has_made($self, value, /)\n--\n\nWhether a recorded call gave this tensor."},
      {"finish", finish, METH_VARARGS,
       "finish($self, inputs, outputs, /)\n--\n\nThe program from inputs to outputs, or None."},
      {}};
  static PyGetSetDef properties[] = {
      {"reason", [](PyObject* self, void*) { return text_or_none(tape_of(self).reason()); }}, {}};
  static PyType_Slot slots[] = {{Py_tp_new, slot(new_tape)},
                                {Py_tp_dealloc, slot(deallocate_handler<destroy_tape>)},
                                {Py_tp_methods, methods},
                                {Py_tp_getset, properties},
                                {}};
  static PyType_Spec spec = {"rushlight._C._Tape", sizeof(TapeObject), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  tape_type = add_type(module, spec, handler_type(module));
});

}  // namespace

TapeObject& as_tape(PyObject* object) {
  RL_CHECK_TYPE(PyObject_TypeCheck(object, tape_type), "expected a tape");
  return *reinterpret_cast<TapeObject*>(object);
}

Program& as_program(PyObject* object) {
  RL_CHECK_TYPE(Py_TYPE(object) == program_type, "expected a program");
  return program_of(object);
}

}  // namespace rushlight::python

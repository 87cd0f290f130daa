// Shows `_compile/tracer.py` the operands of chosen instructions, just before they run.
//
// CPython has no public way to a frame's stack, so this reads its private struct, for the versions
// whose headers it has been checked against. Python works out where on the stack each operand is.
#include <vector>

#include "python/binding/registration.h"
#include "python/binding/results.h"
#include "python/compile/tape_type.h"

#define RL_CAN_TRACE (PY_VERSION_HEX < 0x03100000)
#if RL_CAN_TRACE
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define Py_BUILD_CORE
#include <internal/pycore_frame.h>
#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_interpframe_structs.h>
#endif
#endif

namespace rushlight::python {
namespace {

#if RL_CAN_TRACE

#if PY_VERSION_HEX < 0x030E0000
PyObject* object_in(PyObject* slot) { return slot; }
#else
// The lowest bit says that a reference is not counted. With the next one too, it is an integer.
PyObject* object_in(_PyStackRef slot) {
  return (slot.bits & 3) == 3 ? nullptr : reinterpret_cast<PyObject*>(slot.bits & ~uintptr_t{1});
}
#endif

PyObject* function_of(PyFrameObject* frame) {
#if PY_VERSION_HEX < 0x030C0000
  return reinterpret_cast<PyObject*>(frame->f_frame->f_func);
#else
  return object_in(frame->f_frame->f_funcobj);
#endif
}

// The variables, then the cells, then the stack. Null for an empty place.
PyObject* slot_of(PyFrameObject* frame, int64_t index) {
#if PY_VERSION_HEX < 0x030C0000
  RL_CHECK(index < frame->f_frame->stacktop, "an operand is not on the stack");
#endif
  return object_in(frame->f_frame->localsplus[index]);
}

// From Python 3.12, any thread that runs some code can turn off `f_trace_opcodes` for all its
// frames. So there `_compile/monitoring.py` asks for the instructions.
constexpr bool kUsesMonitoring = PY_VERSION_HEX >= 0x030C0000;

class Tracer {
 public:
  static inline thread_local Tracer* running = nullptr;

  Tracer(PyObject* tape, PyObject* on_call) : tape_(as_tape(tape)), on_call_(on_call) {}

  static int trace(PyObject*, PyFrameObject* frame, int event, PyObject*) {
    if (!running) return 0;
    Tracer& self = *running;
    if (guarded([&] { return self.handle(frame, event), 0; }) == 0) return 0;
    if (!PyErr_ExceptionMatches(PyExc_Exception)) return -1;
    return guarded([&] { return self.refuse(), 0; });
  }

 private:
  // `on_call` gives None, a list with an entry for each instruction, or what to call on return.
  struct Level {
    PyFrameObject* frame;
    Object plan;
    bool has_reported = false;
  };

  bool is_watching() const { return tape_.tape->reason().empty() && !tape_.tape->is_inside_call(); }

  void handle(PyFrameObject* frame, int event) {
    if (event == PyTrace_CALL) return enter(frame);
    if (levels_.empty() || levels_.back().frame != frame) return;
    const Object plan = levels_.back().plan;
    if (event == PyTrace_RETURN) {
      const bool has_reported = levels_.back().has_reported;
      levels_.pop_back();
      if (PyList_CheckExact(plan.get())) report_instructions(frame, Py_False);
      else if (plan.get() != Py_None) call(plan.get());
      // A generator that is closed runs none.
      const Ref<PyCodeObject> code = Ref<PyCodeObject>::steal(PyFrame_GetCode(frame));
      RL_CHECK(has_reported || !PyList_CheckExact(plan.get()) || code->co_flags & CO_GENERATOR ||
                   !is_watching(),
               "Python does not report its instructions");
    } else if (event == PyTrace_OPCODE && PyList_CheckExact(plan.get()) && is_watching()) {
      levels_.back().has_reported = true;
      show_operands(frame, plan.get());
    }
  }

  static void report_instructions(PyFrameObject* frame, PyObject* flag) {
    if (kUsesMonitoring) return;
    check_status(
        PyObject_SetAttrString(reinterpret_cast<PyObject*>(frame), "f_trace_opcodes", flag));
  }

  void enter(PyFrameObject* frame) {
    levels_.push_back({frame, none()});
    if (!is_watching()) return;
    const Ref<PyCodeObject> code = Ref<PyCodeObject>::steal(PyFrame_GetCode(frame));
    SmallVector<PyObject*, 8> values{function_of(frame)};
    for (int i = 0; i < std::min(code->co_argcount, 3); ++i)
      values.push_back(slot_of(frame, i) ? slot_of(frame, i) : Py_None);
    Object plan =
        Object::checked(PyObject_Vectorcall(on_call_, values.data(), values.size(), nullptr));
    if (PyList_CheckExact(plan.get())) report_instructions(frame, Py_True);
    levels_.back().plan = std::move(plan);
  }

  // An entry is (handler, detail, first slot, count). A handler that returns True is done with it.
  void show_operands(PyFrameObject* frame, PyObject* plan) {
    const int64_t place = PyFrame_GetLasti(frame) / 2;
    const Object entry = Object::borrow(PyList_GetItem(plan, place));
    if (!entry) fail_with_python_error();
    if (entry.get() == Py_None) return;
    PyObject *handler, *detail;
    Py_ssize_t first, count;
    if (!PyArg_ParseTuple(entry.get(), "OOnn", &handler, &detail, &first, &count))
      fail_with_python_error();
    SmallVector<PyObject*, 12> values{function_of(frame), detail};
    for (Py_ssize_t i = first; i < first + count; ++i) {
      if (PyObject* operand = slot_of(frame, i)) values.push_back(operand);
    }
    const Object is_done =
        Object::checked(PyObject_Vectorcall(handler, values.data(), values.size(), nullptr));
    if (is_done.get() == Py_True) check_status(PyList_SetItem(plan, place, none().release()));
  }

  // The function itself must go on undisturbed.
  void refuse() {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    const Object held[] = {Object::steal(type), Object::steal(value), Object::steal(traceback)};
    const Object text = Object::checked(PyObject_Str(value));
    const char* reason = PyUnicode_AsUTF8(text.get());
    if (!reason) fail_with_python_error();
    tape_.tape->refuse(tape_.handler, *reason ? reason : Py_TYPE(value)->tp_name);
  }

  compile::TapeObject& tape_;
  PyObject* on_call_;
  std::vector<Level> levels_;
};

PyObject* call_traced(PyObject*, PyObject* arguments) {
  PyObject *tape, *on_call, *function, *positional, *named;
  if (!PyArg_ParseTuple(arguments, "OOOO!O!", &tape, &on_call, &function, &PyTuple_Type,
                        &positional, &PyDict_Type, &named)) {
    return nullptr;
  }
  return guarded([&] {
    Tracer tracer(tape, on_call);
    Tracer* const outer = std::exchange(Tracer::running, &tracer);
    PyEval_SetTrace(Tracer::trace, nullptr);
    PyObject* result = PyObject_Call(function, positional, named);
    Tracer::running = outer;
    const ErrorSetAside pending;
    // A debugger that the function started stays.
    if (PyThreadState_Get()->c_tracefunc == Tracer::trace) PyEval_SetTrace(nullptr, nullptr);
    return result;
  });
}

PyObject* on_instruction(PyObject*, PyObject* const*, Py_ssize_t) {
  if (Tracer::running && Tracer::trace(nullptr, PyEval_GetFrame(), PyTrace_OPCODE, nullptr) != 0)
    return nullptr;
  return none().release();
}

#else

PyObject* on_instruction(PyObject*, PyObject* const*, Py_ssize_t) { return none().release(); }

PyObject* call_traced(PyObject*, PyObject*) {
  return guarded(
      []() -> PyObject* { RL_FAIL(NotImplemented, "this Python's frames cannot be read"); });
}

#endif

const Registration kRegistration([](PyObject* module) {
  static PyMethodDef functions[] = {
      {"_call_traced", call_traced, METH_VARARGS,
       "_call_traced(tape, on_call, function, args, kwargs, /)\n--\n\n"
       "Call `function`, and ask `on_call` what to watch in each frame that it enters."},
      {"_on_instruction", as_method(on_instruction), METH_FASTCALL,
       "_on_instruction(code, offset, /)\n--\n\nThe callback of `sys.monitoring` for "
       "`_call_traced`."},
      {}};
  check_status(PyModule_AddFunctions(module, functions));
});

}  // namespace
}  // namespace rushlight::python

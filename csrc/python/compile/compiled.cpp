// A call of a compiled function: the first recording whose guards hold is replayed. All else,
// from when to record to how to explain, is in `_compile`.
#include "python/compile/compiled.h"

#include <cstdlib>

#include "core/callback.h"
#include "python/binding/handler_type.h"
#include "python/binding/overrides.h"
#include "python/binding/registration.h"
#include "python/binding/results.h"
#include "python/compile/guards.h"
#include "python/compile/tape_type.h"

namespace rushlight::python {
namespace {

struct Recording {
  struct Contents {
    Guards guards;
    Object program, keywords;
    int64_t argument_count;
    std::vector<int32_t> inputs, kept;  // registers: for the program, and for `finish`
    // `finish(outputs, *kept)` makes the stores and the result. Without it, that is the one output.
    Object finish;
  };

  PyObject header;
  Contents* contents;  // owned
  long long replays, failures;
  PyObject* dict;
};

struct Compiled {
  PyObject header;
  vectorcallfunc vectorcall;
  PyObject *function, *recordings;  // a list
  // This many calls that no recording serves run eagerly, before `missed` is asked again.
  long long patience, eager_calls;
  char is_checked;
  PyObject *dict, *weak_references;
};

PyTypeObject* recording_type = nullptr;
bool replays_are_off = false;

Recording& as_recording(PyObject* object) { return *reinterpret_cast<Recording*>(object); }
Compiled& as_compiled(PyObject* object) { return *reinterpret_cast<Compiled*>(object); }

bool suits(Recording::Contents& contents, ArrayRef<PyObject*> arguments, PyObject* keywords) {
  return arguments.size() == contents.argument_count &&
         (keywords ? compile::are_same_constants(keywords, contents.keywords.get())
                   : PyTuple_GET_SIZE(contents.keywords.get()) == 0) &&
         contents.guards.hold(arguments);
}

// Null if the program declines.
Object replay(Recording& recording) {
  const auto& [guards, program, keywords, count, inputs, kept, finish] = *recording.contents;
  SmallVector<PyObject*, 32> tensors;
  for (int32_t index : inputs) tensors.push_back(guards[index]);
  SmallVector<Object, 8> values(1);
  for (int32_t index : kept) values.push_back(Object::borrow(guards[index]));
  compile::Program& run = as_program(program.get());
  const int64_t started = run.starts;
  values[0] = run.replay(tensors, false);
  if (!values[0]) {
    recording.failures += run.starts != started;
    return {};
  }
  ++recording.replays;
  if (!finish) return Object::borrow(PyTuple_GET_ITEM(values[0].get(), 0));
  return Object::checked(PyObject_Vectorcall(
      finish.get(), reinterpret_cast<PyObject**>(values.data()), values.size(), nullptr));
}

RL_COLD PyObject* ask_python(PyObject* self, const char* method, PyObject* first,
                             const Call& call) {
  return PyObject_CallMethod(self, method, "OOO", first, positional_tuple(call).get(),
                             keyword_dict(call).get());
}

PyObject* call_compiled(PyObject* self, PyObject* const* values, size_t flagged_count,
                        PyObject* keywords) {
  return guarded([&] {
    Compiled& compiled = as_compiled(self);
    RL_CHECK(compiled.function && compiled.recordings, "this compiled function has been collected");
    const Call call{nullptr, values, PyVectorcall_NARGS(flagged_count), keywords};
    if (RL_UNLIKELY(replays_are_off || (intercept_all_calls && compile::has_handlers())))
      return PyObject_Vectorcall(compiled.function, values, flagged_count, keywords);
    const ArrayRef<PyObject*> arguments(
        values, call.positional + (keywords ? PyTuple_GET_SIZE(keywords) : 0));
    bool has_failed = false;
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(compiled.recordings); ++i) {
      const Object held = Object::borrow(PyList_GET_ITEM(compiled.recordings, i));
      if (!PyObject_TypeCheck(held.get(), recording_type)) continue;
      Recording& recording = as_recording(held.get());
      if (!recording.contents || !suits(*recording.contents, arguments, keywords)) continue;
      if (RL_UNLIKELY(compiled.is_checked)) {
        const Object result = Object::checked(ask_python(self, "_compare", held.get(), call));
        if (result.get() != Py_NotImplemented) return Py_NewRef(result.get());
        continue;
      }
      const long long failures = recording.failures;
      if (Object result = replay(recording)) {
        // Those that are in use drift to the front.
        PyObject** order = PySequence_Fast_ITEMS(compiled.recordings);
        if (RL_UNLIKELY(i > 0) && i < PyList_GET_SIZE(compiled.recordings))
          std::swap(order[i - 1], order[i]);
        return result.release();
      }
      has_failed |= recording.failures != failures;
    }
    ++compiled.eager_calls;
    if (!has_failed && compiled.patience > 0) {
      --compiled.patience;
      return PyObject_Vectorcall(compiled.function, values, flagged_count, keywords);
    }
    return ask_python(self, "_missed", compiled.function, call);
  });
}

std::vector<int32_t> registers_in(PyObject* tuple, int64_t count) {
  std::vector<int32_t> registers;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(tuple); ++i) {
    registers.push_back(PyLong_AsLong(PyTuple_GET_ITEM(tuple, i)));
    RL_CHECK(registers.back() >= 0 && registers.back() < count, "there is no such register");
  }
  return registers;
}

PyObject* new_recording(PyTypeObject* type, PyObject* arguments, PyObject*) {
  PyObject *rows, *program, *keywords, *inputs, *kept, *finish;
  Py_ssize_t register_count, argument_count;
  PyTypeObject* tuple = &PyTuple_Type;
  if (!PyArg_ParseTuple(arguments, "O!nnO!OO!O!O", tuple, &rows, &register_count, &argument_count,
                        tuple, &keywords, &program, tuple, &inputs, tuple, &kept, &finish)) {
    return nullptr;
  }
  return guarded([&] {
    RL_CHECK(argument_count <= register_count &&
                 (finish != Py_None || as_program(program).outputs.size() == 1),
             "a recording is malformed");
    Object self = Object::checked(type->tp_alloc(type, 0));
    as_recording(self.get()).contents =
        new Recording::Contents{Guards(rows, register_count),
                                Object::borrow(program),
                                Object::borrow(keywords),
                                argument_count,
                                registers_in(inputs, register_count),
                                registers_in(kept, register_count),
                                Object::borrow(finish == Py_None ? nullptr : finish)};
    return self.release();
  });
}

// The tensors that the guards find for these arguments, or None.
PyObject* find_inputs(PyObject* self, PyObject* const* values, Py_ssize_t count,
                      PyObject* keywords) {
  return guarded([&] {
    Recording::Contents* contents = as_recording(self).contents;
    const Py_ssize_t named = keywords ? PyTuple_GET_SIZE(keywords) : 0;
    if (!contents || !suits(*contents, {values, count + named}, keywords)) return none().release();
    SmallVector<Object, 16> found;
    for (int32_t index : contents->inputs) found.push_back(Object::borrow(contents->guards[index]));
    Object tuple = Object::checked(PyTuple_New(found.size()));
    for (int64_t i = 0; i < found.size(); ++i) PyTuple_SET_ITEM(tuple.get(), i, found[i].release());
    return tuple.release();
  });
}

int traverse_recording(PyObject* self, visitproc visit, void* arg) {
  const Recording& recording = as_recording(self);
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(recording.dict);
  if (!recording.contents) return 0;
  Py_VISIT(recording.contents->program.get());
  Py_VISIT(recording.contents->finish.get());
  return recording.contents->guards.traverse(visit, arg);
}

int clear_recording(PyObject* self) {
  Py_CLEAR(as_recording(self).dict);
  delete std::exchange(as_recording(self).contents, nullptr);
  return 0;
}

PyObject* new_compiled(PyTypeObject* type, PyObject* arguments, PyObject*) {
  return guarded([&] {
    RL_CHECK_TYPE(PyTuple_GET_SIZE(arguments) > 0, "expected a function");
    Object self = Object::checked(type->tp_alloc(type, 0));
    Compiled& compiled = as_compiled(self.get());
    compiled.vectorcall = call_compiled;
    compiled.function = Py_NewRef(PyTuple_GET_ITEM(arguments, 0));
    compiled.recordings = Object::checked(PyList_New(0)).release();
    // Before Python 3.12, a subclass does not inherit the flag.
    if (type->tp_call == PyVectorcall_Call) type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
    return self.release();
  });
}

int traverse_compiled(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(as_compiled(self).function);
  Py_VISIT(as_compiled(self).recordings);
  Py_VISIT(as_compiled(self).dict);
  return 0;
}

int clear_compiled(PyObject* self) {
  if (as_compiled(self).weak_references) PyObject_ClearWeakRefs(self);
  Py_CLEAR(as_compiled(self).function);
  Py_CLEAR(as_compiled(self).recordings);
  Py_CLEAR(as_compiled(self).dict);
  return 0;
}

PyObject* turn_replays_off(PyObject*, PyObject* flag) {
  return wrap(std::exchange(replays_are_off, flag == Py_True));
}

void add_types(PyObject* module) {
  static PyGetSetDef properties[] = {{"__dict__", PyObject_GenericGetDict}, {}};
  static PyMemberDef recording_members[] = {
      {"__dictoffset__", T_PYSSIZET, offsetof(Recording, dict), READONLY},
      {"replays", T_LONGLONG, offsetof(Recording, replays), 0},
      {"failures", T_LONGLONG, offsetof(Recording, failures), READONLY},
      {}};
  static PyMethodDef recording_methods[] = {
      {"find_inputs", as_method(find_inputs), METH_FASTCALL | METH_KEYWORDS,
       "find_inputs($self, /, *args, **kwargs)\n--\n\nThe program's inputs, if the guards hold."},
      {}};
  static PyType_Slot recording_slots[] = {
      {Py_tp_new, slot(new_recording)},
      {Py_tp_traverse, slot(traverse_recording)},
      {Py_tp_clear, slot(clear_recording)},
      {Py_tp_dealloc, slot(deallocate_handler<clear_recording>)},
      {Py_tp_members, recording_members},
      {Py_tp_methods, recording_methods},
      {Py_tp_getset, properties},
      {}};
  static PyMemberDef compiled_members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Compiled, vectorcall), READONLY},
      {"__dictoffset__", T_PYSSIZET, offsetof(Compiled, dict), READONLY},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Compiled, weak_references), READONLY},
      {"_function", T_OBJECT_EX, offsetof(Compiled, function), READONLY},
      {"_recordings", T_OBJECT_EX, offsetof(Compiled, recordings), READONLY},
      {"_patience", T_LONGLONG, offsetof(Compiled, patience), 0},
      {"_eager_calls", T_LONGLONG, offsetof(Compiled, eager_calls), 0},
      {"_is_checked", T_BOOL, offsetof(Compiled, is_checked), 0},
      {}};
  static PyType_Slot compiled_slots[] = {{Py_tp_new, slot(new_compiled)},
                                         {Py_tp_call, slot(PyVectorcall_Call)},
                                         {Py_tp_traverse, slot(traverse_compiled)},
                                         {Py_tp_clear, slot(clear_compiled)},
                                         {Py_tp_dealloc, slot(deallocate_handler<clear_compiled>)},
                                         {Py_tp_members, compiled_members},
                                         {Py_tp_getset, properties},
                                         {}};
  constexpr unsigned kFlags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_BASETYPE;
  static PyType_Spec specs[] = {
      {"rushlight._C._Recording", sizeof(Recording), 0, kFlags, recording_slots},
      {"rushlight._C._Compiled", sizeof(Compiled), 0, kFlags | Py_TPFLAGS_HAVE_VECTORCALL,
       compiled_slots}};
  recording_type = add_type(module, specs[0]);
  add_type(module, specs[1]);
}

// The compiled call of each module that has been called outermost, by the module's address.
PyObject* forced_calls = nullptr;

const Registration kRegistration([](PyObject* module) {
  add_types(module);
  forced_calls = Object::checked(PyDict_New()).release();
  check_status(PyModule_AddObjectRef(module, "_forced_calls", forced_calls));
  static PyMethodDef functions[] = {{"_turn_replays_off", turn_replays_off, METH_O,
                                     "_turn_replays_off(flag, /)\n--\n\nMake compiled functions "
                                     "eager, and say whether they were."},
                                    {}};
  check_status(PyModule_AddFunctions(module, functions));
});

}  // namespace

bool is_compilation_forced() {
  static const bool is_forced = [] {
    const char* setting = std::getenv("RUSHLIGHT_COMPILE");
    return setting && std::string_view(setting).find("force") != std::string_view::npos;
  }();
  return is_forced;
}

PyObject* call_forced(PyObject* const* values, size_t count, PyObject* keywords) {
  static thread_local bool is_inside = false;
  static Callback make("compile_outermost_call");
  bool& inside = is_inside;
  if (inside) return nullptr;
  const Object address = Object::checked(PyLong_FromVoidPtr(values[0]));
  Object compiled = Object::borrow(PyDict_GetItem(forced_calls, address.get()));
  if (!compiled) compiled = call(make.get(), values[0]);
  inside = true;
  PyObject* result = PyObject_Vectorcall(compiled.get(), values, count, keywords);
  inside = false;
  return Object::checked(result).release();
}

}  // namespace rushlight::python

// `rushlight.Generator`. Its less common methods are added in _composite/random/seeding.py.
#include <memory>

#include "ops/random/generator.h"
#include "python/binding/registration.h"
#include "python/binding/results.h"

namespace rushlight::python {
namespace {

GeneratorImpl& as_generator(PyObject* self) { return *reinterpret_cast<GeneratorImpl*>(self); }

Object new_generator(PyTypeObject* type) {
  Object self = Object::checked(type->tp_alloc(type, 0));
  GeneratorImpl& generator = as_generator(self.get());
  std::construct_at(&generator.lockers, 0);
  std::construct_at(&generator.mutex);
  generator.set_seed(GeneratorImpl::kDefaultSeed);
  return self;
}

// PyTorch refuses a missing accelerator with an AssertionError in factories, but not here.
bool read_device(PyObject* device, int64_t& code) {
  try {
    return read_constant(device, ConstantKind::Device, code);
  } catch (const PythonError&) {
    if (!PyErr_ExceptionMatches(PyExc_AssertionError)) throw;
    PyErr_Clear();
    RL_FAIL(Runtime, "Generator(): Rushlight has generators for the CPU only");
  }
}

PyObject* make_generator(PyTypeObject* type, PyObject* arguments, PyObject* keywords) {
  return guarded([&]() -> PyObject* {
    static const char* names[] = {"device", nullptr};
    PyObject* device = Py_None;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|O:Generator", const_cast<char**>(names),
                                     &device)) {
      return nullptr;
    }
    int64_t code = static_cast<int>(kCPU);
    RL_CHECK_TYPE(device == Py_None || read_device(device, code),
                  "Generator(): argument 'device' must be torch.device, not ",
                  Py_TYPE(device)->tp_name);
    RL_CHECK(code == static_cast<int>(kCPU), "Generator(): the meta device has no generator");
    return new_generator(type).release();
  });
}

PyObject* manual_seed(PyObject* self, PyObject* seed) {
  return guarded([&] {
    Scalar value;
    bool is_integer;
    try {
      is_integer = read_number(seed, value) && value.isIntegral(false);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Overflow) throw;
      RL_FAIL(Value, "manual_seed: Overflow; a seed must be in [-2**63, 2**64)");
    }
    RL_CHECK(is_integer, "manual_seed expected a long, but got ", Py_TYPE(seed)->tp_name);
    as_generator(self).set_seed(value.cast<uint64_t>());
    return Py_NewRef(self);
  });
}

PyObject* initial_seed(PyObject* self, PyObject*) {
  return guarded([&] {
    uint64_t seed;
    as_generator(self).exclusively(0, [&] { seed = as_generator(self).seed; });
    return PyLong_FromUnsignedLongLong(seed);
  });
}

PyObject* get_state(PyObject* self, PyObject*) {
  return guarded([&] { return as_generator(self).get_state().release(); });
}

PyObject* set_state(PyObject* self, PyObject* state) {
  return guarded([&] {
    RL_CHECK_TYPE(is_tensor(state), "set_state: expected a torch.ByteTensor, but got ",
                  Py_TYPE(state)->tp_name);
    as_generator(self).set_state(Tensor::in(state));
    return Py_NewRef(self);
  });
}

PyObject* get_device(PyObject*, void*) {
  return guarded([] { return Py_NewRef(device_object(kCPU)); });
}

const Registration kRegistration([](PyObject* module) {
  static PyMethodDef methods[] = {
      {"manual_seed", manual_seed, METH_O,
       "manual_seed($self, seed, /)\n--\n\nRestart the stream from a seed. Returns the generator."},
      {"initial_seed", initial_seed, METH_NOARGS,
       "initial_seed($self, /)\n--\n\nThe seed that the stream started from."},
      {"get_state", get_state, METH_NOARGS,
       "get_state($self, /)\n--\n\nThe place in the stream, as a tensor of bytes."},
      {"set_state", set_state, METH_O,
       "set_state($self, new_state, /)\n--\n\nReturn to a place that `get_state` gave."},
      {}};
  static PyGetSetDef properties[] = {{"device", get_device, nullptr, "Always the CPU."}, {}};
  static PyType_Slot slots[] = {
      {Py_tp_doc, const_cast<char*>("Generator(device='cpu')\n--\n\nA stream of random numbers.")},
      {Py_tp_new, slot(make_generator)},
      {Py_tp_methods, methods},
      {Py_tp_getset, properties},
      {}};
  static PyType_Spec spec = {"rushlight._C.Generator", sizeof(GeneratorImpl), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  generator_type = add_type(module, spec);
  default_generator = &as_generator(new_generator(generator_type).release());
  check_status(PyModule_AddObjectRef(module, "default_generator", &default_generator->header));
});

}  // namespace
}  // namespace rushlight::python

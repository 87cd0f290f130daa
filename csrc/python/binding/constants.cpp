#include "python/binding/constants.h"

#include "core/callback.h"
#include "python/binding/registration.h"

namespace rushlight::python {

PyTypeObject* generator_type = nullptr;

namespace {

constexpr int kKinds = 4;
constexpr int kCodes[kKinds] = {kScalarTypes, 2, 1, 4};

struct Constant {
  PyObject header;
  int kind;
  int code;  // negative for one that can be named but not used
};

PyTypeObject* constant_type = nullptr;
// The first object made for each code.
PyObject* canonical[kKinds][kScalarTypes];

PyObject* make_constant(PyTypeObject* type, PyObject* arguments, PyObject* keywords) {
  return guarded([&]() -> PyObject* {
    int kind, code;
    RL_CHECK_TYPE(!keywords, "a constant takes no keywords");
    if (!PyArg_ParseTuple(arguments, "ii", &kind, &code)) return nullptr;
    RL_CHECK_VALUE(kind >= 0 && kind < kKinds && code < kCodes[kind], "no constant ", code,
                   " of kind ", kind);
    Object self = Object::checked(type->tp_alloc(type, 0));
    reinterpret_cast<Constant*>(self.get())->kind = kind;
    reinterpret_cast<Constant*>(self.get())->code = code;
    if (code >= 0 && !canonical[kind][code]) canonical[kind][code] = Py_NewRef(self.get());
    return self.release();
  });
}

RL_NOINLINE bool read_other_spelling(PyObject* object, ConstantKind kind, int64_t& code) {
  if (kind == ConstantKind::Dtype) {
    const std::pair<PyTypeObject*, ScalarType> builtins[] = {{&PyFloat_Type, kDouble},
                                                             {&PyLong_Type, kLong},
                                                             {&PyBool_Type, kBool},
                                                             {&PyComplex_Type, kComplexDouble}};
    for (const auto& [type, dtype] : builtins) {
      if (object != reinterpret_cast<PyObject*>(type)) continue;
      code = index_of(dtype);
      return true;
    }
  }
  if (kind != ConstantKind::Device || !(PyUnicode_Check(object) || PyLong_CheckExact(object)))
    return false;
  static Interned cpu("cpu");
  if (object == cpu.get()) {
    code = static_cast<int>(kCPU);
    return true;
  }
  return read_constant(
      call(reinterpret_cast<PyObject*>(Py_TYPE(device_object(kCPU))), object).get(), kind, code);
}

const Registration kRegistration([](PyObject* module) {
  static PyType_Slot slots[] = {
      {Py_tp_doc, const_cast<char*>("_Constant(kind, code, /)\n--\n\nAn enumerator of the core.")},
      {Py_tp_new, slot(make_constant)},
      {}};
  static PyType_Spec spec = {"rushlight._C._Constant", sizeof(Constant), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  constant_type = add_type(module, spec);
});

}  // namespace

bool read_constant(PyObject* object, ConstantKind kind, int64_t& code) {
  if (Py_TYPE(object)->tp_base != constant_type) return read_other_spelling(object, kind, code);
  const auto* constant = reinterpret_cast<const Constant*>(object);
  if (constant->kind != static_cast<int>(kind)) return false;
  if (RL_UNLIKELY(constant->code < 0)) {
    static Callback refuse("refuse_constant");
    call(refuse.get(), object);
    return false;
  }
  code = constant->code;
  return true;
}

PyObject* constant_object(ConstantKind kind, int code) {
  PyObject* object = canonical[static_cast<int>(kind)][code];
  RL_CHECK(object, "rushlight._C was imported without the rushlight package");
  return object;
}

}  // namespace rushlight::python

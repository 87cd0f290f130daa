#include "python/binding/arguments.h"

#include "python/binding/constants.h"
#include "python/binding/numbers.h"
#include "python/binding/parse.h"

namespace rushlight::python {
namespace {

// A number, or a tensor without dimensions that no gradient would be lost through.
bool read_scalar(PyObject* object, Scalar& value) {
  if (RL_LIKELY(read_number(object, value))) return true;
  if (!is_tensor(object)) return false;
  const Tensor& tensor = Tensor::in(object);
  if (tensor.dim() != 0 || (tensor.requires_grad() && is_grad_enabled())) return false;
  value = only_element(tensor);
  return true;
}

const char* describe(Kind kind) {
  static constexpr const char* kNames[] = {"Tensor",
                                           "Tensor or Number",
                                           "Number",
                                           "int",
                                           "float",
                                           "bool",
                                           "str",
                                           "tuple of ints",
                                           "tuple of Tensors",
                                           "torch.dtype",
                                           "torch.device",
                                           "torch.layout",
                                           "torch.memory_format",
                                           "torch.Generator",
                                           "object"};
  return kNames[static_cast<int>(kind)];
}

}  // namespace

// For a keyword that is not interned, or is NumPy's word for a parameter.
int find_by_text(const Overload& overload, PyObject* keyword) {
  static std::pair<Interned, Interned> synonyms[] = {
      {Interned("axis"), Interned("dim")},  {Interned("keepdims"), Interned("keepdim")},
      {Interned("x"), Interned("input")},   {Interned("a"), Interned("input")},
      {Interned("x1"), Interned("input")},  {Interned("x2"), Interned("other")},
      {Interned("from"), Interned("from_")}};
  const bool is_interned = PyUnicode_CHECK_INTERNED(keyword);
  // The synonyms' lengths, which spares most keywords of a later overload the search.
  const Py_ssize_t length = PyUnicode_GET_LENGTH(keyword);
  if (is_interned && (length > 8 || length & (length - 1))) return -1;
  const auto spells = [&](PyObject* name) {
    return is_interned ? name == keyword : PyUnicode_Compare(name, keyword) == 0;
  };
  PyObject* meant = nullptr;
  for (auto& [synonym, name] : synonyms) {
    if (spells(synonym.get())) meant = name.get();
  }
  for (int i = 0; i < overload.count; ++i) {
    if (overload.parameters[i].key == meant || spells(overload.parameters[i].key)) return i;
  }
  return -1;
}

PyObject* Arguments::keep(Object object) {
  if (!kept_) kept_ = Object::checked(PyList_New(0));
  check_status(PyList_Append(kept_.get(), object.get()));
  return object.get();
}

bool Arguments::read_sequence_of_ints(Value& value, PyObject* object) {
  if (PyList_Check(object)) {
    // An item's __index__ could change the list, so anything but plain ints is read from a copy.
    PyObject** items = PySequence_Fast_ITEMS(object);
    const int64_t count = PyList_GET_SIZE(object);
    bool plain = count <= kInlineInts - ints_used_;
    for (int64_t i = 0; plain && i < count; ++i) plain = PyLong_CheckExact(items[i]);
    if (plain) return read_ints(value, items, count);
    object = keep(Object::checked(PyList_AsTuple(object)));
  }
  if (PyTuple_Check(object))
    return read_ints(value, PySequence_Fast_ITEMS(object), PyTuple_GET_SIZE(object));
  return read_ints(value, &object, 1);
}

bool Arguments::read_tensors(Value& value, PyObject* object) {
  // A list may change while a kernel runs, so its tensors get references of their own.
  if (PyList_Check(object) && !list_.empty())
    object = keep(Object::checked(PyList_AsTuple(object)));
  if (!PyList_Check(object) && !PyTuple_Check(object)) return false;
  PyObject** items = PySequence_Fast_ITEMS(object);
  const int64_t count = PySequence_Fast_GET_SIZE(object);
  uint32_t flags = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (!is_tensor(items[i])) return false;
    flags |= Tensor::in(items[i]).impl()->flags;
  }
  tensor_flags_ |= flags;
  const TensorList tensors(reinterpret_cast<const Tensor*>(items), count);
  const bool is_list = PyList_Check(object);
  if (is_list) list_.append(tensors);
  value.tensors = is_list ? TensorList(list_) : tensors;
  return true;
}

RL_NOINLINE bool Arguments::read_rarer(Kind kind, Value& value, PyObject* object) {
  Scalar number;
  switch (kind) {
    case Kind::Operand:
    case Kind::Scalar:
      if (!read_scalar(object, number)) return false;
      value.operand = number;
      return true;
    case Kind::Float:
      if (!read_scalar(object, number) || number.isComplex()) return false;
      value.real = number.toDouble();
      return true;
    case Kind::Int: return read_integer(object, value.integer);
    case Kind::Bool:
      if (!read_number(object, number) || !number.isBoolean()) return false;
      value.integer = number.toBool();
      return true;
    case Kind::Text: {
      if (!PyUnicode_Check(object)) return false;
      Py_ssize_t length;
      const char* text = PyUnicode_AsUTF8AndSize(object, &length);
      if (!text) fail_with_python_error();
      value.text = {text, static_cast<size_t>(length)};
      return true;
    }
    case Kind::Ints: return read_sequence_of_ints(value, object);
    case Kind::Tensors: return read_tensors(value, object);
    case Kind::Dtype: return read_constant(object, ConstantKind::Dtype, value.integer);
    case Kind::Device: return read_constant(object, ConstantKind::Device, value.integer);
    case Kind::Layout: return read_constant(object, ConstantKind::Layout, value.integer);
    case Kind::MemoryFormat:
      return read_constant(object, ConstantKind::MemoryFormat, value.integer);
    case Kind::Generator:
      value.object = object;
      return generator_type && PyObject_TypeCheck(object, generator_type);
    case Kind::Object:
      value.object = object;
      if (is_tensor(object)) tensor_flags_ |= Tensor::in(object).impl()->flags;
      return true;
    case Kind::Tensor: break;
  }
  return false;
}

void Arguments::fail(const char* operation, const Overload& overload) const {
  if (problem_ == Problem::TooMany) {
    RL_FAIL(Type, operation, "() takes at most ", overload.positional, " positional arguments but ",
            problem_index_, " were given");
  }
  if (problem_ == Problem::UnknownKeyword) {
    PyErr_Format(PyExc_TypeError, "%s() got an unexpected keyword argument %R", operation,
                 culprit_);
    fail_with_python_error();
  }
  const Parameter& parameter = overload.parameters[problem_index_];
  RL_CHECK_TYPE(problem_ != Problem::Missing, operation, "() missing required argument '",
                parameter.name, "'");
  RL_CHECK_TYPE(problem_ != Problem::Repeated, operation, "() got multiple values for argument '",
                parameter.name, "'");
  const bool is_list = parameter.kind == Kind::Ints || parameter.kind == Kind::Tensors;
  const bool has_items =
      PyList_Check(culprit_) || PyTuple_Check(culprit_) || PyLong_CheckExact(culprit_);
  RL_FAIL(Type, operation, "(): argument '", parameter.name, "' must be ", describe(parameter.kind),
          is_list && has_items ? ", but has an element of another type" : ", not ",
          is_list && has_items ? "" : Py_TYPE(culprit_)->tp_name);
}

TensorOptions Arguments::given_options(int first) const {
  TensorOptions options;
  if (has(first)) options = options.dtype(dtype(first));
  if (has(first + 1)) options = options.device(device(first + 1));
  if (has(first + 2)) options = options.layout(layout(first + 2));
  if (has(first + 3)) options = options.requires_grad(boolean(first + 3));
  if (has(first + 4)) options = options.pinned_memory(boolean(first + 4));
  if (has(first + 5)) options = options.memory_format(memory_format(first + 5));
  return options;
}

}  // namespace rushlight::python

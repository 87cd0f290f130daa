#include "python/binding/parser.h"

#include "python/binding/constants.h"
#include "python/binding/numbers.h"
#include "python/binding/overrides.h"
#include "python/binding/parse.h"

namespace rushlight::python {
namespace {

// A number, or a tensor without dimensions that no gradient would be lost through.
bool read_scalar(PyObject* object, Scalar& value) {
  if (RL_LIKELY(read_number(object, value))) return true;
  if (!is_tensor(object)) return false;
  const Tensor& tensor = Tensor::in(object);
  if (tensor.dim() != 0 || (tensor.requires_grad() && is_grad_enabled())) return false;
  value = element_through_gate(tensor);
  return true;
}

const char* describe(ArgumentType type) {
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
  return kNames[static_cast<int>(type < ArgumentType::Object ? type : ArgumentType::Object)];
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

PyObject* Parser::keep(Object object) {
  if (!kept_) kept_ = Object::checked(PyList_New(0));
  check_status(PyList_Append(kept_.get(), object.get()));
  return object.get();
}

bool Parser::read_sequence_of_ints(Value& value, PyObject* object) {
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

bool Parser::read_tensors(Value& value, PyObject* object) {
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

RL_NOINLINE bool Parser::read_rarer(ArgumentType type, Value& value, PyObject* object) {
  Scalar number;
  switch (type) {
    case ArgumentType::Operand:
    case ArgumentType::Scalar:
      if (!read_scalar(object, number)) return false;
      value.operand = number;
      return true;
    case ArgumentType::Float:
      if (!read_scalar(object, number) || number.isComplex()) return false;
      value.real = number.toDouble();
      return true;
    case ArgumentType::Int: return read_integer(object, value.integer);
    case ArgumentType::Bool:
      if (!read_number(object, number) || !number.isBoolean()) return false;
      value.integer = number.toBool();
      return true;
    case ArgumentType::Text: {
      if (!PyUnicode_Check(object)) return false;
      Py_ssize_t length;
      const char* text = PyUnicode_AsUTF8AndSize(object, &length);
      if (!text) fail_with_python_error();
      value.text = {text, static_cast<size_t>(length)};
      return true;
    }
    case ArgumentType::Ints: return read_sequence_of_ints(value, object);
    case ArgumentType::Tensors: return read_tensors(value, object);
    case ArgumentType::Dtype: return read_constant(object, ConstantKind::Dtype, value.integer);
    case ArgumentType::Device: return read_constant(object, ConstantKind::Device, value.integer);
    case ArgumentType::Layout: return read_constant(object, ConstantKind::Layout, value.integer);
    case ArgumentType::MemoryFormat:
      return read_constant(object, ConstantKind::MemoryFormat, value.integer);
    case ArgumentType::Generator:
      value.object = object;
      return generator_type && PyObject_TypeCheck(object, generator_type);
    case ArgumentType::Object:
      value.object = object;
      if (is_tensor(object)) tensor_flags_ |= Tensor::in(object).impl()->flags;
      return true;
    case ArgumentType::Nested:
      value.object = object;
      tensor_flags_ |= is_tensor(object) ? Tensor::in(object).impl()->flags : flags_within(object);
      return true;
    case ArgumentType::Data:
      // Its elements are copied into a plain tensor, whatever their class.
      value.object = object;
      if (is_tensor(object))
        tensor_flags_ |= Tensor::in(object).impl()->flags & ~TensorImpl::kOverridesFunctions;
      return true;
    case ArgumentType::Tensor: break;
  }
  return false;
}

void Parser::fail(const char* operation, const Overload& overload) const {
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
  const bool is_list =
      parameter.type == ArgumentType::Ints || parameter.type == ArgumentType::Tensors;
  const bool has_items =
      PyList_Check(culprit_) || PyTuple_Check(culprit_) || PyLong_CheckExact(culprit_);
  RL_FAIL(Type, operation, "(): argument '", parameter.name, "' must be ", describe(parameter.type),
          is_list && has_items ? ", but has an element of another type" : ", not ",
          is_list && has_items ? "" : Py_TYPE(culprit_)->tp_name);
}

uint32_t flags_within(PyObject* object) {
  uint32_t flags = 0;
  any_leaf(object, [&](PyObject* leaf) {
    if (is_tensor(leaf)) flags |= Tensor::in(leaf).impl()->flags;
    else if (overrides_functions(leaf)) flags |= TensorImpl::kOverridesFunctions;
    return false;
  });
  return flags;
}

}  // namespace rushlight::python

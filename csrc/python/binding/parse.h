// The common part of the argument parser, which is compiled into its callers.
#pragma once

#include "python/binding/numbers.h"
#include "python/binding/parser.h"

namespace rushlight::python {

// The parameter that a keyword names, if it is not interned or is NumPy's word for it; else -1.
int find_by_text(const Overload& overload, PyObject* keyword);

RL_INLINE bool Parser::reject(Problem problem, int64_t index, PyObject* culprit) {
  problem_ = problem;
  problem_index_ = index;
  culprit_ = culprit;
  return false;
}

RL_INLINE bool Parser::read_ints(Value& value, PyObject* const* items, int64_t count) {
  int64_t* ints = ints_ + ints_used_;
  if (RL_LIKELY(count <= kInlineInts - ints_used_)) {
    ints_used_ += count;
  } else {
    PyObject* block =
        keep(Object::checked(PyByteArray_FromStringAndSize(nullptr, count * sizeof(int64_t))));
    ints = reinterpret_cast<int64_t*>(PyByteArray_AS_STRING(block));
  }
  value.ints = {ints, count};
  for (int64_t i = 0; i < count; ++i) {
    if (RL_UNLIKELY(!read_integer(items[i], ints[i]))) return false;
  }
  return true;
}

RL_INLINE bool Parser::read_common(ArgumentType type, Value& value, PyObject* object) {
  int64_t integer;
  if (type <= ArgumentType::Operand && is_tensor(object)) {
    value.operand = Tensor::in(object);
    tensor_flags_ |= reinterpret_cast<const TensorImpl*>(object)->flags;
  } else if (read_small_int(object, integer)) {
    if (type == ArgumentType::Int) {
      value.integer = integer;
    } else if (type == ArgumentType::Ints) {
      value.single = {{&value.single.element, 1}, integer};
    } else if (type == ArgumentType::Operand || type == ArgumentType::Scalar) {
      value.operand = integer;
    } else {
      return false;
    }
  } else if (PyFloat_CheckExact(object)) {
    if (type == ArgumentType::Float) value.real = PyFloat_AS_DOUBLE(object);
    else if (type == ArgumentType::Operand || type == ArgumentType::Scalar)
      value.operand = PyFloat_AS_DOUBLE(object);
    else return false;
  } else if (type == ArgumentType::Bool && PyBool_Check(object)) {
    value.integer = object == Py_True;
  } else if ((type == ArgumentType::Object || type == ArgumentType::Data) && object != Py_None &&
             !is_tensor(object)) {
    value.object = object;
  } else {
    return false;
  }
  return true;
}

RL_INLINE bool Parser::read(const Parameter& parameter, int index, PyObject* object) {
  if (!read_common(parameter.type, values_[index], object)) {
    if (object == Py_None && parameter.accepts_none) present_ &= ~(1u << index);
    else if (!read_rarer(parameter.type, values_[index], object))
      return reject(Problem::WrongType, index, object);
  }
  return true;
}

RL_INLINE bool Parser::read_keywords(const Overload& overload, const Call& call, uint32_t& given) {
  // Keywords tend to come in the order of their parameters, so each search starts after the last.
  int index = __builtin_ctz(~given);
  for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(call.keywords); ++k) {
    PyObject* keyword = PyTuple_GET_ITEM(call.keywords, k);
    while (index < overload.count && overload.parameters[index].key != keyword) ++index;
    if (index == overload.count) {
      while (--index >= 0 && overload.parameters[index].key != keyword) continue;
      if (index < 0 && (index = find_by_text(overload, keyword)) < 0)
        return reject(Problem::UnknownKeyword, 0, keyword);
    }
    if (given >> index & 1) return reject(Problem::Repeated, index, keyword);
    given |= 1u << index;
    present_ |= 1u << index;
    if (!read(overload.parameters[index], index, call.values[call.positional + k])) return false;
  }
  return true;
}

RL_INLINE bool Parser::parse(const Overload& overload, const Call& call) {
  const int first = call.self != nullptr, last = overload.positional - 1;
  int64_t count = first + call.positional;
  tensor_flags_ = 0;
  ints_used_ = 0;
  if (first) {
    values_[0].operand = Tensor::in(call.self);
    tensor_flags_ = values_[0].operand.impl()->flags;
  }
  int64_t separate = count;
  if (count > overload.positional) {
    if (!overload.spreads) return reject(Problem::TooMany, count, nullptr);
    if (!read_ints(values_[last], call.values + last - first, count - last)) {
      return reject(Problem::WrongType, last, call.values[last - first]);
    }
    separate = last;
    count = last + 1;
  }
  uint32_t given = present_ = (1u << count) - 1;
  if (call.keywords && !read_keywords(overload, call, given)) return false;
  if (const uint32_t missing = overload.required & ~given)
    return reject(Problem::Missing, __builtin_ctz(missing), nullptr);
  const Parameter* parameters = overload.parameters;
  for (int64_t index = first; index < separate; ++index) {
    if (!read(parameters[index], index, call.values[index - first])) return false;
  }
  return true;
}

}  // namespace rushlight::python

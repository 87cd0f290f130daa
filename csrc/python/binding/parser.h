// The one argument parser, driven by generated tables.
#pragma once

#include "transforms/arguments.h"

namespace rushlight::python {

// The arguments of a vectorcall, with the receiver if it is a method's.
struct Call {
  PyObject* self;
  PyObject* const* values;
  Py_ssize_t positional;
  PyObject* keywords;
};

class Parser : public Arguments {
 public:
  Parser() {}

  // False if the call does not fit the overload.
  bool parse(const Overload& overload, const Call& call);
  // After a failed parse, raises a TypeError that says why.
  [[noreturn]] RL_COLD void fail(const char* operation, const Overload& overload) const;

 private:
  static constexpr int64_t kInlineInts = 32;

  enum class Problem : uint8_t { WrongType, TooMany, Missing, UnknownKeyword, Repeated };

  bool read(const Parameter& parameter, int index, PyObject* object);
  bool read_common(ArgumentType type, Value& value, PyObject* object);
  bool read_rarer(ArgumentType type, Value& value, PyObject* object);
  bool read_ints(Value& value, PyObject* const* items, int64_t count);
  bool read_sequence_of_ints(Value& value, PyObject* object);
  bool read_tensors(Value& value, PyObject* object);
  bool read_keywords(const Overload& overload, const Call& call, uint32_t& given);
  bool reject(Problem problem, int64_t index, PyObject* culprit);
  PyObject* keep(Object object);

  int64_t ints_used_;
  Object kept_;  // a list of what the values point into, made on demand
  TensorVector list_;
  Problem problem_;
  int64_t problem_index_;
  PyObject* culprit_;
  int64_t ints_[kInlineInts];
};

// The flags of the tensors in `object`, with kOverridesFunctions for anything else that does.
uint32_t flags_within(PyObject* object);

}  // namespace rushlight::python

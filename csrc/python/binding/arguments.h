// The one argument parser, driven by generated tables.
#pragma once

#include "core/tensor.h"

namespace rushlight::python {

enum class Kind : uint8_t {
  Tensor,
  Operand,
  Scalar,
  Int,
  Float,
  Bool,
  Text,
  Ints,
  Tensors,
  Dtype,
  Device,
  Layout,
  MemoryFormat,
  Generator,
  Object,
};

struct Parameter {
  const char* name;
  Kind kind;
  bool accepts_none;
  PyObject* key = nullptr;  // the interned name, set at import
};

// The arguments of a vectorcall, with the receiver if it is a method's.
struct Call {
  PyObject* self;
  PyObject* const* values;
  Py_ssize_t positional;
  PyObject* keywords;
};

class Arguments;

struct Overload {
  Parameter* parameters;
  uint8_t count;
  uint8_t positional;
  // Whether the last positional parameter, a shape, may be spread out as in `zeros(2, 3)`.
  bool spreads;
  uint32_t required;  // a bit for each parameter
  PyObject* (*invoke)(const Arguments&);
  const char* signature;
};

// Parsed arguments. They borrow from the call. One that was left out, or was None, is not present.
class Arguments {
 public:
  static constexpr int kMostParameters = 24;

  Arguments() {}

  // False if the call does not fit the overload.
  bool parse(const Overload& overload, const Call& call);
  // After a failed parse, raises a TypeError that says why.
  [[noreturn]] RL_COLD void fail(const char* operation, const Overload& overload) const;
  // The flags of every tensor among the arguments, combined.
  uint32_t tensor_flags() const { return tensor_flags_; }

  bool has(int index) const { return present_ >> index & 1; }
  const Tensor& tensor(int index) const { return values_[index].operand.tensor(); }
  const Tensor& optional_tensor(int index) const {
    return has(index) ? tensor(index) : Tensor::in(kNull);
  }
  Operand operand(int index) const { return values_[index].operand; }
  Scalar scalar(int index) const { return values_[index].operand.scalar(); }
  int64_t integer(int index) const { return values_[index].integer; }
  double real(int index) const { return values_[index].real; }
  bool boolean(int index) const { return values_[index].integer; }
  std::string_view text(int index) const { return values_[index].text; }
  IntArrayRef ints(int index) const { return values_[index].ints; }
  TensorList tensors(int index) const { return values_[index].tensors; }
  ScalarType dtype(int index) const { return static_cast<ScalarType>(integer(index)); }
  Device device(int index) const { return static_cast<Device>(integer(index)); }
  Layout layout(int index) const { return static_cast<Layout>(integer(index)); }
  MemoryFormat memory_format(int index) const { return static_cast<MemoryFormat>(integer(index)); }
  GeneratorImpl* generator(int index) const {
    return reinterpret_cast<GeneratorImpl*>(object(index));
  }
  PyObject* object(int index) const { return values_[index].object; }
  // From six parameters in the order of TensorOptions' fields.
  TensorOptions options(int first) const {
    return RL_LIKELY((present_ >> first & 0x3f) == 0) ? TensorOptions() : given_options(first);
  }

 private:
  static constexpr TensorImpl* kNull = nullptr;
  static constexpr int64_t kInlineInts = 32;

  enum class Problem : uint8_t { WrongType, TooMany, Missing, UnknownKeyword, Repeated };

  union Value {
    Value() {}
    Operand operand;
    int64_t integer;
    double real;
    std::string_view text;
    IntArrayRef ints;
    struct {
      IntArrayRef ints;
      int64_t element;
    } single;  // a list of one, which starts as `ints` does
    TensorList tensors;
    PyObject* object;
  };

  bool read(const Parameter& parameter, int index, PyObject* object);
  bool read_common(Kind kind, Value& value, PyObject* object);
  bool read_rarer(Kind kind, Value& value, PyObject* object);
  bool read_ints(Value& value, PyObject* const* items, int64_t count);
  bool read_sequence_of_ints(Value& value, PyObject* object);
  bool read_tensors(Value& value, PyObject* object);
  bool read_keywords(const Overload& overload, const Call& call, uint32_t& given);
  bool reject(Problem problem, int64_t index, PyObject* culprit);
  PyObject* keep(Object object);
  TensorOptions given_options(int first) const;

  uint32_t present_;
  uint32_t tensor_flags_;
  int64_t ints_used_;
  Object kept_;  // a list of what the values point into, made on demand
  TensorVector list_;
  Problem problem_;
  int64_t problem_index_;
  PyObject* culprit_;
  Value values_[kMostParameters];
  int64_t ints_[kInlineInts];
};

}  // namespace rushlight::python

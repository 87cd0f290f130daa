// The arguments of a call, once they are parsed. One that was left out, or None, is not present.
#pragma once

#include "core/function_ref.h"
#include "transforms/overload.h"

namespace rushlight {

// They borrow from the call.
class Arguments {
 public:
  static constexpr int kMostParameters = 24;

  Arguments() {}
  // For an operator. A tensor is valid as the value of a Tensor parameter too.
  RL_INLINE Arguments(Operand input, Operand other) : present_(3) {
    values_[0].operand = input;
    values_[1].operand = other;
    tensor_flags_ = flags_of(input) | flags_of(other);
  }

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

  // Whether a Tensor or Operand parameter was given a tensor.
  RL_INLINE bool holds_tensor(const Overload& overload, int index) const {
    return overload.parameters[index].type <= ArgumentType::Operand && has(index) &&
           operand(index).is_tensor();
  }
  bool has_out(const Overload& overload) const {
    const int last = overload.count - 1;
    return last >= 0 && overload.parameters[last].role == Role::Out && has(last);
  }
  // Whether `test(tensor)` holds for any tensor, in lists and nested objects too.
  template <class Test>
  bool any_tensor(const Overload& overload, const Test& test) const;

 protected:
  friend class EditedArguments;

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

  uint32_t present_;
  uint32_t tensor_flags_;
  Value values_[kMostParameters];

 private:
  static constexpr TensorImpl* kNull = nullptr;

  static uint32_t flags_of(Operand operand) {
    return operand.is_tensor() ? operand.impl()->flags : 0;
  }
  TensorOptions given_options(int first) const;
};

// What a handler passes on. It owns the values that it is given, and borrows the rest.
class EditedArguments : public Arguments {
 public:
  EditedArguments() { present_ = tensor_flags_ = 0; }
  explicit EditedArguments(const Arguments& original);

  void remove(int index) { present_ &= ~(1u << index); }
  void set(int index, Operand operand);
  void set_tensors(int index, TensorList tensors);
  void set_integer(int index, int64_t integer) { slot(index).integer = integer; }
  void set_ints(int index, IntArrayRef ints);
  void set_object(int index, Object object);
  // After the last change.
  const Arguments& finish(const Overload& overload);

 private:
  static constexpr int64_t kMostInts = 4 * kMaxDims;

  Value& slot(int index) {
    present_ |= 1u << index;
    return values_[index];
  }

  SmallVector<Object, 8> owned_;
  int64_t ints_used_ = 0;
  int64_t ints_[kMostInts];
};

// Looks through tuples, lists, the values of dicts and the bounds of slices, for anything else
// that `test` holds for. It must run no Python code.
bool any_leaf(PyObject* object, function_ref<bool(PyObject*)> test);

template <class Test>
RL_INLINE bool Arguments::any_tensor(const Overload& overload, const Test& test) const {
  for (uint32_t left = present_; left; left &= left - 1) {
    const int index = __builtin_ctz(left);
    const ArgumentType type = overload.parameters[index].type;
    if (type <= ArgumentType::Operand) {
      if (operand(index).is_tensor() && test(tensor(index))) return true;
    } else if (type == ArgumentType::Tensors) {
      for (const Tensor& each : tensors(index)) {
        if (test(each)) return true;
      }
    } else if (type >= ArgumentType::Object) {
      const auto holds = [&](PyObject* leaf) { return is_tensor(leaf) && test(Tensor::in(leaf)); };
      if (type == ArgumentType::Object ? holds(object(index)) : any_leaf(object(index), holds))
        return true;
    }
  }
  return false;
}

}  // namespace rushlight

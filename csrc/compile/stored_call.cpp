#include "compile/stored_call.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/callback.h"

namespace rushlight::compile {
namespace {

constexpr int64_t kMostItems = 1 << 14;

bool is_immutable(PyObject* object) {
  static Callback constant_type("Constant");
  return object == Py_None || object == Py_Ellipsis || PyBool_Check(object) ||
         PyLong_CheckExact(object) || PyFloat_Check(object) || PyComplex_CheckExact(object) ||
         PyUnicode_CheckExact(object) || PyRange_Check(object) ||
         PyObject_TypeCheck(object, reinterpret_cast<PyTypeObject*>(constant_type.get()));
}

Pattern read(PyObject* object, Numbering number, int depth, int64_t& items_left) {
  if (--items_left < 0 || depth > kMaxDims)
    throw Refusal{"a very long list goes to or from a tensor"};
  if (is_tensor(object)) return {Pattern::kTensor, number(Tensor::in(object))};
  if (is_immutable(object)) return {Pattern::kConstant, kNoValue, Object::borrow(object)};
  Pattern pattern;
  SmallVector<PyObject*, 8> parts;
  if (PySlice_Check(object)) {
    const auto* slice = reinterpret_cast<PySliceObject*>(object);
    pattern.kind = Pattern::kSlice;
    parts.append({slice->start, slice->stop, slice->step});
  } else if (PyTuple_Check(object) || PyList_Check(object)) {
    pattern.kind = PyList_Check(object) ? Pattern::kList : Pattern::kTuple;
    parts.append({PySequence_Fast_ITEMS(object), Py_SIZE(object)});
  } else {
    throw Refusal{std::string("an operation takes or gives a ") + Py_TYPE(object)->tp_name};
  }
  for (PyObject* part : parts) pattern.items.push_back(read(part, number, depth + 1, items_left));
  const auto is_constant = [](const Pattern& item) { return item.kind == Pattern::kConstant; };
  if (!std::ranges::all_of(pattern.items, is_constant)) return pattern;
  // A copy, which nothing else can change.
  return {Pattern::kConstant, kNoValue, pattern.build([](ValueId) { return Tensor(); })};
}

bool have_same_bits(double first, double second) {
  return std::bit_cast<uint64_t>(first) == std::bit_cast<uint64_t>(second);
}

}  // namespace

Pattern Pattern::of(PyObject* object, Numbering number) {
  int64_t items_left = kMostItems;
  return read(object, number, 0, items_left);
}

bool are_same_constants(PyObject* first, PyObject* second) {
  if (first == second) return true;
  if ((PyTuple_Check(first) && PyTuple_Check(second)) ||
      (PyList_Check(first) && PyList_Check(second))) {
    PyObject** others = PySequence_Fast_ITEMS(second);
    return Py_SIZE(first) == Py_SIZE(second) &&
           std::equal(others, others + Py_SIZE(first), PySequence_Fast_ITEMS(first),
                      are_same_constants);
  }
  if (Py_TYPE(first) != Py_TYPE(second)) return false;
  if (PyFloat_Check(first))
    return have_same_bits(PyFloat_AS_DOUBLE(first), PyFloat_AS_DOUBLE(second));
  if (PyComplex_Check(first)) {
    return have_same_bits(PyComplex_RealAsDouble(first), PyComplex_RealAsDouble(second)) &&
           have_same_bits(PyComplex_ImagAsDouble(first), PyComplex_ImagAsDouble(second));
  }
  return check_status(PyObject_RichCompareBool(first, second, Py_EQ));
}

StoredCall::StoredCall(const Overload& overload, const Arguments& arguments, Numbering number)
    : overload_(overload), flags_(arguments.tensor_flags() & TensorImpl::kLazyBits) {
  if (overload.declared->function) owned_.push_back(Object::borrow(overload.declared->primitive));
  const auto copy_of = [&](const void* data, int64_t bytes) {
    owned_.push_back(
        Object::checked(PyBytes_FromStringAndSize(static_cast<const char*>(data), bytes)));
    return PyBytes_AS_STRING(owned_.back().get());
  };
  const auto keep = [&](int index, const auto& value) {
    static_assert(sizeof value <= sizeof(Bytes));
    std::memcpy(&values_[index], &value, sizeof value);
  };
  for (uint8_t i = 0; i < overload.count; ++i) {
    if (!arguments.has(i)) continue;
    present_ |= 1u << i;
    values_.resize(i + 1);
    values_[i] = Filled::bytes_of(arguments, i);
    const ArgumentType type = overload.parameters[i].type;
    if (arguments.holds_tensor(overload, i)) {
      holes_.push_back({i, number(arguments.tensor(i))});
    } else if (type == ArgumentType::Ints) {
      const IntArrayRef ints = arguments.ints(i);
      const char* copy = copy_of(ints.data(), ints.size() * sizeof(int64_t));
      keep(i, IntArrayRef(reinterpret_cast<const int64_t*>(copy), ints.size()));
    } else if (type == ArgumentType::Text) {
      const std::string_view text = arguments.text(i);
      keep(i, std::string_view(copy_of(text.data(), text.size()), text.size()));
    } else if (type == ArgumentType::Generator) {
      owned_.push_back(Object::borrow(arguments.object(i)));
    } else if (type == ArgumentType::Tensors) {
      Pattern tuple{Pattern::kTuple};
      for (const Tensor& each : arguments.tensors(i))
        tuple.items.push_back({Pattern::kTensor, number(each)});
      nests_.push_back({i, std::move(tuple)});
    } else if (type >= ArgumentType::Object) {
      Pattern pattern = Pattern::of(arguments.object(i), number);
      if (pattern.kind != Pattern::kConstant) {
        nests_.push_back({i, std::move(pattern)});
        continue;
      }
      keep(i, pattern.constant.get());
      owned_.push_back(std::move(pattern.constant));
    }
  }
}

}  // namespace rushlight::compile

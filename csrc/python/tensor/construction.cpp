// Tensors from numbers and nested sequences.
#include "generated/ops/construction.h"

#include "core/callback.h"
#include "core/empty.h"
#include "core/geometry.h"
#include "core/promotion.h"
#include "generated/ops/copies.h"
#include "ops/shaping/copy_elements.h"
#include "python/binding/numbers.h"
#include "python/binding/results.h"
#include "python/exchange/numpy.h"
#include "python/tensor/storage_object.h"

namespace rushlight {
namespace {

using python::as_array;

constexpr ScalarType kUnknown = ScalarType::Undefined;
// Empty lists that share their rows can describe more of them than could ever be checked.
constexpr int64_t kMostEmptyRows = int64_t{1} << 28;

RL_INLINE bool is_plain_sequence(PyObject* object) {
  return PyList_CheckExact(object) || PyTuple_CheckExact(object);
}

RL_INLINE bool is_plain_number(PyObject* object) {
  return PyFloat_CheckExact(object) || PyLong_CheckExact(object) || PyBool_Check(object);
}

RL_INLINE int64_t length_of(PyObject* sequence) {
  if (is_plain_sequence(sequence)) return Py_SIZE(sequence);
  const int64_t length = PySequence_Size(sequence);
  if (length < 0) fail_with_python_error();
  return length;
}

RL_INLINE Object item_of(PyObject* sequence, int64_t index) {
  // Converting an earlier item may have shortened the list.
  if (RL_LIKELY(is_plain_sequence(sequence) && index < Py_SIZE(sequence)))
    return Object::borrow(PySequence_Fast_GET_ITEM(sequence, index));
  return Object::checked(PySequence_GetItem(sequence, index));
}

// Reads nested data in one pass. The first element suggests the dtype, and the pass starts again
// whenever a later one promotes it, so that an impossible size fails before any long walk.
class NestedReader {
 public:
  NestedReader(std::optional<ScalarType> dtype, ScalarType floating)
      : dtype_(dtype.value_or(kUnknown)), floating_(floating), infers_(!dtype) {}

  Tensor read(PyObject* data) {
    follow_first_items(data);
    for (;;) {
      Tensor result = allocate(sizes_, dtype_);
      result_ = &result;
      next_ = result.unchecked_bytes();
      overflowed_ = false;
      if (!write(data, 0)) continue;
      RL_CHECK_VALUE(!overflowed_, "tensor: Overflow: an int does not fit in 64 bits");
      return result;
    }
  }

 private:
  void follow_first_items(PyObject* data) {
    Object item = Object::borrow(data);
    while (is_plain_sequence(item.get()) ||
           (!is_plain_number(item.get()) && is_other_sequence(item.get()))) {
      RL_CHECK_VALUE(sizes_.size() < kMaxDims, "tensor: too many dimensions; sequences may be ",
                     "nested at most ", kMaxDims, " deep");
      const int64_t length = length_of(item.get());
      if (length == 0) return end_with_empty(item.get());
      sizes_.push_back(length);
      item = item_of(item.get(), 0);
    }
    if (infers_) dtype_ = dtype_of_element(item.get());
  }

  RL_NOINLINE bool is_other_sequence(PyObject* object) const {
    RL_CHECK_VALUE(!PyUnicode_Check(object), "tensor: too many dimensions 'str'");
    if (const numpy::Array* array = as_array(object)) return array->nd > 0;
    return !is_tensor(object) && PySequence_Check(object);
  }

  RL_NOINLINE void end_with_empty(PyObject* sequence) {
    RL_CHECK_VALUE(checked_numel(sizes_) <= kMostEmptyRows, "tensor: more than ", kMostEmptyRows,
                   " empty sequences");
    const Tensor block = as_block(sequence);
    if (block.defined()) sizes_.append(block.sizes());
    else sizes_.push_back(0);
    if (infers_) dtype_ = block.defined() ? block.dtype() : floating_;
  }

  // Undefined unless the object is a tensor, or an array that one can show.
  static Tensor as_block(PyObject* object) {
    if (is_tensor(object)) return alias(Tensor::in(object));
    const numpy::Array* array = as_array(object);
    return array && python::is_viewable(*array) ? python::view_of_array(*array) : Tensor();
  }

  RL_INLINE ScalarType dtype_of_element(PyObject* element) const {
    if (PyFloat_CheckExact(element)) return floating_;
    if (PyLong_Check(element)) return PyBool_Check(element) ? kBool : kLong;
    return dtype_of_other_element(element);
  }

  RL_NOINLINE ScalarType dtype_of_other_element(PyObject* element) const {
    if (const Tensor block = as_block(element); block.defined()) return block.dtype();
    if (const ScalarType dtype = python::dtype_of_numpy_scalar(element); dtype != kUnknown)
      return dtype;
    if (PyFloat_Check(element)) return floating_;
    if (PyComplex_Check(element)) return to_complex(floating_);
    RL_CHECK_TYPE(!PySequence_Check(element), "tensor: expected a number at dim ", sizes_.size(),
                  ", not ", Py_TYPE(element)->tp_name);
    RL_FAIL(Runtime, "tensor: Could not infer dtype of ", Py_TYPE(element)->tp_name);
  }

  // These return false after promoting the dtype.

  RL_INLINE bool admits(ScalarType dtype) {
    const ScalarType promoted = promote_types(dtype_, dtype);
    return std::exchange(dtype_, promoted) == promoted;
  }

  bool write(PyObject* data, int64_t dim) {
    if (dim == sizes_.size()) return write_element(data);
    if (RL_UNLIKELY(!is_plain_sequence(data))) {
      if (const Tensor block = as_block(data); block.defined()) return write_block(block, dim);
      RL_CHECK_TYPE(PySequence_Check(data), "tensor: expected a sequence at dim ", dim, ", not ",
                    Py_TYPE(data)->tp_name);
    }
    const int64_t length = length_of(data);
    RL_CHECK_VALUE(length == sizes_[dim], "tensor: expected sequence of length ", sizes_[dim],
                   " at dim ", dim, " (got ", length, ")");
    const bool is_last = dim + 1 == sizes_.size();
    for (int64_t i = 0; i < length; ++i) {
      const Object item = item_of(data, i);
      if (!(is_last ? write_element(item.get()) : write(item.get(), dim + 1))) return false;
    }
    return true;
  }

  RL_NOINLINE bool write_block(const Tensor& block, int64_t dim) {
    const IntArrayRef wanted(sizes_.data() + dim, sizes_.size() - dim);
    RL_CHECK_VALUE(block.sizes() == wanted, "tensor: expected shape ", wanted, " at dim ", dim,
                   " (got ", block.sizes(), ")");
    if (infers_ && !admits(block.dtype())) return false;
    const Tensor target = alias(*result_, wanted, {result_->strides().data() + dim, wanted.size()},
                                next_ - result_->unchecked_bytes());
    copy_elements(target, block);
    next_ += target.nbytes();
    return true;
  }

  template <class T>
  RL_INLINE bool put(T value) {
    std::memcpy(next_, &value, sizeof(T));
    next_ += sizeof(T);
    return true;
  }

  RL_INLINE bool write_element(PyObject* element) {
    if (infers_ && !admits(dtype_of_element(element))) return false;
    if (PyFloat_CheckExact(element)) {
      if (dtype_ == kFloat) return put(static_cast<float>(PyFloat_AS_DOUBLE(element)));
      if (dtype_ == kDouble) return put(PyFloat_AS_DOUBLE(element));
    } else if (int64_t value; python::read_small_int(element, value)) {
      if (dtype_ == kLong) return put(value);
      if (dtype_ == kFloat) return put(static_cast<float>(value));
    }
    write_other_element(element);
    return true;
  }

  RL_NOINLINE void write_other_element(PyObject* element) {
    const Scalar value = value_of(element);
    if (category(dtype_) == Category::Integer) value.check_fits(dtype_);
    value.store(next_, dtype_);
    next_ += element_size(dtype_);
  }

  Scalar value_of(PyObject* element) {
    if (PyLong_Check(element)) return value_of_integer(element);
    Scalar value;
    if (!python::read_number(element, value)) {
      const Tensor block = as_block(element);
      if (!block.defined()) return value_by_protocol(element);
      RL_CHECK_VALUE(block.numel() == 1,
                     "tensor: only one element tensors can be converted to Python scalars, not "
                     "one of shape ",
                     block.sizes(), "; use stack()");
      value = python::only_element(block);
    }
    RL_CHECK_TYPE(!value.isComplex() || is_complex(dtype_) || dtype_ == kBool, "tensor: ", value,
                  " is complex, and cannot be stored as ", dtype_);
    return value;
  }

  Scalar value_by_protocol(PyObject* element) {
    if (is_integral(dtype_))
      return value_of_integer(Object::checked(PyNumber_Index(element)).get());
    const Scalar value = [&]() -> Scalar {
      if (!is_complex(dtype_)) return PyFloat_AsDouble(element);
      const Py_complex parts = PyComplex_AsCComplex(element);
      return Complex<double>(parts.real, parts.imag);
    }();
    if (PyErr_Occurred()) fail_with_python_error();
    return value;
  }

  Scalar value_of_integer(PyObject* integer) {
    int overflow;
    Scalar value = PyLong_AsLongLongAndOverflow(integer, &overflow);
    if (overflow == 0) return value;
    if (dtype_ == kBool) return true;
    if (!is_integral(dtype_)) value = PyLong_AsDouble(integer);
    else if (dtype_ == ScalarType::UInt64) value = PyLong_AsUnsignedLongLong(integer);
    else overflowed_ = true;  // no error yet, since a float may follow
    if (PyErr_Occurred()) fail_with_python_error();
    return value;
  }

  Dims sizes_;
  ScalarType dtype_;
  const ScalarType floating_;
  const bool infers_;
  bool overflowed_ = false;
  const Tensor* result_ = nullptr;
  char* next_ = nullptr;
};

Tensor read_nested(PyObject* data, TensorOptions options) {
  RL_CHECK_TYPE(!PyUnicode_Check(data) && !PyBytes_Check(data), "tensor: invalid data type '",
                Py_TYPE(data)->tp_name, "'");
  Tensor result = NestedReader(options.dtype_opt(), options.dtype()).read(data);
  return RL_LIKELY(options.device() == kCPU) ? std::move(result) : to(result, options.device());
}

// Undefined unless `data` is a storage, or lends its memory through DLPack.
RL_NOINLINE Tensor lent_memory(PyObject* data, std::optional<ScalarType> dtype) {
  static Interned protocol("__dlpack__");
  static Callback borrow("borrow_memory");
  if (!python::is_storage_object(data) && !PyObject_HasAttr(data, protocol.get())) return {};
  const Object wanted = dtype ? Object::checked(python::wrap(*dtype)) : none();
  const Object view = call(borrow.get(), data, wanted.get());
  return is_tensor(view.get()) ? Tensor::in(view.get()) : Tensor();
}

// Undefined unless `data` has memory that a tensor can show.
RL_INLINE Tensor existing_memory(PyObject* data, std::optional<ScalarType> dtype) {
  if (is_plain_sequence(data) || is_plain_number(data)) return {};
  if (is_tensor(data)) return Tensor::in(data);
  const numpy::Array* array = as_array(data);
  return array ? python::view_of_array(*array) : lent_memory(data, dtype);
}

}  // namespace

Tensor tensor_from(PyObject* data, TensorOptions options) {
  RL_CHECK_TYPE(!options.has_memory_format(),
                "tensor() got an unexpected keyword argument 'memory_format'");
  if (!data) data = Py_None;
  const Tensor source = existing_memory(data, options.dtype_opt());
  if (!source.defined()) return finish_factory(read_nested(data, options), options);
  Tensor copy = allocate_like(source, options.dtype_opt().value_or(source.dtype()),
                              options.with_guards().device_opt().value_or(source.device()));
  copy_elements(copy, source);
  return finish_factory(std::move(copy), options);
}

Tensor as_tensor(PyObject* data, std::optional<ScalarType> dtype, std::optional<Device> device) {
  const TensorOptions options = TensorOptions().dtype(dtype).device(device);
  if (!data) data = Py_None;
  const Tensor source = existing_memory(data, options.dtype_opt());
  if (!source.defined()) return finish_factory(read_nested(data, options), options);
  return to(source, options.with_guards().device_opt(), dtype);
}

Tensor new_tensor(const Tensor& input, PyObject* data, TensorOptions options) {
  const std::optional<MemoryFormat> format = options.memory_format_opt();
  return tensor_from(data, options.over(input.options()).memory_format(format));
}

}  // namespace rushlight

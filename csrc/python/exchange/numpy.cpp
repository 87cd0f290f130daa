#include "python/exchange/numpy.h"

#include <bit>

#include "core/empty.h"
#include "generated/ops/construction.h"
#include "generated/ops/copies.h"
#include "python/binding/numbers.h"
#include "python/exchange/exported_storage.h"

namespace rushlight {
namespace {

static_assert(sizeof(long) == 8 && std::is_same_v<Py_ssize_t, long>);

constexpr ScalarType kNone = ScalarType::Undefined;
// By NumPy's type number.
constexpr ScalarType kDtypes[] = {kBool,
                                  kChar,
                                  kByte,
                                  kShort,
                                  ScalarType::UInt16,
                                  kInt,
                                  ScalarType::UInt32,
                                  kLong,
                                  ScalarType::UInt64,
                                  kLong,
                                  ScalarType::UInt64,
                                  kFloat,
                                  kDouble,
                                  kNone,
                                  kComplexFloat,
                                  kComplexDouble,
                                  kNone,
                                  kNone,
                                  kNone,
                                  kNone,
                                  kNone,
                                  kNone,
                                  kNone,
                                  kHalf};

void** api_table = nullptr;
PyTypeObject* array_type = nullptr;
// By dtype; null where NumPy has none.
PyObject* descriptors[kScalarTypes];

RL_COLD void load_api() {
  static Imported capsule("numpy._core._multiarray_umath", "_ARRAY_API");
  auto** table = static_cast<void**>(PyCapsule_GetPointer(capsule.get(), nullptr));
  if (!table) fail_with_python_error();
  const unsigned version = reinterpret_cast<unsigned (*)()>(table[numpy::kGetNDArrayCVersion])();
  RL_CHECK(version == numpy::kAbiVersion, "Rushlight needs NumPy 2, but this NumPy has ABI ",
           version);
  const auto from_type = reinterpret_cast<PyObject* (*)(int)>(table[numpy::kDescrFromType]);
  for (int number = 0; number <= numpy::kHalf; ++number) {
    if (kDtypes[number] == kNone || descriptors[index_of(kDtypes[number])]) continue;
    descriptors[index_of(kDtypes[number])] = Object::checked(from_type(number)).release();
  }
  array_type = static_cast<PyTypeObject*>(table[numpy::kArrayType]);
  api_table = table;
}

RL_INLINE void require_api() {
  if (RL_UNLIKELY(!api_table)) load_api();
}

template <class Result, class... Arguments>
Result call_api(numpy::Slot slot, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(api_table[slot])(arguments...);
}

ScalarType dtype_of(const numpy::Descriptor& descriptor) {
  return static_cast<unsigned>(descriptor.type_num) <= numpy::kHalf ? kDtypes[descriptor.type_num]
                                                                    : kNone;
}

bool is_byte_swapped(const numpy::Array& array) {
  return array.descr->byteorder == (std::endian::native == std::endian::little ? '>' : '<');
}

[[noreturn]] RL_COLD void fail_not_viewable(const numpy::Array& array) {
  RL_CHECK_TYPE(dtype_of(*array.descr) != kNone, "can't convert np.ndarray of type ",
                array.descr->typeobj->tp_name,
                ": tensors hold bools, integers, and real or complex floats of up to 64 bits");
  RL_CHECK_VALUE(!is_byte_swapped(array),
                 "the array's byte order is not this machine's; convert it with astype()");
  RL_FAIL(Value, "the array's strides ",
          IntArrayRef(reinterpret_cast<const int64_t*>(array.strides), array.nd),
          " are negative or not multiples of its element size ", array.descr->elsize,
          "; pass array.copy()");
}

}  // namespace

const numpy::Array* python::as_array(PyObject* object) {
  if (RL_UNLIKELY(!Py_IS_TYPE(object, array_type))) {
    if (!array_type && inherits_from(object, "numpy.ndarray")) load_api();
    if (!array_type || !PyType_IsSubtype(Py_TYPE(object), array_type)) return nullptr;
  }
  return reinterpret_cast<const numpy::Array*>(object);
}

bool python::is_viewable(const numpy::Array& array) {
  if (dtype_of(*array.descr) == kNone || is_byte_swapped(array)) return false;
  Py_ssize_t all_bits = 0;
  for (int d = 0; d < array.nd; ++d) all_bits |= array.strides[d];
  return all_bits >= 0 && (all_bits & (array.descr->elsize - 1)) == 0;
}

Tensor python::view_of_array(const numpy::Array& array) {
  if (RL_UNLIKELY(!is_viewable(array))) fail_not_viewable(array);
  const int ndim = array.nd, shift = __builtin_ctzll(array.descr->elsize);
  Tensor result = blank_tensor(dtype_of(*array.descr), ndim, 0);
  TensorImpl* impl = result.impl();
  int64_t end = array.descr->elsize;
  for (int d = 0; d < ndim; ++d) {
    impl->shape[d] = array.dimensions[d];
    impl->shape[ndim + d] = array.strides[d] >> shift;
    end += (array.dimensions[d] - 1) * array.strides[d];
  }
  measure(impl);
  impl->byte_offset = 0;
  impl->storage = Storage::foreign(array.data, impl->numel == 0 ? 0 : end,
                                   Object::borrow(const_cast<PyObject*>(&array.header)),
                                   !(array.flags & numpy::kWriteable));
  return result;
}

ScalarType python::dtype_of_numpy_scalar(PyObject* object) {
  if (!inherits_from(object, "numpy.generic")) return kNone;
  require_api();
  const Object descriptor = Object::checked(call_api<PyObject*>(numpy::kDescrFromScalar, object));
  return dtype_of(*reinterpret_cast<const numpy::Descriptor*>(descriptor.get()));
}

Tensor from_numpy(PyObject* ndarray) {
  const numpy::Array* array = ndarray ? python::as_array(ndarray) : nullptr;
  RL_CHECK_TYPE(array, "from_numpy: expected np.ndarray (got ",
                Py_TYPE(ndarray ? ndarray : Py_None)->tp_name, ")");
  return python::view_of_array(*array);
}

Object to_numpy(const Tensor& input, bool force) {
  require_api();
  if (RL_UNLIKELY(input.has(TensorImpl::kMeta | TensorImpl::kLazyBits))) {
    RL_CHECK_TYPE(force || !input.is_meta(),
                  "can't convert a meta tensor to numpy: it has no data");
    RL_CHECK(force, "Can't call numpy() on Tensor that has the conjugate or negative bit set. Use ",
             input.has(TensorImpl::kConjugate) ? "resolve_conj()" : "resolve_neg()", " first.");
    return to_numpy(to(alias(input), kCPU, std::nullopt, false, true), false);
  }
  RL_CHECK(!input.requires_grad() || force || !is_grad_enabled(),
           "Can't call numpy() on Tensor that requires grad. Use tensor.detach().numpy() instead.");
  PyObject* descriptor = descriptors[index_of(input.dtype())];
  RL_CHECK_TYPE(descriptor, "numpy: NumPy has no counterpart of ", input.dtype());
  const int ndim = static_cast<int>(input.dim());
  Py_ssize_t sizes[kMaxDims], strides[kMaxDims];
  // NumPy is quicker to work out ordinary strides than to examine given ones.
  bool is_ordinary = input.is_contiguous();
  for (int d = 0; d < ndim; ++d) {
    sizes[d] = input.sizes()[d];
    is_ordinary &= sizes[d] > 1;
    // The stride of a dimension with one element may be anything, and may wrap.
    strides[d] = static_cast<uint64_t>(input.strides()[d]) * input.element_size();
  }
  const int flags = input.storage()->flags & StorageImpl::kReadOnly ? 0 : numpy::kWriteable;
  Object owner = python::exported_storage(input.storage());
  Object array = Object::checked(call_api<PyObject*>(
      numpy::kNewFromDescr, array_type, Py_NewRef(descriptor), ndim, +sizes,
      is_ordinary ? nullptr : +strides, input.data_ptr(), flags, static_cast<PyObject*>(nullptr)));
  check_status(call_api<int>(numpy::kSetBaseObject, array.get(), owner.release()));
  return array;
}

}  // namespace rushlight

// DLPack capsules, in the form from before version 1.0 and in the versioned one.
#include "core/empty.h"
#include "core/geometry.h"
#include "generated/ops/storages.h"
#include "python/exchange/exported_storage.h"

namespace rushlight {
namespace {

struct DataType {
  uint8_t code, bits;
  uint16_t lanes;

  bool operator==(const DataType&) const = default;
};

struct Description {
  void* data;
  int32_t device_type, device_id;
  int32_t ndim;
  DataType dtype;
  int64_t* shape;
  int64_t* strides;  // in elements; null means contiguous
  uint64_t byte_offset;
};

struct Unversioned {
  static constexpr const char *kName = "dltensor", *kUsedName = "used_dltensor";

  Description tensor;
  void* context;
  void (*deleter)(Unversioned*);
};

struct Versioned {
  static constexpr const char *kName = "dltensor_versioned", *kUsedName = "used_dltensor_versioned";
  enum Flag : uint64_t { kReadOnly = 1, kCopied = 2 };

  uint32_t major, minor;
  void* context;
  void (*deleter)(Versioned*);
  uint64_t flags;
  Description tensor;
};

constexpr int32_t kDeviceCPU = 1;
enum Code : uint8_t {
  kSigned = 0,
  kUnsigned = 1,
  kReal = 2,
  kBrainFloat = 4,
  kComplex = 5,
  kBoolean = 6,
  kE4M3FN = 10,
  kE4M3FNUZ = 11,
  kE5M2 = 12,
  kE5M2FNUZ = 13,
  kE8M0FNU = 14,
  kE2M1FN = 17,
};
// In the order of ScalarType.
constexpr DataType kDataTypes[kScalarTypes] = {
    {kBoolean, 8, 1},   {kUnsigned, 8, 1},  {kSigned, 8, 1},    {kSigned, 16, 1},
    {kSigned, 32, 1},   {kSigned, 64, 1},   {kReal, 16, 1},     {kBrainFloat, 16, 1},
    {kReal, 32, 1},     {kReal, 64, 1},     {kComplex, 64, 1},  {kComplex, 128, 1},
    {kUnsigned, 16, 1}, {kUnsigned, 32, 1}, {kUnsigned, 64, 1}, {kComplex, 32, 1},
    {kE4M3FN, 8, 1},    {kE4M3FNUZ, 8, 1},  {kE5M2, 8, 1},      {kE5M2FNUZ, 8, 1},
    {kE8M0FNU, 8, 1},   {kE2M1FN, 4, 2}};

template <class Managed>
struct Loan {
  Managed managed{};
  Dims sizes, strides;
  Object memory;
};

// A consumer may call this from any thread, and after Python has shut down.
template <class Managed>
void end_loan(Managed* managed) {
  if (!Py_IsInitialized()) return;
  const PyGILState_STATE state = PyGILState_Ensure();
  delete static_cast<Loan<Managed>*>(managed->context);
  PyGILState_Release(state);
}

// The destructor of a capsule that owns its tensor: one that no consumer has renamed.
template <class Managed>
void delete_if_unused(PyObject* capsule) {
  if (!PyCapsule_IsValid(capsule, Managed::kName)) return;
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kName));
  const ErrorSetAside pending;
  if (managed->deleter) managed->deleter(managed);
}

template <class Managed>
Object lend(const Tensor& tensor, Managed managed) {
  auto* loan = new Loan<Managed>{managed, tensor.sizes(), tensor.strides(),
                                 python::exported_storage(tensor.storage())};
  // DLPack asks for no address when there are no elements.
  loan->managed.tensor = {tensor.numel() > 0 ? tensor.data_ptr() : nullptr,
                          kDeviceCPU,
                          0,
                          static_cast<int32_t>(tensor.dim()),
                          kDataTypes[index_of(tensor.dtype())],
                          loan->sizes.data(),
                          loan->strides.data(),
                          0};
  loan->managed.context = loan;
  loan->managed.deleter = end_loan<Managed>;
  PyObject* capsule = PyCapsule_New(&loan->managed, Managed::kName, delete_if_unused<Managed>);
  if (!capsule) delete loan;
  return Object::checked(capsule);
}

ScalarType dtype_of(DataType type) {
  for (int index = 0; index < kScalarTypes; ++index) {
    if (kDataTypes[index] == type) return static_cast<ScalarType>(index);
  }
  RL_FAIL(Buffer, "from_dlpack: no dtype has code ", type.code, ", ", type.bits, " bits and ",
          type.lanes, " lanes");
}

template <class Managed>
Tensor borrow(PyObject* capsule, Managed* managed, bool read_only) {
  const Description& given = managed->tensor;
  RL_CHECK_AS(Buffer, given.device_type == kDeviceCPU, "from_dlpack: device type ",
              given.device_type, " is not the CPU");
  RL_CHECK_AS(Buffer, given.ndim >= 0 && given.ndim <= kMaxDims, "from_dlpack: a tensor has at ",
              "most ", kMaxDims, " dimensions, not ", given.ndim);
  RL_CHECK_AS(Buffer, given.shape || given.ndim == 0, "from_dlpack: the tensor has no shape");
  const ScalarType dtype = dtype_of(given.dtype);
  const IntArrayRef sizes(given.shape, given.ndim);
  const bool is_empty = checked_numel(sizes) == 0;
  RL_CHECK_AS(Buffer, given.data || is_empty, "from_dlpack: the tensor has elements but no data");
  Dims strides =
      given.strides ? Dims(IntArrayRef(given.strides, given.ndim)) : contiguous_strides(sizes);
  for (int d = 0; d < given.ndim; ++d) {
    RL_CHECK_AS(Buffer, strides[d] >= 0 || sizes[d] == 1 || is_empty, "from_dlpack: strides ",
                strides, " are negative; pass a copy");
    if (strides[d] < 0) strides[d] = 1;
  }
  int64_t nbytes;
  RL_CHECK_AS(Buffer,
              !__builtin_mul_overflow(checked_span(sizes, strides), element_size(dtype), &nbytes),
              "from_dlpack: sizes ", sizes, " overflow");
  // A private capsule takes over the duty to call the deleter.
  Object owner = Object::checked(PyCapsule_New(managed, Managed::kName, delete_if_unused<Managed>));
  PyCapsule_SetName(capsule, Managed::kUsedName);
  // An empty tensor may have no address, which NumPy would take as a request for memory.
  void* data =
      is_empty ? managed : static_cast<void*>(static_cast<char*>(given.data) + given.byte_offset);
  return tensor_over(Storage::foreign(data, nbytes, std::move(owner), read_only), dtype, sizes,
                     strides, 0);
}

}  // namespace

Object to_dlpack(const Tensor& input, bool versioned, bool copied) {
  RL_CHECK_AS(Buffer, !input.is_meta(), "a meta tensor has no data to export through DLPack");
  RL_CHECK_AS(Buffer, !input.has(TensorImpl::kLazyBits),
              "DLPack cannot describe a conjugate or negated view; resolve it first");
  const bool read_only = input.storage()->flags & StorageImpl::kReadOnly;
  if (!versioned) {
    RL_CHECK_AS(Buffer, !read_only, "DLPack before version 1.0 cannot describe read-only memory");
    return lend(input, Unversioned{});
  }
  Versioned header{};
  header.major = 1;
  header.minor = 1;
  header.flags = read_only * Versioned::kReadOnly | copied * Versioned::kCopied;
  return lend(input, header);
}

Tensor from_dlpack(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, Versioned::kName)) {
    auto* managed = static_cast<Versioned*>(PyCapsule_GetPointer(capsule, Versioned::kName));
    RL_CHECK_AS(Buffer, managed->major == 1, "from_dlpack: version ", managed->major, ".",
                managed->minor, " is not supported");
    return borrow(capsule, managed, managed->flags & Versioned::kReadOnly);
  }
  RL_CHECK(PyCapsule_IsValid(capsule, Unversioned::kName),
           "from_dlpack received an invalid capsule; a capsule can be consumed only once");
  return borrow(
      capsule, static_cast<Unversioned*>(PyCapsule_GetPointer(capsule, Unversioned::kName)), false);
}

}  // namespace rushlight

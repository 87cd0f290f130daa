#include "ops/shaping/unset_memory.h"

#include "core/empty.h"
#include "generated/ops/factories.h"
#include "ops/shaping/copy_elements.h"

namespace rushlight {

bool may_fill_unset_memory = false;

namespace {

// Programs assign to an attribute of this module, so it is read each time. Never freed at exit.
Object& switches = *new Object;

bool is_wanted() {
  static Interned name("fill_uninitialized_memory");
  if (!switches) return false;
  const Object held = switches, value = Object::checked(PyObject_GetAttr(held.get(), name.get()));
  return check_status(PyObject_IsTrue(value.get()));
}

// The bits of a value that stands out, for the dtypes that have no NaN which a cast can make.
uint64_t conspicuous_bits(ScalarType dtype) {
  const uint64_t ones = ~uint64_t{0} >> (64 - 8 * element_size(dtype));
  switch (dtype) {
    case kBool: return 1;
    case kChar:
    case kShort:
    case kInt:
    case kLong: return ones >> 1;
    case ScalarType::Float8_e4m3fnuz:
    case ScalarType::Float8_e5m2fnuz: return 0x80;
    default: return ones;
  }
}

}  // namespace

void fill_unset_memory_if(PyObject* given) {
  may_fill_unset_memory = given != nullptr;
  switches = given ? Object::borrow(given) : Object();
}

void fill_as_unset(const Tensor& tensor) {
  if (!is_wanted() || tensor.is_meta()) return;
  const ScalarType dtype = tensor.dtype();
  if (!is_integral(dtype) && index_of(dtype) < kComputeTypes)
    return fill_elements(tensor, __builtin_nan(""));
  const Tensor element = allocate({}, dtype);
  const uint64_t bits = conspicuous_bits(dtype);
  std::memcpy(element.bytes(), &bits, element.nbytes());
  copy_elements(tensor, element);
}

void fill_unset_storage(const Tensor& tensor, int64_t first_byte) {
  const int64_t size = tensor.element_size(), first = (first_byte + size - 1) / size;
  const int64_t count = tensor.storage()->nbytes / size - first;
  if (count > 0) fill_as_unset(alias(tensor, count, 1, first * size));
}

}  // namespace rushlight

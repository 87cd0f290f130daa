#include "generated/ops/settings.h"

#include "core/promotion.h"
#include "core/thread_pool.h"
#include "simd/instruction_set.h"

namespace rushlight {

ScalarType type_of_result(Operand tensor, Operand other) { return result_type(tensor, other); }

int64_t thread_count() { return get_num_threads(); }

void set_thread_count(int64_t count) { set_num_threads(Scalar(count).toInt()); }

Object instruction_set() { return Object::checked(PyUnicode_FromString(instruction_set_name())); }

Object compiler_name() {
#ifdef __clang__
  return Object::checked(PyUnicode_FromFormat("Clang %d.%d", __clang_major__, __clang_minor__));
#else
  return Object::checked(PyUnicode_FromFormat("GCC %d.%d", __GNUC__, __GNUC_MINOR__));
#endif
}

}  // namespace rushlight

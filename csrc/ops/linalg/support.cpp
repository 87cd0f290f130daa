#include "ops/linalg/support.h"

#include <cstring>

#include "core/callback.h"
#include "core/empty.h"
#include "generated/ops/copies.h"

namespace rushlight {
namespace {

[[noreturn]] RL_COLD void fail_for_matrix(const Tensor& info, int64_t index, Failure failure,
                                          const char* name) {
  static Callback error("_LinAlgError");
  const Object place = Object::checked(
      info.dim() > 0 ? PyUnicode_FromFormat("%s: (Batch element %zd)", name, Py_ssize_t{index})
                     : PyUnicode_FromString(name));
  PyErr_Format(error.get(),
               failure == Failure::Singular
                   ? "%U: The diagonal element %d is zero, so the input matrix is singular."
                   : "%U: The factorization could not be completed because the input is not "
                     "positive-definite (the leading minor of order %d is not positive-definite).",
               place.get(), elements_of<int32_t>(info)[index]);
  fail_with_python_error();
}

}  // namespace

Tensor allocate_info(const Tensor& input) {
  Tensor info = allocate(leading_sizes(input), kInt, input.device());
  if (!info.is_meta()) std::memset(info.unchecked_bytes(), 0, info.nbytes());
  return info;
}

Tensor checked_pivots(const Tensor& lu, const Tensor& pivots, const char* name) {
  const int64_t rows = lu.size(-2), steps = rows < lu.size(-1) ? rows : lu.size(-1);
  RL_CHECK(pivots.dtype() == kInt && pivots.is_meta() == lu.is_meta(), name,
           ": pivots should be int32 and on the factors' device, but are ", pivots.dtype());
  RL_CHECK(
      pivots.dim() > 0 && leading_sizes(pivots, 1) == leading_sizes(lu) && pivots.size(-1) == steps,
      name, ": pivots of shape ", pivots.sizes(), " do not fit factors of shape ", lu.sizes());
  // A copy, so that no other thread can change them after the check.
  Tensor result = clone(pivots, MemoryFormat::Contiguous);
  for (int64_t i = 0; !result.is_meta() && i < result.numel(); ++i) {
    const int32_t pivot = elements_of<int32_t>(result)[i];
    RL_CHECK(pivot >= 1 && pivot <= rows, name, ": pivots must lie between 1 and ", rows,
             ", but one is ", pivot);
  }
  return result;
}

void check_info(const Tensor& info, Failure failure, const char* name) {
  if (info.is_meta()) return;
  for (int64_t i = 0; i < info.numel(); ++i) {
    if (RL_UNLIKELY(elements_of<int32_t>(info)[i] != 0)) fail_for_matrix(info, i, failure, name);
  }
}

}  // namespace rushlight

#include "simd/rounding.h"

#include "core/error.h"

namespace rushlight::simd {

void fail_integer_division_by_zero() {
  RL_FAIL(Runtime, "ZeroDivisionError: integer division or remainder by 0");
}

}  // namespace rushlight::simd

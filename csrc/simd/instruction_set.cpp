#include "simd/instruction_set.h"

#include <cstdlib>

#include "core/error.h"

namespace rushlight {

bool detail::uses_avx2 = false;

void choose_instruction_set() {
#ifdef __x86_64__
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
  const bool has_avx2 = false;
#endif
  const char* setting = std::getenv("RUSHLIGHT_ISA");
  const std::string_view wanted = setting ? setting : "";
  RL_CHECK_VALUE(wanted.empty() || wanted == "baseline" || (wanted == "avx2" && has_avx2),
                 "RUSHLIGHT_ISA is '", wanted, "', but this processor offers: baseline",
                 has_avx2 ? ", avx2" : "");
  detail::uses_avx2 = has_avx2 && wanted != "baseline";
}

const char* instruction_set_name() { return detail::uses_avx2 ? "avx2" : "baseline"; }

}  // namespace rushlight

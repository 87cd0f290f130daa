#include "simd/instruction_set.h"

#include <cstdlib>

#include "core/error.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace rushlight {
namespace {

// Each set includes those before it.
constexpr const char* kNames[] = {"baseline", "avx2", "avx512"};

int best_offered() {
#ifdef __x86_64__
  // Clang's __builtin_cpu_supports knows no "f16c" before version 19.
  unsigned unused, features = 0;
  __get_cpuid(1, &unused, &unused, &features, &unused);
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !(features & bit_F16C))
    return 0;
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                          __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  return has_avx512 ? 2 : 1;
#else
  return 0;
#endif
}

}  // namespace

bool detail::uses_avx2 = false, detail::uses_avx512 = false;

void choose_instruction_set() {
  const int best = best_offered();
  const char* setting = std::getenv("RUSHLIGHT_ISA");
  const std::string_view wanted = setting && *setting ? setting : kNames[best];
  int chosen = best;
  while (chosen >= 0 && wanted != kNames[chosen]) --chosen;
  RL_CHECK_VALUE(chosen >= 0, "RUSHLIGHT_ISA is '", wanted,
                 "', but this processor offers: baseline", best >= 1 ? ", avx2" : "",
                 best >= 2 ? ", avx512" : "");
  detail::uses_avx2 = chosen >= 1;
  detail::uses_avx512 = chosen >= 2;
}

const char* instruction_set_name() { return kNames[detail::uses_avx2 + detail::uses_avx512]; }

}  // namespace rushlight

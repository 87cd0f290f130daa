// The choice between the builds of csrc/kernels, made once at import.
#pragma once

#include "core/macros.h"

namespace rushlight {

namespace detail {
extern bool uses_avx2;
}

// Takes the best set that the processor has, or the one that RUSHLIGHT_ISA names.
void choose_instruction_set();
const char* instruction_set_name();

#ifdef __x86_64__
#define RL_FOR_INSTRUCTION_SET(name) \
  (RL_LIKELY(::rushlight::detail::uses_avx2) ? avx2::name : baseline::name)
#else
#define RL_FOR_INSTRUCTION_SET(name) baseline::name
#endif

// In namespace rushlight::kernels, declares a function that a file in csrc/kernels defines inside
// `namespace RL_ISA`, and a caller of the same name that picks the chosen build.
#define RL_KERNEL(Result, name, parameters)                                      \
  namespace baseline {                                                           \
  Result name parameters;                                                        \
  }                                                                              \
  namespace avx2 {                                                               \
  Result name parameters;                                                        \
  }                                                                              \
  template <class... Arguments>                                                  \
  RL_INLINE Result name(Arguments&&... arguments) {                              \
    return RL_FOR_INSTRUCTION_SET(name)(static_cast<Arguments&&>(arguments)...); \
  }

}  // namespace rushlight

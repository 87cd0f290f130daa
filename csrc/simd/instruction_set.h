// The choice between the builds of csrc/kernels, made once at import.
#pragma once

#include "core/macros.h"

namespace rushlight {

namespace detail {
// A processor that has AVX-512 runs the AVX2 build of the kernels that have no wider one.
extern bool uses_avx2, uses_avx512;
}  // namespace detail

// Takes the best set that the processor has, or the one that RUSHLIGHT_ISA names.
void choose_instruction_set();
const char* instruction_set_name();

#ifdef __x86_64__
#define RL_FOR_INSTRUCTION_SET(name) \
  (RL_LIKELY(::rushlight::detail::uses_avx2) ? avx2::name : baseline::name)
#define RL_FOR_WIDEST_SET(name) \
  (::rushlight::detail::uses_avx512 ? avx512::name : RL_FOR_INSTRUCTION_SET(name))
#else
#define RL_FOR_INSTRUCTION_SET(name) baseline::name
#define RL_FOR_WIDEST_SET(name) baseline::name
#endif

#define RL_KERNEL_CHOSEN_BY(choose, Result, name, parameters)    \
  namespace baseline {                                           \
  Result name parameters;                                        \
  }                                                              \
  namespace avx2 {                                               \
  Result name parameters;                                        \
  }                                                              \
  namespace avx512 {                                             \
  Result name parameters;                                        \
  }                                                              \
  template <class... Arguments>                                  \
  RL_INLINE Result name(Arguments&&... arguments) {              \
    return choose(name)(static_cast<Arguments&&>(arguments)...); \
  }

// In namespace rushlight::kernels, declares a function that a file in csrc/kernels defines inside
// `namespace RL_ISA`, and a caller of the same name that picks the chosen build.
#define RL_KERNEL(Result, name, parameters) \
  RL_KERNEL_CHOSEN_BY(RL_FOR_INSTRUCTION_SET, Result, name, parameters)

// The same, for a file that CMakeLists.txt lists in `wide_kernels`, and so builds for AVX-512 too.
// Where rows are too short to gain, that build can hand the call to `avx2::name`, under
// `if constexpr (simd::kHasWideVectors)`.
#define RL_WIDE_KERNEL(Result, name, parameters) \
  RL_KERNEL_CHOSEN_BY(RL_FOR_WIDEST_SET, Result, name, parameters)

}  // namespace rushlight

// Compiler hints used on the hot path.
#pragma once

#define RL_INLINE [[gnu::always_inline]] inline
#define RL_NOINLINE [[gnu::noinline]]
#define RL_COLD [[gnu::cold, gnu::noinline]]
#define RL_LIKELY(condition) __builtin_expect(static_cast<bool>(condition), 1)
#define RL_UNLIKELY(condition) __builtin_expect(static_cast<bool>(condition), 0)
// Before a loop of a fixed length, so that an array that it indexes can stay in registers.
#define RL_UNROLLED _Pragma("GCC unroll 16")

namespace rushlight {

// A checked build asserts the rule about the GIL and keeps no free lists, so sanitizers see
// every allocation.
#ifdef RUSHLIGHT_CHECKED
inline constexpr bool kCheckedBuild = true;
#else
inline constexpr bool kCheckedBuild = false;
#endif

}  // namespace rushlight

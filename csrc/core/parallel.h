// Large loops: split over threads, with the GIL released.
#pragma once

#include "core/macros.h"
#include "core/thread_pool.h"

namespace rushlight {

// Elements of cheap arithmetic that are worth handing to another thread.
inline constexpr int64_t kGrainSize = 32768;

// The grain for a loop whose every step handles about `elements` such elements. It is zero where
// even one step is long enough to give up the GIL for.
constexpr int64_t grain_for(int64_t elements) {
  if (elements >= kGrainSize) return elements < 2 * kGrainSize;
  return kGrainSize / (elements > 0 ? elements : 1);
}

namespace detail {

void run_in_parallel(int64_t begin, int64_t end, int64_t grain,
                     function_ref<void(int64_t, int64_t)> body);
void run_as_pass(int64_t length, int64_t grain, function_ref<void(int64_t, int64_t)> body);
void wait_until_no_kernel_runs();
// Threads that gave up the GIL in the middle of an operation, and reasons for none to do so.
extern int running_kernels, interpreter_lock_holds;

}  // namespace detail

// Calls `body(first, last)` on pieces of the range, each of at least `grain` steps. Pieces depend
// on the number of threads. The body may run without the GIL: it can use raw pointers, but must
// not create, copy or destroy a Tensor.
template <class Body>
RL_INLINE void parallel_for(int64_t begin, int64_t end, int64_t grain, const Body& body) {
  if (RL_LIKELY((end - begin) / 2 < grain)) {
    if (begin < end) body(begin, end);
  } else {
    detail::run_in_parallel(begin, end, grain, body);
  }
}

// The same from 0 to `length`, for a body that memory bounds and that costs nothing to start.
// Pieces are `grain` long, except the last. Passes take turns to go from the last piece to the
// first, so each starts on what the one before left in the cache (benchmarks/passes.py).
template <class Body>
RL_INLINE void parallel_pass(int64_t length, int64_t grain, const Body& body) {
  if (RL_LIKELY(length / 2 < grain)) {
    if (length > 0) body(int64_t{0}, length);
  } else {
    detail::run_as_pass(length, grain, body);
  }
}

// Calls `body()` on this thread and without the GIL, under the same rules.
template <class Body>
RL_NOINLINE void run_unlocked(const Body& body) {
  detail::run_in_parallel(0, 1, 0, [&](int64_t, int64_t) { body(); });
}

// The same for a loop over about `elements` that cannot be split. A short one keeps the GIL.
template <class Body>
RL_INLINE void run_serially(int64_t elements, const Body& body) {
  if (RL_LIKELY(elements < 2 * kGrainSize)) body();
  else run_unlocked(body);
}

// Call before changing the shape or storage of an existing tensor. It returns once no other
// thread is in the middle of an operation, which stays true until this thread gives up the GIL.
inline void wait_for_running_kernels() {
  if (RL_UNLIKELY(detail::running_kernels != 0)) detail::wait_until_no_kernel_runs();
}

// While one exists, kernels keep the GIL, so a sequence of them is atomic to Python's threads.
class HoldInterpreterLock {
 public:
  HoldInterpreterLock() { ++detail::interpreter_lock_holds; }
  HoldInterpreterLock(const HoldInterpreterLock&) = delete;
  ~HoldInterpreterLock() { --detail::interpreter_lock_holds; }
};

}  // namespace rushlight

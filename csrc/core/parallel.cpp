#include "core/parallel.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "core/object.h"
#include "core/tasks.h"

namespace rushlight {

int detail::running_kernels = 0;
int detail::interpreter_lock_holds = 0;

namespace {

// More pieces than threads, so that a worker that wakes late still takes its share.
constexpr int64_t kPiecesPerThread = 4;

thread_local bool inside_parallel_body = false;
// Between the start and the end of the outermost kernel, which alone deals with the GIL.
thread_local bool inside_kernel = false;
// Whether this thread's last large kernel was a pass that ended on its first piece.
thread_local bool went_backwards = false;

// Other threads' kernels do not exist in a forked child. Holds are left counted, since one may be
// the forking thread's own, and too many only make kernels keep the GIL.
[[maybe_unused]] const int kForkHandler =
    pthread_atfork(nullptr, nullptr, [] { detail::running_kernels = 0; });

}  // namespace

void detail::run_in_parallel(int64_t begin, int64_t end, int64_t grain,
                             function_ref<void(int64_t, int64_t)> body) {
  const int64_t length = end - begin;
  if (length <= 0) return;
  if (inside_parallel_body) return body(begin, end);
  const int64_t threads = get_num_threads(), most = length / (grain > 0 ? grain : 1);
  const int64_t wanted = threads == 1 ? 1 : threads * kPiecesPerThread;
  const int64_t pieces = most < wanted ? most : wanted;
  const auto boundary = [&](int64_t piece) {
    return begin + length / pieces * piece + length % pieces * piece / pieces;
  };

  PyThreadState* thread = nullptr;
  const bool is_nested = std::exchange(inside_kernel, true);
  if (!is_nested && interpreter_lock_holds == 0) {
    ++running_kernels;
    thread = PyEval_SaveThread();
  }
  std::exception_ptr error;
  try {
    // A lone piece, such as a batch of one matrix, leaves the threads to the loops inside it.
    if (pieces <= 1) {
      body(begin, end);
    } else {
      run_tasks(pieces, [&](int64_t piece) {
        inside_parallel_body = true;
        body(boundary(piece), boundary(piece + 1));
      });
    }
  } catch (...) {
    error = std::current_exception();
  }
  inside_parallel_body = false;
  inside_kernel = is_nested;
  went_backwards = false;
  if (thread) {
    PyEval_RestoreThread(thread);
    --running_kernels;
  }
  if (error) std::rethrow_exception(error);
}

void detail::run_as_pass(int64_t length, int64_t grain, function_ref<void(int64_t, int64_t)> body) {
  if (length <= 0) return;
  const int64_t step = std::max<int64_t>(grain, 1), pieces = length / step;
  const int64_t threads = std::min<int64_t>(get_num_threads(), pieces);
  const bool backwards = !went_backwards;
  Tasks::Runs runs(pieces, threads);
  run_in_parallel(0, threads, 0, [&](int64_t thread, int64_t) {
    // With the threads mirrored too, each keeps its own part of the memory.
    Tasks tasks(runs, backwards ? threads - 1 - thread : thread);
    for (int64_t task; tasks.take(task);) {
      const int64_t piece = backwards ? pieces - 1 - task : task;
      body(piece * step, piece + 1 < pieces ? (piece + 1) * step : length);
    }
  });
  went_backwards = backwards;
}

void detail::wait_until_no_kernel_runs() {
  const HoldInterpreterLock no_new_kernel_gives_up_the_lock;
  while (running_kernels != 0) {
    PyThreadState* thread = PyEval_SaveThread();
    usleep(50);
    PyEval_RestoreThread(thread);
  }
}

}  // namespace rushlight

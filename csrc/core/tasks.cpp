#include "core/tasks.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <new>

#include "core/parallel.h"

namespace rushlight {
namespace {

constexpr int64_t kLine = 64;
constexpr double kWorkPerThread = 1 << 20;
// Huge pages spread evenly over the sets of a cache, so a block that should fit in it does.
constexpr int64_t kHugePage = int64_t{2} << 20, kArenaBytes = 4 * kHugePage;

void* allocate_aligned(int64_t alignment, int64_t bytes) {
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, bytes) != 0) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  if (alignment == kHugePage) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

// Workspaces are locals, so they are freed in the reverse order. Untouched pages cost nothing.
thread_local struct Arena {
  char* memory = nullptr;
  int64_t used = 0;
  ~Arena() { std::free(memory); }
} arena;

}  // namespace

Tasks::Runs::Runs(int64_t tasks, int64_t threads) : count_(std::min(threads, kMostRuns)) {
  for (int64_t i = 0; i < count_; ++i) runs_[i] = {tasks * i / count_, tasks * (i + 1) / count_};
}

bool Tasks::take(int64_t& task) {
  if (count_ == 1) return (task = runs_->next++) < runs_->end;
  for (; finished_ < count_; ++finished_, own_ = own_ + 1 < count_ ? own_ + 1 : 0) {
    Runs::Run& run = runs_[own_];
    task = __atomic_fetch_add(&run.next, 1, __ATOMIC_RELAXED);
    if (task < run.end) return true;
  }
  return false;
}

int64_t threads_for(double work) {
  return static_cast<int64_t>(std::min<double>(work / kWorkPerThread, get_num_threads()));
}

void share_tasks(int64_t count, double work, function_ref<void(Tasks&)> worker) {
  if (count == 0) return;
  const int64_t threads = threads_for(work), sharing = std::clamp<int64_t>(threads, 1, count);
  Tasks::Runs runs(count, sharing);
  parallel_for(0, sharing, threads == 0, [&](int64_t first, int64_t) {
    Tasks tasks(runs, first);
    worker(tasks);
  });
}

void share_jobs(int64_t count, double work, function_ref<void(int64_t)> job) {
  const int64_t threads = get_num_threads();
  if (count == 1 || (count % threads != 0 && count < 4 * threads && threads_for(work) > 1)) {
    for (int64_t index = 0; index < count; ++index) job(index);
    return;
  }
  share_tasks(count, count * work, [&](Tasks& tasks) {
    for (int64_t index; tasks.take(index);) job(index);
  });
}

Workspace::Workspace(int64_t bytes) {
  Arena& own = arena;
  is_own_ = kCheckedBuild || bytes > kArenaBytes - own.used;
  if (is_own_) {
    data_ = allocate_aligned(bytes >= kHugePage ? kHugePage : kLine, bytes);
    return;
  }
  if (!own.memory) own.memory = static_cast<char*>(allocate_aligned(kHugePage, kArenaBytes));
  data_ = own.memory + own.used;
  previous_use_ = own.used;
  own.used += (bytes + kLine - 1) / kLine * kLine;
}

Workspace::~Workspace() {
  if (is_own_) std::free(data_);
  else arena.used = previous_use_;
}

}  // namespace rushlight

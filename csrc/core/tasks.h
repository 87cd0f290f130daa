// Threads that keep state from one task to the next, such as a packed block, and their memory.
#pragma once

#include <cstdint>

#include "core/function_ref.h"

namespace rushlight {

// One thread's way through numbered tasks. It gets a run of neighbours first, the same run in each
// call, so that its cache stays useful. Then it helps the others to finish theirs.
class Tasks {
 public:
  static constexpr int64_t kMostRuns = 64;

  // The tasks that are left, dealt out to some threads.
  class Runs {
   public:
    Runs(int64_t tasks, int64_t threads);

   private:
    friend Tasks;
    struct alignas(64) Run {
      int64_t next, end;
    };

    int64_t count_;
    Run runs_[kMostRuns];
  };

  Tasks(Runs& runs, int64_t thread)
      : runs_(runs.runs_), count_(runs.count_), own_(thread % count_) {}
  // False once none is left.
  bool take(int64_t& task);

 private:
  Runs::Run* runs_;
  int64_t count_, own_, finished_ = 0;
};

// How many threads would share a job of so many multiply-adds. Zero if it is too short to give up
// the GIL for.
int64_t threads_for(double work);

// Calls `worker` on each of those threads, under the rules of parallel_for. Any thread may get any
// task, or none.
void share_tasks(int64_t count, double work, function_ref<void(Tasks&)> worker);

// Calls `job` with each index below `count`. Each is so much work, and can use threads of its own.
// Threads take whole jobs, unless that would leave some of them idle.
void share_jobs(int64_t count, double work, function_ref<void(int64_t)> job);

// Unset memory, aligned to a cache line, that a thread keeps for its next kernel. It needs no GIL.
class Workspace {
 public:
  explicit Workspace(int64_t bytes);
  Workspace(const Workspace&) = delete;
  ~Workspace();

  void* data() const { return data_; }

 private:
  void* data_;
  bool is_own_;
  int64_t previous_use_ = 0;
};

}  // namespace rushlight

#include "core/thread_pool.h"

#include <pthread.h>
#include <signal.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

#include "core/error.h"
#include "core/processors.h"
#include "core/tasks.h"

namespace rushlight {
namespace {

constexpr int kMostThreads = 1024;
// Long enough to catch the next kernel of a running program; then a worker sleeps.
constexpr std::chrono::microseconds kSpinTime(100);

int default_thread_count() {
  if (const char* text = std::getenv("OMP_NUM_THREADS"); text && std::atoi(text) > 0) {
    return std::min(std::atoi(text), kMostThreads);
  }
  return std::min(usable_processors(), kMostThreads);
}

// Zero until it is first needed: under the launcher, the core loads before the program can set
// OMP_NUM_THREADS.
std::atomic<int> thread_count = 0;

// A thread starts on the same part of each job, and so finds in its cache what it wrote in the
// last.
struct Job {
  function_ref<void(int64_t)> task;
  Tasks::Runs runs;
  std::atomic<bool> failed = false;
  std::exception_ptr error = nullptr;

  void work(int thread) {
    try {
      Tasks tasks(runs, thread);
      for (int64_t index; !failed && tasks.take(index);) task(index);
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }
};

class Pool {
 public:
  // False if another job has the pool.
  bool try_run(Job& job, int helpers) {
    if (busy_.exchange(true)) return false;
    start_workers(helpers);
    wanted_ = helpers;
    job_ = &job;
    ++generation_;
    if (sleepers_ > 0) {
      const std::lock_guard lock(mutex_);
      wake_.notify_all();
    }
    job.work(0);
    // A worker that arrives late finds no job, so only those already inside are waited for.
    job_ = nullptr;
    while (inside_ > 0) std::this_thread::yield();
    busy_ = false;
    return true;
  }

 private:
  void start_workers(int count) {
    if (workers_ >= count) return;
    // Workers inherit a full mask, so that signals go to Python's threads.
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    try {
      for (; workers_ < count; ++workers_) std::thread(&Pool::serve, this, workers_).detach();
    } catch (const std::exception&) {
      // The system has no more threads to give; the caller takes their share.
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  void wait_for_job(uint64_t seen, bool spin) {
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    while (spin && std::chrono::steady_clock::now() < deadline) {
      if (generation_ != seen) return;
      std::this_thread::yield();
    }
    std::unique_lock lock(mutex_);
    ++sleepers_;
    wake_.wait(lock, [&] { return generation_ != seen; });
    --sleepers_;
  }

  [[noreturn]] void serve(int index) {
    for (uint64_t seen = 0;;) {
      wait_for_job(seen, index < wanted_);
      seen = generation_;
      ++inside_;
      if (Job* job = job_; job && index < wanted_) job->work(index + 1);
      --inside_;
    }
  }

  std::atomic<bool> busy_ = false;
  std::atomic<Job*> job_ = nullptr;
  std::atomic<uint64_t> generation_ = 0;
  std::atomic<int> wanted_ = 0, inside_ = 0, sleepers_ = 0;
  int workers_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
};

// Never destroyed: workers outlive static destructors, and a forked child has none to join.
Pool* pool = [] {
  pthread_atfork(nullptr, nullptr, [] { new (pool) Pool; });
  return new Pool;
}();

}  // namespace

int get_num_threads() {
  const int count = thread_count.load(std::memory_order_relaxed);
  return RL_LIKELY(count) ? count : thread_count = default_thread_count();
}

void set_num_threads(int count) {
  RL_CHECK(count > 0 && count <= kMostThreads, "set_num_threads expects a number from 1 to ",
           kMostThreads, ", not ", count);
  thread_count = count;
}

void run_tasks(int64_t count, function_ref<void(int64_t)> task) {
  const int helpers = static_cast<int>(std::clamp<int64_t>(count, 1, get_num_threads())) - 1;
  Job job{task, {count, helpers + 1}};
  if (helpers < 1 || !pool->try_run(job, helpers)) job.work(0);
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace rushlight

// The random stream, which docs/random.md describes. This struct is the Python object.
#pragma once

#include <atomic>
#include <mutex>

#include "core/parallel.h"
#include "core/tensor.h"
#include "kernels/random.h"

namespace rushlight {

// Each operation makes all its draws in one call of exclusively(), so threads take turns whole.
struct GeneratorImpl {
  static constexpr int kWords = kernels::kTwisterWords;
  static constexpr uint64_t kDefaultSeed = 67280421310721;

  PyObject header;
  uint64_t seed;
  int position;     // of the next unused word
  bool has_turned;  // since it was seeded
  bool has_spare_normal;
  double spare_normal;
  uint32_t words[kWords];
  uint32_t state[kWords];
  // Threads that hold or want the mutex. While there are none, the GIL is lock enough.
  std::atomic<int> lockers;
  std::mutex mutex;

  // Calls `draw`, which makes about `count` draws, under the rules of parallel_for.
  template <class Draw>
  RL_INLINE void exclusively(int64_t count, const Draw& draw) {
    if (RL_LIKELY(count < kGrainSize && lockers.load(std::memory_order_acquire) == 0)) draw();
    else draw_under_mutex(draw);
  }

  void set_seed(uint64_t value);
  // As 5,056 bytes in PyTorch's layout, so that its checkpoints resume the stream.
  Tensor get_state();
  void set_state(const Tensor& bytes);

  RL_INLINE uint32_t word() {
    if (RL_UNLIKELY(position == kWords)) turn();
    return words[position++];
  }
  RL_INLINE uint64_t double_word() {
    const uint64_t high = word();
    return high << 32 | word();
  }
  // Both are in [0, 1).
  RL_INLINE float uniform_float() { return static_cast<float>(word() & 0xffffff) * 0x1p-24f; }
  RL_INLINE double uniform() {
    return static_cast<double>(static_cast<int64_t>(double_word() << 11 >> 11)) * 0x1p-53;
  }
  double normal();

  void fill_uniform(float* values, int64_t count, float low = 0, float high = 1);
  void fill_uniform(double* values, int64_t count, double low = 0, double high = 1);
  // `success` where uniform() is below `p`, and otherwise zero.
  void fill_trials(float* values, int64_t count, double p, float success);

 private:
  template <class Use>
  void take_pairs(int64_t count, const Use& use);
  void turn();
  void draw_under_mutex(function_ref<void()> draw);
};

// `rushlight.default_generator`, set when the module is imported.
extern GeneratorImpl* default_generator;

RL_INLINE GeneratorImpl& or_default(GeneratorImpl* generator) {
  return *(generator ? generator : default_generator);
}

}  // namespace rushlight

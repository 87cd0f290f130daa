#include "ops/random/generator.h"

#include <pthread.h>
#include <unistd.h>

#include <cmath>

#include "core/empty.h"
#include "kernels/counts.h"

namespace rushlight {
namespace {

struct SavedState {
  uint64_t seed;
  int32_t left;  // one more than the words that remain
  int32_t is_seeded;
  uint64_t position;
  uint64_t state[GeneratorImpl::kWords];
  double unused_first, spare_normal, unused_second;
  int32_t has_spare_normal;
  int32_t unused_last[3];
};
static_assert(sizeof(SavedState) == 5056);

bool is_valid(const SavedState& saved) {
  constexpr int kWords = GeneratorImpl::kWords;
  // A state of zeros yields zeros for ever, on which a rejection sampler would never finish.
  uint32_t any_bits = static_cast<uint32_t>(saved.state[0]) & 0x80000000;
  for (int i = 1; i < kWords; ++i) any_bits |= static_cast<uint32_t>(saved.state[i]);
  return any_bits && saved.is_seeded && saved.left >= 1 && saved.left <= kWords &&
         saved.position <= kWords && (saved.left == 1 || saved.left + saved.position == kWords + 1);
}

// The lockers of every generator. A fork waits for them, which need no GIL to finish, or else its
// child would get a state in mid-change behind a mutex that nobody unlocks.
std::atomic<int> all_lockers = 0;
[[maybe_unused]] const int kForkHandler = pthread_atfork(
    [] {
      while (all_lockers != 0) usleep(50);
    },
    nullptr, nullptr);

}  // namespace

GeneratorImpl* default_generator = nullptr;

void GeneratorImpl::draw_under_mutex(function_ref<void()> draw) {
  struct Leaving {
    std::atomic<int>& lockers;
    ~Leaving() { --lockers, --all_lockers; }
  };
  // Counted before the GIL goes, so that no short draw can start without the mutex.
  ++lockers, ++all_lockers;
  run_unlocked([&] {
    const Leaving leaving{lockers};
    const std::lock_guard lock(mutex);
    draw();
  });
}

void GeneratorImpl::set_seed(uint64_t value) {
  exclusively(0, [&] {
    seed = value;
    state[0] = static_cast<uint32_t>(value);
    for (uint32_t i = 1; i < kWords; ++i) {
      state[i] = 1812433253u * (state[i - 1] ^ state[i - 1] >> 30) + i;
    }
    position = kWords;
    has_turned = has_spare_normal = false;
  });
}

Tensor GeneratorImpl::get_state() {
  SavedState saved{};
  exclusively(0, [&] {
    saved.seed = seed;
    saved.left = kWords + 1 - position;
    saved.is_seeded = 1;
    saved.position = has_turned ? position : 0;
    for (int i = 0; i < kWords; ++i) saved.state[i] = state[i];
    saved.has_spare_normal = has_spare_normal;
    if (has_spare_normal) saved.spare_normal = spare_normal;
  });
  Tensor bytes = allocate({int64_t{sizeof saved}}, kByte);
  std::memcpy(bytes.bytes(), &saved, sizeof saved);
  return bytes;
}

void GeneratorImpl::set_state(const Tensor& bytes) {
  SavedState saved;
  RL_CHECK_TYPE(bytes.dtype() == kByte && !bytes.is_meta(),
                "set_state: RNG state must be a torch.ByteTensor, but its dtype is ",
                bytes.dtype());
  RL_CHECK(bytes.numel() == sizeof saved, "set_state: expected an RNG state of ", sizeof saved,
           " bytes, but got ", bytes.numel());
  RL_CHECK(bytes.is_contiguous(), "set_state: RNG state must be contiguous");
  std::memcpy(&saved, bytes.bytes(), sizeof saved);
  RL_CHECK(is_valid(saved), "set_state: Invalid mt19937 state");
  exclusively(0, [&] {
    seed = saved.seed;
    position = kWords + 1 - saved.left;
    has_turned = saved.position != 0;
    has_spare_normal = saved.has_spare_normal;
    spare_normal = saved.spare_normal;
    for (int i = 0; i < kWords; ++i) state[i] = static_cast<uint32_t>(saved.state[i]);
    kernels::temper(words, state);
  });
}

void GeneratorImpl::turn() {
  kernels::twist(state);
  kernels::temper(words, state);
  position = 0;
  has_turned = true;
}

double GeneratorImpl::normal() {
  has_spare_normal = !has_spare_normal;
  if (!has_spare_normal) return spare_normal;
  const double angle = 2 * M_PI * uniform();
  const double radius = std::sqrt(-2 * std::log1p(-uniform()));
  spare_normal = radius * std::sin(angle);
  return radius * std::cos(angle);
}

void GeneratorImpl::fill_uniform(float* values, int64_t count, float low, float high) {
  while (count > 0) {
    if (position == kWords) turn();
    const int run = static_cast<int>(count < kWords - position ? count : kWords - position);
    kernels::uniform_floats(values, words + position, run, low, high);
    position += run, values += run, count -= run;
  }
}

// Calls `use(first, words, count)` for runs of draws that take two words each.
template <class Use>
void GeneratorImpl::take_pairs(int64_t count, const Use& use) {
  for (int64_t done = 0; done < count;) {
    const int run = static_cast<int>(smaller(count - done, (kWords - position) / 2));
    if (run == 0) {
      const uint32_t across_turn[] = {word(), word()};
      use(done++, across_turn, 1);
    } else {
      use(done, words + position, run);
      position += 2 * run, done += run;
    }
  }
}

void GeneratorImpl::fill_uniform(double* values, int64_t count, double low, double high) {
  take_pairs(count, [=](int64_t first, const uint32_t* pairs, int64_t run) {
    kernels::uniform_doubles(values + first, pairs, run, low, high);
  });
}

void GeneratorImpl::fill_trials(float* values, int64_t count, double p, float success) {
  take_pairs(count, [=](int64_t first, const uint32_t* pairs, int64_t run) {
    kernels::trials(values + first, pairs, run, p, success);
  });
}

}  // namespace rushlight

// Drawing indices in proportion to weights.
#include <algorithm>
#include <cmath>

#include "core/empty.h"
#include "generated/ops/random.h"
#include "ops/deliver.h"
#include "ops/random/fills.h"

namespace rushlight {
namespace {

constexpr const char* kName = "multinomial";

template <class T>
void check_weights(const T* weights, int64_t rows, int64_t categories) {
  for (int64_t row = 0; row < rows; ++row, weights += categories) {
    bool any_positive = false;
    for (int64_t i = 0; i < categories; ++i) {
      RL_CHECK(weights[i] >= 0 && weights[i] < INFINITY,
               "multinomial: probability tensor contains either `inf`, `nan` or element < 0: ",
               weights[i]);
      any_positive |= weights[i] > 0;
    }
    RL_CHECK(any_positive, "invalid multinomial distribution (sum of probabilities <= 0) in row ",
             row);
  }
}

// Each category rings after an exponential time, at the rate of its weight; the first ones win.
template <class T>
void pick_by_race(const T* weights, T* times, int64_t categories, int64_t* picks, int64_t count) {
  T* speeds = times;
  for (int64_t i = 0; i < categories; ++i) speeds[i] = weights[i] > 0 ? weights[i] / times[i] : -1;
  if (count == 1) {
    *picks = std::max_element(speeds, speeds + categories) - speeds;
    return;
  }
  SmallVector<int64_t, 64> order(categories);
  for (int64_t i = 0; i < categories; ++i) order[i] = i;
  std::partial_sort(order.begin(), order.begin() + count, order.end(), [&](int64_t a, int64_t b) {
    return speeds[a] > speeds[b] || (speeds[a] == speeds[b] && a < b);
  });
  std::copy_n(order.begin(), count, picks);
}

template <class T>
void pick_by_inversion(const T* weights, int64_t categories, int64_t* picks, int64_t count,
                       GeneratorImpl& generator) {
  SmallVector<T, 64> cumulative(categories);
  T total = 0;
  for (int64_t i = 0; i < categories; ++i) cumulative[i] = total += weights[i];
  RL_CHECK(total < INFINITY, "multinomial: the sum of the weights overflows");
  for (T& value : cumulative) value /= total;
  for (int64_t i = 0; i < count; ++i) {
    // A draw of exactly zero must not pick a leading category without weight.
    const double draw = std::max(generator.uniform(), 0x1p-1022);
    picks[i] = std::lower_bound(cumulative.begin(), cumulative.end(), draw) - cumulative.begin();
  }
}

}  // namespace

Tensor multinomial(const Tensor& input, int64_t num_samples, bool replacement,
                   GeneratorImpl* generator) {
  RL_CHECK(input.dim() == 1 || input.dim() == 2,
           "multinomial: prob_dist must be 1 or 2 dim, but has shape ", input.sizes());
  RL_CHECK(input.is_floating_point(),
           "multinomial only supports floating-point dtypes for input, got: ", input.dtype());
  RL_CHECK(num_samples > 0, "multinomial: cannot sample n_sample <= 0 samples: ", num_samples);
  const int64_t categories = input.size(-1), rows = input.dim() == 2 ? input.size(0) : 1;
  RL_CHECK(replacement || num_samples <= categories, "multinomial: cannot sample ", num_samples,
           " of ", categories, " categories without replacement");
  const int64_t sizes[] = {rows, num_samples};
  Tensor result = allocate(IntArrayRef(sizes, 2).slice(2 - input.dim()), kLong, input.device());
  const Tensor reals = contiguous_reals(input, input.sizes(), kName);
  if (RL_UNLIKELY(result.is_meta())) return result;
  dispatch<kFloatTypes>(reals.dtype(), kName, [&]<class T>() {
    const T* weights = reals.data_ptr<T>();
    int64_t* picks = result.data_ptr<int64_t>();
    run_serially(rows * categories, [&] { check_weights(weights, rows, categories); });
    GeneratorImpl& stream = or_default(generator);
    if (replacement && num_samples > 1) {
      return stream.exclusively(reals.numel() + result.numel(), [&] {
        for (int64_t row = 0; row < rows; ++row) {
          pick_by_inversion(weights + row * categories, categories, picks + row * num_samples,
                            num_samples, stream);
        }
      });
    }
    Tensor times = allocate_like(input, reals.dtype(), kCPU);
    fill_exponential(times, 1, stream, kName);
    times = contiguous_reals(times, input.sizes(), kName);
    T* const all_times = times.data_ptr<T>();
    parallel_for(0, rows, grain_for(categories), [&](int64_t first, int64_t last) {
      for (int64_t row = first; row < last; ++row) {
        pick_by_race(weights + row * categories, all_times + row * categories, categories,
                     picks + row * num_samples, num_samples);
      }
    });
  });
  return result;
}

Tensor multinomial_out(const Tensor& input, int64_t num_samples, bool replacement,
                       const Tensor& out, GeneratorImpl* generator) {
  RL_CHECK(!out.defined() || out.dtype() == kLong,
           "multinomial expects Long tensor out, got: ", out.dtype());
  const Tensor result = multinomial(input, num_samples, replacement, generator);
  return out.defined() ? deliver(result, out, kName) : result;
}

}  // namespace rushlight

#include "kernels/pooling.h"

#include "kernels/across_lines.h"
#include "kernels/lanes.h"
#include "simd/in_float64.h"

namespace rushlight::kernels::RL_ISA {
namespace {

using simd::Vec;

// Pixels and windows each hold `count` channels, and are `step` elements apart.
template <Pool kKind, class T, class Index>
RL_INLINE void pool(const Pooling& job, const T* in, T* out, Index* indices, int64_t step,
                    int64_t count) {
  using V = Vec<T>;
  using Sums = Vec<double>;
  constexpr int kLanes = V::size(), kPart = Sums::size();
  using Part = Vec<T, kPart>;
  const auto depths = job.axes[0], heights = job.axes[1], widths = job.axes[2];
  const int64_t fixed = job.divisor;
  const auto pool_window = [&](const Span depth, const Span height, const Span width, int64_t at,
                               int64_t channel, int64_t lanes) __attribute__((always_inline)) {
    const auto each = [&](const auto& visit) __attribute__((always_inline)) {
      for (int64_t d = depth.begin; d < depth.end; d += depths.dilation) {
        for (int64_t h = height.begin; h < height.end; h += heights.dilation) {
          const int64_t row = (d * heights.pixels + h) * widths.pixels;
          for (int64_t pixel = row + width.begin; pixel < row + width.end; pixel += widths.dilation)
            visit(pixel, pixel * step + channel);
        }
      }
    };
    const int64_t divisor = fixed ? fixed : depth.count * height.count * width.count;
    if constexpr (kKind == Pool::Maximum) {
      const bool is_empty =
          (depth.begin >= depth.end) | (height.begin >= height.end) | (width.begin >= width.end);
      V best = lowest<T>();
      typename V::Bits place =
          is_empty ? -1
                   : (depth.begin * heights.pixels + height.begin) * widths.pixels + width.begin;
      each([&](int64_t pixel, int64_t offset) __attribute__((always_inline)) {
        const V x = V::load(in + offset, lanes);
        const auto wins = (x > best) | (x != x);
        best = where(wins, x, best), place = where(wins, typename V::Bits(pixel), place);
      });
      best.store(out + at, lanes);
      simd::convert_lanes<Index>(place).store(indices + at, lanes);
    } else if constexpr (kKind == Pool::Mean) {
      Sums totals[kLanes / kPart] = {};
      const auto each_part = [&](const auto& visit) __attribute__((always_inline)) {
#pragma GCC unroll 2
        for (int i = 0; i < kLanes; i += kPart) {
          if (i < lanes) visit(totals[i / kPart], i);
        }
      };
      each([&](int64_t, int64_t offset) __attribute__((always_inline)) {
        each_part(
            [&](Sums& total, int i) { total += widened(Part::load(in + offset + i, lanes - i)); });
      });
      each_part([&](Sums total, int i) {
        simd::convert_lanes<T>(total / divisor).store(out + at + i, lanes - i);
      });
    } else {
      const V share = V::load(in + at, lanes) / divisor;
      each([&](int64_t, int64_t offset) __attribute__((always_inline)) {
        (V::load(out + offset, lanes) + share).store(out + offset, lanes);
      });
    }
  };
  int64_t at = 0;
  for (int64_t d = 0; d < depths.windows; ++d) {
    for (int64_t h = 0; h < heights.windows; ++h) {
      for (int64_t w = 0; w < widths.windows; ++w, at += step) {
        int64_t channel = 0;
        for (; channel + V::size() <= count; channel += V::size())
          pool_window(depths.spans[d], heights.spans[h], widths.spans[w], at + channel, channel,
                      V::size());
        if (channel < count)
          pool_window(depths.spans[d], heights.spans[h], widths.spans[w], at + channel, channel,
                      count - channel);
      }
    }
  }
}

template <class T, class Index>
RL_INLINE void pool_any(const Pooling& job, const T* in, T* out, Index* indices, int64_t step,
                        int64_t count) {
  if (job.kind == Pool::Maximum) pool<Pool::Maximum>(job, in, out, indices, step, count);
  else if (job.kind == Pool::Mean) pool<Pool::Mean>(job, in, out, indices, step, count);
  else pool<Pool::Spread>(job, in, out, indices, step, count);
}

// The elements in one channel of the input and of the output.
struct Planes {
  int64_t input = 1, output = 1;

  explicit Planes(const Pooling& job) {
    for (const auto& axis : job.axes) {
      input *= job.kind == Pool::Spread ? axis.windows : axis.pixels;
      output *= job.kind == Pool::Spread ? axis.pixels : axis.windows;
    }
  }
};

template <class T>
void planes_as(const Pooling& job, int64_t first, int64_t last, char* slots) {
  using V = Vec<T>;
  using Bits = typename V::Bits;
  using Index = simd::BitsOf<T>;
  const auto [reads, writes] = Planes(job);
  V *const in = reinterpret_cast<V*>(slots), *const out = in + reads;
  Bits* const places = reinterpret_cast<Bits*>(out + writes);
  for (int64_t at = first; at < last; at += V::size()) {
    const int64_t count = smaller(V::size(), last - at);
    const T* from = reinterpret_cast<const T*>(job.input) + at * reads;
    load_across(in, EvenLines<V, const T>(from, reads, count).starts, reads);
    if (job.kind == Pool::Spread) std::memset(static_cast<void*>(out), 0, writes * sizeof(V));
    pool_any(job, reinterpret_cast<T*>(in), reinterpret_cast<T*>(out),
             reinterpret_cast<Index*>(places), V::size(), V::size());
    T* to = reinterpret_cast<T*>(job.output) + at * writes;
    store_across(out, EvenLines<V, T>(to, writes, count).starts, writes);
    if (job.kind != Pool::Maximum) continue;
    Index* const narrow = reinterpret_cast<Index*>(places + writes);
    store_across(places, EvenLines<V, Index>(narrow, writes, count).starts, writes);
    constexpr int kWide = Vec<int64_t>::size();
    int64_t* const indices = job.indices + at * writes;
    for (int64_t i = 0, total = count * writes; i < total; i += kWide)
      simd::convert_lanes<int64_t>(Vec<Index, kWide>::load(narrow + i, total - i))
          .store(indices + i, total - i);
  }
}

}  // namespace

void pool_planes(const Pooling& job, int64_t first, int64_t last, char* slots) {
  if constexpr (simd::kHasWideVectors) {
    if (last - first <= 8) return avx2::pool_planes(job, first, last, slots);
  }
  in_precision(job.dtype, [&]<class T>() { planes_as<T>(job, first, last, slots); });
}

void pool_channels(const Pooling& job, int64_t image, int64_t channels, int64_t first,
                   int64_t last) {
  const Planes planes(job);
  const int64_t from = image * planes.input * channels + first,
                to = image * planes.output * channels + first;
  in_precision(job.dtype, [&]<class T>() {
    pool_any(job, reinterpret_cast<const T*>(job.input) + from,
             reinterpret_cast<T*>(job.output) + to, job.indices ? job.indices + to : nullptr,
             channels, last - first);
  });
}

}  // namespace rushlight::kernels::RL_ISA

#include "kernels/distances.h"

#include "kernels/counts.h"
#include "kernels/lanes.h"
#include "simd/rescaled.h"
#include "simd/transpose.h"

namespace rushlight::kernels::RL_ISA {
namespace {

using simd::Vec;

// Element `k * 2 * lanes + j` of a panel is coordinate `k` of its point `j`.
template <class T>
void pack_points(T* panel, const T* points, int64_t count, int64_t width) {
  constexpr int kLanes = Vec<T>::size();
  for (int64_t first = 0; first < 2 * kLanes; first += kLanes) {
    for (int64_t k = 0; k < width; k += kLanes) {
      Vec<T> square[kLanes];
      RL_UNROLLED for (int j = 0; j < kLanes; ++j) square[j] =
          Vec<T>::load(points + smaller(first + j, count - 1) * width + k, width - k);
      transpose_square(square);
      for (int64_t i = 0; i < smaller(kLanes, width - k); ++i)
        square[i].store(panel + (k + i) * 2 * kLanes + first);
    }
  }
}

// For a pair whose squares are out of range.
template <class T>
RL_NOINLINE T careful_distance(const T* a, const T* b, int64_t width, T quick) {
  if (quick != quick || (quick == 0 && std::memcmp(a, b, width * sizeof(T)) == 0)) return quick;
  double unit = 0, sum = 0;
  for (int64_t k = 0; k < width; ++k) {
    const double size = __builtin_fabs(static_cast<double>(a[k]) - b[k]);
    unit = size > unit ? size : unit;
  }
  if (unit == 0 || unit == __builtin_inf()) return static_cast<T>(unit);
  for (int64_t k = 0; k < width; ++k) {
    const double ratio = (static_cast<double>(a[k]) - b[k]) / unit;
    sum += ratio * ratio;
  }
  return static_cast<T>(unit * __builtin_sqrt(sum));
}

// From `kRows` points, starting at `row`, to those of the panel that starts at `column`.
template <class T, int kRows>
RL_INLINE void distances_to_panel(const PointPairs& job, int64_t row, int64_t column) {
  using V = Vec<T>;
  // No sum takes more terms in turn than this, which bounds its rounding error.
  constexpr int64_t kRun = 256, kLanes = V::size();
  const int64_t width = job.width;
  const T* own = reinterpret_cast<const T*>(job.own) + row * width;
  const T* panel = reinterpret_cast<const T*>(job.scratch) + column * width;
  V totals[kRows][2];
  for (int64_t first = 0; first == 0 || first < width; first += kRun) {
    V sums[kRows][2];
    RL_UNROLLED for (int i = 0; i < kRows; ++i) sums[i][0] = sums[i][1] = 0;
    for (int64_t k = first, last = smaller(first + kRun, width); k < last; ++k) {
      const V left = V::load(panel + 2 * k * kLanes), right = V::load(panel + (2 * k + 1) * kLanes);
      RL_UNROLLED for (int i = 0; i < kRows; ++i) {
        const V x = own[i * width + k], to_left = x - left, to_right = x - right;
        sums[i][0] = multiply_add(to_left, to_left, sums[i][0]);
        sums[i][1] = multiply_add(to_right, to_right, sums[i][1]);
      }
    }
    RL_UNROLLED for (int i = 0; i < kRows; ++i) {
      RL_UNROLLED for (int half = 0; half < 2; ++half) totals[i][half] =
          first == 0 ? sums[i][half] : totals[i][half] + sums[i][half];
    }
  }
  for (int i = 0; i < kRows; ++i) {
    for (int64_t half = 0, at = column; half < 2 && at < job.columns; ++half, at += kLanes) {
      T* out = reinterpret_cast<T*>(job.pairs) + (row + i) * job.pair_step + at;
      const V total = totals[i][half];
      sqrt(total).store(out, job.columns - at);
      const auto is_unsound = (total < simd::kLeastSoundSum<T>) | (total == highest<T>());
      if (RL_LIKELY(!is_unsound.any())) continue;
      for (int j = 0; j < smaller(kLanes, job.columns - at); ++j) {
        const T* other = reinterpret_cast<const T*>(job.others) + (at + j) * width;
        if (is_unsound.raw[j]) out[j] = careful_distance(own + i * width, other, width, out[j]);
      }
    }
  }
}

template <class T>
void distances_as(const PointPairs& job) {
  constexpr int64_t kPanel = 2 * Vec<T>::size(), kRows = 5;
  for (int64_t column = 0; column < job.columns; column += kPanel) {
    pack_points(reinterpret_cast<T*>(job.scratch) + column * job.width,
                reinterpret_cast<const T*>(job.others) + column * job.width, job.columns - column,
                job.width);
  }
  int64_t row = 0;
  for (; row + kRows <= job.rows; row += kRows) {
    for (int64_t column = 0; column < job.columns; column += kPanel)
      distances_to_panel<T, kRows>(job, row, column);
  }
  for (; row < job.rows; ++row) {
    for (int64_t column = 0; column < job.columns; column += kPanel)
      distances_to_panel<T, 1>(job, row, column);
  }
}

// For `kRows` points from `row`, and the vector of coordinates from `k`. Rows past the last repeat
// it. The scratch holds those coordinates of the others.
template <class T, int kRows>
RL_INLINE void add_differences(const PointPairs& job, T* totals, int64_t row, int64_t k) {
  using V = Vec<T>;
  const T* others = reinterpret_cast<const T*>(job.scratch);
  const T* weights[kRows];
  V own[kRows], sums[kRows];
  RL_UNROLLED for (int i = 0; i < kRows; ++i) {
    const int64_t at = smaller(row + i, job.rows - 1);
    weights[i] = reinterpret_cast<const T*>(job.pairs) + at * job.pair_step;
    own[i] = V::load(reinterpret_cast<const T*>(job.own) + at * job.width + k, job.width - k);
    sums[i] = 0;
  }
  for (int64_t j = 0; j < job.columns; ++j) {
    const V other = V::load(others + j * V::size());
    RL_UNROLLED for (int i = 0; i < kRows; ++i) sums[i] =
        multiply_add(own[i] - other, weights[i][j], sums[i]);
  }
  RL_UNROLLED for (int i = 0; i < kRows; ++i) {
    if (row + i >= job.rows) break;
    T* total = totals + (row + i) * job.width + k;
    (V::load(total, job.width - k) + sums[i]).store(total, job.width - k);
  }
}

template <class T>
void differences_as(const PointPairs& job, T* totals) {
  using V = Vec<T>;
  constexpr int kRows = 6;
  for (int64_t k = 0; k < job.width; k += V::size()) {
    for (int64_t j = 0; j < job.columns; ++j) {
      V::load(reinterpret_cast<const T*>(job.others) + j * job.width + k, job.width - k)
          .store(reinterpret_cast<T*>(job.scratch) + j * V::size());
    }
    for (int64_t row = 0; row < job.rows; row += kRows)
      add_differences<T, kRows>(job, totals, row, k);
  }
}

}  // namespace

void pair_distances(const PointPairs& job) {
  if constexpr (simd::kHasWideVectors) {
    if (job.columns < kPointPadding || job.rows < 8) return avx2::pair_distances(job);
  }
  in_precision(job.dtype, [&]<class T>() { distances_as<T>(job); });
}

void add_weighted_differences(const PointPairs& job, char* totals) {
  if constexpr (simd::kHasWideVectors) {
    if (job.width <= 8) return avx2::add_weighted_differences(job, totals);
  }
  in_precision(job.dtype, [&]<class T>() { differences_as(job, reinterpret_cast<T*>(totals)); });
}

}  // namespace rushlight::kernels::RL_ISA

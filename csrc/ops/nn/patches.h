// Copying between an image and a matrix of patches.
#pragma once

#include <cstring>

#include "core/array_ref.h"
#include "core/error.h"
#include "kernels/gemm.h"
#include "kernels/patch_geometry.h"

namespace rushlight {

// Consecutive positions of one tap along the last axis. Those from `begin` to `end` are inside
// the image, the first of them at `pixel`, and the others in the padding.
struct PatchRun {
  int64_t tap, column, length, begin, end, pixel;
};

// Calls `visit` with runs that cover every tap at `count` positions from `first` on.
template <class Visit>
RL_INLINE void for_each_run(const Patches& patches, int64_t first, int64_t count,
                            const Visit& visit) {
  const auto& [deep, down, across] = patches.axes;
  const auto steps_to_reach = [stride = across.stride](int64_t distance, int64_t most) {
    const int64_t steps = distance <= 0 ? 0 : stride == 1 ? distance : (distance - 1) / stride + 1;
    return steps < most ? steps : most;
  };
  for (int64_t column = 0; column < count;) {
    const int64_t line = (first + column) / across.positions,
                  x = (first + column) % across.positions;
    const int64_t length =
        count - column < across.positions - x ? count - column : across.positions - x;
    const int64_t front = line / down.positions * deep.stride - deep.padding;
    const int64_t top = line % down.positions * down.stride - down.padding;
    int64_t tap = 0;
    for (int64_t i = 0, z = front; i < deep.kernel; ++i, z += deep.dilation) {
      for (int64_t j = 0, y = top; j < down.kernel; ++j, y += down.dilation) {
        const bool is_inside = z >= 0 && z < deep.image && y >= 0 && y < down.image;
        for (int64_t k = 0; k < across.kernel; ++k) {
          const int64_t start = x * across.stride - across.padding + k * across.dilation;
          const int64_t begin = is_inside ? steps_to_reach(-start, length) : 0;
          const int64_t end = is_inside ? steps_to_reach(across.image - start, length) : 0;
          const int64_t pixel = (z * down.image + y) * across.image + start + begin * across.stride;
          visit(PatchRun{tap++, column, length, begin, end, begin < end ? pixel : 0});
        }
      }
    }
    column += length;
  }
}

// Row `channel * taps + tap` of `matrix` gets what that tap sees at `count` positions.
template <class T>
RL_NOINLINE void gather_patches(const Patches& patches, const T* image, int64_t channels,
                                int64_t first, int64_t count, Matrix<T> matrix) {
  if (channels == 0) return;
  constexpr int64_t kLanes = 16 / sizeof(T);
  const int64_t pixels = patches.pixels(), stride = patches.axes[2].stride;
  const int64_t channel_step = patches.taps() * matrix.row_step;
  for_each_run(patches, first, count, [&](const PatchRun run) {
    const int64_t inside = run.end - run.begin;
    const T* from = image + run.pixel;
    T* row = &matrix(run.tap, run.column);
    for (int64_t channel = 0; channel < channels; ++channel, from += pixels, row += channel_step) {
      if (run.length >= kLanes && inside < run.length) {
        // Runs are short, so whole vectors that overlap beat a call or a scalar tail.
        for (int64_t i = 0; i < run.begin; i += kLanes) {
          std::memset(static_cast<void*>(row + (i + kLanes > run.length ? run.length - kLanes : i)),
                      0, 16);
        }
        for (int64_t i = run.length; i > run.end; i -= kLanes) {
          std::memset(static_cast<void*>(row + (i < kLanes ? 0 : i - kLanes)), 0, 16);
        }
      } else if (inside < run.length) {
        for (int64_t i = 0; i < kLanes; ++i) {
          if (i < run.length) row[i] = T(0);
        }
      }
      T* to = row + run.begin;
      if (stride == 1 && inside >= kLanes) {
        for (int64_t i = 0; i < inside - kLanes; i += kLanes) std::memcpy(to + i, from + i, 16);
        std::memcpy(to + inside - kLanes, from + inside - kLanes, 16);
      } else {
        for (int64_t i = 0; i < inside; ++i) to[i] = from[i * stride];
      }
    }
  });
}

// The adjoint: adds each element of `matrix` to the pixel that it would be gathered from.
template <class T>
RL_NOINLINE void scatter_patches(const Patches& patches, T* image, int64_t channels, int64_t first,
                                 int64_t count, Matrix<const T> matrix) {
  const int64_t pixels = patches.pixels(), stride = patches.axes[2].stride;
  const int64_t channel_step = patches.taps() * matrix.row_step;
  for_each_run(patches, first, count, [&](const PatchRun run) {
    const int64_t inside = run.end - run.begin;
    const T* from = &matrix(run.tap, run.column + run.begin);
    T* to = image + run.pixel;
    for (int64_t channel = 0; channel < channels; ++channel, to += pixels, from += channel_step) {
      int64_t i = 0;
      if constexpr (std::is_floating_point_v<T>) {
        typedef T Lanes __attribute__((vector_size(16), aligned(sizeof(T))));
        for (constexpr int64_t kLanes = 16 / sizeof(T); stride == 1 && i + kLanes <= inside;
             i += kLanes) {
          *reinterpret_cast<Lanes*>(to + i) += *reinterpret_cast<const Lanes*>(from + i);
        }
      }
      for (; i < inside; ++i) to[i * stride] += from[i];
    }
  });
}

// Checks the settings, each of which has one value or `kernel.size()`. Sets no image or positions.
Patches read_patches(IntArrayRef kernel, IntArrayRef stride, IntArrayRef padding,
                     IntArrayRef dilation, const char* name);
// Sets the image's sizes, and the positions that fit it with equal padding at both ends.
void fit_to_image(Patches& patches, IntArrayRef image, const char* name);
// Raises unless there are 1 or `rank` values, each from `least` to a bound that prevents overflow.
int64_t setting_for_axis(IntArrayRef values, int64_t d, int64_t rank, int64_t least,
                         const char* setting, const char* name);

}  // namespace rushlight

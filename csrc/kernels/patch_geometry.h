// Where a sliding kernel meets an image.
#pragma once

#include <cstdint>

namespace rushlight {

// Fewer than three dimensions are given leading ones of one element.
struct Patches {
  struct Axis {
    int64_t image = 1, kernel = 1, positions = 1, stride = 1, dilation = 1;
    int64_t padding = 0;  // before the first element; `positions` implies that after the last

    int64_t span() const { return dilation * (kernel - 1) + 1; }
  };

  int64_t rank;
  Axis axes[3];

  Axis& axis(int64_t d) { return axes[3 - rank + d]; }
  const Axis& axis(int64_t d) const { return axes[3 - rank + d]; }
  int64_t pixels() const { return axes[0].image * axes[1].image * axes[2].image; }
  int64_t taps() const { return axes[0].kernel * axes[1].kernel * axes[2].kernel; }
  int64_t positions() const { return axes[0].positions * axes[1].positions * axes[2].positions; }
  // Whether the image is already its own matrix of patches.
  bool is_pointwise() const {
    for (const Axis& a : axes) {
      if (a.kernel != 1 || a.stride != 1 || a.padding != 0 || a.positions != a.image) return false;
    }
    return true;
  }
};

}  // namespace rushlight

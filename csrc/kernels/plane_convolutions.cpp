// Convolutions with few filters in a group, such as depthwise ones.
#include <utility>

#include "core/tasks.h"
#include "kernels/convolutions.h"
#include "kernels/lanes.h"
#include "kernels/panels.h"

namespace rushlight::kernels::RL_ISA {
namespace {

using Axis = Patches::Axis;

constexpr int kSlotsAtOnce = 4, kMostFilters = simd::kHasWideVectors ? 4 : 2, kTapsAtOnce = 9;

// One vector of responses: where its first tap is in the window, and where it goes in the box.
struct Slot {
  int64_t source, target, lanes;
};

// The first of `count` steps of `stride` from `start` that is at or beyond `bound`.
RL_INLINE int64_t steps_to_reach(int64_t bound, int64_t start, int64_t stride, int64_t count) {
  return start >= bound ? 0 : smaller(pieces_of(bound - start, stride), count);
}

template <class T, size_t... kLane>
RL_INLINE Vec<T> every_second(const T* source, int64_t count, std::index_sequence<kLane...>) {
  const int64_t span = 2 * count - 1;
  const Vec<T> high = span > kLanes<T> ? Vec<T>::load(source + kLanes<T>, span - kLanes<T>) : 0;
  return __builtin_shufflevector(Vec<T>::load(source, span).raw, high.raw, (2 * kLane)...);
}

// Responses are found a box at a time. What a box reads of one group is copied into a window, with
// its padding. There, each line is dealt into one part for each step of the stride, so that any tap
// of neighbouring responses is one vector.
template <class T>
class Window {
 public:
  struct Boxes {
    int64_t height, width, down, across, count;

    explicit Boxes(const DenseConvolution& convolution) {
      const auto& [z, y, x] = convolution.patches.axes;
      width = smaller(x.positions, even_length(x.positions, 1024, kLanes<T>));
      const int64_t line = convolution.channels * z.kernel * (width * x.stride + x.span());
      const int64_t lines = larger(8192 / line, smaller(4 * y.span(), (1 << 17) / line));
      height = even_length(y.positions, larger(1, (lines - y.span()) / y.stride + 1));
      down = pieces_of(y.positions, height);
      across = pieces_of(x.positions, width);
      count = z.positions * down * across;
    }
  };

  Window(const DenseConvolution& convolution, const Boxes& boxes)
      : z_(convolution.patches.axes[0]),
        y_(convolution.patches.axes[1]),
        x_(convolution.patches.axes[2]),
        boxes_(boxes),
        channels_(convolution.channels),
        lines_((boxes.height - 1) * y_.stride + y_.span()),
        part_(rounded_up(boxes.width + (x_.span() - 1) / x_.stride, kLanes<T>)),
        line_(part_ * x_.stride),
        size_(channels_ * z_.kernel * lines_ * line_ + 2 * kLanes<T>),
        elements_(size_ * sizeof(T)),
        taps_(channels_ * convolution.patches.taps() * sizeof(int64_t)),
        slots_((boxes.height * pieces_of(boxes.width, kLanes<T>) + kSlotsAtOnce) * sizeof(Slot)),
        parts_(x_.stride * sizeof(Part)) {
    int64_t* tap = static_cast<int64_t*>(taps_.data());
    for (int64_t plane = 0; plane < channels_ * z_.kernel; ++plane) {
      for (int64_t i = 0; i < y_.kernel; ++i) {
        for (int64_t j = 0; j < x_.span(); j += x_.dilation)
          *tap++ =
              (plane * lines_ + i * y_.dilation) * line_ + j % x_.stride * part_ + j / x_.stride;
      }
    }
  }

  const T* elements() const { return static_cast<const T*>(elements_.data()); }
  const int64_t* taps() const { return static_cast<const int64_t*>(taps_.data()); }
  // The last is repeated up to a multiple of kSlotsAtOnce.
  const Slot* slots() const { return static_cast<const Slot*>(slots_.data()); }
  int64_t slot_count() const { return slot_count_; }

  // The padding is written here, and stays while other groups are loaded.
  void move_to(int64_t box) {
    if (std::exchange(box_, box) == box) return;
    const int64_t left = box % boxes_.across * boxes_.width;
    const int64_t top = box / boxes_.across % boxes_.down * boxes_.height;
    const int64_t level = box / boxes_.across / boxes_.down;
    const int64_t height = smaller(y_.positions - top, boxes_.height);
    const int64_t width = smaller(x_.positions - left, boxes_.width);
    std::memset(elements_.data(), 0, size_ * sizeof(T));
    Slot* slot = static_cast<Slot*>(slots_.data());
    for (int64_t i = 0; i < height; ++i) {
      const int64_t target = (level * y_.positions + top + i) * x_.positions + left;
      for (int64_t j = 0; j < width; j += kLanes<T>)
        *slot++ = {i * y_.stride * line_ + j, target + j, width - j};
    }
    slot_count_ = slot - slots();
    for (int i = 0; i < kSlotsAtOnce; ++i) slot[i] = slot[-1];
    front_ = level * z_.stride - z_.padding;
    top_ = top * y_.stride - y_.padding;
    for (int64_t phase = 0; phase < x_.stride; ++phase) {
      const int64_t start = left * x_.stride - x_.padding + phase;
      const int64_t first = steps_to_reach(0, start, x_.stride, part_);
      const int64_t last = steps_to_reach(x_.image, start, x_.stride, part_);
      static_cast<Part*>(parts_.data())[phase] = {start + first * x_.stride, phase * part_ + first,
                                                  last - first};
    }
  }

  void load(const T* image) {
    if (x_.stride == 1) {
      copy_lines(image, [](const T* from, int64_t count) { return Vec<T>::load(from, count); });
    } else if (x_.stride == 2) {
      copy_lines(image, [](const T* from, int64_t count) {
        return every_second(from, count, std::make_index_sequence<kLanes<T>>());
      });
    } else {
      copy_lines(image, [stride = x_.stride](const T* from, int64_t count) {
        if (count >= kLanes<T>) return every_nth(from, stride);
        T lanes[kLanes<T>] = {};
        for (int64_t i = 0; i < count; ++i) lanes[i] = from[i * stride];
        return Vec<T>::load(lanes);
      });
    }
  }

 private:
  struct Part {
    int64_t source, target, count;
  };

  // Whole vectors are stored. The zeros that end one fall on padding, or on what is written later.
  template <class Read>
  [[gnu::flatten]] void copy_lines(const T* image, const Read& read) {
    const int64_t first = larger(0, -top_), last = smaller(lines_, y_.image - top_);
    const int64_t stride = x_.stride, image_line = x_.image, line = line_;
    const Part* parts = static_cast<const Part*>(parts_.data());
    T* plane = static_cast<T*>(elements_.data());
    for (int64_t channel = 0; channel < channels_; ++channel) {
      for (int64_t i = 0; i < z_.kernel; ++i, plane += lines_ * line) {
        const int64_t level = front_ + i * z_.dilation;
        if (level < 0 || level >= z_.image) continue;
        const int64_t corner = (channel * z_.image + level) * y_.image + top_;
        for (int64_t y = first; y < last; ++y) {
          for (int64_t phase = 0; phase < stride; ++phase) {
            const Part part = parts[phase];
            const int64_t start = (corner + y) * image_line + part.source;
            for (int64_t j = 0; j < part.count; j += kLanes<T>)
              read(image + start + j * stride, part.count - j)
                  .store(plane + y * line + part.target + j);
          }
        }
      }
    }
  }

  const Axis z_, y_, x_;
  const Boxes boxes_;
  const int64_t channels_, lines_, part_, line_, size_;
  const Workspace elements_, taps_, slots_, parts_;
  int64_t box_ = -1, slot_count_ = 0, front_ = 0, top_ = 0;
};

// The responses of kFilters filters in the window's box.
template <class T, int kFilters>
RL_NOINLINE void apply_filters(const Window<T>& window, const T* weight, int64_t depth,
                               const T* bias, T* responses, int64_t positions) {
  const int64_t* taps = window.taps();
  const T* elements = window.elements();
  for (const Slot *slots = window.slots(), *end = slots + window.slot_count(); slots < end;
       slots += kSlotsAtOnce) {
    const T* sources[kSlotsAtOnce];
    Vec<T> sums[kFilters][kSlotsAtOnce];
    RL_UNROLLED for (int s = 0; s < kSlotsAtOnce; ++s) {
      sources[s] = elements + slots[s].source;
      RL_UNROLLED for (int f = 0; f < kFilters; ++f) sums[f][s] = T(0);
    }
    int64_t k = 0;
    do {
      Vec<T> values[kSlotsAtOnce];
      RL_UNROLLED for (int s = 0; s < kSlotsAtOnce; ++s) values[s] =
          Vec<T>::load(sources[s] + taps[k]);
      RL_UNROLLED for (int f = 0; f < kFilters; ++f) {
        const Vec<T> factor = weight[f * depth + k];
        RL_UNROLLED for (int s = 0; s < kSlotsAtOnce; ++s) sums[f][s] =
            multiply_add(factor, values[s], sums[f][s]);
      }
    } while (++k < depth);
    RL_UNROLLED for (int f = 0; f < kFilters; ++f) {
      const Vec<T> offset = bias ? bias[f] : T(0);
      RL_UNROLLED for (int s = 0; s < kSlotsAtOnce; ++s)(sums[f][s] + offset)
          .store(responses + f * positions + slots[s].target, slots[s].lanes);
    }
  }
}

// Adds the box's share to up to kTapsAtOnce elements of one filter. Spare lanes are zero in both
// factors, since the window may hold an infinity there.
template <class T>
RL_NOINLINE void add_correlations(const Window<T>& window, const T* responses, T* weight,
                                  int64_t first, int64_t count) {
  const T* sources[kTapsAtOnce];
  Vec<T> sums[kTapsAtOnce];
  RL_UNROLLED for (int i = 0; i < kTapsAtOnce; ++i) {
    sources[i] = window.elements() + window.taps()[first + smaller(i, count - 1)];
    sums[i] = T(0);
  }
  const auto add = [&](const Slot& slot, int64_t lanes) __attribute__((always_inline)) {
    const Vec<T> response = Vec<T>::load(responses + slot.target, lanes);
    RL_UNROLLED for (int i = 0; i < kTapsAtOnce; ++i) sums[i] =
        multiply_add(response, Vec<T>::load(sources[i] + slot.source, lanes), sums[i]);
  };
  for (const Slot *slot = window.slots(), *end = slot + window.slot_count(); slot < end; ++slot) {
    if (slot->lanes >= kLanes<T>) add(*slot, kLanes<T>);
    else add(*slot, slot->lanes);
  }
  RL_UNROLLED for (int i = 0; i < kTapsAtOnce; ++i) {
    if (i < count) weight[first + i] += sum_lanes(sums[i]);
  }
}

// Each multiply-add here needs a load, and the image a copy.
RL_INLINE double work_of(const DenseConvolution& convolution) {
  return convolution.work() * (1 + 6.0 / convolution.filters);
}

template <class T>
void convolve_planes_as(const DenseConvolution& c) {
  const typename Window<T>::Boxes boxes(c);
  const int64_t depth = c.channels * c.patches.taps(), positions = c.patches.positions();
  const int64_t image_size = c.channels * c.patches.pixels(), blocks = c.samples * c.groups;
  const int64_t together = even_length(blocks, smaller(pieces_of(blocks, 8), 16));
  share_tasks(pieces_of(blocks, together) * boxes.count, work_of(c), [&](Tasks& tasks) {
    Window<T> window(c, boxes);
    for (int64_t task; tasks.take(task);) {
      window.move_to(task % boxes.count);
      const int64_t first = task / boxes.count * together, last = smaller(first + together, blocks);
      for (int64_t block = first; block < last; ++block) {
        window.load(static_cast<const T*>(c.images) + block * image_size);
        const int64_t own = block % c.groups * c.filters;
        for (int64_t f = 0; f < c.filters;) {
          const int64_t rest = c.filters - f;
          const auto apply = rest >= kMostFilters ? apply_filters<T, kMostFilters>
                             : rest >= 2          ? apply_filters<T, 2>
                                                  : apply_filters<T, 1>;
          apply(window, static_cast<const T*>(c.weight) + (own + f) * depth, depth,
                c.bias ? static_cast<const T*>(c.bias) + own + f : nullptr,
                static_cast<T*>(c.responses) + (block * c.filters + f) * positions, positions);
          f += rest >= kMostFilters ? kMostFilters : smaller(rest, 2);
        }
      }
    }
  });
}

// Shares of the boxes are summed apart. Their number does not depend on that of the threads.
template <class T>
void correlate_planes_as(const DenseConvolution& c) {
  const typename Window<T>::Boxes boxes(c);
  const int64_t depth = c.channels * c.patches.taps(), positions = c.patches.positions();
  const int64_t image_size = c.channels * c.patches.pixels(), size = c.groups * c.filters * depth;
  const int64_t visits = boxes.count * c.samples;
  const int64_t shares = work_of(c) < 1 << 21 ? 1 : smaller(visits, pieces_of(16, c.groups));
  const Workspace others((shares - 1) * size * sizeof(T));
  const auto sums_of = [&](int64_t share) {
    return share ? static_cast<T*>(others.data()) + (share - 1) * size : static_cast<T*>(c.weight);
  };
  share_tasks(shares * c.groups, work_of(c), [&](Tasks& tasks) {
    Window<T> window(c, boxes);
    for (int64_t task; tasks.take(task);) {
      const int64_t share = task / c.groups, group = task % c.groups;
      T* weight = sums_of(share) + group * c.filters * depth;
      std::memset(weight, 0, c.filters * depth * sizeof(T));
      for (int64_t i = visits * share / shares; i < visits * (share + 1) / shares; ++i) {
        const int64_t block = i % c.samples * c.groups + group;
        window.move_to(i / c.samples);
        window.load(static_cast<const T*>(c.images) + block * image_size);
        for (int64_t f = 0; f < c.filters; ++f) {
          const T* responses =
              static_cast<const T*>(c.responses) + (block * c.filters + f) * positions;
          for (int64_t k = 0; k < depth; k += kTapsAtOnce)
            add_correlations(window, responses, weight + f * depth, k, depth - k);
        }
      }
    }
  });
  for (int64_t share = 1; share < shares; ++share) {
    for (int64_t i = 0; i < size; ++i) sums_of(0)[i] += sums_of(share)[i];
  }
}

// The taps of one response that are inside the image.
struct Tap {
  int64_t pixel, weight;
};

// Some vectors of one pixel's channels. Only a single one may be partial.
template <class T, int kVectors>
RL_INLINE void add_taps(const Tap* taps, int64_t count, const T* image, const T* weight,
                        const T* bias, T* response, int64_t lanes = kLanes<T>) {
  Vec<T> sums[kVectors];
  RL_UNROLLED for (Vec<T>& sum : sums) sum = T(0);
  for (const Tap* tap = taps; tap < taps + count; ++tap) {
    RL_UNROLLED for (int v = 0; v < kVectors; ++v) {
      sums[v] = multiply_add(Vec<T>::load(image + tap->pixel + v * kLanes<T>, lanes),
                             Vec<T>::load(weight + tap->weight + v * kLanes<T>), sums[v]);
    }
  }
  RL_UNROLLED for (int v = 0; v < kVectors; ++v) {
    if (bias) sums[v] += Vec<T>::load(bias + v * kLanes<T>, lanes);
    sums[v].store(response + v * kLanes<T>, lanes);
  }
}

template <class T>
void convolve_pixels_as(const DenseConvolution& c) {
  const Axis z = c.patches.axes[0], y = c.patches.axes[1], x = c.patches.axes[2];
  const int64_t channels = c.groups, step = rounded_up(channels, kLanes<T>),
                kernel = c.patches.taps();
  const Workspace packed(kernel * step * sizeof(T));
  T* weight = static_cast<T*>(packed.data());
  pack_rows(weight, step, any_matrix(static_cast<const T*>(c.weight), 1, kernel), kernel, channels);
  share_tasks(c.samples * z.positions * y.positions, work_of(c), [&](Tasks& tasks) {
    const Workspace list(kernel * sizeof(Tap));
    Tap* taps = static_cast<Tap*>(list.data());
    for (int64_t line; tasks.take(line);) {
      const int64_t sample = line / y.positions / z.positions;
      const int64_t front = line / y.positions % z.positions * z.stride - z.padding;
      const int64_t top = line % y.positions * y.stride - y.padding;
      T* response = static_cast<T*>(c.responses) + line * x.positions * channels;
      int64_t count = 0, listed_at = 0;
      bool is_whole = false;  // whether the list has every tap along the line, and so can slide
      for (int64_t position = 0; position < x.positions; ++position, response += channels) {
        const int64_t left = position * x.stride - x.padding;
        const bool fits = left >= 0 && left + x.span() <= x.image;
        if (!std::exchange(is_whole, fits) || !fits) {
          count = 0, listed_at = left;
          for (int64_t i = 0, tap = 0, level = front; i < z.kernel; ++i, level += z.dilation) {
            for (int64_t j = 0, row = top; j < y.kernel; ++j, row += y.dilation) {
              const bool is_inside = level >= 0 && level < z.image && row >= 0 && row < y.image;
              const int64_t start = ((sample * z.image + level) * y.image + row) * x.image;
              for (int64_t at = left; at < left + x.span(); at += x.dilation, ++tap) {
                if (is_inside && at >= 0 && at < x.image)
                  taps[count++] = {(start + at) * channels, tap * step};
              }
            }
          }
        }
        const T* image = static_cast<const T*>(c.images) + (left - listed_at) * channels;
        const auto bias = [&](int64_t i) {
          return c.bias ? static_cast<const T*>(c.bias) + i : nullptr;
        };
        int64_t i = 0;
        for (; i + 4 * kLanes<T> <= channels; i += 4 * kLanes<T>)
          add_taps<T, 4>(taps, count, image + i, weight + i, bias(i), response + i);
        for (; i + 2 * kLanes<T> <= channels; i += 2 * kLanes<T>)
          add_taps<T, 2>(taps, count, image + i, weight + i, bias(i), response + i);
        for (; i < channels; i += kLanes<T>)
          add_taps<T, 1>(taps, count, image + i, weight + i, bias(i), response + i, channels - i);
      }
    }
  });
}

}  // namespace

void convolve_planes(const DenseConvolution& convolution) {
  in_precision(convolution.dtype, [&]<class T>() { convolve_planes_as<T>(convolution); });
}

void correlate_planes(const DenseConvolution& convolution) {
  in_precision(convolution.dtype, [&]<class T>() { correlate_planes_as<T>(convolution); });
}

void convolve_pixels(const DenseConvolution& convolution) {
  in_precision(convolution.dtype, [&]<class T>() { convolve_pixels_as<T>(convolution); });
}

}  // namespace rushlight::kernels::RL_ISA

// Winograd's F(4x4, 3x3): 36 products for each tile of 4 x 4 responses, in place of 144.
//
// Tiles and filters are evaluated at the points 0, a, -a, b, -b and infinity along both axes. Each
// of the 36 pairs of points is then a matrix product over the channels, whose lanes hold filters.
#include <utility>

#include "core/tasks.h"
#include "kernels/convolutions.h"
#include "kernels/lanes.h"
#include "kernels/panels.h"

namespace rushlight::kernels::RL_ISA {
namespace {

using V = Vec<float>;

// These give under half the error of the usual 1 and 2, and their powers are exact.
constexpr float kA = 0.625f, kB = 1.5f, kA2 = kA * kA, kB2 = kB * kB;
// For each point, the product of its distances from the other finite ones.
constexpr double kWeights[] = {kA2 * kB2,
                               2 * kA2 * (kA2 - kB2),
                               2 * kA2 * (kA2 - kB2),
                               2 * kB2 * (kB2 - kA2),
                               2 * kB2 * (kB2 - kA2),
                               1};
constexpr int kWidth = kLanes<float>, kPoints = 36;
// Filters and channels whose 36 values are at hand at once.
constexpr int64_t kFilters = 2 * kWidth, kChannels = 64;
// Tiles of one line that are moved between the layouts together, and the pixels that they span.
constexpr int64_t kMostInStrip = 15, kStripPixels = 64;

RL_INLINE void evaluate_image(V (&d)[6]) {
  const V even_a = multiply_add(d[2], -kB2, d[4]), odd_a = multiply_add(d[1], -kB2, d[3]);
  const V even_b = multiply_add(d[2], -kA2, d[4]), odd_b = multiply_add(d[1], -kA2, d[3]);
  d[0] = multiply_add(d[0], kA2 * kB2, multiply_add(d[2], -(kA2 + kB2), d[4]));
  d[5] = multiply_add(d[1], kA2 * kB2, multiply_add(d[3], -(kA2 + kB2), d[5]));
  d[1] = multiply_add(odd_a, kA, even_a);
  d[2] = multiply_add(odd_a, -kA, even_a);
  d[3] = multiply_add(odd_b, kB, even_b);
  d[4] = multiply_add(odd_b, -kB, even_b);
}

RL_INLINE void evaluate_filter(V (&values)[6], V first, V middle, V last) {
  const V even_a = multiply_add(last, kA2, first), even_b = multiply_add(last, kB2, first);
  values[0] = first;
  values[1] = multiply_add(middle, kA, even_a);
  values[2] = multiply_add(middle, -kA, even_a);
  values[3] = multiply_add(middle, kB, even_b);
  values[4] = multiply_add(middle, -kB, even_b);
  values[5] = last;
}

RL_INLINE void interpolate(V (&y)[4], const V (&m)[6]) {
  const V sum_a = m[1] + m[2], gap_a = m[1] - m[2], sum_b = m[3] + m[4], gap_b = m[3] - m[4];
  y[0] = m[0] + sum_a + sum_b;
  y[1] = multiply_add(gap_a, kA, gap_b * kB);
  y[2] = multiply_add(sum_a, kA2, sum_b * kB2);
  y[3] = multiply_add(gap_a, kA2 * kA, multiply_add(gap_b, kB2 * kB, m[5]));
}

// Tiles are numbered along lines, then down, then through the batch, and taken a block at a time.
struct Tiling {
  int64_t across, down, count, block, blocks, panels, chunk, chunks;
  bool keeps_filters;  // whether all of a group's fit the cache

  explicit Tiling(const DenseConvolution& c)
      : across(pieces_of(c.patches.axes[2].positions, 4)),
        down(pieces_of(c.patches.axes[1].positions, 4)),
        count(c.samples * down * across),
        panels(pieces_of(c.filters, kFilters)),
        chunk(even_length(c.channels, kChannels, kWidth)),
        chunks(pieces_of(c.channels, chunk)),
        keeps_filters(panels <= 64 && panels * kFilters * chunks * chunk <= 64 * 64) {
    // Otherwise filters are evaluated again for each block, which larger blocks repay.
    const int64_t most = keeps_filters ? 24 : c.channels <= 128 ? 36 : 54;
    block = even_length(count, most);
    if (count > 4 * most) block = rounded_up(block, kTileRows);
    blocks = pieces_of(count, block);
  }
};

// Neighbouring tiles of one line.
struct Strip {
  int64_t sample, top, left, first, count;
};

class Worker {
 public:
  Worker(const DenseConvolution& convolution, const Tiling& tiling)
      : c_(convolution),
        y_(convolution.patches.axes[1]),
        x_(convolution.patches.axes[2]),
        tiling_(tiling),
        // An odd number of lines apart, so that the 36 do not compete for one set of the cache.
        tiles_step_(padded(tiling.block * tiling.chunk)),
        filters_step_(padded(tiling.chunk * kFilters)),
        sums_step_(padded(tiling.block * kFilters)),
        tiles_(sizeof(float) * tiling.chunks * kPoints * tiles_step_),
        filters_(sizeof(float) * kPoints * filters_step_ *
                 (tiling.keeps_filters ? tiling.panels * tiling.chunks : 1)),
        sums_(sizeof(float) * kPoints * sums_step_),
        lines_(sizeof(V) * 6 * kStripPixels) {
    fill_with_multiples(steps_, tiling.chunk, 1);
  }

  void run(int64_t task) {
    const int64_t panel = task % tiling_.panels, block = task / tiling_.panels;
    if (std::exchange(group_, block / tiling_.blocks) != block / tiling_.blocks) ready_panels_ = 0;
    first_ = block % tiling_.blocks * tiling_.block;
    count_ = smaller(tiling_.count - first_, tiling_.block);
    const bool has_tiles = std::exchange(block_, block) == block;
    const bool has_filters = tiling_.keeps_filters && ready_panels_ >> panel & 1;
    if (tiling_.keeps_filters) ready_panels_ |= uint64_t{1} << panel;
    for (int64_t chunk = 0; chunk < tiling_.chunks; ++chunk) {
      float* tiles = static_cast<float*>(tiles_.data()) + chunk * kPoints * tiles_step_;
      float* filters = static_cast<float*>(filters_.data());
      if (tiling_.keeps_filters)
        filters += (panel * tiling_.chunks + chunk) * kPoints * filters_step_;
      const int64_t channel = chunk * tiling_.chunk;
      const int64_t depth = smaller(c_.channels - channel, tiling_.chunk);
      if (!has_tiles) evaluate_tiles(tiles, channel, depth);
      if (!has_filters) evaluate_filters(filters, panel * kFilters, channel, depth);
      multiply(tiles, filters, panel * kFilters, channel, depth);
    }
    write_responses(panel * kFilters);
  }

  bool is_finite() const { return !(residue_ != 0).any(); }

 private:
  static int64_t padded(int64_t count) { return (pieces_of(count, 16) | 1) * 16; }

  template <class Visit>
  RL_INLINE void for_each_strip(const Visit& visit) const {
    for (int64_t done = 0, count; done < count_; done += count) {
      const int64_t line = (first_ + done) / tiling_.across,
                    column = (first_ + done) % tiling_.across;
      count = smaller(smaller(count_ - done, tiling_.across - column), kMostInStrip);
      visit(Strip{line / tiling_.down, line % tiling_.down * 4, column * 4, done, count});
    }
  }

  // A batch from one pixel and channel on, with a row for each pixel.
  RL_INLINE AnyMatrix pixels_of(void* data, int64_t per_group, int64_t pixels, int64_t sample,
                                int64_t pixel, int64_t channel) const {
    const int64_t all = c_.groups * per_group;
    const float* image = static_cast<float*>(data) + sample * all * pixels;
    channel += group_ * per_group;
    return c_.channels_last ? any_matrix(image + pixel * all + channel, all)
                            : any_matrix(image + channel * pixels + pixel, 1, pixels);
  }

  RL_NOINLINE void evaluate_tiles(float* tiles, int64_t channel, int64_t depth) {
    V* lines = static_cast<V*>(lines_.data());
    for (int64_t k = 0; k < depth; k += kWidth) {
      for_each_strip([&](const Strip strip) {
        const int64_t left = strip.left - x_.padding, length = 4 * strip.count + 2;
        const int64_t begin = smaller(larger(0, -left), length);
        for (int64_t i = 0; i < 6; ++i) {
          const int64_t y = strip.top - y_.padding + i;
          const int64_t end =
              y < 0 || y >= y_.image ? begin : larger(begin, smaller(length, x_.image - left));
          V* line = lines + i * kStripPixels;
          for (int64_t j = 0; j < begin; ++j) line[j] = 0;
          for (int64_t j = end; j < length; ++j) line[j] = 0;
          if (begin == end) continue;
          pack_rows(reinterpret_cast<float*>(line + begin), kWidth,
                    pixels_of(c_.images, c_.channels, y_.image * x_.image, strip.sample,
                              y * x_.image + left + begin, channel + k),
                    end - begin, smaller(depth - k, kWidth));
        }
        evaluate_strip(tiles + strip.first * tiling_.chunk + k, lines, strip.count);
      });
    }
  }

  // Down each column first, since neighbouring tiles share two of them.
  RL_NOINLINE void evaluate_strip(float* tiles, V* lines, int64_t count) const {
    const int64_t point_step = tiles_step_, tile_step = tiling_.chunk;
    V values[6];
    for (int64_t j = 0; j < 4 * count + 2; ++j) {
      RL_UNROLLED for (int i = 0; i < 6; ++i) values[i] = lines[i * kStripPixels + j];
      evaluate_image(values);
      RL_UNROLLED for (int i = 0; i < 6; ++i) lines[i * kStripPixels + j] = values[i];
    }
    for (int64_t i = 0; i < 6; ++i) {
      for (int64_t tile = 0; tile < count; ++tile) {
        RL_UNROLLED for (int j = 0; j < 6; ++j) values[j] = lines[i * kStripPixels + 4 * tile + j];
        evaluate_image(values);
        RL_UNROLLED for (int j = 0; j < 6; ++j) values[j].store(tiles + (6 * i + j) * point_step +
                                                                tile * tile_step);
      }
    }
  }

  const float* weight_at(int64_t filter, int64_t channel) const {
    return static_cast<const float*>(c_.weight) + (group_ * c_.filters + filter) * c_.channels * 9 +
           channel * (c_.weight_is_channels_last ? 1 : 9);
  }

  RL_NOINLINE void evaluate_filters(float* filters, int64_t filter, int64_t channel,
                                    int64_t depth) {
    constexpr int64_t kAtOnce = 16;
    const bool by_tap = c_.weight_is_channels_last;
    const int64_t tap_step = (by_tap ? kAtOnce : 1) * kFilters,
                  channel_step = (by_tap ? 1 : 9) * kFilters;
    const int64_t width = smaller(c_.filters - filter, kFilters), point_step = filters_step_;
    float* taps = static_cast<float*>(lines_.data());
    for (int64_t first = 0; first < depth; first += kAtOnce) {
      const int64_t count = smaller(depth - first, kAtOnce);
      const float* weight = weight_at(filter, channel + first);
      for (int64_t tap = 0; tap < (by_tap ? 9 : 1); ++tap) {
        pack_rows(taps + tap * tap_step, kFilters,
                  any_matrix(weight + tap * c_.channels, 1, c_.channels * 9),
                  by_tap ? count : 9 * count, width);
      }
      for (int64_t k = 0; k < count; ++k) {
        for (int64_t f = 0; f < width; f += kWidth) {
          const auto tap = [&](int i) {
            return V::load(taps + k * channel_step + i * tap_step + f);
          };
          V columns[3][6], values[6];
          RL_UNROLLED for (int j = 0; j < 3; ++j)
              evaluate_filter(columns[j], tap(j), tap(3 + j), tap(6 + j));
          float* to = filters + (first + k) * kFilters + f;
          RL_UNROLLED for (int i = 0; i < 6; ++i) {
            evaluate_filter(values, columns[0][i], columns[1][i], columns[2][i]);
            RL_UNROLLED for (int j = 0; j < 6; ++j, to += point_step) values[j].store(to);
          }
        }
      }
    }
  }

  // The weights that are evaluated next are fetched meanwhile, one filter with each point.
  void multiply(const float* tiles, const float* filters, int64_t filter, int64_t channel,
                int64_t depth) {
    PanelProduct<float> part = {count_,
                                smaller(c_.filters - filter, kFilters),
                                depth,
                                tiles,
                                tiling_.chunk,
                                steps_,
                                filters,
                                kFilters,
                                static_cast<float*>(sums_.data()),
                                kFilters};
    part.addend_step = kFilters;
    if ((channel += tiling_.chunk) >= c_.channels) channel = 0, filter += kFilters;
    const bool by_tap = c_.weight_is_channels_last, is_first = tiles == tiles_.data();
    for (int point = 0; point < kPoints; ++point) {
      part.addend = is_first ? nullptr : part.result;
      part.scale = static_cast<float>(1 / (kWeights[point / 6] * kWeights[point % 6]));
      part.ahead = {};
      if (!tiling_.keeps_filters && point < kFilters && filter + point < c_.filters) {
        const int64_t step = by_tap ? c_.channels * sizeof(float) : kLineBytes;
        part.ahead = {reinterpret_cast<uintptr_t>(weight_at(filter + point, channel)),
                      3,
                      step,
                      (by_tap ? 1 : 9) * kLineBytes,
                      3,
                      3 * step};
      }
      multiply_panel(part);
      part.left += tiles_step_;
      part.panel += filters_step_;
      part.result += sums_step_;
    }
  }

  RL_NOINLINE void write_responses(int64_t first_filter) {
    V* lines = static_cast<V*>(lines_.data());
    for (int64_t f = 0; f < smaller(c_.filters - first_filter, kFilters); f += kWidth) {
      const int64_t filter = first_filter + f, lanes = smaller(c_.filters - filter, kWidth);
      const float* biases = static_cast<const float*>(c_.bias);
      const V bias = biases ? V::load(biases + group_ * c_.filters + filter, lanes) : 0;
      for_each_strip([&](const Strip strip) {
        const float* sums = static_cast<const float*>(sums_.data()) + strip.first * kFilters + f;
        interpolate_strip(lines, sums, strip.count, bias, lanes);
        const int64_t length = smaller(4 * strip.count, x_.positions - strip.left);
        for (int64_t i = 0; i < smaller(4, y_.positions - strip.top); ++i) {
          const V* line = lines + i * kStripPixels;
          const AnyMatrix to =
              pixels_of(c_.responses, c_.filters, y_.positions * x_.positions, strip.sample,
                        (strip.top + i) * x_.positions + strip.left, filter);
          if (c_.channels_last) {
            for (int64_t j = 0; j < length; ++j)
              line[j].store(static_cast<float*>(to.data) + j * to.row_step, lanes);
          } else {
            unpack_transposed(to, {}, reinterpret_cast<const float*>(line), kWidth, length, lanes);
          }
        }
      });
    }
  }

  RL_NOINLINE void interpolate_strip(V* lines, const float* sums, int64_t count, V bias,
                                     int64_t lanes) {
    const int64_t point_step = sums_step_;
    V residue = 0;
    for (int64_t tile = 0; tile < count; ++tile) {
      V rows[6][4], values[6], responses[4];
      const float* from = sums + tile * kFilters;
      RL_UNROLLED for (int i = 0; i < 6; ++i) {
        RL_UNROLLED for (int j = 0; j < 6; ++j, from += point_step) values[j] = V::load(from);
        interpolate(rows[i], values);
      }
      RL_UNROLLED for (int j = 0; j < 4; ++j) {
        RL_UNROLLED for (int i = 0; i < 6; ++i) values[i] = rows[i][j];
        interpolate(responses, values);
        RL_UNROLLED for (int i = 0; i < 4; ++i) lines[i * kStripPixels + 4 * tile + j] =
            responses[i] + bias;
        residue =
            multiply_add((responses[0] + responses[1]) + (responses[2] + responses[3]), 0, residue);
      }
    }
    residue_ += first_lanes(residue, lanes, 0.0f);
  }

  const DenseConvolution& c_;
  const Patches::Axis y_, x_;
  const Tiling tiling_;
  const int64_t tiles_step_, filters_step_, sums_step_;
  const Workspace tiles_, filters_, sums_, lines_;
  int64_t group_ = -1, block_ = -1, first_ = 0, count_ = 0;
  uint64_t ready_panels_ = 0;
  V residue_ = 0;  // the sum of zero times each response
  int64_t steps_[kChannels];
};

}  // namespace

bool convolve_by_winograd(const DenseConvolution& convolution) {
  const Tiling tiling(convolution);
  bool is_finite = true;
  share_tasks(convolution.groups * tiling.blocks * tiling.panels, convolution.work() / 2,
              [&](Tasks& tasks) {
                Worker worker(convolution, tiling);
                for (int64_t task; tasks.take(task);) worker.run(task);
                if (!worker.is_finite()) __atomic_store_n(&is_finite, false, __ATOMIC_RELAXED);
              });
  return is_finite;
}

}  // namespace rushlight::kernels::RL_ISA

// A vector holds neighbouring points, whose taps are worked out once for all channels.
#include "kernels/grid_sample.h"

#include "kernels/counts.h"
#include "kernels/lanes.h"
#include "simd/rounding.h"

namespace rushlight::kernels::RL_ISA {
namespace {

using simd::Vec;

// A pixel for each point, along one axis or in the plane. One that is outside has offset 0.
template <class T>
struct Tap {
  static constexpr int kLanes = Vec<T>::size();

  typename Vec<T>::Bits offset;
  typename Vec<T>::Condition is_inside;
  Vec<T> weight;

  RL_INLINE Vec<T> read(const T* plane) const {
    // The gather instructions are slower on many processors.
    const auto* places = reinterpret_cast<const simd::BitsOf<T>*>(&offset);
    const auto values = [&]<size_t... kLane>(std::index_sequence<kLane...>)
                            __attribute__((always_inline)) {
                              return typename Vec<T>::Raw{plane[places[kLane]]...};
                            }(std::make_index_sequence<kLanes>());
    return where(is_inside, Vec<T>(values), Vec<T>(0));
  }
};

// Brings a position into the image, and scales `slope` by the derivative of that. A position on
// the border gets no gradient, like those beyond it.
template <class T>
RL_INLINE Vec<T> fold(const GridSampling& job, T size, Vec<T> position, Vec<T>& slope) {
  using V = Vec<T>;
  if (job.outside == Outside::Zeros) return position;
  if (job.outside == Outside::Reflection) {
    const T low = job.aligns_corners ? 0 : -0.5, span = size - job.aligns_corners;
    const V phase = truncated_remainder(abs(position - low), V(span > 0 ? 2 * span : 1));
    slope = where((position < low) ^ (phase >= span), -slope, slope);
    position = where(phase < span, phase, 2 * span - phase) + low;
  }
  slope = where((position > 0) & (position < size - 1), slope, V(0));
  return where(position > 0, where(position < size - 1, position, V(size - 1)), V(0));
}

template <class T, int kRank, int kTaps>
class Stencil {
 public:
  using V = Vec<T>;
  static constexpr int kCorners = kTaps * kTaps * (kRank == 3 ? kTaps : 1);

  Tap<T> corners[kCorners];

  // For `count` points. Spare lanes stand at the centre.
  RL_NOINLINE Stencil(const GridSampling& job, const T* points, int64_t count) {
    T padded[kRank * V::size()];
    if (count < V::size()) {
      for (int i = 0; i < kRank * V::size(); ++i) padded[i] = i < kRank * count ? points[i] : 0;
      points = padded;
    }
    int64_t step = 1;
#pragma GCC unroll 3
    for (int axis = 0; axis < kRank; step *= job.sizes[axis++])
      lay_out(job, axis, step, every_nth(points + axis, kRank));
#pragma GCC unroll 16
    for (int corner = 0; corner < kCorners; ++corner) {
      Tap<T> joint = axes_[0][tap_of(corner, 0)];
#pragma GCC unroll 2
      for (int axis = 1; axis < kRank; ++axis) {
        const Tap<T>& tap = axes_[axis][tap_of(corner, axis)];
        joint = {joint.offset + tap.offset, joint.is_inside & tap.is_inside,
                 joint.weight * tap.weight};
      }
      corners[corner] = joint;
    }
  }

  // The derivative of a corner's weight by one coordinate.
  RL_INLINE V slope(int corner, int by) const {
    V product = slopes_[by][tap_of(corner, by)];
#pragma GCC unroll 3
    for (int axis = 0; axis < kRank; ++axis) {
      if (axis != by) product *= axes_[axis][tap_of(corner, axis)].weight;
    }
    return product;
  }

 private:
  RL_INLINE static int tap_of(int corner, int axis) {
    return corner >> axis * (kTaps / 2) & (kTaps - 1);
  }

  RL_INLINE void lay_out(const GridSampling& job, int axis, int64_t step, V coordinate) {
    using Bits = typename V::Bits;
    const T size = static_cast<T>(job.sizes[axis]);
    V scale = (size - job.aligns_corners) / 2;
    V position =
        job.aligns_corners ? (coordinate + 1) / 2 * (size - 1) : ((coordinate + 1) * size - 1) / 2;
    if (kTaps < 4) position = fold(job, size, position, scale);
    const V left = kTaps == 1 ? round(position) : floor(position), fraction = position - left;
#pragma GCC unroll 4
    for (int k = 0; k < kTaps; ++k) {
      Tap<T>& tap = axes_[axis][k];
      V pixel = left + (k - kTaps / 4), unused = 0;
      if (kTaps == 4) pixel = fold(job, size, pixel, unused);
      // A size that T cannot hold may have been rounded up, so the integers are compared too.
      const auto is_near = (pixel >= 0) & (pixel <= size);
      const Bits index = simd::convert_lanes<simd::BitsOf<T>>(where(is_near, pixel, V(0)));
      tap.is_inside = is_near & (index < job.sizes[axis]);
      tap.offset = where(tap.is_inside, axis == 0 ? index : index * step, Bits(0));
      const bool is_after = 2 * k >= kTaps;
      V slope = is_after ? 1 : -1;
      tap.weight = kTaps == 1 ? V(1) : is_after ? fraction : 1 - fraction;
      if constexpr (kTaps == 4) {
        // Keys's kernel with a slope of -0.75.
        const V x = is_after ? (k - 1) - fraction : (1 - k) + fraction;
        const bool is_far = k == 0 || k == 3;
        tap.weight = is_far ? ((x - 5) * x + 8) * x * -0.75 + 3 : (1.25 * x - 2.25) * x * x + 1;
        slope *= is_far ? ((3 * x - 10) * x + 8) * 0.75 : (4.5 - 3.75 * x) * x;
      }
      slopes_[axis][k] = slope * scale;
    }
  }

  Tap<T> axes_[kRank][kTaps];
  V slopes_[kRank][kTaps];
};

// One image's part of each operand.
template <class T, int kRank, int kTaps>
struct Sampler {
  using V = Vec<T>;
  using Points = Stencil<T, kRank, kTaps>;

  const GridSampling job;
  const int64_t image;

  template <class Byte>
  RL_INLINE auto* channel_of(Byte* batch, int64_t channel, int64_t length) const {
    return (T*)batch + (image * job.channels + channel) * length;
  }
  RL_INLINE Points points_from(int64_t first, int64_t count) const {
    return {job, reinterpret_cast<const T*>(job.grid) + (image * job.points + first) * kRank,
            count};
  }

  void sample(int64_t first, int64_t last, char* output) const {
    for (int64_t at = first; at < last; at += V::size()) {
      const Points points = points_from(at, last - at);
      const T* plane = channel_of(job.input, 0, job.plane);
      T* out = channel_of(output, 0, job.points) + at;
      for (int64_t left = job.channels; left > 0; --left, plane += job.plane, out += job.points) {
        V total = points.corners[0].read(plane) * points.corners[0].weight;
#pragma GCC unroll 4
        for (int k = 1; k < Points::kCorners; ++k)
          total = multiply_add(points.corners[k].read(plane), points.corners[k].weight, total);
        total.store(out, last - at);
      }
    }
  }

  void grid_gradient(int64_t first, int64_t last, char* grid_grad) const {
    for (int64_t at = first; at < last; at += V::size()) {
      const Points points = points_from(at, last - at);
      V totals[kRank] = {};
      for (int k = 0; kTaps > 1 && k < Points::kCorners; ++k) {
        V pull = 0;
        const T* plane = channel_of(job.input, 0, job.plane);
        const T* grad = channel_of(job.grad, 0, job.points) + at;
        for (int64_t left = job.channels; left > 0; --left, plane += job.plane, grad += job.points)
          pull = multiply_add(points.corners[k].read(plane), V::load(grad, last - at), pull);
#pragma GCC unroll 3
        for (int axis = 0; axis < kRank; ++axis)
          totals[axis] = multiply_add(pull, points.slope(k, axis), totals[axis]);
      }
      T* out = reinterpret_cast<T*>(grid_grad) + (image * job.points + at) * kRank;
      for (int64_t i = 0; i < smaller(V::size(), last - at); ++i) {
        for (int axis = 0; axis < kRank; ++axis) out[i * kRank + axis] = totals[axis][i];
      }
    }
  }

  void input_gradient(int64_t first, int64_t last, char* input_grad) const {
    for (int64_t at = 0; at < job.points; at += V::size()) {
      const Points points = points_from(at, job.points - at);
      for (int64_t channel = first; channel < last; ++channel) {
        const V grad = V::load(channel_of(job.grad, channel, job.points) + at, job.points - at);
        T* plane = channel_of(input_grad, channel, job.plane);
        for (const Tap<T>& corner : points.corners) {
          T shares[V::size()];
          where(corner.is_inside, grad * corner.weight, V(0)).store(shares);
#pragma GCC unroll 8
          for (int i = 0; i < Tap<T>::kLanes; ++i) plane[corner.offset[i]] += shares[i];
        }
      }
    }
  }
};

template <class Body>
RL_INLINE void with_sampler(const GridSampling& job, int64_t image, const Body& body) {
  in_precision(job.dtype, [&]<class T>() {
    if (job.taps == 4) body(Sampler<T, 2, 4>{job, image});
    else if (job.rank == 2 && job.taps == 2) body(Sampler<T, 2, 2>{job, image});
    else if (job.rank == 2) body(Sampler<T, 2, 1>{job, image});
    else if (job.taps == 2) body(Sampler<T, 3, 2>{job, image});
    else body(Sampler<T, 3, 1>{job, image});
  });
}

}  // namespace

void sample_points(const GridSampling& job, int64_t image, int64_t first, int64_t last,
                   char* output) {
  with_sampler(job, image, [=](const auto& sampler) { sampler.sample(first, last, output); });
}

void sample_points_grid_gradient(const GridSampling& job, int64_t image, int64_t first,
                                 int64_t last, char* grid_grad) {
  with_sampler(job, image,
               [=](const auto& sampler) { sampler.grid_gradient(first, last, grid_grad); });
}

void sample_points_input_gradient(const GridSampling& job, int64_t image, int64_t first,
                                  int64_t last, char* input_grad) {
  with_sampler(job, image,
               [=](const auto& sampler) { sampler.input_gradient(first, last, input_grad); });
}

}  // namespace rushlight::kernels::RL_ISA

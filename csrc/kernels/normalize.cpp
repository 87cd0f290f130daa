#include "kernels/normalize.h"

#include "kernels/sweep.h"
#include "simd/rescaled.h"

namespace rushlight::kernels::RL_ISA {
namespace {

using simd::Vec;

template <class T>
RL_INLINE T* as(const char* bytes) {
  return reinterpret_cast<T*>(const_cast<char*>(bytes));
}

// Measured from the first element, so that equal elements have exactly their own value as mean.
template <class T, class Sweep>
RL_INLINE Vec<T> mean_of(const Sweep& line, const T* in, Vec<T> first) {
  const Vec<T> origin = where(abs(first) < highest<T>(), first, Vec<T>(0));
  return origin +
         sum_over(line, RL_SWEEP_STEP(read(in, at) - origin)) / static_cast<T>(line.length);
}

template <class T, class Sweep>
RL_INLINE Vec<T> squared_deviations(const Sweep& line, const T* in, Vec<T> center) {
  return sum_over(line, RL_SWEEP_STEP((read(in, at) - center) * (read(in, at) - center)));
}

template <class T>
void rows_as(const RowNorm& norm, int64_t first, int64_t last, T* output, const T* bias,
             double epsilon) {
  using V = Vec<T>;
  const T* weight = as<T>(norm.weight);
  const RowSweep<T> line{0, norm.length, {}};
  for (int64_t row = first; row < last; ++row) {
    const T* in = as<T>(norm.input) + row * norm.length;
    T* out = output + row * norm.length;
    V mean = norm.centers ? mean_of(line, in, V(*in)) : V(0);
    const T variance = squared_deviations(line, in, mean)[0] / static_cast<T>(norm.length);
    T inverse = 1 / sqrt(Vec<T, 1>(variance + static_cast<T>(epsilon)))[0];
    if (RL_UNLIKELY(!simd::is_sound_sum(variance + static_cast<T>(epsilon)))) {
      const simd::Runs runs{norm.dtype, reinterpret_cast<const char*>(in), norm.length};
      if (simd::Moments moments; simd::find_rescaled_moments(runs, norm.centers, moments)) {
        mean = moments.mean;
        inverse = static_cast<T>(moments.inverse_deviation(epsilon));
      }
    }
    as<T>(norm.statistics)[2 * row] = mean[0];
    as<T>(norm.statistics)[2 * row + 1] = inverse;
    line.each([&](Place at) __attribute__((always_inline)) {
      V y = (read(in, at) - mean) * inverse;
      if (weight) y *= read(weight, at);
      write(out, at, bias ? y + read(bias, at) : y);
    });
  }
}

template <class T>
void rows_backward_as(const RowNorm& norm, int64_t first, int64_t last, const T* grads,
                      T* input_grad, T* weight_grad, T* bias_grad) {
  using V = Vec<T>;
  const T *weight = as<T>(norm.weight), length = static_cast<T>(norm.length);
  const RowSweep<T> line{0, norm.length, {}};
  if (weight_grad) std::memset(weight_grad, 0, norm.length * sizeof(T));
  if (bias_grad) std::memset(bias_grad, 0, norm.length * sizeof(T));
  for (int64_t row = first; row < last; ++row) {
    const T *in = as<T>(norm.input) + row * norm.length, *grad = grads + row * norm.length;
    const V mean = as<T>(norm.statistics)[2 * row], inverse = as<T>(norm.statistics)[2 * row + 1];
    const auto standard = RL_SWEEP_STEP((read(in, at) - mean) * inverse);
    const auto scaled = RL_SWEEP_STEP(weight ? read(grad, at) * read(weight, at) : read(grad, at));
    const V offset = norm.centers ? sum_over(line, scaled) / length : V(0);
    const V slope = sum_over(line, RL_SWEEP_STEP(scaled(at) * standard(at))) / length;
    line.each([&](Place at) __attribute__((always_inline)) {
      const V x = standard(at), g = read(grad, at);
      if (input_grad) {
        write(input_grad + row * norm.length, at, (scaled(at) - offset - x * slope) * inverse);
      }
      if (weight_grad) write(weight_grad, at, multiply_add(g, x, read(weight_grad, at)));
      if (bias_grad) write(bias_grad, at, g + read(bias_grad, at));
    });
  }
}

template <class T>
void moments_as(const LineNorm& norm, int64_t first, int64_t last) {
  const T* in = as<T>(norm.input);
  sweep_lines<T>(norm.extents, first, last, [&](const auto line) __attribute__((always_inline)) {
    const Vec<T> mean = mean_of(line, in, line.first_elements(in));
    write(as<T>(norm.centers), line.lines, mean);
    write(as<T>(norm.scales), line.lines, squared_deviations(line, in, mean));
  });
}

template <class T>
void gradient_sums_as(const LineNorm& norm, int64_t first, int64_t last) {
  const T *in = as<T>(norm.input), *grad = as<T>(norm.grad);
  sweep_lines<T>(norm.extents, first, last, [&](const auto line) __attribute__((always_inline)) {
    const Vec<T> center = line.own(as<T>(norm.centers)), inverse = line.own(as<T>(norm.inverses));
    write(as<T>(norm.shifts), line.lines, sum_over(line, RL_SWEEP_STEP(read(grad, at))));
    write(as<T>(norm.scales), line.lines,
          sum_over(line, RL_SWEEP_STEP(read(grad, at) * ((read(in, at) - center) * inverse))));
  });
}

template <class T>
void affine_as(const LineNorm& norm, int64_t first, int64_t last, T* out) {
  using V = Vec<T>;
  const T *in = as<T>(norm.input), *grad = as<T>(norm.grad);
  sweep_lines<T>(norm.extents, first, last, [&](const auto line) __attribute__((always_inline)) {
    const V center = line.own(as<T>(norm.centers)), scale = line.own(as<T>(norm.scales));
    const V shift = line.own(as<T>(norm.shifts));
    if (!grad) {
      return line.each(
          RL_SWEEP_STEP(write(out, at, multiply_add(read(in, at) - center, scale, shift))));
    }
    const V grad_scale = line.own(as<T>(norm.grad_scales)),
            inverse = line.own(as<T>(norm.inverses));
    line.each([&](Place at) __attribute__((always_inline)) {
      const V y = multiply_add((read(in, at) - center) * inverse, scale, shift);
      write(out, at, multiply_add(read(grad, at), grad_scale, y));
    });
  });
}

[[maybe_unused]] RL_INLINE bool wastes_wide_vectors(const Extents& extents) {
  return extents.inner == 1 ? extents.length < 128 : extents.inner < 16;
}

}  // namespace

void normalize_rows(const RowNorm& norm, int64_t first, int64_t last, char* output,
                    const char* bias, double epsilon) {
  in_precision(norm.dtype,
               [&]<class T>() { rows_as(norm, first, last, as<T>(output), as<T>(bias), epsilon); });
}

void normalize_rows_backward(const RowNorm& norm, int64_t first, int64_t last, const char* grad,
                             char* input_grad, char* weight_grad, char* bias_grad) {
  in_precision(norm.dtype, [&]<class T>() {
    rows_backward_as(norm, first, last, as<T>(grad), as<T>(input_grad), as<T>(weight_grad),
                     as<T>(bias_grad));
  });
}

void line_moments(const LineNorm& norm, int64_t first, int64_t last) {
  if constexpr (simd::kHasWideVectors) {
    if (wastes_wide_vectors(norm.extents)) return avx2::line_moments(norm, first, last);
  }
  in_precision(norm.dtype, [&]<class T>() { moments_as<T>(norm, first, last); });
}

void line_gradient_sums(const LineNorm& norm, int64_t first, int64_t last) {
  if constexpr (simd::kHasWideVectors) {
    if (wastes_wide_vectors(norm.extents)) return avx2::line_gradient_sums(norm, first, last);
  }
  in_precision(norm.dtype, [&]<class T>() { gradient_sums_as<T>(norm, first, last); });
}

void line_affine(const LineNorm& norm, int64_t first, int64_t last, char* output) {
  if constexpr (simd::kHasWideVectors) {
    if (wastes_wide_vectors(norm.extents)) return avx2::line_affine(norm, first, last, output);
  }
  in_precision(norm.dtype, [&]<class T>() { affine_as(norm, first, last, as<T>(output)); });
}

}  // namespace rushlight::kernels::RL_ISA

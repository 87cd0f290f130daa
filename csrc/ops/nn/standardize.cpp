#include "ops/nn/standardize.h"

#include "core/dispatch.h"
#include "kernels/counts.h"
#include "kernels/normalize.h"
#include "ops/reductions/reduction.h"
#include "simd/rescaled.h"

namespace rushlight {
namespace {

char* bytes_or_null(const Tensor& tensor) { return tensor.defined() ? tensor.bytes() : nullptr; }

kernels::RowNorm row_norm(const Standardization& plan, const Tensor& input, const Tensor& weight,
                          const Tensor& statistics) {
  return {input.dtype(), plan.channels,         plan.centers,
          input.bytes(), bytes_or_null(weight), statistics.bytes()};
}

// Bands of rows sum their own gradients of weight and bias, so threads cannot change the totals.
void rows_backward(const Standardization& plan, const kernels::RowNorm& norm, const char* grad,
                   const StandardizationGradients& results) {
  const int64_t rows = plan.channels > 64 ? 64 : 256, bands = pieces_of(plan.batch, rows);
  const auto by_band = [&](const Tensor& total) {
    return bands > 1 && total.defined() ? allocate({bands, plan.channels}, norm.dtype) : total;
  };
  const Tensor weights = by_band(results.weight), biases = by_band(results.bias);
  char *input_grad = bytes_or_null(results.input), *weight_grad = bytes_or_null(weights),
       *bias_grad = bytes_or_null(biases);
  parallel_for(0, bands, grain_for(rows * plan.channels), [&](int64_t first, int64_t last) {
    for (int64_t band = first; band < last; ++band) {
      const int64_t at = band * plan.channels * element_size(norm.dtype);
      kernels::normalize_rows_backward(
          norm, band * rows, band + 1 < bands ? (band + 1) * rows : plan.batch, grad, input_grad,
          weight_grad ? weight_grad + at : nullptr, bias_grad ? bias_grad + at : nullptr);
    }
  });
  if (bands == 1) return;
  for (const auto& [total, partial] :
       {std::tie(results.weight, weights), std::tie(results.bias, biases)}) {
    if (!total.defined()) continue;
    const Tensor sums = Lines(partial, DimSet(1), norm.dtype).reduce(Reducer::Sum, false);
    std::memcpy(total.bytes(), sums.bytes(), sums.nbytes());
  }
}

// The input as lines that lie within one channel, which are joined into sets by scalar code.
template <class T>
class ChannelLines {
 public:
  ChannelLines(const Standardization& plan, const Tensor& input, const Tensor& weight,
               const Tensor& statistics)
      : plan_(plan),
        weight_(reinterpret_cast<T*>(bytes_or_null(weight))),
        statistics_(statistics.data_ptr<T>()),
        // Planes of one element would waste the vectors, so lines then run down the batch.
        extents_(plan.is_interleaved ? Extents{plan.batch, plan.plane, plan.groups * plan.channels}
                 : plan.spans_batch && plan.plane == 1
                     ? Extents{1, plan.batch, plan.groups}
                     : Extents{plan.batch * plan.groups * plan.channels, plan.plane, 1}),
        coefficients_(allocate({5, extents_.lines()}, input.dtype())),
        centers_(coefficients_.data_ptr<T>()),
        scales_(centers_ + extents_.lines()),
        shifts_(scales_ + extents_.lines()),
        grad_scales_(shifts_ + extents_.lines()),
        inverses_(grad_scales_ + extents_.lines()),
        norm_{input.dtype(), extents_,     input.bytes(),     nullptr,       raw(centers_),
              raw(scales_),  raw(shifts_), raw(grad_scales_), raw(inverses_)} {}

  void forward(char* output, const T* bias, T* variances) const {
    if (!plan_.spans_batch && !plan_.is_interleaved) {
      // A set is still in the cache when it is scaled.
      return parallel_for(0, plan_.sets(), grain_for(plan_.set_size()),
                          [&](int64_t first, int64_t last) {
                            for (int64_t set = first, lines = plan_.channels; set < last; ++set) {
                              kernels::line_moments(norm_, set * lines, (set + 1) * lines);
                              join_moments(set, variances);
                              set_coefficients(set, bias);
                              kernels::line_affine(norm_, set * lines, (set + 1) * lines, output);
                            }
                          });
    }
    if (!plan_.is_fixed) {
      for_each_slab(extents_, [&](int64_t at, int64_t count) {
        kernels::line_moments(norm_, at, at + count);
      });
    }
    for (int64_t set = 0; set < plan_.sets(); ++set) {
      if (!plan_.is_fixed) join_moments(set, variances);
      set_coefficients(set, bias);
    }
    apply(output);
  }

  void backward(const char* grad, char* input_grad, T* weight_grad, T* bias_grad) {
    norm_.grad = grad;
    for (int64_t set = 0; set < plan_.sets(); ++set) {
      each_line(set, [&](int64_t line, int64_t) {
        centers_[line] = statistics_[2 * set];
        inverses_[line] = statistics_[2 * set + 1];
      });
    }
    for_each_slab(extents_, [&](int64_t at, int64_t count) {
      kernels::line_gradient_sums(norm_, at, at + count);
    });
    const int64_t channels = plan_.groups * plan_.channels;
    const double size = static_cast<double>(plan_.set_size());
    SmallVector<double, 128> totals(2 * channels, 0);
    for (int64_t set = 0; set < plan_.sets(); ++set) {
      const double inverse = statistics_[2 * set + 1];
      double offset = 0, slope = 0;
      each_line(set, [&](int64_t line, int64_t channel) {
        totals[2 * channel] += scales_[line];
        totals[2 * channel + 1] += shifts_[line];
        offset += shifts_[line] * weight_of(channel);
        slope += scales_[line] * weight_of(channel);
      });
      offset = plan_.is_fixed ? 0 : -offset * inverse / size;
      slope = plan_.is_fixed ? 0 : -slope * inverse / size;
      each_line(set, [&](int64_t line, int64_t channel) {
        shifts_[line] = static_cast<T>(offset);
        scales_[line] = static_cast<T>(slope);
        grad_scales_[line] = static_cast<T>(inverse) * weight_of(channel);
      });
    }
    for (int64_t channel = 0; channel < channels; ++channel) {
      if (weight_grad) weight_grad[channel] = static_cast<T>(totals[2 * channel]);
      if (bias_grad) bias_grad[channel] = static_cast<T>(totals[2 * channel + 1]);
    }
    // Fixed statistics leave a multiple of the gradient, which an infinite input must not spoil.
    if (plan_.is_fixed) {
      norm_.input = grad;
      std::memset(inverses_, 0, extents_.lines() * sizeof(T));
    }
    if (input_grad) apply(input_grad);
  }

 private:
  static char* raw(T* values) { return reinterpret_cast<char*>(values); }
  T weight_of(int64_t channel) const { return weight_ ? weight_[channel] : T(1); }

  void join_moments(int64_t set, T* variances) const {
    const double length = static_cast<double>(extents_.length),
                 size = static_cast<double>(plan_.set_size());
    const double origin = centers_[set * plan_.channels];
    double offset = 0, squares = 0;
    each_line(set, [&](int64_t line, int64_t) { offset += centers_[line] - origin; });
    const double mean = origin + offset * length / size;
    each_line(set, [&](int64_t line, int64_t) {
      squares += scales_[line] + length * (centers_[line] - mean) * (centers_[line] - mean);
    });
    statistics_[2 * set] = static_cast<T>(mean);
    statistics_[2 * set + 1] = static_cast<T>(1 / __builtin_sqrt(squares / size + plan_.epsilon));
    if (variances) variances[set] = static_cast<T>(squares / size);
    if (RL_UNLIKELY(!simd::is_sound_sum(static_cast<T>(squares / size + plan_.epsilon))))
      find_statistics_carefully(set, variances);
  }

  void set_coefficients(int64_t set, const T* bias) const {
    each_line(set, [&](int64_t line, int64_t channel) {
      centers_[line] = statistics_[2 * set];
      scales_[line] = statistics_[2 * set + 1] * weight_of(channel);
      shifts_[line] = bias ? bias[channel] : 0;
    });
  }

  simd::Runs elements_of(int64_t set) const {
    const int64_t samples = plan_.spans_batch ? plan_.batch : 1, channels = plan_.channels;
    if (plan_.is_interleaved) {
      const int64_t start = set / plan_.groups * extents_.slab() + set % plan_.groups * channels;
      return {norm_.dtype, norm_.input + start * sizeof(T), channels,
              1,           samples * plan_.plane,           extents_.inner};
    }
    const int64_t length = channels * plan_.plane;
    return {norm_.dtype,          norm_.input + set * length * sizeof(T), length, 1, samples,
            plan_.groups * length};
  }

  RL_COLD void find_statistics_carefully(int64_t set, T* variances) const {
    simd::Moments moments;
    if (!simd::find_rescaled_moments(elements_of(set), true, moments)) return;
    statistics_[2 * set] = static_cast<T>(moments.mean);
    statistics_[2 * set + 1] = static_cast<T>(moments.inverse_deviation(plan_.epsilon));
    if (variances) variances[set] = static_cast<T>(moments.deviation * moments.deviation);
  }

  // Calls `visit(line, channel)`.
  template <class Visit>
  RL_INLINE void each_line(int64_t set, const Visit& visit) const {
    if (plan_.spans_batch) {
      for (int64_t line = set; line < extents_.lines(); line += plan_.groups) visit(line, set);
      return;
    }
    const int64_t first_channel = set % plan_.groups * plan_.channels;
    for (int64_t i = 0; i < plan_.channels; ++i) visit(set * plan_.channels + i, first_channel + i);
  }

  void apply(char* output) const {
    if (extents_.inner == 1) {
      return for_each_slab(extents_, [&](int64_t at, int64_t count) {
        kernels::line_affine(norm_, at, at + count, output);
      });
    }
    // Going down a whole batch would miss the cache on every row (benchmarks/sweep.py).
    const int64_t rows = extents_.slab() < kGrainSize ? extents_.length : 8;
    const int64_t bands = pieces_of(extents_.length, rows), band_size = rows * extents_.inner;
    parallel_for(0, extents_.outer * bands, grain_for(band_size), [&](int64_t first, int64_t last) {
      for (int64_t at = first; at < last; ++at) {
        const int64_t slab = at / bands, band = at % bands;
        const int64_t offset = (slab * extents_.slab() + band * band_size) * sizeof(T);
        kernels::LineNorm part = norm_;
        part.extents.length = smaller(rows, extents_.length - band * rows);
        for (char** line :
             {&part.centers, &part.scales, &part.shifts, &part.grad_scales, &part.inverses})
          *line += slab * extents_.inner * sizeof(T);
        part.input += offset;
        if (part.grad) part.grad += offset;
        kernels::line_affine(part, 0, 1, output + offset);
      }
    });
  }

  const Standardization& plan_;
  const T* weight_;
  T* statistics_;
  Extents extents_;
  Tensor coefficients_;
  T *centers_, *scales_, *shifts_, *grad_scales_, *inverses_;
  kernels::LineNorm norm_;
};

}  // namespace

Tensor standardize(const Standardization& plan, const Tensor& input, const Tensor& weight,
                   const Tensor& bias, const Tensor& statistics, const Tensor& variances) {
  Tensor result = plan.is_interleaved ? allocate_like(input, input.dtype(), input.device())
                                      : allocate_beside(input, input.dtype());
  if (RL_UNLIKELY(result.is_meta())) return result;
  char *output = result.bytes(), *shifts = bytes_or_null(bias);
  if (plan.is_by_rows()) {
    const kernels::RowNorm norm = row_norm(plan, input, weight, statistics);
    for_each_slab({plan.batch, plan.channels, 1}, [&](int64_t first, int64_t count) {
      kernels::normalize_rows(norm, first, first + count, output, shifts, plan.epsilon);
    });
    return result;
  }
  dispatch<kFloatTypes>(input.dtype(), "standardize", [&]<class T>() {
    ChannelLines<T>(plan, input, weight, statistics)
        .forward(output, reinterpret_cast<const T*>(shifts),
                 reinterpret_cast<T*>(bytes_or_null(variances)));
  });
  return result;
}

void standardize_backward(const Standardization& plan, const Tensor& grad, const Tensor& input,
                          const Tensor& weight, const Tensor& statistics,
                          const StandardizationGradients& results) {
  if (plan.is_by_rows()) {
    return rows_backward(plan, row_norm(plan, input, weight, statistics), grad.bytes(), results);
  }
  dispatch<kFloatTypes>(input.dtype(), "standardize", [&]<class T>() {
    ChannelLines<T>(plan, input, weight, statistics)
        .backward(grad.bytes(), bytes_or_null(results.input),
                  reinterpret_cast<T*>(bytes_or_null(results.weight)),
                  reinterpret_cast<T*>(bytes_or_null(results.bias)));
  });
}

}  // namespace rushlight

#include "kernels/softmax.h"

#include "kernels/counts.h"
#include "kernels/sweep.h"
#include "simd/math.h"
#include "simd/transpose.h"

namespace rushlight::kernels::RL_ISA {
namespace {

// The peak may miss a NaN, which then reaches the results through the sum.
constexpr auto kHigher = [](auto a, auto b) { return at_least(a, b); };

// An infinite peak is not taken away, so that it is the logarithm of its sum.
template <class T>
RL_INLINE simd::Vec<T> finite_or_zero(simd::Vec<T> peak) {
  return where(abs(peak) == highest<T>(), simd::Vec<T>(0), peak);
}

// The peak adds exactly 1 to a sum of exponentials. Beside it the others may lose their digits,
// which are all that the logarithm has, so they are then summed again without it.
template <class T, class SumOthers>
RL_INLINE simd::Vec<T> log_of_total(simd::Vec<T> total, const SumOthers& sum_others) {
  const auto is_certain = (total < T(1 + kNearCertainty)) & (total >= 1);
  if (!is_certain.any()) return log(total);
  return where(is_certain, simd::log1p(sum_others()), log(total));
}

template <class V>
RL_INLINE V unless_peak(V power) {
  return where(power == 1, V(0), power);
}

// In the order of a sum across lanes.
template <class V, int N, class Term>
RL_INLINE V sum_in_pairs(const V (&values)[N], const Term& term) {
  V sums[N];
#pragma GCC unroll 8
  for (int i = 0; i < N; ++i) sums[i] = term(values[i]);
#pragma GCC unroll 4
  for (int half = N / 2; half > 0; half /= 2) {
#pragma GCC unroll 4
    for (int i = 0; i < half; ++i) sums[i] += sums[i + half];
  }
  return sums[0];
}

// Reads a vector's worth of rows so that `columns[i]` holds element `i` of each.
template <class T, int N>
RL_INLINE void read_columns(simd::Vec<T, N> (&columns)[N], const T* rows, int64_t length) {
  if (length == N) {
#pragma GCC unroll 8
    for (int i = 0; i < N; ++i) columns[i] = simd::Vec<T, N>::load(rows + i * N);
    return transpose_square(columns);
  }
  for (int64_t i = 0; i < length; ++i) columns[i] = every_nth(rows + i, length);
}

template <class T, int N>
RL_INLINE void write_columns(T* rows, simd::Vec<T, N> (&columns)[N], int64_t length) {
  if (length == N) {
    transpose_square(columns);
#pragma GCC unroll 8
    for (int i = 0; i < N; ++i) columns[i].store(rows + i * N);
    return;
  }
  for (int64_t i = 0; i < length; ++i) {
#pragma GCC unroll 8
    for (int lane = 0; lane < N; ++lane) rows[lane * length + i] = columns[i][lane];
  }
}

// Rows that fit in a vector, a lane each. Terms are added in the order of a sum across lanes, so
// a row gives the same bits as it would alone. Returns how many rows were done.
template <class T>
RL_NOINLINE int64_t short_rows(Softmax form, T* out, const T* in, int64_t rows, int64_t length) {
  using V = simd::Vec<T>;
  constexpr int kWidth = V::size();
  int64_t row = 0;
  for (; row + kWidth <= rows; row += kWidth) {
    V x[kWidth], powers[kWidth], peak = lowest<T>();
    read_columns(x, in + row * length, length);
    for (int64_t i = 0; i < length; ++i) peak = kHigher(peak, x[i]);
    if (form == Softmax::LogSumExp) peak = finite_or_zero(peak);
#pragma GCC unroll 8
    for (int i = 0; i < kWidth; ++i) powers[i] = 0;
    for (int64_t i = 0; i < length; ++i) {
      powers[i] = exp(x[i] -= peak);
      if (form == Softmax::Plain) x[i] = powers[i];
    }
    const V total = sum_in_pairs(powers, [](V power) { return power; });
    const auto sum_others = [&] { return sum_in_pairs(powers, unless_peak<V>); };
    const V factor = form == Softmax::Plain ? V(1) / total : log_of_total(total, sum_others);
    if (form == Softmax::LogSumExp) {
      (peak + factor).store(out + row);
      continue;
    }
    for (int64_t i = 0; i < length; ++i)
      x[i] = form == Softmax::Plain ? x[i] * factor : x[i] - factor;
    write_columns(out + row * length, x, length);
  }
  return row;
}

template <class T>
void softmax_as(Softmax form, char* results, const char* input, const Extents& extents) {
  using V = simd::Vec<T>;
  T* out = reinterpret_cast<T*>(results);
  const T* in = reinterpret_cast<const T*>(input);
  const bool is_short = !simd::kHasWideVectors && extents.inner == 1 &&
                        extents.length <= V::size() && extents.outer >= V::size();
  const int64_t done = is_short ? short_rows(form, out, in, extents.outer, extents.length) : 0;
  sweep_lines<T>(extents, done, extents.outer, [&](const auto line) __attribute__((always_inline)) {
    V peak = line.fold(lowest<T>(), kHigher, RL_SWEEP_STEP(read(in, at)));
    if (form == Softmax::LogSumExp) peak = finite_or_zero(peak);
    const V total = sum_over(line, [&](Place at) __attribute__((always_inline)) {
      if constexpr (simd::kHasWideVectors && !requires { line.step; }) {
        // Memory would be idle during the exponentials, so it is given the next row.
        fetch_ahead(in + at.offset, line.length * sizeof(T));
        if (form != Softmax::LogSumExp) fetch_ahead(out + at.offset);
      }
      const V power = exp(read(in, at) - peak);
      if (form != Softmax::LogSumExp) write(out, at, power);
      return power;
    });
    if (form == Softmax::Plain) {
      const V scale = V(1) / total;
      return line.each(RL_SWEEP_STEP(write(out, at, read(out, at) * scale)));
    }
    const V logarithm = log_of_total(total, [&]() __attribute__((always_inline)) {
      return sum_over(line, RL_SWEEP_STEP(unless_peak(
                                form == Softmax::Log ? read(out, at) : exp(read(in, at) - peak))));
    });
    if (form == Softmax::LogSumExp) return write(out, line.lines, peak + logarithm);
    line.each(RL_SWEEP_STEP(write(out, at, read(in, at) - peak - logarithm)));
  });
}

// These two are `weighted_excess` and `less_expected` of _ops/pointwise/weighting.py.
template <class V>
RL_INLINE V weighted(V value, V weight) {
  return V::from_bits((value * weight).bits() & (weight != 0).raw);
}

template <class V>
RL_INLINE V less_expected(V own, V logarithm, V total) {
  const V usual = own - exp(logarithm) * total;
  const auto is_certain = logarithm > -kNearCertainty;
  if (!is_certain.any()) return usual;
  return where(is_certain, (own - total) - simd::math_detail::expm1_near_zero(logarithm) * total,
               usual);
}

template <class T>
void backward_as(Softmax form, char* input_grad, const char* result_grad, const char* results,
                 const Extents& extents) {
  using V = simd::Vec<T>;
  T* out = reinterpret_cast<T*>(input_grad);
  const T *grad = reinterpret_cast<const T*>(result_grad), *y = reinterpret_cast<const T*>(results);
  sweep_lines<T>(extents, 0, extents.outer, [&](const auto line) __attribute__((always_inline)) {
    if (form == Softmax::Log) {
      const V total = sum_over(line, RL_SWEEP_STEP(read(grad, at)));
      return line.each(
          RL_SWEEP_STEP(write(out, at, less_expected(read(grad, at), read(y, at), total))));
    }
    V peak = 0;
    const V mean = sum_over(line, [&](Place at) __attribute__((always_inline)) {
      peak = kHigher(peak, read(y, at));
      return weighted(read(grad, at), read(y, at));
    });
    const auto excess = RL_SWEEP_STEP(weighted(read(grad, at) - mean, read(y, at)));
    line.each(RL_SWEEP_STEP(write(out, at, excess(at))));
    // The excesses sum to zero. The mean's rounding error is all of that of a near certainty.
    const auto is_certain = peak > T(1 - kNearCertainty);
    if (!is_certain.any()) return;
    const V error =
        where(line.across(typename V::Bits(is_certain.raw)) != 0, sum_over(line, excess), V(0));
    line.each(RL_SWEEP_STEP(write(out, at, excess(at) - weighted(error, read(y, at)))));
  });
}

// The same steps for the plain form, each a pass over some columns of a slab in the order of
// memory.
template <class T>
void backward_of_columns(T* out, const T* grad, const T* y, int64_t length, int64_t inner,
                         int64_t columns) {
  using V = simd::Vec<T>;
  constexpr int64_t kBlock = 256, kVectors = kSoftmaxColumns / V::size();
  const int64_t vectors = pieces_of(columns, V::size());
  const auto each = [&](int64_t first, int64_t last, const auto& step)
                        __attribute__((always_inline)) {
                          for (int64_t row = first; row < last; ++row) {
                            for (int64_t v = 0; v < vectors; ++v)
                              step(Place{row * inner + v * V::size(), columns - v * V::size()}, v);
                          }
                        };
  const auto sum_down = [&](V* totals, const auto& term) __attribute__((always_inline)) {
    V block[kVectors];
    for (int64_t v = 0; v < vectors; ++v) totals[v] = block[v] = 0;
    for (int64_t row = 0; row < length; row += kBlock) {
      each(row, smaller(row + kBlock, length),
           [&](Place at, int64_t v) { block[v] += term(at, v); });
      for (int64_t v = 0; v < vectors; ++v) totals[v] += std::exchange(block[v], 0);
    }
  };
  V means[kVectors], errors[kVectors], peaks[kVectors];
  for (int64_t v = 0; v < vectors; ++v) peaks[v] = 0;
  sum_down(means, [&](Place at, int64_t v) {
    peaks[v] = kHigher(peaks[v], read(y, at));
    return weighted(read(grad, at), read(y, at));
  });
  sum_down(errors, [&](Place at, int64_t v) {
    const V excess = weighted(read(grad, at) - means[v], read(y, at));
    write(out, at, excess);
    return excess;
  });
  bool has_certainty = false;
  for (int64_t v = 0; v < vectors; ++v) {
    const auto is_certain = peaks[v] > T(1 - kNearCertainty);
    errors[v] = where(is_certain, errors[v], V(0));
    has_certainty |= is_certain.any();
  }
  each(0, has_certainty ? length : 0, [&](Place at, int64_t v) {
    write(out, at, read(out, at) - weighted(errors[v], read(y, at)));
  });
}

// The widest vectors would be half empty.
[[maybe_unused]] RL_INLINE bool is_narrow(const Extents& extents) {
  return extents.inner == 1 ? extents.length < 48 : extents.inner <= 8;
}

}  // namespace

void softmax(Softmax form, char* results, const char* input, ScalarType dtype,
             const Extents& extents) {
  if constexpr (simd::kHasWideVectors) {
    if (is_narrow(extents)) return avx2::softmax(form, results, input, dtype, extents);
  }
  if (dtype == kFloat) softmax_as<float>(form, results, input, extents);
  else softmax_as<double>(form, results, input, extents);
}

void softmax_backward(Softmax form, char* input_grad, const char* grad, const char* results,
                      ScalarType dtype, const Extents& extents) {
  if constexpr (simd::kHasWideVectors) {
    if (is_narrow(extents))
      return avx2::softmax_backward(form, input_grad, grad, results, dtype, extents);
  }
  if (dtype == kFloat) backward_as<float>(form, input_grad, grad, results, extents);
  else backward_as<double>(form, input_grad, grad, results, extents);
}

void softmax_backward_of_columns(char* input_grad, const char* grad, const char* results,
                                 ScalarType dtype, const Extents& extents, int64_t columns) {
  in_precision(dtype, [&]<class T>() __attribute__((flatten)) {
    backward_of_columns(reinterpret_cast<T*>(input_grad), reinterpret_cast<const T*>(grad),
                        reinterpret_cast<const T*>(results), extents.length, extents.inner,
                        columns);
  });
}

}  // namespace rushlight::kernels::RL_ISA

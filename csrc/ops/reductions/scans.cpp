#include "generated/ops/scans.h"

#include "core/dispatch.h"
#include "ops/reductions/extremes.h"
#include "ops/reductions/reduction.h"

namespace rushlight {
namespace {

constexpr TypeSet kAccumulators = type_set(kLong) | kFloatTypes | kComplexTypes;

// Running values are kept at the greatest precision of their kind.
template <class T>
using Wide = std::conditional_t<kIsComplex<T>, Complex<double>,
                                std::conditional_t<std::is_integral_v<T>, int64_t, double>>;

// The input's elements are `spacing` times as far apart as the output's.
template <class T, class Step>
void scan_slab(T* out, const T* in, int64_t spacing, int64_t length, int64_t inner, int64_t stride,
               Step step) {
  const auto read = [&](int64_t at) { return convert<Wide<T>>(in[at * spacing]); };
  if (inner == 1) {
    Wide<T> running = convert<Wide<T>>(*out = *in);
    for (int64_t i = 1; i < length; ++i)
      out[i * stride] = convert<T>(running = step(running, read(i * stride)));
    return;
  }
  constexpr int64_t kTile = 256;
  Wide<T> running[kTile];
  for (int64_t first = 0; first < inner; first += kTile) {
    const int64_t width = inner - first < kTile ? inner - first : kTile;
    for (int64_t j = 0; j < width; ++j) out[first + j] = convert<T>(running[j] = read(first + j));
    for (int64_t i = 1; i < length; ++i) {
      for (int64_t j = 0, at = i * stride + first; j < width; ++j, ++at)
        out[at] = convert<T>(running[j] = step(running[j], read(at)));
    }
  }
}

template <TypeSet kTypes, class Step>
Tensor scan(const Tensor& input, int64_t dim, ScalarType dtype, bool from_end, const char* name,
            Step step) {
  const Extents extents = extents_along(input, dim);
  const ScalarType wide = accumulator_of(dtype, name);
  const SpacedElements source(input.dtype() == dtype ? input : packed_copy(input, dtype), wide);
  // A copy that was made of the input can be scanned where it is.
  const Tensor result =
      source.tensor.is_same(input) ? allocate(input.sizes(), wide, input.device()) : source.tensor;
  dispatch<kTypes>(wide, name, [&]<class T>() {
    if (result.numel() == 0 || result.is_meta()) return;
    const int64_t start = from_end ? extents.slab() - extents.inner : 0;
    const T* in = source.tensor.data_ptr<T>();
    T* out = result.data_ptr<T>();
    for_each_slab(extents, [&](int64_t first, int64_t count) {
      for (int64_t slab = first; slab < first + count; ++slab) {
        const int64_t at = start + slab * extents.slab();
        scan_slab(out + at, in + at * source.step, source.step, extents.length, extents.inner,
                  from_end ? -extents.inner : extents.inner, step);
      }
    });
  });
  return packed(result, dtype);
}

ScalarType accumulated_dtype(const Tensor& input, std::optional<ScalarType> dtype) {
  return dtype.value_or(is_integral(input.dtype()) ? kLong : input.dtype());
}

Tensor running_sum(const Tensor& input, int64_t dim, ScalarType dtype, bool from_end) {
  return scan<kAccumulators>(input, dim, dtype, from_end, "cumsum",
                             [](auto a, auto b) { return a + b; });
}

double log_add_exp(double a, double b) {
  if (a == b && __builtin_isinf(a)) return a;
  const double high = a < b ? b : a, low = a < b ? a : b;
  return high + __builtin_log1p(__builtin_exp(low - high));
}

Complex<double> log_add_exp(Complex<double> a, Complex<double> b) {
  const Complex<double> high = a.re < b.re ? b : a, low = a.re < b.re ? a : b;
  if (low.re == -__builtin_inf()) return high;
  const double size = low.re == high.re ? 1 : __builtin_exp(low.re - high.re);
  const double re = size * __builtin_cos(low.im - high.im);
  const double im = size * __builtin_sin(low.im - high.im);
  return {high.re + __builtin_log1p(re * (2 + re) + im * im) / 2,
          high.im + __builtin_atan2(im, 1 + re)};
}

template <class T, bool kGreatest>
void follow_extreme(T* out, int64_t* places, const T* in, int64_t step, int64_t length) {
  T best = *in;
  for (int64_t i = 0, place = 0; i < length; ++i) {
    const T x = in[i * step];
    if (RL_UNLIKELY(x != x || (kGreatest ? x >= best : x <= best))) best = x, place = i;
    out[i] = best;
    places[i] = place;
  }
}

ValuesAndIndices running_extreme(const Tensor& input, int64_t dim, bool greatest,
                                 const char* name) {
  const Extents extents = extents_along(input, dim);
  const SpacedElements source(input, accumulator_of(input.dtype(), name));
  const Tensor values = allocate(input.sizes(), source.tensor.dtype(), input.device());
  Tensor indices = allocate_beside(values, kLong);
  dispatch<type_set(kLong) | kFloatTypes>(values.dtype(), name, [&]<class T>() {
    if (values.is_meta()) return;
    const T* in = source.tensor.data_ptr<T>();
    const int64_t step = source.step;
    T* out = values.data_ptr<T>();
    int64_t* places = indices.data_ptr<int64_t>();
    for_each_slab(extents, [=](int64_t first, int64_t count) {
      for (int64_t at = first * extents.slab(), last = at + count * extents.slab(); at < last;) {
        if (extents.inner == 1) {
          const auto follow = greatest ? follow_extreme<T, true> : follow_extreme<T, false>;
          follow(out + at, places + at, in + at * step, step, extents.length);
          at += extents.length;
          continue;
        }
        for (int64_t i = 0; i < extents.length; ++i) {
          for (const int64_t end = at + extents.inner; at < end; ++at) {
            const T x = in[at * step], best = i > 0 ? out[at - extents.inner] : x;
            const bool wins = x != x || (greatest ? x >= best : x <= best);
            out[at] = wins ? x : best;
            places[at] = wins ? i : places[at - extents.inner];
          }
        }
      }
    });
  });
  return {packed(values, input.dtype()), std::move(indices)};
}

}  // namespace

Tensor native::cumsum(const Tensor& input, int64_t dim, std::optional<ScalarType> dtype) {
  return running_sum(input, dim, accumulated_dtype(input, dtype), false);
}

Tensor native::cumsum_from_end(const Tensor& input, int64_t dim) {
  return running_sum(input, dim, input.dtype(), true);
}

Tensor recur_from_end(const Tensor& terms, const Tensor& factors, int64_t dim) {
  RL_CHECK(terms.sizes() == factors.sizes(), "recur_from_end: the shapes ", terms.sizes(), " and ",
           factors.sizes(), " differ");
  const Extents extents = extents_along(terms, dim);
  const ScalarType wide = accumulator_of(terms.dtype(), "recur_from_end");
  const Tensor sums = packed_copy(terms, wide), weights = packed(factors, wide);
  dispatch<kFloatTypes | kComplexTypes>(wide, "recur_from_end", [&]<class T>() {
    if (sums.numel() == 0 || sums.is_meta()) return;
    T* out = sums.data_ptr<T>();
    const T* in = weights.data_ptr<T>();
    for_each_slab(extents, [&, inner = extents.inner](int64_t first, int64_t count) {
      for (int64_t slab = first; slab < first + count; ++slab) {
        const int64_t start = slab * extents.slab();
        int64_t at = start + extents.slab() - 1;
        // Along a row, each sum would otherwise wait for the last to be stored and loaded again.
        for (T sum = out[at]; inner == 1 && at > start; --at)
          out[at - 1] = sum = out[at - 1] + in[at] * sum;
        for (; at >= start + inner; --at) out[at - inner] += in[at] * out[at];
      }
    });
  });
  return packed(sums, terms.dtype());
}

Tensor native::cumprod(const Tensor& input, int64_t dim, std::optional<ScalarType> dtype) {
  return scan<kAccumulators>(input, dim, accumulated_dtype(input, dtype), false, "cumprod",
                             [](auto a, auto b) { return a * b; });
}

Tensor native::logcumsumexp(const Tensor& input, int64_t dim) {
  if (is_integral(input.dtype())) fail_unsupported_dtype("logcumsumexp", input.dtype());
  return scan<kFloatTypes | kComplexTypes>(input, dim, input.dtype(), false, "logcumsumexp",
                                           [](auto a, auto b) { return log_add_exp(a, b); });
}

ValuesAndIndices cummax(const Tensor& input, int64_t dim) {
  return record_choice("CummaxBackward0", input, dim, running_extreme(input, dim, true, "cummax"));
}

ValuesAndIndices cummin(const Tensor& input, int64_t dim) {
  return record_choice("CumminBackward0", input, dim, running_extreme(input, dim, false, "cummin"));
}

}  // namespace rushlight

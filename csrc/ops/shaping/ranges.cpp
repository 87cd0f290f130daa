#include "generated/ops/ranges.h"

#include <algorithm>
#include <cstring>

#include "core/dispatch.h"
#include "core/empty.h"
#include "core/parallel.h"
#include "generated/ops/conversions.h"
#include "generated/ops/factories.h"

namespace rushlight {
namespace {

constexpr TypeSet kNumberTypes = kAllTypes & ~type_set(kBool);

template <class T, class Formula>
void fill_by_position(const Tensor& result, const Formula& formula) {
  if (result.is_meta()) return;
  T* values = reinterpret_cast<T*>(result.bytes());
  parallel_pass(result.numel(), kGrainSize, [=](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) values[i] = convert<T>(formula(i));
  });
}

int64_t range_length(Scalar start, Scalar end, Scalar step, bool is_exact) {
  const double from = start.toDouble(), to = end.toDouble(), by = step.toDouble();
  RL_CHECK(by > 0 || by < 0, "arange: step must be nonzero, not ", step);
  RL_CHECK(__builtin_isfinite(from) && __builtin_isfinite(to), "arange: unsupported range: ", start,
           " -> ", end);
  const __int128 span = is_exact ? __int128{end.toLong()} - start.toLong() : 0;
  const double direction = is_exact ? static_cast<double>(span) : to - from;
  RL_CHECK(direction == 0 || (direction > 0) == (by > 0),
           "arange: upper bound and lower bound inconsistent with step sign: ", start, " to ", end,
           " by ", step);
  const double length = __builtin_ceil(direction / by);
  RL_CHECK(length < 0x1p62, "arange: invalid size, possible overflow: ", start, " to ", end, " by ",
           step);
  if (!is_exact) return static_cast<int64_t>(length);
  const int64_t stride = step.toLong();
  if (stride == 1) return static_cast<int64_t>(span);
  return static_cast<int64_t>((span + stride + (stride > 0 ? -1 : 1)) / stride);
}

bool is_on_meta(Operand end) { return end.is_tensor() && end.tensor().is_meta(); }

Scalar as_end_point(Operand end) {
  if (!end.is_tensor()) return end.scalar();
  RL_CHECK(end.tensor().dim() == 0, "linspace: start and end must have no dimensions, not shape ",
           end.tensor().sizes());
  return item(is_on_meta(end) ? allocate_scalar(0, end.tensor().dtype()) : end.tensor());
}

// Counts from the nearer end, so that both ends are exact and the values are symmetric.
template <class T, class Wide>
void fill_between(const Tensor& result, Wide start, Wide end, Wide step) {
  if (result.is_meta()) return;
  const int64_t count = result.numel(), half = count == 1 ? 1 : count / 2;
  T* values = reinterpret_cast<T*>(result.bytes());
  const auto count_from = [=](Wide origin, int64_t origin_place, int64_t i, int64_t last) {
    const auto at = [=](double steps) { return convert<T>(origin + step * Wide(steps)); };
    // A fixed count is what lets the compiler vectorise at -O2.
    for (; i + 8 <= last; i += 8) {
      const double steps = static_cast<double>(i - origin_place);
      RL_UNROLLED for (int j = 0; j < 8; ++j) values[i + j] = at(steps + j);
    }
    for (; i < last; ++i) values[i] = at(static_cast<double>(i - origin_place));
  };
  parallel_pass(count, kGrainSize, [&](int64_t first, int64_t last) {
    count_from(start, 0, first, std::min(last, half));
    count_from(end, count - 1, std::max(first, half), last);
  });
}

}  // namespace

Tensor arange(Scalar end, TensorOptions options) { return arange(0, end, 1, options); }

Tensor arange(Scalar start, Scalar end, Scalar step, TensorOptions options) {
  const bool is_exact = start.isIntegral(true) && end.isIntegral(true) && step.isIntegral(true);
  if (is_exact && !options.has_dtype()) options = options.dtype(kLong);
  int64_t length = range_length(start, end, step, is_exact);
  // For int64 alone, PyTorch drops the fractions before it counts.
  if (!is_exact && options.dtype() == kLong) {
    RL_CHECK_VALUE(step.toLong() != 0, "arange: step must be nonzero in int64, but is ", step);
    length = range_length(start.toLong(), end.toLong(), step.toLong(), true);
  }
  Tensor result = empty({length}, options);
  dispatch<kNumberTypes & ~kComplexTypes>(result.dtype(), "arange", [&]<class T>() {
    if constexpr (std::is_integral_v<T>) {
      const uint64_t from = start.toLong(), by = step.toLong();
      fill_by_position<T>(result, [=](int64_t i) { return from + by * i; });
    } else {
      const double from = start.toDouble(), by = step.toDouble();
      fill_by_position<T>(result, [=](int64_t i) { return from + by * static_cast<double>(i); });
    }
  });
  return result;
}

Tensor linspace(Operand first, Operand last, int64_t steps, TensorOptions options) {
  if (RL_UNLIKELY(is_on_meta(first) || is_on_meta(last))) {
    if (options.device_opt() == kCPU) fail_mixed_devices("linspace");
    options = options.device(kMeta);
  }
  const Scalar start = as_end_point(first), end = as_end_point(last);
  RL_CHECK(steps >= 0, "linspace: number of steps must be non-negative, not ", steps);
  if (start.isComplex() || end.isComplex()) {
    if (!options.has_dtype()) options = options.dtype(to_complex(options.dtype()));
    RL_CHECK(is_complex(options.dtype()), "linspace: complex ends need a complex dtype, not ",
             options.dtype());
  }
  Tensor result = empty({steps}, options);
  const double gaps = steps > 1 ? static_cast<double>(steps - 1) : 1;
  dispatch<kNumberTypes>(result.dtype(), "linspace", [&]<class T>() {
    using Wide = std::conditional_t<kIsComplex<T>, Complex<double>, double>;
    const Wide from = convert<Wide>(start.to<T>()), to = convert<Wide>(end.to<T>());
    Wide step = steps > 1 ? (to - from) / Wide(gaps) : Wide(0);
    // PyTorch rounds the step too, and programs compare such grids exactly.
    if constexpr (std::is_same_v<T, float>) {
      const float narrow = static_cast<float>(to - from) / static_cast<float>(gaps);
      if (steps > 1 && __builtin_isfinite(narrow)) step = narrow;
    }
    fill_between<T>(result, from, to, step);
  });
  return result;
}

Tensor scalar_tensor(Scalar s, TensorOptions options) {
  return full(IntArrayRef(), s, options.dtype(options.dtype()));
}

Tensor triangle_indices(int64_t row, int64_t col, int64_t offset, bool upper,
                        TensorOptions options) {
  const char* name = upper ? "triu_indices" : "tril_indices";
  RL_CHECK(row >= 0 && col >= 0, name, ": row and col must be non-negative, not ", row, " and ",
           col);
  if (!options.has_dtype()) options = options.dtype(kLong);
  using Wide = __int128;
  // In row `i`, the columns before `i + edge` are on one side and the rest on the other.
  const Wide edge = std::clamp<Wide>(Wide{offset} + !upper, -row, col);
  const Wide first_cut = std::clamp<Wide>(1 - edge, 0, row);
  const Wide first_full = std::clamp<Wide>(col - edge, first_cut, row),
             cut = first_full - first_cut;
  const Wide before = cut * (first_cut + edge) + cut * (cut - 1) / 2 + (row - first_full) * col;
  const Wide count = upper ? Wide{row} * col - before : before;
  RL_CHECK(count <= INT64_MAX, name, ": a matrix of ", row, " by ", col, " has too many elements");
  Tensor result = empty({2, static_cast<int64_t>(count)}, options);
  dispatch<type_set(kInt, kLong)>(result.dtype(), name, [&]<class T>() {
    if (result.is_meta()) return;
    run_serially(result.numel(), [=, end = result.data_ptr<T>() + count] {
      T *rows = end - count, *columns = end;
      for (int64_t i = upper ? 0 : first_cut; rows < end; ++i) {
        const int64_t split = std::clamp<Wide>(i + edge, 0, col);
        for (int64_t j = upper ? split : 0; j < (upper ? col : split); ++j)
          *rows++ = static_cast<T>(i), *columns++ = static_cast<T>(j);
      }
    });
  });
  return result;
}

Tensor eye(int64_t n, TensorOptions options) { return eye(n, n, options); }

Tensor eye(int64_t n, int64_t m, TensorOptions options) {
  RL_CHECK(n >= 0 && m >= 0, "eye: n and m must be greater or equal to 0, got ", n, " and ", m);
  Tensor result = zeros({n, m}, options);
  if (result.is_meta()) return result;
  Complex<double> one;
  Scalar(1).store(&one, result.dtype());
  dispatch_by_size(result.element_size(), [&]<class T>() {
    T* values = reinterpret_cast<T*>(result.bytes());
    for (int64_t i = 0; i < n && i < m; ++i) std::memcpy(values + i * (m + 1), &one, sizeof(T));
  });
  return result;
}

}  // namespace rushlight

#include "generated/ops/counting.h"

#include <algorithm>

#include "core/dispatch.h"
#include "generated/ops/copies.h"
#include "generated/ops/indexed.h"
#include "generated/ops/ordering.h"
#include "kernels/counts.h"
#include "ops/elements.h"
#include "ops/reductions/reduction.h"
#include "ops/scratch.h"
#include "ops/shaping/copy_elements.h"

namespace rushlight {
namespace {

// Marks the elements that differ from the one before, and returns how many do.
int64_t mark_run_starts(const Tensor& elements, bool* is_first) {
  const int64_t count = elements.numel();
  int64_t runs = 0;
  const auto mark = [&]<class T>() {
    const T* values = reinterpret_cast<const T*>(elements.bytes());
    run_serially(count, [=, &runs] {
      if (count == 0) return;
      const auto differs = [=](int64_t i) {
        return value_at(values + i) != value_at(values + i - 1);
      };
      is_first[0] = true;
      int64_t i = 1;
      // A fixed count is what lets the compiler vectorise at -O2.
      for (; i + 16 <= count; i += 16) {
        bool block[16];
        for (int j = 0; j < 16; ++j) block[j] = differs(i + j);
        std::memcpy(is_first + i, block, sizeof block);
      }
      for (; i < count; ++i) is_first[i] = differs(i);
      kernels::count_true(&runs, reinterpret_cast<const char*>(is_first), 1, count);
    });
  };
  dispatch<kAllCastableTypes & ~kComplexTypes>(elements.dtype(), "unique", mark);
  return runs;
}

// Below zero if some value is, and otherwise the greatest. Four chains wait together.
int64_t greatest_unsigned(const int64_t* values, int64_t count) {
  uint64_t greatest[4] = {};
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    RL_UNROLLED for (int j = 0; j < 4; ++j) greatest[j] =
        std::max<uint64_t>(greatest[j], values[i + j]);
  }
  for (; i < count; ++i) greatest[0] = std::max<uint64_t>(greatest[0], values[i]);
  return *std::max_element(greatest, greatest + 4);
}

Tensor zeroed(int64_t length, ScalarType dtype) {
  Tensor result = allocate(length, dtype);
  zero_elements(result);
  return result;
}

}  // namespace

Tensor bincount(const Tensor& input, const Tensor& weights, int64_t minlength) {
  if (category(input.dtype()) != Category::Integer)
    fail_unsupported_dtype("bincount", input.dtype());
  RL_CHECK(minlength >= 0, "bincount: minlength cannot be negative, but got ", minlength);
  RL_CHECK(input.dim() == 1, "bincount: expected a vector, but got shape ", input.sizes());
  const int64_t count = input.numel();
  if (count == 0) return zeroed(minlength, kLong);
  const Tensor places = packed(input, kLong);
  const int64_t* values = places.data_ptr<int64_t>();
  int64_t greatest;
  run_serially(count, [&] { greatest = greatest_unsigned(values, count); });
  RL_CHECK(greatest >= 0, "bincount: values cannot be negative, but got ", greatest);
  RL_CHECK(greatest < INT64_MAX, "bincount: the value ", greatest, " needs too many bins");
  const int64_t length = greatest < minlength ? minlength : greatest + 1;
  if (weights.defined()) {
    RL_CHECK(weights.sizes() == input.sizes(), "bincount: weights has shape ", weights.sizes(),
             ", and input ", input.sizes());
    const ScalarType dtype = weights.dtype() == kFloat ? kFloat : kDouble;
    return scatter_add_(zeroed(length, dtype), 0, places, to(weights, dtype));
  }
  Tensor result = zeroed(length, kLong);
  int64_t* counts = result.data_ptr<int64_t>();
  run_serially(count, [=] {
    for (const int64_t place : IntArrayRef(values, count)) {
      // Another thread may have written to the input since it was checked.
      RL_CHECK(place >= 0 && place < length, "bincount: the input changed while it was counted");
      ++counts[place];
    }
  });
  return result;
}

Tensor count_in_bins(const Tensor& input, int64_t bins, double low, double high) {
  RL_CHECK(bins > 0, "histc: bins must be > 0, but got ", bins);
  return dispatch<kFloatTypes>(input.dtype(), "histc", [&]<class T>() {
    const T least = static_cast<T>(low), most = static_cast<T>(high), count = static_cast<T>(bins);
    RL_CHECK(least < most && __builtin_isfinite((most - least) * count), "histc: ", input.dtype(),
             " cannot cut the range [", low, ", ", high, "] into ", bins, " bins");
    if (input.is_meta()) return allocate(bins, kLong, kMeta);
    const Tensor source = packed(input, input.dtype()), result = zeroed(bins, kLong);
    const ArrayRef<T> values(source.data_ptr<T>(), source.numel());
    run_serially(values.size(), [=, last = bins - 1, counts = result.data_ptr<int64_t>()] {
      for (const T value : values) {
        if (value >= least && value <= most)
          ++counts[smaller(static_cast<int64_t>((value - least) * count / (most - least)), last)];
      }
    });
    return result;
  });
}

TensorVector distinct(const Tensor& input, bool sorts, bool return_inverse, bool return_counts) {
  if (input.is_complex())
    fail_unsupported_dtype(sorts ? "unique" : "unique_consecutive", input.dtype());
  const Tensor source = packed(input, input.dtype());
  const int64_t count = source.numel();
  Tensor elements = alias(source, count, 1, source.impl()->byte_offset), order;
  if (sorts) std::tie(elements, order) = sort(elements);
  Scratch<bool> marks(count);
  const bool* is_first = marks.data();
  const int64_t runs = mark_run_starts(elements, marks.data());
  TensorVector results;
  results.push_back(allocate(runs, elements.dtype()));
  dispatch_by_size(elements.element_size(), [&]<class T>() {
    const T* from = reinterpret_cast<const T*>(elements.bytes());
    T* const first = reinterpret_cast<T*>(results[0].bytes());
    run_serially(count, [=, end = first + runs] {
      // Every element is written and only some are kept, which needs no branch.
      T* to = first;
      for (int64_t i = 0; to < end; to += is_first[i++]) *to = from[i];
    });
  });
  if (return_inverse) {
    RL_CHECK(source.numel() == count, "unique: the input was resized while it was sorted");
    results.push_back(allocate(source.sizes(), kLong));
    int64_t* inverse = results.back().data_ptr<int64_t>();
    const int64_t* places = sorts ? order.data_ptr<int64_t>() : nullptr;
    run_serially(count, [=] {
      for (int64_t i = 0, run = -1; i < count; ++i)
        inverse[places ? places[i] : i] = run += is_first[i];
    });
  }
  if (return_counts) {
    results.push_back(zeroed(runs, kLong));
    int64_t* counts = results.back().data_ptr<int64_t>();
    run_serially(count, [=] {
      for (int64_t i = 0, run = -1; i < count; ++i) ++counts[run += is_first[i]];
    });
  }
  return results;
}

}  // namespace rushlight

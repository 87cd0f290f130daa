#include "ops/reductions/sums.h"

#include "autograd/record.h"
#include "core/dispatch.h"
#include "core/geometry.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/comparisons.h"
#include "generated/ops/sums.h"
#include "generated/ops/views.h"
#include "ops/formulas.h"
#include "ops/reductions/reduction.h"

namespace rushlight {
namespace {

// Up to this size a gradient is filled and not expanded, since what follows is then contiguous.
constexpr int64_t kLargestFilledGradient = 16384;

// The last run of adjacent dimensions in `dims`.
DimSet last_run(DimSet dims, int64_t ndim) {
  uint64_t run = 0;
  for (int64_t d = ndim - 1; d >= 0 && (!run || dims.has(d)); --d) {
    if (dims.has(d)) run |= uint64_t{1} << d;
  }
  return DimSet(run);
}

Tensor count_rows(const Lines& lines, bool keepdim) {
  Tensor result = lines.allocate_results(kLong, keepdim);
  int64_t* counts = result.data_ptr<int64_t>();
  const char* flags = lines.elements().bytes();
  const int64_t length = lines.extents.length;
  for_each_slab(lines.extents, [&](int64_t first, int64_t rows) {
    kernels::count_true(counts + first, flags + first * length, rows, length);
  });
  return result;
}

RL_NOINLINE Tensor accumulate_generally(const Tensor& input, Reducer reducer, DimSet dims,
                                        bool keepdim, ScalarType dtype, bool averages,
                                        const char* operation) {
  const ScalarType wide = accumulator_of(dtype, operation);
  if (input.is_meta()) return reduced_on_meta(input, dims, dtype, keepdim);
  if (input.dtype() == kBool && dtype == kLong && reducer == Reducer::Sum) {
    if (const Lines lines(input, dims, kBool); lines.extents.inner == 1)
      return count_rows(lines, keepdim);
  }
  // Integers wrap alike whether they are narrowed before or after.
  const bool wraps = is_integral(input.dtype()) && category(dtype) == Category::Integer;
  const ScalarType rounded = wraps ? wide : dtype;
  const double divisor = averages ? static_cast<double>(dims.count(input.sizes())) : 1;
  // Two passes over separate runs of dimensions cost less than a copy that joins them, unless the
  // first leaves more bytes than the input has.
  if (Extents unused;
      input.is_contiguous() && input.numel() > 0 && !find_extents(input.sizes(), dims, unused)) {
    const DimSet run = last_run(dims, input.dim());
    if (run.count(input.sizes()) * input.element_size() >= element_size(wide)) {
      const Tensor partial = reduce_as(input, run, rounded, wide, reducer, true);
      return packed(Lines(partial, dims, wide).reduce(reducer, keepdim, divisor), dtype);
    }
  }
  return packed(reduce_as(input, dims, rounded, wide, reducer, keepdim, divisor), dtype);
}

RL_INLINE Tensor accumulate(const Tensor& input, Reducer reducer, DimSet dims, bool keepdim,
                            std::optional<ScalarType> wanted, bool averages,
                            const char* operation) {
  const ScalarType own = input.dtype();
  const uint64_t bits = dims.bits();
  const bool is_one_run = ((bits + (bits & -bits)) & bits) == 0;
  if (RL_LIKELY((own == kFloat || own == kDouble) && wanted.value_or(own) == own && is_one_run &&
                input.is_contiguous() && !input.is_meta())) {
    const Lines lines(input, dims, own);
    return lines.reduce(reducer, keepdim, averages ? static_cast<double>(lines.extents.length) : 1);
  }
  const ScalarType dtype = wanted.value_or(is_integral(own) ? kLong : own);
  return accumulate_generally(input, reducer, dims, keepdim, dtype, averages, operation);
}

bool has_zero(const Tensor& values) { return !*all(values).bytes(); }

// For each element of a row, that row's `factor` times all its other elements, with no division.
Tensor products_of_others(const Tensor& input, const Tensor& factors, Extents extents) {
  const SpacedElements source(input);
  const Tensor scales = packed(factors, input.dtype()),
               result = allocate(input.sizes(), input.dtype());
  dispatch<kFloatTypes>(input.dtype(), "prod", [&]<class T>() {
    const T *elements = source.tensor.data_ptr<T>(), *scale = scales.data_ptr<T>();
    T* slopes = result.data_ptr<T>();
    const int64_t length = extents.length, step = source.step;
    for_each_slab(extents, [=](int64_t first, int64_t count) {
      for (int64_t row = first; row < first + count; ++row) {
        const T *in = elements + row * length * step, factor = scale[row];
        T *out = slopes + row * length, before = 1, after = 1;
        // The products from both ends wait for their multiplications together.
        for (int64_t i = 0, j = length - 1; j >= 0; ++i, --j) {
          if (i < j) {
            out[i] = before, out[j] = after;
          } else if (i == j) {
            out[i] = before * after * factor;
          } else {
            out[i] = out[i] * before * factor, out[j] = out[j] * after * factor;
          }
          before *= in[i * step], after *= in[j * step];
        }
      }
    });
  });
  return result;
}

Tensor repeated(const Tensor& grad, IntArrayRef sizes, DimSet dims, int64_t divisor) {
  Extents extents;
  if (RL_LIKELY((grad.dtype() == kFloat || grad.dtype() == kDouble) && grad.is_contiguous() &&
                !grad.has(TensorImpl::kMeta | TensorImpl::kNegative) && !should_record(grad) &&
                product(sizes) <= kLargestFilledGradient && find_extents(sizes, dims, extents) &&
                extents.lines() == grad.numel())) {
    Tensor filled = allocate(sizes, grad.dtype());
    kernels::spread(filled.bytes(), grad.bytes(), grad.dtype(), extents,
                    static_cast<double>(divisor));
    return filled;
  }
  return expand(unreduced(divisor == 1 ? grad : true_divide(grad, divisor), sizes, dims), sizes);
}

// The greatest or least of the elements' truth values.
Tensor truth(const Tensor& input, Reducer reducer, OptionalIntArrayRef dim, bool keepdim) {
  // Here, unlike in other reductions, an empty list names no dimension.
  const DimSet dims = dim && dim->empty() ? DimSet(0) : DimSet::of(dim, input.dim());
  const Tensor flags = input.dtype() == kBool ? input : ne(input, 0);
  if (RL_UNLIKELY(flags.is_meta()))
    return reduced_on_meta(flags, dims, input.dtype() == kByte ? kByte : kBool, keepdim);
  Tensor result = Lines(flags, dims, kBool).reduce(reducer, keepdim);
  // An empty line leaves the identity of bytes, which is no bool.
  for (int64_t i = 0; input.numel() == 0 && i < result.numel(); ++i) result.bytes()[i] &= 1;
  return input.dtype() == kByte ? packed(result, kByte) : result;
}

}  // namespace

Tensor native::sum(const Tensor& input, OptionalIntArrayRef dim, bool keepdim,
                   std::optional<ScalarType> dtype) {
  return accumulate(input, Reducer::Sum, DimSet::of(dim, input.dim()), keepdim, dtype, false,
                    "sum");
}

Tensor native::sum_of_numbers(const Tensor& input, OptionalIntArrayRef dim, bool keepdim) {
  if (input.dtype() != kFloat && input.dtype() != kDouble)
    fail_unsupported_dtype("nansum", input.dtype());
  const DimSet dims = DimSet::of(dim, input.dim());
  if (RL_UNLIKELY(input.is_meta())) return reduced_on_meta(input, dims, input.dtype(), keepdim);
  return reduce_as(input, dims, input.dtype(), input.dtype(), Reducer::Numbers, keepdim);
}

Tensor native::mean(const Tensor& input, OptionalIntArrayRef dim, bool keepdim,
                    std::optional<ScalarType> dtype) {
  RL_CHECK(!is_integral(dtype.value_or(input.dtype())),
           "mean(): the dtype must be floating point or complex, but is ",
           dtype.value_or(input.dtype()));
  return accumulate(input, Reducer::Sum, DimSet::of(dim, input.dim()), keepdim, dtype, true,
                    "mean");
}

Tensor native::prod(const Tensor& input, std::optional<int64_t> dim, bool keepdim,
                    std::optional<ScalarType> dtype) {
  const DimSet dims = dim ? DimSet::only(*dim, input.dim()) : DimSet::all();
  return accumulate(input, Reducer::Product, dims, keepdim, dtype, false, "prod");
}

Tensor sum_to_size(const Tensor& input, IntArrayRef size) {
  RL_CHECK(is_expandable_to(size, input.sizes()), "sum_to_size: size ", size,
           " is not expandable to size ", input.sizes());
  const int64_t extra = input.dim() - size.size();
  int64_t dims[kMaxDims], count = 0;
  for (int64_t d = 0; d < input.dim(); ++d) {
    if (d < extra || size[d - extra] != input.sizes()[d]) dims[count++] = d;
  }
  if (count == 0 && !size.empty()) return input;
  Tensor total = sum(input, IntArrayRef(dims, count), count > extra);
  return total.dim() == size.size() ? total : view(total, size);
}

Tensor all(const Tensor& input, OptionalIntArrayRef dim, bool keepdim) {
  return truth(input, Reducer::Min, dim, keepdim);
}

Tensor any(const Tensor& input, OptionalIntArrayRef dim, bool keepdim) {
  return truth(input, Reducer::Max, dim, keepdim);
}

Tensor count_nonzero(const Tensor& input, OptionalIntArrayRef dim) {
  return sum(input.dtype() == kBool ? input : ne(input, 0), dim);
}

Tensor sum_backward(const Tensor& grad, IntArrayRef sizes, OptionalIntArrayRef dim) {
  return repeated(grad, sizes, DimSet::of(dim, sizes.size()), 1);
}

Tensor nansum_backward(const Tensor& grad, const Tensor& input, OptionalIntArrayRef dim) {
  return where(eq(input, input), sum_backward(grad, input.sizes(), dim), 0);
}

Tensor mean_backward(const Tensor& grad, IntArrayRef sizes, OptionalIntArrayRef dim) {
  const DimSet dims = DimSet::of(dim, sizes.size());
  return repeated(grad, sizes, dims, dims.count(sizes));
}

Tensor prod_backward(const Tensor& grad, const Tensor& input, const Tensor& result,
                     std::optional<int64_t> dim) {
  if (!is_grad_enabled() && !input.is_meta() && input.numel() > 0 &&
      grad.dtype() == input.dtype() && (type_set(input.dtype()) & kFloatTypes) &&
      has_zero(result)) {
    const DimSet dims = dim ? DimSet::only(*dim, input.dim()) : DimSet::all();
    if (Extents extents; find_extents(input.sizes(), dims, extents) && extents.inner == 1)
      return products_of_others(input, grad, extents);
  }
  if (!dim || input.dim() == 0) {
    const Tensor flat = reshape(input, input.numel());
    // A copy, since Python code could reshape the input.
    const Dims sizes(input.sizes());
    return reshape(call_formula("prod_backward", {reshape(grad, 1), flat, result, 0}), sizes);
  }
  const DimSet dims = DimSet::only(*dim, input.dim());
  return call_formula("prod_backward", {unreduced(grad, input.sizes(), dims), input,
                                        unreduced(result, input.sizes(), dims), *dim});
}

}  // namespace rushlight

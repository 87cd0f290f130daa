#include "ops/reduction.h"

#include "core/dispatch.h"
#include "generated/ops/views.h"
#include "kernels/counts.h"
#include "ops/copy_elements.h"

namespace rushlight {
namespace {

// Whether the memory of `input` already is its lines in order, as that of a transpose may be.
bool find_extents_in_memory(const Tensor& input, DimSet dims, Extents& extents) {
  const IntArrayRef sizes = input.sizes(), strides = input.strides();
  Extents found;
  int64_t last_kept = input.dim();
  for (int64_t stride = 1; stride < input.numel();) {
    int64_t d = input.dim() - 1;
    while (d >= 0 && (sizes[d] == 1 || strides[d] != stride)) --d;
    if (d < 0 || (dims.has(d) ? found.outer > 1 : d > last_kept)) return false;
    if (!dims.has(d)) last_kept = d;
    (dims.has(d) ? found.length : found.length > 1 ? found.outer : found.inner) *= sizes[d];
    stride *= sizes[d];
  }
  extents = found;
  return input.numel() > 0;
}

template <class T>
void multiply_lines(const kernels::Reduce& job) {
  const auto [outer, length, inner] = job.extents;
  const T* in = reinterpret_cast<const T*>(job.input);
  T* out = reinterpret_cast<T*>(job.results);
  for (int64_t line = 0; line < outer * inner; ++line) {
    const T* first = in + line / inner * length * inner + line % inner;
    out[line] = length > 0 ? first[0] : T(1);
    for (int64_t i = 1; i < length; ++i) out[line] *= first[i * inner];
  }
}

// The part of `job` that starts at this place.
kernels::Reduce starting_at(kernels::Reduce job, int64_t slab, int64_t row, int64_t column) {
  const int64_t size = element_size(job.dtype), line = slab * job.extents.inner + column;
  job.input += ((slab * job.extents.length + row) * job.extents.inner + column) * size;
  job.results += line * size;
  if (job.centers) job.centers += line * size;
  return job;
}

// Where slabs are cut depends only on the shape, so the threads' number cannot change a result.
void reduce_in_pieces(const kernels::Reduce& job) {
  constexpr int64_t kFewestRows = 128, kColumns = 4096;
  const Extents extents = job.extents;
  const int64_t rows = grain_for(smaller(extents.inner, kGrainSize / kFewestRows));
  const int64_t bands = pieces_of(extents.length, rows), tiles = pieces_of(extents.inner, kColumns);
  const Tensor partial =
      bands > 1 ? allocate({extents.outer, bands, extents.inner}, job.dtype) : Tensor();
  char* const target = bands > 1 ? partial.bytes() : job.results;
  const int64_t work = smaller(rows, extents.length) * smaller(kColumns, extents.inner);
  parallel_for(0, extents.outer * bands * tiles, grain_for(work), [&](int64_t first, int64_t last) {
    for (int64_t task = first; task < last; ++task) {
      const int64_t band = task / tiles, row = band % bands * rows,
                    column = task % tiles * kColumns;
      kernels::Reduce piece = starting_at(job, band / bands, row, column);
      piece.results = target + (band * extents.inner + column) * element_size(job.dtype);
      piece.extents = {1, smaller(rows, extents.length - row), extents.inner};
      piece.columns = smaller(kColumns, extents.inner - column);
      if (bands > 1) piece.divisor = 1;
      kernels::reduce(piece);
    }
  });
  if (bands == 1) return;
  kernels::reduce(kernels::Reduce{combiner_of(job.reducer),
                                  job.dtype,
                                  job.results,
                                  target,
                                  nullptr,
                                  {extents.outer, bands, extents.inner},
                                  extents.inner,
                                  job.divisor});
}

}  // namespace

DimSet DimSet::several(IntArrayRef dims, int64_t ndim) {
  uint64_t chosen = 0;
  for (int64_t d : dims) {
    const uint64_t bit = only(d, ndim).bits_;
    RL_CHECK(!(chosen & bit), "dim ", d, " appears multiple times in the list of dims ", dims);
    chosen |= bit;
  }
  return DimSet(chosen);
}

Dims DimSet::reduced_shape(IntArrayRef sizes, bool keepdim) const {
  Dims shape;
  for (int64_t d = 0; d < sizes.size(); ++d) {
    if (!has(d) || keepdim) shape.push_back(has(d) ? 1 : sizes[d]);
  }
  return shape;
}

int64_t DimSet::count(IntArrayRef sizes) const {
  int64_t total = 1;
  for (int64_t d = 0; d < sizes.size(); ++d) total *= has(d) ? sizes[d] : 1;
  return total;
}

Tensor packed_copy(const Tensor& input, ScalarType dtype) {
  Tensor copy = allocate(input.sizes(), dtype, input.device());
  copy_elements(copy, input);
  return copy;
}

void Lines::arrange(ScalarType dtype) {
  if (input_.dtype() == dtype && find_extents_in_memory(input_, dims_, extents)) return;
  if (find_extents(input_.sizes(), dims_, extents)) {
    copy_ = packed_copy(input_, dtype);
    return;
  }
  Dims sizes, strides;
  extents = {};
  for (const bool reduced : {false, true}) {
    for (int64_t d = 0; d < input_.dim(); ++d) {
      if (dims_.has(d) != reduced) continue;
      sizes.push_back(input_.sizes()[d]);
      strides.push_back(input_.strides()[d]);
      (reduced ? extents.length : extents.outer) *= sizes.back();
    }
  }
  copy_ = packed_copy(alias(input_, sizes, strides, input_.impl()->byte_offset), dtype);
}

void Lines::reduce_large_or_complex(kernels::Reduce job) {
  if (is_complex(job.dtype)) {
    if (job.reducer == Reducer::Product) {
      return dispatch<kComplexTypes>(job.dtype, "prod", [&]<class T>() { multiply_lines<T>(job); });
    }
    // The real and imaginary parts are reduced apart.
    job.dtype = to_real(job.dtype);
    job.columns = job.extents.inner *= 2;
  }
  if (job.extents.slab() >= 2 * kGrainSize) return reduce_in_pieces(job);
  for_each_slab(job.extents, [&](int64_t first, int64_t count) {
    kernels::Reduce piece = starting_at(job, first, 0, 0);
    piece.extents.outer = count;
    kernels::reduce(piece);
  });
}

ScalarType accumulator_of(ScalarType dtype, const char* operation) {
  if (index_of(dtype) >= kComputeTypes) fail_unsupported_dtype(operation, dtype);
  return is_integral(dtype) ? kLong : widen_half(dtype);
}

void check_lines_not_empty(const Tensor& input, DimSet dims, const char* operation) {
  if (RL_LIKELY(input.numel() > 0)) return;
  RL_CHECK(!dims.is_all(), operation,
           "(): Expected reduction dim to be specified for an input with no elements, of shape ",
           input.sizes());
  for (int64_t d = 0; d < input.dim(); ++d) {
    RL_CHECK_INDEX(!dims.has(d) || input.size(d) > 0, operation, "(): Expected reduction dim ", d,
                   " of shape ", input.sizes(), " to have non-zero size");
  }
}

Tensor unreduced(const Tensor& result, IntArrayRef sizes, DimSet dims) {
  if (result.dim() == 0 || result.dim() == sizes.size()) return result;
  return reshape(result, dims.reduced_shape(sizes, true));
}

Tensor unreduced(const Tensor& result, IntArrayRef sizes, OptionalIntArrayRef dims) {
  return unreduced(result, sizes, DimSet::of(dims, sizes.size()));
}

}  // namespace rushlight

// What every reduction shares: choosing dimensions, laying the input out in lines, and threads.
#pragma once

#include <tuple>

#include "core/empty.h"
#include "core/parallel.h"
#include "kernels/reduce.h"
#include "ops/spaced_elements.h"

namespace rushlight {

// Some of a tensor's dimensions, one bit each.
class DimSet {
 public:
  static constexpr DimSet all() { return DimSet(~uint64_t{0}); }
  static DimSet only(int64_t dim, int64_t ndim) {
    return DimSet(uint64_t{1} << wrap_dim(dim, ndim));
  }
  // No list, or an empty one, means all.
  RL_INLINE static DimSet of(OptionalIntArrayRef dims, int64_t ndim) {
    if (!dims || dims->empty()) return all();
    return dims->size() == 1 ? only(dims->front(), ndim) : several(*dims, ndim);
  }
  constexpr explicit DimSet(uint64_t bits) : bits_(bits) {}

  bool has(int64_t dim) const { return bits_ >> dim & 1; }
  bool is_all() const { return bits_ == all().bits_; }
  uint64_t bits() const { return bits_; }
  // The shape that is left of `sizes`, and the number of elements that make each one of it.
  Dims reduced_shape(IntArrayRef sizes, bool keepdim) const;
  int64_t count(IntArrayRef sizes) const;

 private:
  static DimSet several(IntArrayRef dims, int64_t ndim);

  uint64_t bits_;
};

// Sees a contiguous tensor of `sizes` as lines over `dims`. False if those are not adjacent.
RL_INLINE bool find_extents(IntArrayRef sizes, DimSet dims, Extents& extents) {
  int64_t outer = 1, length = 1, inner = 1;
  for (int64_t d = 0; d < sizes.size(); ++d) {
    const int64_t size = sizes[d];
    if (!dims.has(d)) (length == 1 ? outer : inner) *= size;
    else if (inner == 1 || size == 1) length *= size;
    else return false;
  }
  extents = {outer, length, inner};
  return true;
}

RL_INLINE Extents extents_along(const Tensor& input, int64_t dim) {
  Extents extents;
  find_extents(input.sizes(), DimSet::only(dim, input.dim()), extents);
  return extents;
}

// A `packed_copy`, or `input` if it is so already.
RL_INLINE Tensor packed(const Tensor& input, ScalarType dtype) {
  return RL_LIKELY(input.is_contiguous() && input.dtype() == dtype) ? input
                                                                    : packed_copy(input, dtype);
}

// `allocate({}, dtype)` without the call and its loop, for the smallest reductions.
RL_INLINE Tensor allocate_dimensionless(ScalarType dtype) {
  TensorImpl* impl = take_small_tensor(dtype, 0, 1);
  return impl ? Tensor(Ref<TensorImpl>::steal(impl)) : blank_contiguous(dtype, 0, 1);
}

// The input of a reduction as lines, in the order of the results. It is copied only if need be.
// The elements of a line over several dimensions may be in any order.
class Lines {
 public:
  RL_INLINE Lines(const Tensor& input, DimSet dims, ScalarType dtype) : input_(input), dims_(dims) {
    if (RL_LIKELY(input.is_contiguous() && input.dtype() == dtype)) {
      extents.length = input.numel();
      if (dims.is_all() || find_extents(input.sizes(), dims, extents)) return;
    }
    arrange(dtype);
  }

  // For the two `_widened` methods alone, which read evenly spaced elements where they are.
  Lines(const Tensor& input, DimSet dims);

  const Tensor& elements() const { return copy_.defined() ? copy_ : input_; }
  // A tensor with one unset element for each line.
  RL_INLINE Tensor allocate_results(ScalarType dtype, bool keepdim) const {
    if (dims_.is_all() && !keepdim) return allocate_dimensionless(dtype);
    int64_t shape[kMaxDims], ndim = 0;
    for (int64_t d = 0; d < input_.dim(); ++d) {
      shape[ndim] = dims_.has(d) ? 1 : input_.sizes()[d];
      ndim += keepdim || !dims_.has(d);
    }
    return allocate(IntArrayRef(shape, ndim), dtype);
  }
  // `results` and `centers` are contiguous, with an element for each line.
  RL_INLINE void reduce_into(char* results, Reducer reducer, double divisor = 1,
                             const char* centers = nullptr) const {
    const Tensor& source = elements();
    const kernels::Reduce job{reducer, source.dtype(), results,       source.bytes(),
                              centers, extents,        extents.inner, divisor};
    if (RL_LIKELY(source.numel() < 2 * kGrainSize && !source.is_complex())) kernels::reduce(job);
    else reduce_large_or_complex(job);
  }
  RL_INLINE Tensor reduce(Reducer reducer, bool keepdim, double divisor = 1,
                          const char* centers = nullptr) const {
    Tensor results = allocate_results(elements().dtype(), keepdim);
    reduce_into(results.unchecked_bytes(), reducer, divisor, centers);
    return results;
  }
  // The same in `wide`, for many real elements, which are cast through `rounded` a piece at a time.
  Tensor reduce_widened(ScalarType rounded, ScalarType wide, Reducer reducer, bool keepdim,
                        double divisor = 1) const;
  // The same for Max or Min, and the first place of each in its line.
  std::tuple<Tensor, Tensor> locate_widened(ScalarType wide, Reducer reducer, bool keepdim) const;

  Extents extents;

 private:
  void arrange(ScalarType dtype);
  static void reduce_large_or_complex(kernels::Reduce job);

  const Tensor& input_;
  DimSet dims_;
  Tensor copy_;
  int64_t step_ = 1;
};

// Whether a wider copy of `input` would be large enough to do without.
inline bool is_widened_in_pieces(const Tensor& input) {
  return input.numel() >= 2 * kGrainSize && !input.is_complex() &&
         !input.has(TensorImpl::kLazyBits);
}

// Reduces, in the dtype `wide`, the elements of `input` as they would be in `rounded`.
Tensor reduce_as(const Tensor& input, DimSet dims, ScalarType rounded, ScalarType wide,
                 Reducer reducer, bool keepdim, double divisor = 1);

// Calls `body(first, count)` for runs of the outer positions, on several threads if they are many.
template <class Body>
RL_INLINE void for_each_slab(const Extents& extents, const Body& body, int64_t cost = 1) {
  if (extents.inner == 0) return;
  if (RL_LIKELY(extents.outer * extents.slab() * cost < 2 * kGrainSize)) {
    return body(int64_t{0}, extents.outer);
  }
  parallel_pass(extents.outer, grain_for(extents.slab() * cost),
                [&](int64_t first, int64_t last) { body(first, last - first); });
}

// What a reduction of a meta tensor gives.
Tensor reduced_on_meta(const Tensor& input, DimSet dims, ScalarType dtype, bool keepdim);

// The dtype that the kernels reduce `dtype` in. Raises for one that can only be stored.
ScalarType accumulator_of(ScalarType dtype, const char* operation);
// Raises unless each line has an element, as a reduction with no identity needs.
void check_lines_not_empty(const Tensor& input, DimSet dims, const char* operation);

// A result or its gradient, with the reduced dimensions back at size 1 so that it broadcasts.
Tensor unreduced(const Tensor& result, IntArrayRef sizes, DimSet dims);
Tensor unreduced(const Tensor& result, IntArrayRef sizes, OptionalIntArrayRef dims);

}  // namespace rushlight

#include "core/geometry.h"

namespace rushlight {
namespace {

// The dimension that comes `step` places after the fastest one in a channels-last layout.
int64_t channels_last_dim(int64_t step, int64_t ndim) {
  return step == 0 ? 1 : step == ndim - 1 ? 0 : ndim - step;
}

int64_t next_stride(int64_t stride, int64_t size, IntArrayRef sizes) {
  RL_CHECK(!__builtin_mul_overflow(stride, size, &stride),
           "Stride calculation overflowed with sizes=", sizes);
  return stride;
}

}  // namespace

int64_t checked_numel(IntArrayRef sizes) {
  // Zeros count as ones for the check, so that any product of a tensor's sizes is safe.
  int64_t bound = 1;
  for (int64_t size : sizes) {
    RL_CHECK(size >= 0, "Trying to create tensor with negative dimension ", size, ": ", sizes);
    RL_CHECK(!__builtin_mul_overflow(bound, size ? size : 1, &bound),
             "Storage size calculation overflowed with sizes=", sizes);
  }
  return product(sizes);
}

int64_t checked_span(IntArrayRef sizes, IntArrayRef strides) {
  RL_CHECK(sizes.size() == strides.size(), "mismatch in length of sizes ", sizes, " and strides ",
           strides);
  for (int64_t stride : strides)
    RL_CHECK(stride >= 0, "Negative strides are not supported, got strides: ", strides);
  if (checked_numel(sizes) == 0) return 0;
  int64_t span = 1;
  for (int64_t d = 0; d < sizes.size(); ++d) {
    int64_t reach;
    RL_CHECK(!__builtin_mul_overflow(sizes[d] - 1, strides[d], &reach) &&
                 !__builtin_add_overflow(span, reach, &span),
             "Storage size calculation overflowed with sizes=", sizes, " and strides=", strides);
  }
  return span;
}

Dims contiguous_strides(IntArrayRef sizes) {
  Dims strides(sizes.size(), 1);
  for (int64_t d = sizes.size() - 1; d > 0; --d) {
    strides[d - 1] = next_stride(strides[d], sizes[d] > 1 ? sizes[d] : 1, sizes);
  }
  return strides;
}

Dims strides_for(IntArrayRef sizes, MemoryFormat format) {
  if (format == MemoryFormat::Contiguous) return contiguous_strides(sizes);
  RL_CHECK(format != MemoryFormat::Preserve,
           "preserve_format needs a tensor to take its layout from");
  const int64_t ndim = rank_of(format);
  RL_CHECK(sizes.size() == ndim, "required rank ", ndim, " tensor to use ",
           ndim == 4 ? "channels_last" : "channels_last_3d", " format, but got sizes ", sizes);
  Dims strides(ndim);
  for (int64_t step = 0, stride = 1; step < ndim; ++step) {
    const int64_t d = channels_last_dim(step, ndim);
    strides[d] = stride;
    stride = next_stride(stride, sizes[d], sizes);
  }
  return strides;
}

void order_dimensions(IntArrayRef sizes, const int64_t* strides, int operands, int* order) {
  // Positive if dimension `a` is slower than `b`, negative if faster, zero if nothing tells.
  const auto compare = [&](int a, int b) {
    for (int k = 0; k < operands; ++k) {
      const int64_t first = strides[a * operands + k], second = strides[b * operands + k];
      if (first == 0 || second == 0) continue;
      if (first != second) return first > second ? 1 : -1;
      if (sizes[a] > sizes[b]) return 1;
    }
    return 0;
  };
  const int ndim = static_cast<int>(sizes.size());
  for (int placed = 0; placed < ndim; ++placed) {
    order[placed] = ndim - 1 - placed;
    for (int position = placed, earlier = placed - 1; earlier >= 0; --earlier) {
      const int verdict = compare(order[earlier], order[position]);
      if (verdict < 0) break;
      if (verdict > 0) std::swap(order[earlier], order[std::exchange(position, earlier)]);
    }
  }
}

Dims dense_strides_like(IntArrayRef sizes, IntArrayRef strides) {
  int order[kMaxDims];
  order_dimensions(sizes, strides.data(), 1, order);
  Dims dense(sizes.size());
  for (int64_t step = 0, stride = 1; step < sizes.size(); ++step) {
    dense[order[step]] = stride;
    if (sizes[order[step]] > 1) stride *= sizes[order[step]];
  }
  return dense;
}

bool is_channels_last(IntArrayRef sizes, IntArrayRef strides) {
  for (int64_t step = 0, expected = 1; step < sizes.size(); ++step) {
    const int64_t d = channels_last_dim(step, sizes.size());
    if (sizes[d] != 1 && strides[d] != expected) return false;
    expected *= sizes[d];
  }
  return true;
}

bool is_dense(IntArrayRef sizes, IntArrayRef strides) {
  const int64_t total = product(sizes);
  for (int64_t covered = 1; covered < total;) {
    int64_t d = 0;
    while (d < sizes.size() && (sizes[d] == 1 || strides[d] != covered)) ++d;
    if (d == sizes.size()) return false;
    covered *= sizes[d];
  }
  return true;
}

MemoryFormat suggest_memory_format(const Tensor& tensor) {
  const int64_t ndim = tensor.dim();
  const IntArrayRef sizes = tensor.sizes(), strides = tensor.strides();
  if ((ndim != 4 && ndim != 5) || strides[1] == 0) return MemoryFormat::Contiguous;
  for (int64_t step = 0, least = 0; step < ndim; ++step) {
    const int64_t d = channels_last_dim(step, ndim);
    // Where only the batch is longer than one, both formats fit and contiguous is preferred.
    const bool ambiguous = d == 0 && least == strides[1];
    if (sizes[d] == 0 || strides[d] < least || ambiguous) return MemoryFormat::Contiguous;
    least = strides[d] * sizes[d];
  }
  return ndim == 4 ? MemoryFormat::ChannelsLast : MemoryFormat::ChannelsLast3d;
}

Dims broadcast_shapes(IntArrayRef a, IntArrayRef b, const char* operation) {
  Dims shape(a.size() >= b.size() ? a : b);
  for (int64_t back = 1; back <= a.size() && back <= b.size(); ++back) {
    const int64_t first = a[a.size() - back], second = b[b.size() - back], d = shape.size() - back;
    RL_CHECK(first == second || first == 1 || second == 1, operation, ": The size of tensor a (",
             first, ") must match the size of tensor b (", second, ") at non-singleton dimension ",
             d, "; the shapes are ", a, " and ", b);
    shape[d] = first == 1 ? second : first;
  }
  return shape;
}

bool is_expandable_to(IntArrayRef sizes, IntArrayRef target) {
  const int64_t extra = target.size() - sizes.size();
  if (extra < 0) return false;
  for (int64_t d = 0; d < sizes.size(); ++d) {
    if (sizes[d] != 1 && sizes[d] != target[extra + d]) return false;
  }
  return true;
}

Overlap overlap(const Tensor& a, const Tensor& b) {
  if (a.is_same(b)) return Overlap::Full;
  // Two storages hold the same memory only when one of them borrowed it.
  const bool may_share = a.storage().get() == b.storage().get() ||
                         (a.storage()->flags | b.storage()->flags) & StorageImpl::kForeign;
  if (!may_share || a.numel() == 0 || b.numel() == 0 || a.is_meta() || b.is_meta()) {
    return Overlap::None;
  }
  const char *a_begin = a.bytes(), *b_begin = b.bytes();
  const char* a_end = a_begin + checked_span(a.sizes(), a.strides()) * a.element_size();
  const char* b_end = b_begin + checked_span(b.sizes(), b.strides()) * b.element_size();
  if (a_end <= b_begin || b_end <= a_begin) return Overlap::None;
  const bool same_range = a_begin == b_begin && a_end == b_end;
  if (same_range && a.sizes() == b.sizes() && a.strides() == b.strides()) return Overlap::Full;
  const bool dense = a.is_non_overlapping_and_dense() && b.is_non_overlapping_and_dense();
  if (!dense || (same_range && a.is_contiguous() && b.is_contiguous())) return Overlap::Unknown;
  return Overlap::Partial;
}

void check_no_internal_overlap(const Tensor& output, const char* operation) {
  if (output.is_contiguous()) return;
  for (int64_t d = 0; d < output.dim(); ++d) {
    RL_CHECK(output.strides()[d] != 0 || output.sizes()[d] <= 1, operation,
             ": more than one element of the written-to tensor refers to a single memory location "
             "(sizes ",
             output.sizes(), ", strides ", output.strides(), "); clone() it first");
  }
}

void fail_overlap(const char* operation) {
  RL_FAIL(Runtime, operation,
          ": some elements of the input tensor and the written-to tensor refer to a single memory "
          "location; clone() the input first");
}

}  // namespace rushlight

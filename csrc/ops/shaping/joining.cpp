// cat and stack, and the cuts that undo them.
#include "generated/ops/joining.h"

#include <cstring>

#include "autograd/record.h"
#include "core/empty.h"
#include "core/geometry.h"
#include "core/parallel.h"
#include "generated/ops/factories.h"
#include "generated/ops/views.h"
#include "ops/elements.h"
#include "ops/indexing/walk.h"
#include "ops/shaping/copy_elements.h"

namespace rushlight {
namespace {

// An empty vector may join tensors of any shape, and adds nothing.
bool is_placeholder(const Tensor& tensor) { return tensor.numel() == 0 && tensor.dim() == 1; }

// What the tensors of a join have in common.
struct Survey {
  ScalarType dtype;
  uint32_t any_flags = 0, all_flags = ~0u;
  bool same_dtype = true;

  Survey(TensorList tensors, const char* operation) : dtype(tensors[0].dtype()) {
    for (const Tensor& tensor : tensors) {
      any_flags |= tensor.impl()->flags;
      all_flags &= tensor.impl()->flags;
      if (RL_LIKELY(tensor.dtype() == dtype)) continue;
      same_dtype = false;
      dtype = promote_types(dtype, tensor.dtype());
    }
    if (RL_UNLIKELY((any_flags ^ all_flags) & TensorImpl::kMeta)) fail_mixed_devices(operation);
  }
  bool is_plain() const {
    return same_dtype && all_flags & TensorImpl::kContiguous && !(any_flags & kNotPlainData);
  }
  Device device() const { return any_flags & TensorImpl::kMeta ? kMeta : kCPU; }
};

// Short runs go as two moves that may overlap, which costs less than a call.
RL_INLINE void copy_bytes(char* to, const char* from, int64_t count) {
  const auto copy_ends = [&]<int kBytes>() {
    std::memcpy(to, from, kBytes);
    std::memcpy(to + count - kBytes, from + count - kBytes, kBytes);
  };
  if (count > 32 || count < 4) std::memcpy(to, from, count);
  else if (count >= 16) copy_ends.operator()<16>();
  else if (count >= 8) copy_ends.operator()<8>();
  else copy_ends.operator()<4>();
}

// Whether these are small, contiguous, alike, and outside any graph: then joining them along the
// first dimension is copying one after another ("cat" and "stack" in the benchmarks).
RL_INLINE bool are_plain_runs(TensorList tensors, int64_t first_compared_dim) {
  const TensorImpl* model = tensors[0].impl();
  constexpr uint32_t kTelling = kNotPlainData | TensorImpl::kRequiresGrad | TensorImpl::kContiguous;
  for (const Tensor& tensor : tensors) {
    const TensorImpl* impl = tensor.impl();
    if ((impl->flags & kTelling) != TensorImpl::kContiguous || impl->dtype != model->dtype ||
        impl->ndim != model->ndim || impl->numel == 0 || impl->numel > kGrainSize ||
        tensor.requires_grad()) {
      return false;
    }
    for (int64_t d = first_compared_dim; d < impl->ndim; ++d) {
      if (impl->shape[d] != model->shape[d]) return false;
    }
  }
  return true;
}

RL_INLINE void copy_runs(const Tensor& result, TensorList tensors) {
  char* to = result.unchecked_bytes();
  const int64_t bytes = result.element_size();
  for (const Tensor& tensor : tensors) {
    const int64_t count = tensor.numel() * bytes;
    copy_bytes(to, tensor.unchecked_bytes(), count);
    to += count;
  }
}

RL_NOINLINE void copy_long_runs(const Tensor& result, TensorList tensors) {
  run_unlocked([&] { copy_runs(result, tensors); });
}

RL_INLINE Tensor joined_runs(TensorList tensors, int64_t length, IntArrayRef other_sizes) {
  int64_t sizes[kMaxDims + 1];
  sizes[0] = length;
  for (int64_t d = 0; d < other_sizes.size(); ++d) sizes[d + 1] = other_sizes[d];
  Tensor result = allocate({sizes, other_sizes.size() + 1}, tensors[0].dtype());
  if (RL_LIKELY(result.numel() < 8 * kGrainSize)) copy_runs(result, tensors);
  else copy_long_runs(result, tensors);
  return result;
}

// Each of `rows` rows of the contiguous result takes one row from every contiguous tensor.
void interleave_rows(const Tensor& result, TensorList tensors, int64_t rows) {
  if (result.numel() == 0) return;
  char* to = result.unchecked_bytes();
  const int64_t result_row = rows == 1 ? 0 : result.nbytes() / rows;
  for (const Tensor& tensor : tensors) {
    if (tensor.numel() == 0) continue;
    const int64_t row = rows == 1 ? tensor.nbytes() : tensor.nbytes() / rows;
    const char* from = tensor.unchecked_bytes();
    for (int64_t i = 0; i < rows; ++i) copy_bytes(to + i * result_row, from + i * row, row);
    to += row;
  }
}

bool is_small(IntArrayRef sizes) {
  double count = 1;
  for (int64_t size : sizes) count *= static_cast<double>(size);
  return count < 4 * kGrainSize;
}

MemoryFormat common_format(TensorList tensors) {
  const MemoryFormat format = suggest_memory_format(tensors[0]);
  for (const Tensor& tensor : tensors) {
    if (suggest_memory_format(tensor) != format) return MemoryFormat::Contiguous;
  }
  return format;
}

// `dim` is wrapped on the way.
Tensor concatenate(TensorList tensors, int64_t& dim) {
  const Tensor* model = tensors.begin();
  while (is_placeholder(*model) && model + 1 != tensors.end()) ++model;
  for (int64_t i = 0; i < tensors.size(); ++i) {
    RL_CHECK(tensors[i].dim() > 0, "cat: zero-dimensional tensor (at position ", i,
             ") cannot be concatenated");
  }
  const int64_t ndim = model->dim();
  dim = is_placeholder(*model) ? 0 : wrap_dim(dim, ndim);
  Dims sizes(model->sizes());
  int64_t length = 0;
  for (int64_t i = 0; i < tensors.size(); ++i) {
    const Tensor& tensor = tensors[i];
    if (is_placeholder(tensor)) continue;
    bool fits = tensor.dim() == ndim;
    for (int64_t d = 0; fits && d < ndim; ++d) fits = d == dim || tensor.sizes()[d] == sizes[d];
    RL_CHECK(fits, "cat: Sizes of tensors must match except in dimension ", dim, ", but got ",
             model->sizes(), " and ", tensor.sizes(), " for tensor number ", i, " in the list");
    RL_CHECK(!__builtin_add_overflow(length, tensor.sizes()[dim], &length),
             "cat: the size of dimension ", dim, " overflows");
  }
  sizes[dim] = length;
  const Survey survey(tensors, "cat");
  const MemoryFormat format = ndim < 4 ? MemoryFormat::Contiguous : common_format(tensors);
  Tensor result = allocate(sizes, survey.dtype, survey.device(), format);
  if (survey.is_plain() && format == MemoryFormat::Contiguous && is_small(sizes)) {
    interleave_rows(result, tensors, product(result.sizes().slice(0, dim)));
    return result;
  }
  int64_t start = 0;
  for (const Tensor& tensor : tensors) {
    if (is_placeholder(tensor)) continue;
    const int64_t end = start + tensor.sizes()[dim];
    copy_to_part(native::slice(result, dim, start, end, 1), tensor);
    start = end;
  }
  return result;
}

// Those of the concatenation along `dim`, with that dimension split in two.
RL_COLD Dims strides_of_stack(TensorList tensors, int64_t dim) {
  Dims joined(tensors[0].sizes());
  const int64_t each = joined[dim];
  joined[dim] = checked_numel({each, tensors.size()});
  Dims strides = strides_for(joined, common_format(tensors));
  strides.insert(dim, strides[dim] * each);
  return strides;
}

Tensor stacked(TensorList tensors, int64_t dim) {
  const IntArrayRef shape = tensors[0].sizes();
  for (int64_t i = 1; i < tensors.size(); ++i) {
    RL_CHECK(tensors[i].sizes() == shape, "stack expects each tensor to be equal size, but got ",
             shape, " at entry 0 and ", tensors[i].sizes(), " at entry ", i);
  }
  int64_t all_sizes[kMaxDims + 1];
  for (int64_t d = 0; d < shape.size(); ++d) all_sizes[d + (d >= dim)] = shape[d];
  all_sizes[dim] = tensors.size();
  const IntArrayRef sizes(all_sizes, shape.size() + 1);
  const Survey survey(tensors, "stack");
  Tensor result =
      RL_LIKELY(survey.all_flags & TensorImpl::kContiguous || shape.size() < 4 ||
                dim == shape.size())
          ? allocate(sizes, survey.dtype, survey.device())
          : allocate_strided(sizes, strides_of_stack(tensors, dim), survey.dtype, survey.device());
  if (survey.is_plain() && is_small(sizes)) {
    interleave_rows(result, tensors, product(shape.slice(0, dim)));
    return result;
  }
  for (int64_t i = 0; i < tensors.size(); ++i)
    copy_to_part(native::select(result, dim, i), tensors[i]);
  return result;
}

// Makes `parts` views of `input` with one node, whose derivative joins their gradients.
void adopt_parts(TensorList parts, const Tensor& input, int64_t dim, const char* node_name) {
  for (const Tensor& part : parts) {
    mark_view(part, input);
    if (part.base().defined()) part.impl()->flags |= TensorImpl::kViewAmongOutputs;
  }
  if (RL_LIKELY(!should_record(input)) || parts.empty()) return;
  Recording node(node_name, input);
  node.take_batches();
  node.set_backward([dim, stacks = parts[0].dim() < input.dim()](Backward& backward) {
    TensorVector grads;
    for (const OutputInfo& output : backward.node().outputs) {
      const Tensor& grad = backward.grad(grads.size());
      grads.push_back(grad.defined() ? grad
                                     : allocate(backward.with_batch(output.sizes), output.dtype,
                                                output.is_meta ? kMeta : kCPU));
      if (!grad.defined()) zero_elements(grads.back());
    }
    const int64_t along = backward.past_batch(dim);
    backward.set(0, stacks ? stack(grads, along) : cat(grads, along));
  });
  for (const Tensor& part : parts) node.attach_view(part);
}

TensorVector equal_parts(const Tensor& input, int64_t dim, int64_t length, int64_t count) {
  TensorVector parts;
  parts.reserve(count);
  const int64_t size = input.sizes()[dim];
  for (int64_t i = 0, start = 0; i < count; ++i) {
    const int64_t end = length < size - start ? start + length : size;
    parts.push_back(native::slice(input, dim, std::exchange(start, end), end, 1));
  }
  adopt_parts(parts, input, dim, "SplitBackward0");
  return parts;
}

int64_t dim_to_cut(const Tensor& input, int64_t dim, const char* operation) {
  RL_CHECK(input.dim() > 0, operation, " expects at least a 1-dimensional tensor");
  return wrap_dim(dim, input.dim());
}

TensorVector with_rank_at_least(TensorList tensors, int64_t ndim, const char* operation) {
  RL_CHECK(!tensors.empty(), operation, " expects a non-empty TensorList");
  TensorVector raised(tensors);
  for (Tensor& tensor : raised) {
    while (tensor.dim() < ndim) tensor = unsqueeze(tensor, 0);
  }
  return raised;
}

}  // namespace

Tensor cat(TensorList tensors, int64_t dim) {
  RL_CHECK_VALUE(!tensors.empty(), "cat(): expected a non-empty list of Tensors");
  const int64_t ndim = tensors[0].dim();
  if ((dim == 0 || dim == -ndim) && ndim > 0 && ndim < 4 && are_plain_runs(tensors, 1)) {
    int64_t length = 0;
    for (const Tensor& tensor : tensors) length += tensor.sizes()[0];
    return joined_runs(tensors, length, tensors[0].sizes().slice(1));
  }
  if (RL_LIKELY(!should_record(tensors))) return concatenate(tensors, dim);
  Recording node("CatBackward0", tensors);
  node.take_batches();
  Tensor result = concatenate(tensors, dim);
  Dims lengths;
  for (const Tensor& tensor : tensors)
    lengths.push_back(is_placeholder(tensor) ? 0 : tensor.sizes()[dim]);
  node.set_backward([dim, lengths = std::move(lengths)](Backward& backward) {
    const Tensor& grad = backward.grad();
    const int64_t along = backward.past_batch(dim);
    for (int64_t i = 0, start = 0; i < lengths.size(); start += lengths[i++]) {
      if (!backward.needs(i)) continue;
      const int64_t end = start + lengths[i];
      Tensor part = backward.creates_graph() ? slice(grad, along, start, end)
                                             : native::slice(grad, along, start, end, 1);
      backward.set(i, end > start ? std::move(part)
                                  : view(part, backward.with_batch(backward.input(i).sizes)));
    }
  });
  node.attach(result);
  return result;
}

Tensor stack(TensorList tensors, int64_t dim) {
  RL_CHECK(!tensors.empty(), "stack expects a non-empty TensorList");
  dim = wrap_dim(dim, tensors[0].dim() + 1);
  if (dim == 0 && are_plain_runs(tensors, 0))
    return joined_runs(tensors, tensors.size(), tensors[0].sizes());
  if (RL_LIKELY(!should_record(tensors))) return stacked(tensors, dim);
  Recording node("StackBackward0", tensors);
  node.take_batches();
  Tensor result = stacked(tensors, dim);
  node.set_backward([dim, count = tensors.size()](Backward& backward) {
    const Tensor& grad = backward.grad();
    const int64_t along = backward.past_batch(dim);
    for (int64_t i = 0; i < count; ++i) {
      if (!backward.needs(i)) continue;
      backward.set(
          i, backward.creates_graph() ? select(grad, along, i) : native::select(grad, along, i));
    }
  });
  node.attach(result);
  return result;
}

Tensor hstack(TensorList tensors) {
  const TensorVector raised = with_rank_at_least(tensors, 1, "hstack");
  return cat(raised, raised[0].dim() == 1 ? 0 : 1);
}

Tensor vstack(TensorList tensors) { return cat(with_rank_at_least(tensors, 2, "vstack")); }

TensorVector unbind(const Tensor& input, int64_t dim) {
  const int64_t count = input.size(dim);
  dim = wrap_dim(dim, input.dim());
  TensorVector parts;
  parts.reserve(count);
  for (int64_t i = 0; i < count; ++i) parts.push_back(native::select(input, dim, i));
  adopt_parts(parts, input, dim, "UnbindBackward0");
  return parts;
}

TensorVector split(const Tensor& tensor, int64_t length, int64_t dim) {
  dim = dim_to_cut(tensor, dim, "split");
  const int64_t size = tensor.sizes()[dim];
  RL_CHECK(length > 0 || (length == 0 && size == 0), "split: cannot cut a dimension of size ", size,
           " into pieces of split_size ", length);
  return equal_parts(tensor, dim, length, size == 0 ? 1 : (size - 1) / length + 1);
}

TensorVector chunk(const Tensor& input, int64_t chunks, int64_t dim) {
  dim = dim_to_cut(input, dim, "chunk");
  RL_CHECK(chunks > 0, "chunk expects `chunks` to be greater than 0, got: ", chunks);
  const int64_t size = input.sizes()[dim];
  return size == 0 ? equal_parts(input, dim, 0, chunks)
                   : split(input, (size - 1) / chunks + 1, dim);
}

TensorVector split_with_sizes(const Tensor& input, IntArrayRef split_sizes, int64_t dim) {
  dim = dim_to_cut(input, dim, "split");
  const int64_t size = input.sizes()[dim];
  TensorVector parts;
  int64_t start = 0;
  for (int64_t length : split_sizes) {
    if (length < 0 || length > size - start) break;
    parts.push_back(native::slice(input, dim, start, start + length, 1));
    start += length;
  }
  RL_CHECK(start == size && parts.size() == split_sizes.size(),
           "split_with_sizes expects non-negative split_sizes that sum exactly to ", size,
           " (input tensor's size at dimension ", dim, "), but got ", split_sizes);
  adopt_parts(parts, input, dim, "SplitWithSizesBackward0");
  return parts;
}

}  // namespace rushlight

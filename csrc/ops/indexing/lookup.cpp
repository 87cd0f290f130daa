#include "ops/indexing/lookup.h"

#include <cstring>

#include "autograd/record.h"
#include "core/empty.h"
#include "core/geometry.h"
#include "core/parallel.h"
#include "generated/ops/copies.h"
#include "generated/ops/delivery.h"
#include "generated/ops/factories.h"
#include "generated/ops/sums.h"
#include "generated/ops/views.h"
#include "kernels/reduce.h"
#include "ops/elements.h"
#include "ops/indexing/within_rows.h"

namespace rushlight {
namespace {

[[noreturn]] RL_COLD void fail_out_of_bounds(Addressing addressing, int64_t index, int64_t dim,
                                             int64_t size) {
  fail(addressing.is_elementwise() ? ErrorKind::Runtime : ErrorKind::Index,
       {addressing.operation, ": index ", index, " is out of bounds for dimension ", dim,
        " with size ", size});
}

RL_INLINE int64_t checked_position(Addressing addressing, int64_t index, int64_t dim,
                                   int64_t size) {
  const int64_t position = index < 0 && addressing.wraps() ? index + size : index;
  if (RL_UNLIKELY(static_cast<uint64_t>(position) >= static_cast<uint64_t>(size)))
    fail_out_of_bounds(addressing, index, dim, size);
  return position;
}

bool is_plain_index(const Tensor& index) {
  return index.dtype() == kLong && index.is_contiguous() && !index.has(kNotPlainData);
}

// Where in a table each element of the selection lies.
class Placement {
 public:
  Placement(const Tensor& table, Addressing addressing, TensorList indices)
      : table_(table), addressing_(addressing), index_sizes_(indices[0].sizes()) {
    for (const Tensor& index : indices.slice(1)) broadcast_with(index, indices);
    if (addressing.is_elementwise()) lay_out_elements();
    else lay_out_slices();
    if (!table.is_meta()) find_offsets(indices);
  }

  IntArrayRef sizes() const { return sizes_; }
  const int64_t* offsets() const { return reinterpret_cast<int64_t*>(offsets_.unchecked_bytes()); }

  // Strides without gaps that follow the order in memory of the table, and then of the indices.
  Dims strides_like(TensorList indices) const {
    const int64_t ndim = sizes_.size(), operands = 1 + indices.size();
    Dims votes(ndim * operands, 0), strides(ndim);
    for (int64_t d = 0; d < ndim; ++d) votes[d * operands] = table_strides_[d];
    for (int64_t k = 1; k < operands; ++k) {
      const Tensor& index = indices[k - 1];
      const int64_t first = first_indexed_ + index_sizes_.size() - index.dim();
      for (int64_t d = 0; d < index.dim(); ++d) {
        if (index.sizes()[d] == sizes_[first + d])
          votes[(first + d) * operands + k] = index.strides()[d];
      }
    }
    int order[kMaxDims];
    order_dimensions(sizes_, votes.data(), static_cast<int>(operands), order);
    for (int64_t i = 0, stride = 1; i < ndim; ++i) {
      strides[order[i]] = stride;
      stride *= sizes_[order[i]] + (sizes_[order[i]] == 0);
    }
    return strides;
  }

  // `dense` broadcasts to sizes(). Unless `order` lists them from the fastest, the dimensions are
  // walked with the last as the fastest.
  void plan(Walk& walk, const Tensor& dense, const int* order = nullptr) const {
    const int64_t ndim = sizes_.size(), missing = ndim - dense.dim(), bytes = dense.element_size();
    int64_t offset_steps[kMaxDims];
    const IntArrayRef listed = offsets_.sizes();
    for (int64_t d = listed.size() - 1, step = 1; d >= 0; step *= listed[d--])
      offset_steps[d] = listed[d] == 1 ? 0 : step;
    for (int64_t i = 0; i < ndim; ++i) {
      const int64_t d = order ? order[ndim - 1 - i] : i;
      const bool repeats = d < missing || dense.sizes()[d - missing] == 1;
      const bool is_indexed = d >= first_indexed_ && d < first_indexed_ + index_sizes_.size();
      walk.add({sizes_[d], table_strides_[d] * bytes,
                repeats ? 0 : dense.strides()[d - missing] * bytes,
                is_indexed ? offset_steps[d - first_indexed_] : 0});
    }
  }

 private:
  void broadcast_with(const Tensor& index, TensorList indices) {
    if (index.sizes() == index_sizes_) return;
    try {
      index_sizes_ = broadcast_shapes(index_sizes_, index.sizes(), addressing_.operation);
    } catch (const Error&) {
      RL_FAIL(Index, "shape mismatch: the ", indices.size(),
              " indexing tensors could not be broadcast together with shapes ", index_sizes_, ", ",
              index.sizes());
    }
  }

  void lay_out_elements() {
    const int64_t ndim = index_sizes_.size();
    RL_CHECK(ndim == table_.dim() || ndim + table_.dim() == 1, addressing_.operation,
             ": Index tensor must have the same number of dimensions as input tensor, but they "
             "have shapes ",
             index_sizes_, " and ", table_.sizes());
    for (int64_t d = 0; d < ndim; ++d) {
      const bool is_indexed = addressing_.dims >> d & 1;
      RL_CHECK(is_indexed || index_sizes_[d] <= table_.sizes()[d], addressing_.operation,
               ": Size does not match at dimension ", d, ": expected index ", index_sizes_,
               " to be no larger than the input ", table_.sizes());
      add_dim(index_sizes_[d], is_indexed ? 0 : table_.strides()[d]);
    }
  }

  // Neighbouring indices put their shape in their own place, and separated ones put it first.
  void lay_out_slices() {
    const int lowest = __builtin_ctzll(addressing_.dims);
    const uint64_t run = addressing_.dims >> lowest;
    first_indexed_ = (run & (run + 1)) == 0 ? lowest : 0;
    for (int64_t d = 0; d < table_.dim(); ++d) {
      if (d == first_indexed_) {
        for (int64_t size : index_sizes_) add_dim(size, 0);
      }
      if (!(addressing_.dims >> d & 1)) add_dim(table_.sizes()[d], table_.strides()[d]);
    }
    checked_numel(sizes_);
  }

  void add_dim(int64_t size, int64_t table_stride) {
    sizes_.push_back(size);
    table_strides_.push_back(table_stride);
  }

  // An expanded index has one offset for all of its copies, so whole rows move at once.
  static Tensor without_repeats(const Tensor& index) {
    Dims sizes(index.sizes());
    for (int64_t d = 0; d < index.dim(); ++d) {
      if (index.strides()[d] == 0) sizes[d] = 1;
    }
    return alias(index, sizes, index.strides(), index.impl()->byte_offset);
  }

  void find_offsets(TensorList indices) {
    if (indices.size() > 1 || indices[0].is_contiguous())
      return find_offsets(indices, index_sizes_);
    const Tensor distinct = without_repeats(indices[0]);
    find_offsets(distinct, distinct.sizes());
  }

  void find_offsets(TensorList indices, IntArrayRef shape) {
    offsets_ = allocate(shape, kLong);
    auto* offsets = reinterpret_cast<int64_t*>(offsets_.unchecked_bytes());
    const int64_t count = offsets_.numel();
    const Addressing addressing = addressing_;
    uint64_t dims = addressing.dims;
    for (const Tensor& given : indices) {
      RL_CHECK(!given.is_meta(), addressing.operation,
               ": the index is a meta tensor, and the indexed tensor is on the cpu");
      Tensor converted;
      if (!is_plain_index(given) || given.sizes() != shape)
        converted = copy_(allocate(shape, kLong), given);
      const auto* index =
          reinterpret_cast<const int64_t*>((converted.defined() ? converted : given).bytes());
      const int64_t dim = __builtin_ctzll(dims), size = table_.dim() ? table_.sizes()[dim] : 1;
      const int64_t step = table_.dim() ? table_.strides()[dim] * table_.element_size() : 0;
      const bool is_first = dims == addressing.dims;
      parallel_for(0, count, kGrainSize, [=](int64_t first, int64_t last) {
        // Locals, which the compiler need not load again after each store.
        const Addressing rule = addressing;
        const int64_t limit = size, bytes = step, indexed = dim, *from = index;
        int64_t* to = offsets;
        if (!is_first) {
          for (int64_t i = first; i < last; ++i)
            to[i] += checked_position(rule, from[i], indexed, limit) * bytes;
          return;
        }
        for (int64_t i = first; i < last; ++i) {
          int64_t position = from[i];
          if (RL_UNLIKELY(static_cast<uint64_t>(position) >= static_cast<uint64_t>(limit)))
            position = checked_position(rule, position, indexed, limit);
          to[i] = position * bytes;
        }
      });
      dims &= dims - 1;
    }
  }

  const Tensor& table_;
  Addressing addressing_;
  Dims index_sizes_, sizes_, table_strides_;
  int64_t first_indexed_ = 0;
  Tensor offsets_;
};

// Whole rows of a contiguous table, with no plan to make ("index by tensor" in the benchmarks).
Tensor read_rows(const Tensor& table, Addressing addressing, const Tensor& index) {
  int64_t sizes[2 * kMaxDims], ndim = 0, row_bytes = table.element_size();
  for (int64_t size : index.sizes()) sizes[ndim++] = size;
  for (int64_t size : table.sizes().slice(1)) row_bytes *= sizes[ndim++] = size;
  Tensor result = allocate({sizes, ndim}, table.dtype());
  const auto* rows = reinterpret_cast<const int64_t*>(index.unchecked_bytes());
  const char* from = table.unchecked_bytes();
  char* to = result.unchecked_bytes();
  const int64_t size = table.sizes()[0];
  for (int64_t i = 0, count = index.numel(); i < count; ++i, to += row_bytes) {
    const char* row = from + checked_position(addressing, rows[i], 0, size) * row_bytes;
    if (row_bytes == 4) std::memcpy(to, row, 4);
    else if (row_bytes == 8) std::memcpy(to, row, 8);
    else std::memcpy(to, row, row_bytes);
  }
  return result;
}

// Between square brackets, a result is laid out as its sources are.
bool may_be_permuted(const Tensor& table, Addressing addressing, TensorList indices) {
  if (addressing.style != Addressing::kSlices) return false;
  for (const Tensor& index : indices) {
    if (!index.is_contiguous()) return true;
  }
  return !table.is_contiguous();
}

RL_NOINLINE Tensor read_placed(const Tensor& table, Addressing addressing, TensorList indices) {
  if (Tensor result = read_within_rows(table, addressing, indices); result.defined()) return result;
  const Placement placement(table, addressing, indices);
  const IntArrayRef sizes = placement.sizes();
  Tensor result =
      sizes.size() > 1 && may_be_permuted(table, addressing, indices)
          ? allocate_strided(sizes, placement.strides_like(indices), table.dtype(), table.device())
          : allocate(sizes, table.dtype(), table.device());
  if (table.is_meta()) return result;
  int order[kMaxDims];
  if (!result.is_contiguous()) order_dimensions(sizes, result.strides().data(), 1, order);
  Walk walk;
  placement.plan(walk, result, result.is_contiguous() ? nullptr : order);
  walk.read(result.bytes(), table.bytes(), table.element_size(), placement.offsets());
  if (!table.has(TensorImpl::kLazyBits)) return result;
  result.impl()->flags |= table.impl()->flags & TensorImpl::kLazyBits;
  return clone(result);
}

// Whether copying so many rows is too short a job to give up the GIL for.
RL_INLINE bool has_few_elements_in(const Tensor& table, int64_t rows) {
  return table.numel() <= 256 || table.numel() / table.sizes()[0] <= 8 * kGrainSize / (rows + 1);
}

RL_INLINE Tensor read_elements(const Tensor& table, Addressing addressing, TensorList indices) {
  constexpr int64_t kMostDirectRows = 1024;
  if (addressing.dims == 1 && !addressing.is_elementwise() && table.is_contiguous() &&
      table.numel() > 0 && !table.has(kNotPlainData) && is_plain_index(indices[0]) &&
      indices[0].numel() <= kMostDirectRows && has_few_elements_in(table, indices[0].numel())) {
    return read_rows(table, addressing, indices[0]);
  }
  return read_placed(table, addressing, indices);
}

void write_elements(const Tensor& table, Addressing addressing, TensorList indices,
                    const Tensor& values, Combine combine) {
  for (const Tensor& index : indices) {
    if (RL_UNLIKELY(may_share_memory(table.impl(), index.impl())) && shares_elements(table, index))
      fail_overlap(addressing.operation);
  }
  if (write_within_rows(table, addressing, indices, values, combine)) return;
  const Placement placement(table, addressing, indices);
  RL_CHECK(is_expandable_to(values.sizes(), placement.sizes()), addressing.operation,
           ": shape mismatch: value tensor of shape ", values.sizes(),
           " cannot be broadcast to indexing result of shape ", placement.sizes());
  if (table.is_meta()) return;
  const Overlap shared = overlap(table, values);
  if (shared == Overlap::Full || shared == Overlap::Partial) fail_overlap(addressing.operation);
  const Tensor source =
      shared == Overlap::None && !values.has(TensorImpl::kLazyBits) ? values : clone(values);
  Walk walk;
  placement.plan(walk, source);
  walk.write(table.bytes(), source.bytes(), table.dtype(), combine, placement.offsets(),
             addressing.operation);
}

// Writes the coordinates of the first `count` flags that are set, and returns how many there were.
RL_INLINE int64_t list_true(int64_t* coordinates, int64_t count, const uint8_t* flags,
                            IntArrayRef sizes) {
  const int64_t ndim = sizes.size(), numel = product(sizes), width = sizes.back();
  int64_t* columns = coordinates + (ndim - 1) * count;
  Dims row(ndim - 1, 0);
  int64_t found = 0;
  for (int64_t start = 0; start < numel && found < count; start += width) {
    const int64_t first = found;
    // Every column is written and only some are kept, since a mask defeats branch prediction.
    for (int64_t column = 0; column < width && found < count; ++column) {
      columns[found] = column;
      found += flags[start + column] != 0;
    }
    for (int64_t d = 0; d < ndim - 1; ++d) {
      for (int64_t i = first; i < found; ++i) coordinates[d * count + i] = row[d];
    }
    for (int64_t d = ndim - 2; d >= 0 && ++row[d] == sizes[d]; --d) row[d] = 0;
  }
  return found;
}

void save_indices(Recording& node, TensorList indices) {
  for (int64_t i = 0; i < indices.size(); ++i) node.save(i, indices[i]);
}

TensorVector saved_indices(const Backward& backward, Addressing addressing) {
  TensorVector indices;
  for (uint64_t dims = addressing.dims; dims; dims &= dims - 1)
    indices.push_back(backward.saved(indices.size()));
  return indices;
}

}  // namespace

Tensor look_up(const Tensor& table, Addressing addressing, TensorList indices,
               const char* node_name) {
  if (RL_LIKELY(!should_record(table))) return read_elements(table, addressing, indices);
  Recording node(node_name, table);
  save_indices(node, indices);
  Tensor result = read_placed(table, addressing, indices);
  node.set_backward([addressing](Backward& backward) {
    Tensor total = zeros(backward.input(0).sizes, backward.grad().options());
    write_at(total, addressing.with_own_table(), saved_indices(backward, addressing),
             backward.grad(), Combine::Add, "IndexPutBackward0");
    backward.set(0, std::move(total));
  });
  node.attach(result);
  return result;
}

void write_at(const Tensor& table, Addressing addressing, TensorList indices, const Tensor& values,
              Combine combine, const char* node_name) {
  RL_CHECK(values.dtype() == table.dtype(), addressing.operation,
           ": the source and destination dtypes must match, but got ", values.dtype(), " and ",
           table.dtype());
  check_writable(table, addressing.operation);
  if (RL_UNLIKELY(table.has(TensorImpl::kLazyBits))) {
    const Tensor resolved = clone(table);
    write_at(resolved, addressing, indices, values, combine, node_name);
    copy_(table, resolved);
    return;
  }
  if (RL_LIKELY(!should_record(table, values))) {
    write_elements(table, addressing, indices, values, combine);
    return bump_version(table);
  }
  check_in_place(table, addressing.operation);
  Recording node(node_name, table, values);
  if (combine == Combine::Assign || node.needs(1)) save_indices(node, indices);
  write_elements(table, addressing, indices, values, combine);
  bump_version(table);
  node.set_backward([addressing, combine](Backward& backward) {
    Tensor grad = backward.grad();
    if (combine != Combine::Assign && !backward.needs(1)) return backward.set(0, std::move(grad));
    const TensorVector indices = saved_indices(backward, addressing);
    if (backward.needs(1)) backward.set(1, look_up(grad, addressing, indices, "IndexBackward0"));
    if (!backward.needs(0)) return;
    if (combine == Combine::Assign) {
      grad = clone(grad);
      write_at(grad, addressing, indices, allocate_scalar(0, grad.dtype()), Combine::Assign,
               "IndexPutBackward0");
    }
    backward.set(0, std::move(grad));
  });
  node.rebase(table);
}

int64_t Subscripts::add(int64_t dim, const Tensor& index) {
  const bool masks = is_mask(index.dtype());
  RL_CHECK_INDEX(masks || is_index(index.dtype()),
                 "tensors used as indices must be long, int, byte or bool tensors, not ",
                 index.dtype());
  const int64_t covered = masks ? index.dim() : 1;
  RL_CHECK_INDEX(covered > 0, addressing_.operation, ": a mask needs at least one dimension");
  RL_CHECK_INDEX(dim + covered <= table_.dim() && addressing_.dims >> dim == 0,
                 "too many indices for tensor of dimension ", table_.dim());
  for (int64_t d = dim; d < dim + covered; ++d) addressing_.dims |= uint64_t{1} << d;
  if (!masks) {
    indices_.push_back(index);
    return covered;
  }
  RL_CHECK_INDEX(index.sizes() == table_.sizes().slice(dim, index.dim()), "The shape of the mask ",
                 index.sizes(), " does not match the shape of the indexed tensor ", table_.sizes(),
                 " from dimension ", dim);
  const bool is_unknown = is_for_writing_ && index.is_meta() && table_.is_meta();
  has_unknown_count_ |= is_unknown;
  const Tensor coordinates =
      is_unknown ? allocate({covered, 1}, kLong, kMeta) : nonzero_coordinates(index);
  for (int64_t d = 0; d < covered; ++d) indices_.push_back(native::select(coordinates, 0, d));
  return covered;
}

void Subscripts::write(const Tensor& values, Combine combine) const {
  if (RL_UNLIKELY(has_unknown_count_)) {
    // Values of any shape may fit. Their sum fits for certain, and keeps them in the graph.
    const Tensor total = sum(to(values, kMeta), std::nullopt, false, values.dtype());
    return write_at(table_, addressing_, indices_, total, combine, "IndexPutBackward0");
  }
  write_at(table_, addressing_, indices_, values, combine, "IndexPutBackward0");
}

void warn_of_byte_mask() {
  warn({"indexing with dtype torch.uint8 is now deprecated; make the mask a bool tensor"});
}

Tensor nonzero_coordinates(const Tensor& input) {
  RL_CHECK_AS(NotImplemented, !input.is_meta(),
              "the elements of a mask decide the shape, and a meta tensor has none");
  const bool is_ready = is_mask(input.dtype()) && input.is_contiguous();
  const Tensor mask = is_ready ? input : copy_(allocate(input.sizes(), kBool), detach(input));
  const auto* flags = reinterpret_cast<const uint8_t*>(mask.bytes());
  const int64_t ndim = mask.dim(), numel = mask.numel();
  int64_t count, found;
  run_serially(numel / 16, [&] {
    kernels::count_true(&count, reinterpret_cast<const char*>(flags), 1, numel);
  });
  Tensor result = allocate({ndim, count}, kLong);
  if (ndim == 0) return result;
  auto* coordinates = reinterpret_cast<int64_t*>(result.unchecked_bytes());
  run_serially(numel, [&] { found = list_true(coordinates, count, flags, mask.sizes()); });
  // Another thread may have cleared some flags since they were counted.
  RL_CHECK(found == count, "nonzero: the input changed while it was read");
  return result;
}

}  // namespace rushlight

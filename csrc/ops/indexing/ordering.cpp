#include "generated/ops/ordering.h"

#include "core/dispatch.h"
#include "core/promotion.h"
#include "ops/indexing/long_sort.h"
#include "ops/indexing/ranking.h"
#include "ops/reductions/extremes.h"
#include "ops/reductions/reduction.h"
#include "ops/scratch.h"
#include "ops/shaping/copy_elements.h"

namespace rushlight {
namespace {

// Ordering an element takes about as long as this many additions.
constexpr int64_t kCostOfOrdering = 16;

struct Choice {
  const char* name;
  int64_t count = 1;  // of the elements that each line yields
  bool keepdim = true;
  bool descending = false;
  int64_t few = 0;  // if set, the chooser gets only so many of the least entries, in order
};

// Given a line's entries and its length, returns where the chosen entries are.
using Chooser = function_ref<const Ranked*(Ranked*, int64_t)>;

ValuesAndIndices choose(const Tensor& input, DimSet dims, const Choice& choice, Chooser chooser) {
  const KeyReader read = key_reader(input.dtype(), choice.name);
  const FewReader read_few = choice.few ? few_reader(input.dtype(), choice.name) : nullptr;
  const Tensor source = packed(input, input.dtype());
  Extents extents;
  find_extents(source.sizes(), dims, extents);
  Dims shape;
  for (int64_t d = 0; d < source.dim(); ++d) {
    if (!dims.has(d) || choice.keepdim)
      shape.push_back(dims.has(d) ? choice.count : source.size(d));
  }
  Tensor values = allocate(shape, source.dtype(), source.device());
  Tensor indices = allocate(shape, kLong, source.device());
  if (values.numel() == 0 || values.is_meta()) return {values, indices};
  const char* in = source.bytes();
  char* out = values.bytes();
  int64_t* places = indices.data_ptr<int64_t>();
  const int64_t size = source.element_size(), length = extents.length, inner = extents.inner;
  // One long line takes its entries from the block cache, and so faults in no fresh pages.
  const int64_t room = 2 * (read_few ? choice.few : length);
  const Tensor cached = extents.lines() == 1 && room >= 2 * kGrainSize
                            ? allocate({room, sizeof(Ranked) / 8}, kLong)
                            : Tensor();
  Ranked* const shared = cached.defined() ? reinterpret_cast<Ranked*>(cached.bytes()) : nullptr;
  const auto do_lines = [&](int64_t first, int64_t last) {
    Scratch<Ranked> workspace(shared ? 0 : room);
    Ranked* const entries = shared ? shared : workspace.data();
    for (int64_t line = first; line < last; ++line) {
      const int64_t slab = inner == 1 ? line : line / inner, column = line - slab * inner;
      const char* elements = in + (slab * length * inner + column) * size;
      const int64_t start = slab * choice.count * inner + column;
      const uint64_t flip = choice.descending ? ~uint64_t{0} : 0;
      if (read_few) read_few(entries, elements, length, inner, flip, choice.few);
      else read(entries, elements, length, inner, flip);
      const Ranked* chosen = chooser(entries, length);
      dispatch_by_size(size, [&]<class T>() {
        for (int64_t i = 0; i < choice.count; ++i) {
          const int64_t index = places[start + i * inner] = chosen[i].index;
          reinterpret_cast<T*>(out)[start + i * inner] =
              reinterpret_cast<const T*>(elements)[index * inner];
        }
      });
    }
  };
  parallel_for(0, extents.lines(), grain_for(length * kCostOfOrdering), do_lines);
  return {std::move(values), std::move(indices)};
}

int64_t length_along(const Tensor& input, int64_t dim) {
  dim = wrap_dim(dim, input.dim());
  return input.dim() == 0 ? 1 : input.size(dim);
}

ValuesAndIndices choose_ranks(const Tensor& input, int64_t dim, int64_t first, Choice choice) {
  const int64_t key_bytes = input.element_size(), last = first + choice.count;
  if (last <= length_along(input, dim) / (last <= 16 ? 4 : 16)) choice.few = last;
  return choose(input, DimSet::only(dim, input.dim()), choice,
                [&](Ranked* entries, int64_t length) -> const Ranked* {
                  if (choice.few) return entries + first;
                  return select_ranks(entries, length, first, choice.count, key_bytes);
                });
}

ValuesAndIndices sort_long_rows(const Tensor& input, int64_t length, bool descending) {
  const KeyReader read = key_reader(input.dtype(), "sort");
  const Tensor source = packed(input, input.dtype());
  Tensor values = allocate_beside(source, source.dtype()), indices = allocate_beside(source, kLong);
  const int64_t rows = source.numel() / length, size = source.element_size();
  const int64_t room = room_for_long_sort(length), threads = get_num_threads();
  const int64_t sharers = rows < threads ? 1 : threads;
  // From the block cache, which faults in no fresh pages.
  const Tensor scratch = allocate({sharers, room}, kLong);
  const LongSort whole{read,
                       source.bytes(),
                       length,
                       size,
                       descending ? ~uint64_t{0} : 0,
                       values.bytes(),
                       indices.data_ptr<int64_t>()};
  uint64_t* words = reinterpret_cast<uint64_t*>(scratch.bytes());
  parallel_for(0, sharers, 0, [&](int64_t first, int64_t last) {
    for (int64_t row = rows * first / sharers; row < rows * last / sharers; ++row) {
      LongSort line = whole;
      line.elements += row * length * size, line.values += row * length * size;
      line.indices += row * length;
      sort_long_line(line, words + first * room, threads / sharers);
    }
  });
  return {std::move(values), std::move(indices)};
}

Tensor laid_out_as(const Tensor& input, const Tensor& result) {
  Tensor copy = allocate_like(input, result.dtype(), input.device());
  if (copy.is_contiguous()) return result;
  copy_elements(copy, result);
  return copy;
}

void refuse_bool(const Tensor& input, const char* name) {
  if (input.dtype() == kBool) fail_unsupported_dtype(name, kBool);
}

ValuesAndIndices middle(const Tensor& input, DimSet dims, bool keepdim, bool skips_nan) {
  const char* name = skips_nan ? "nanmedian" : "median";
  refuse_bool(input, name);
  check_lines_not_empty(input, dims, name);
  const bool may_be_nan = input.is_floating_point();
  const int64_t key_bytes = input.element_size();
  return choose(input, dims, {name, 1, keepdim}, [&](Ranked* entries, int64_t length) {
    int64_t numbers = length;
    for (int64_t i = 0; may_be_nan && i < length; ++i) numbers -= entries[i].key == kNanKey;
    const int64_t rank = numbers < length && !skips_nan ? numbers : (numbers - 1) / 2;
    return select_ranks(entries, length, rank, 1, key_bytes);
  });
}

Tensor middle_of_all(const Tensor& input, bool skips_nan) {
  if (input.numel() == 0) {
    return input.is_meta() ? allocate({}, input.dtype(), kMeta)
                           : allocate_scalar(__builtin_nan(""), input.dtype());
  }
  return std::get<0>(middle(input, DimSet::all(), false, skips_nan));
}

Tensor in_order_of(const Tensor& sequence, const Tensor& sorter) {
  RL_CHECK(sorter.dtype() == kLong && sorter.sizes() == sequence.sizes(),
           "searchsorted(): sorter must be int64 with the sequence's shape ", sequence.sizes(),
           ", but is ", sorter.dtype(), " with shape ", sorter.sizes());
  if (sequence.is_meta()) return sequence;
  const Tensor order = packed(sorter, kLong);
  Tensor sorted = allocate_like_contiguous(sequence.impl(), sequence.dtype());
  const int64_t length = sequence.size(-1), size = sequence.element_size();
  const int64_t* indices = order.data_ptr<int64_t>();
  const char* from = sequence.bytes();
  char* to = sorted.bytes();
  parallel_for(0, sequence.numel(), kGrainSize, [=](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      const int64_t index = indices[i];
      RL_CHECK(index >= 0 && index < length, "searchsorted(): sorter index ", index,
               " is out of range for length ", length);
      std::memcpy(to + i * size, from + (i - i % length + index) * size, size);
    }
  });
  return sorted;
}

// How many elements of the sorted line come before each of kCount values. Searches that go in step
// wait for memory together.
template <int kCount, class T>
RL_INLINE void count_before(int64_t* counts, const T* line, int64_t length, const T* values,
                            bool right) {
  const auto precedes = [right](T x, T value) -> int64_t {
    return (right ? !(x > value) : !(x >= value)) & ((x == x) | (value != value));
  };
  int64_t first[kCount] = {};
  for (; length > 1; length -= length / 2) {
    const int64_t half = length / 2;
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i)
      first[i] += half & -precedes(line[first[i] + half - 1], values[i]);
  }
  for (int i = 0; i < kCount; ++i)
    counts[i] = length ? first[i] + precedes(line[first[i]], values[i]) : 0;
}

}  // namespace

ValuesAndIndices sort(const Tensor& input, int64_t dim, bool descending,
                      std::optional<bool> /*stable: it always is*/) {
  RL_CHECK(!input.is_complex(), "sort(): ", input.dtype(), " elements have no order");
  const int64_t length = length_along(input, dim);
  const bool has_long_rows = suits_long_sort(length) && input.numel() > 0 && !input.is_meta() &&
                             extents_along(input, dim).inner == 1;
  ValuesAndIndices sorted = has_long_rows
                                ? sort_long_rows(input, length, descending)
                                : choose_ranks(input, dim, 0, {"sort", length, true, descending});
  if (RL_UNLIKELY(!input.is_contiguous())) {
    sorted = {laid_out_as(input, std::get<0>(sorted)), laid_out_as(input, std::get<1>(sorted))};
  }
  return record_choice("SortBackward0", input, dim, std::move(sorted));
}

Tensor argsort(const Tensor& input, int64_t dim, bool descending, bool stable) {
  return std::get<1>(sort(alias(input), dim, descending, stable));
}

ValuesAndIndices topk(const Tensor& input, int64_t k, int64_t dim, bool largest,
                      bool /*sorted: they always are*/) {
  const int64_t length = length_along(input, dim);
  RL_CHECK(k >= 0 && k <= length, "topk(): selected index k out of range: ", k, " of ", length);
  refuse_bool(input, "topk");
  return record_choice("TopkBackward0", input, dim,
                       choose_ranks(input, dim, 0, {"topk", input.dim() ? k : 1, true, largest}));
}

ValuesAndIndices kthvalue(const Tensor& input, int64_t k, int64_t dim, bool keepdim) {
  const int64_t length = length_along(input, dim);
  check_lines_not_empty(input, DimSet::only(dim, input.dim()), "kthvalue");
  RL_CHECK(k >= 1 && k <= length, "kthvalue(): selected number k out of range: ", k, " of ",
           length);
  refuse_bool(input, "kthvalue");
  return record_choice("KthvalueBackward0", input, dim,
                       choose_ranks(input, dim, k - 1, {"kthvalue", 1, keepdim}));
}

Tensor native::median(const Tensor& input) { return middle_of_all(input, false); }
Tensor native::nanmedian(const Tensor& input) { return middle_of_all(input, true); }

ValuesAndIndices median(const Tensor& input, int64_t dim, bool keepdim) {
  return record_choice("MedianBackward1", input, dim,
                       middle(input, DimSet::only(dim, input.dim()), keepdim, false));
}

ValuesAndIndices nanmedian(const Tensor& input, int64_t dim, bool keepdim) {
  return record_choice("NanmedianBackward1", input, dim,
                       middle(input, DimSet::only(dim, input.dim()), keepdim, true));
}

ValuesAndIndices mode(const Tensor& input, int64_t dim, bool keepdim) {
  const DimSet dims = DimSet::only(dim, input.dim());
  check_lines_not_empty(input, dims, "mode");
  const int64_t key_bytes = input.element_size();
  const bool may_be_nan = input.is_floating_point();
  const auto commonest = [&](Ranked* entries, int64_t length) {
    const Ranked *sorted = select_ranks(entries, length, 0, length, key_bytes), *best = sorted;
    for (int64_t i = 1, run = 1, longest = 1; i < length; ++i) {
      const bool is_nan = may_be_nan && sorted[i].key == kNanKey;
      run = sorted[i].key == sorted[i - 1].key && !is_nan ? run + 1 : 1;
      if (run > longest) longest = run, best = sorted + i;
    }
    return best;
  };
  return record_choice("ModeBackward0", input, dim,
                       choose(input, dims, {"mode", 1, keepdim}, commonest));
}

Tensor searchsorted(const Tensor& sorted_sequence, Operand input, bool out_int32, bool right,
                    std::optional<std::string_view> side, const Tensor& sorter) {
  if (side) {
    RL_CHECK(*side == "right" || (*side == "left" && !right),
             "searchsorted(): side must be 'left' or 'right' and agree with right=True, but is '",
             *side, "'");
    right = *side == "right";
  }
  const ScalarType common = result_type(sorted_sequence, input),
                   wide = accumulator_of(common, "searchsorted");
  const Tensor values = packed(
      input.is_tensor() ? packed(input.tensor(), common) : allocate_scalar(input.scalar(), common),
      wide);
  Tensor sequence = packed(packed(sorted_sequence, common), wide);
  const int64_t batch = sequence.dim() - 1;
  RL_CHECK(batch == 0 || (batch > 0 && values.dim() == sequence.dim() &&
                          values.sizes().slice(0, batch) == sequence.sizes().slice(0, batch)),
           "searchsorted(): the sequence must have one dimension, or match the values in all but "
           "the last, but the shapes are ",
           sequence.sizes(), " and ", values.sizes());
  if (sorter.defined()) sequence = in_order_of(sequence, sorter);
  const Tensor result = RL_UNLIKELY(sequence.is_meta()) ? allocate(values.sizes(), kLong, kMeta)
                                                        : allocate_beside(values, kLong);
  const int64_t length = sequence.size(-1), per_line = batch ? values.size(-1) : 0;
  dispatch<type_set(kLong) | kFloatTypes>(wide, "searchsorted", [&]<class T>() {
    if (result.is_meta()) return;
    const T *lines = sequence.data_ptr<T>(), *wanted = values.data_ptr<T>();
    int64_t* places = result.data_ptr<int64_t>();
    parallel_for(0, values.numel(), grain_for(kCostOfOrdering), [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last;) {
        const int64_t row = per_line ? i / per_line : 0;
        const int64_t end = per_line && (row + 1) * per_line < last ? (row + 1) * per_line : last;
        const T* line = lines + row * length;
        for (; i + 8 <= end; i += 8) count_before<8>(places + i, line, length, wanted + i, right);
        for (; i < end; ++i) count_before<1>(places + i, line, length, wanted + i, right);
      }
    });
  });
  return packed(result, out_int32 ? kInt : kLong);
}

Tensor bucketize(Operand input, const Tensor& boundaries, bool out_int32, bool right) {
  RL_CHECK(boundaries.dim() == 1, "bucketize(): boundaries must have one dimension, but got shape ",
           boundaries.sizes());
  return searchsorted(boundaries, input, out_int32, right);
}

}  // namespace rushlight

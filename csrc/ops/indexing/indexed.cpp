// The operations that take index tensors or masks.
#include "generated/ops/indexed.h"

#include "autograd/record.h"
#include "core/callback.h"
#include "core/empty.h"
#include "core/geometry.h"
#include "core/parallel.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/copies.h"
#include "generated/ops/factories.h"
#include "generated/ops/joining.h"
#include "generated/ops/views.h"
#include "ops/formulas.h"
#include "ops/indexing/lookup.h"

namespace rushlight {
namespace {

Tensor at_least_1d(const Tensor& tensor) { return tensor.dim() > 0 ? tensor : view(tensor, {1}); }

Tensor as_tensor_for(const Tensor& input, Scalar value) {
  value.check_fits(input.dtype());
  return allocate_scalar(value, input.dtype());
}

void check_index_dtype(const Tensor& index, const char* operation) {
  RL_CHECK(is_index(index.dtype()), operation, "(): Expected dtype int32 or int64 for index, not ",
           index.dtype());
}

void check_index_vector(const Tensor& index, const char* operation) {
  RL_CHECK_INDEX(index.dim() <= 1, operation,
                 "(): Index is supposed to be a vector, but has shape ", index.sizes());
  check_index_dtype(index, operation);
}

// An empty index of any shape and dtype selects nothing, but the result still joins the graph.
Tensor no_elements_of(const Tensor& input) {
  return allocate(Dims(input.dim() > 0 ? input.dim() : 1, 0), kLong);
}

void scatter_into(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source,
                  Combine combine, const char* operation, const char* node_name, bool is_copy) {
  const auto addressing =
      Addressing::along(operation, Addressing::kElements, wrap_dim(dim, input.dim()))
          .with_own_table(is_copy);
  check_no_internal_overlap(input, operation);
  if (index.numel() == 0) {
    const Tensor nothing = no_elements_of(input);
    const Tensor values = view(slice(flatten(source), 0, 0, 0), nothing.sizes());
    return write_at(input, addressing, nothing, values, combine, node_name);
  }
  check_index_dtype(index, operation);
  write_at(input, addressing, index, source, combine, node_name);
}

// The corner of `source` that a scatter uses.
Tensor scattered_part(Tensor source, const Tensor& index, const char* operation) {
  if (source.sizes() == index.sizes() || index.numel() == 0) return source;
  const Tensor shaped = at_least_1d(index);
  source = at_least_1d(source);
  bool fits = source.dim() == shaped.dim();
  for (int64_t d = 0; fits && d < shaped.dim(); ++d) fits = shaped.size(d) <= source.size(d);
  RL_CHECK(fits, operation, "(): Expected index ", index.sizes(),
           " to have as many dimensions as src ", source.sizes(), " and to be no larger");
  for (int64_t d = 0; d < shaped.dim(); ++d) {
    if (shaped.size(d) < source.size(d)) source = slice(source, d, 0, shaped.size(d));
  }
  return view(source, index.sizes());
}

Combine scatter_mode(std::optional<std::string_view> reduce) {
  if (!reduce) return Combine::Assign;
  RL_CHECK(*reduce == "add" || *reduce == "multiply",
           "scatter(): reduce must be either 'add' or 'multiply', not '", *reduce, "'");
  return *reduce == "add" ? Combine::Add : Combine::Multiply;
}

// A scatter whose derivative depends on the values, and is a formula in Python.
Tensor scatter_nonlinear(const Tensor& input, int64_t dim, const Tensor& index,
                         const Tensor& source, Combine combine, const char* operation) {
  const auto compute = [&] {
    Tensor result = clone(input, MemoryFormat::Contiguous);
    scatter_into(result, dim, index, source, combine, operation, nullptr, true);
    return result;
  };
  if (!should_record(input, source)) return compute();
  Recording node("ScatterReduceBackward0", input, source);
  node.save(0, input);
  node.save(1, index);
  node.save(2, source);
  Tensor result = compute();
  node.set_backward([dim, combine](Backward& backward) {
    differentiate_by_formula(
        backward, combine == Combine::Multiply ? "product_gradients" : "extreme_gradients",
        {backward.saved(0), dim, backward.saved(1), backward.saved(2), backward.saved(3)});
  });
  node.attach(result);
  node.save_output(3, result);
  return result;
}

const Tensor& scatter_values(const Tensor& input, int64_t dim, const Tensor& index,
                             const Tensor& source, Combine combine, bool is_copy = false) {
  if (combine != Combine::Multiply || !should_record(input, source)) {
    scatter_into(input, dim, index, source, combine, "scatter", "ScatterBackward0", is_copy);
    return input;
  }
  const Tensor factors =
      source.dim() == 0 ? expand(to(source, input.device()), index.sizes()) : source;
  return copy_(input, scatter_nonlinear(clone(input), dim, index, factors, combine, "scatter"));
}

const Tensor& add_scattered(const Tensor& input, int64_t dim, const Tensor& index,
                            const Tensor& source, bool is_copy) {
  scatter_into(input, dim, index, scattered_part(source, index, "scatter_add"), Combine::Add,
               "scatter_add", "ScatterAddBackward0", is_copy);
  return input;
}

// Writes slice `i` of `source` to slice `index[i]` of `input`.
void write_slices(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source,
                  Combine combine, const char* operation, const char* node_name) {
  dim = wrap_dim(dim, input.dim());
  check_index_vector(index, operation);
  check_no_internal_overlap(input, operation);
  const Tensor table = at_least_1d(input), values = at_least_1d(source);
  Dims expected(table.sizes());
  expected[dim] = index.numel();
  if (values.sizes() != expected) {
    const bool miscounts = values.dim() != table.dim() || values.size(dim) != index.numel();
    fail(miscounts && combine == Combine::Assign ? ErrorKind::Index : ErrorKind::Runtime,
         {operation, "(): with ", index.numel(), " indices along dimension ", dim, " of ",
          input.sizes(), ", the source must have shape ", expected, ", not ", source.sizes()});
  }
  write_at(table, Addressing::along(operation, Addressing::kSlicesFromZero, dim),
           at_least_1d(index), values, combine, node_name);
}

void check_output_size(std::optional<int64_t> promised, int64_t size) {
  RL_CHECK(promised.value_or(size) == size, "repeat_interleave: output_size is ", *promised,
           ", but the repeats add up to ", size);
}

Tensor scaled(const Tensor& source, Scalar alpha) {
  return alpha.equals(1) ? source
                         : mul(resolve_neg(resolve_conj(source)), as_tensor_for(source, alpha));
}

// Records a look-up whose sparse gradient is `make(grad, index, number, *input.shape)`.
template <class LookUp>
RL_COLD Tensor with_sparse_gradient(const char* name, Callback& make, const Tensor& input,
                                    const Tensor& index, int64_t number, const LookUp& run) {
  Recording node(name, input);
  node.save(0, index);
  Tensor result = run();
  node.set_backward([&make, number](Backward& backward) {
    const Tensor saved = backward.saved(0);
    SmallVector<Object, 8> values{Object::borrow(backward.grad().object()),
                                  Object::borrow(saved.object()),
                                  Object::checked(PyLong_FromLongLong(number))};
    for (const int64_t size : backward.input(0).sizes)
      values.push_back(Object::checked(PyLong_FromLongLong(size)));
    const Object gradient = Object::checked(PyObject_Vectorcall(
        make.get(), reinterpret_cast<PyObject**>(values.data()), values.size(), nullptr));
    RL_CHECK_TYPE(is_tensor(gradient.get()), "a sparse gradient must be a tensor");
    backward.set(0, Tensor::borrow(gradient.get()));
  });
  node.attach(result);
  return result;
}

}  // namespace

Tensor gather(const Tensor& input, int64_t dim, const Tensor& index, bool sparse_grad) {
  if (RL_UNLIKELY(sparse_grad) && should_record(input) && !input.is_meta()) {
    static Callback make("gather_gradient");
    return with_sparse_gradient("GatherBackward0", make, input, index, wrap_dim(dim, input.dim()),
                                [&] { return gather(input, dim, index, false); });
  }
  const auto addressing =
      Addressing::along("gather", Addressing::kElements, wrap_dim(dim, input.dim()));
  if (RL_UNLIKELY(index.numel() == 0))
    return view(look_up(input, addressing, no_elements_of(input), "GatherBackward0"),
                index.sizes());
  check_index_dtype(index, "gather");
  return look_up(input, addressing, index, "GatherBackward0");
}

const Tensor& scatter_(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& src,
                       std::optional<std::string_view> reduce) {
  return scatter_values(input, dim, index, scattered_part(src, index, "scatter"),
                        scatter_mode(reduce));
}

const Tensor& scatter_(const Tensor& input, int64_t dim, const Tensor& index, Scalar value,
                       std::optional<std::string_view> reduce) {
  return scatter_values(input, dim, index, as_tensor_for(input, value), scatter_mode(reduce));
}

Tensor scatter(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& src,
               std::optional<std::string_view> reduce) {
  return scatter_values(clone(input, MemoryFormat::Contiguous), dim, index,
                        scattered_part(src, index, "scatter"), scatter_mode(reduce), true);
}

Tensor scatter(const Tensor& input, int64_t dim, const Tensor& index, Scalar value,
               std::optional<std::string_view> reduce) {
  return scatter_(clone(input, MemoryFormat::Contiguous), dim, index, value, reduce);
}

const Tensor& scatter_add_(const Tensor& input, int64_t dim, const Tensor& index,
                           const Tensor& src) {
  return add_scattered(input, dim, index, src, false);
}

Tensor scatter_add(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& src) {
  return add_scattered(clone(input, MemoryFormat::Contiguous), dim, index, src, true);
}

Tensor scatter_combine(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& src,
                       std::string_view reduce) {
  RL_CHECK(reduce == "prod" || reduce == "amax" || reduce == "amin",
           "scatter_reduce(): reduce must be sum, prod, mean, amax or amin, not '", reduce, "'");
  const Combine extreme = reduce == "amax" ? Combine::Maximum : Combine::Minimum;
  return scatter_nonlinear(input, dim, index, scattered_part(src, index, "scatter_reduce"),
                           reduce == "prod" ? Combine::Multiply : extreme, "scatter_reduce");
}

Tensor index_select(const Tensor& input, int64_t dim, const Tensor& index) {
  const auto addressing =
      Addressing::along("index_select", Addressing::kSlicesFromZero, wrap_dim(dim, input.dim()));
  check_index_vector(index, "index_select");
  if (input.dim() > 0)
    return look_up(input, addressing, at_least_1d(index), "IndexSelectBackward0");
  RL_CHECK(index.numel() == 1, "index_select(): Index to scalar can have only 1 value, got ",
           index.numel());
  return look_up(view(input, {1}), addressing, view(index, IntArrayRef()), "IndexSelectBackward0");
}

const Tensor& index_add_(const Tensor& input, int64_t dim, const Tensor& index,
                         const Tensor& source, Scalar alpha) {
  write_slices(input, dim, index, scaled(source, alpha), Combine::Add, "index_add",
               "IndexAddBackward0");
  return input;
}

Tensor index_add(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source,
                 Scalar alpha) {
  return index_add_(clone(input, MemoryFormat::Contiguous), dim, index, source, alpha);
}

const Tensor& index_copy_(const Tensor& input, int64_t dim, const Tensor& index,
                          const Tensor& source) {
  write_slices(input, dim, index, source, Combine::Assign, "index_copy", "IndexCopyBackward0");
  return input;
}

Tensor index_copy(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source) {
  return index_copy_(clone(input, MemoryFormat::Contiguous), dim, index, source);
}

const Tensor& index_fill_(const Tensor& input, int64_t dim, const Tensor& index, Operand value) {
  const auto addressing =
      Addressing::along("index_fill", Addressing::kSlices, wrap_dim(dim, input.dim()));
  RL_CHECK_INDEX(index.dtype() == kLong, "index_fill(): Expected dtype int64 for index, not ",
                 index.dtype());
  RL_CHECK(index.dim() <= 1, "index_fill(): Index has to be a vector or a number, but has shape ",
           index.sizes());
  RL_CHECK(!value.is_tensor() || value.tensor().dim() == 0,
           "index_fill only supports a value tensor with no dimensions, but got shape ",
           value.tensor().sizes());
  const Tensor table = at_least_1d(input);
  const Tensor filler = value.is_tensor() ? to(value.tensor(), input.dtype(), false, true)
                                          : as_tensor_for(input, value.scalar());
  if (!should_record(filler) || table.is_meta()) {
    write_at(table, addressing, index, filler, Combine::Assign, "IndexFillBackward0");
    return input;
  }
  // A slice that is listed twice is still filled once, as the value's gradient has to know.
  const Tensor listed = zero_(allocate({table.size(dim)}, kBool));
  index_fill_(listed, 0, index, true);
  write_at(table, addressing, select(nonzero_coordinates(listed), 0, 0), filler, Combine::Assign,
           "IndexFillBackward1");
  return input;
}

Tensor index_fill(const Tensor& input, int64_t dim, const Tensor& index, Operand value) {
  return index_fill_(clone(input), dim, index, value);
}

const Tensor& index_put_(const Tensor& input, TensorList indices, const Tensor& values,
                         bool accumulate) {
  RL_CHECK_INDEX(!indices.empty(), "index_put_(): at least one index must be given");
  for (const Tensor& index : indices) {
    if (index.dtype() == kByte) warn_of_byte_mask();
  }
  Subscripts subscripts(input, "index_put_", true);
  int64_t dim = 0;
  for (const Tensor& index : indices) dim += subscripts.add(dim, index);
  subscripts.write(values, accumulate ? Combine::Add : Combine::Assign);
  return input;
}

Tensor index_put(const Tensor& input, TensorList indices, const Tensor& values, bool accumulate) {
  return index_put_(clone(input), indices, values, accumulate);
}

Tensor masked_select(const Tensor& input, const Tensor& mask) {
  RL_CHECK(mask.dtype() == kBool, "masked_select: expected a bool mask, not ", mask.dtype());
  const Dims sizes = broadcast_shapes(input.sizes(), mask.sizes(), "masked_select");
  const Tensor table = flatten(input.sizes() == sizes ? input : expand(input, sizes));
  Subscripts subscripts(table, "masked_select");
  subscripts.add(0, flatten(mask.sizes() == sizes ? mask : expand(mask, sizes)));
  return subscripts.read();
}

Tensor take(const Tensor& input, const Tensor& index) {
  RL_CHECK(index.dtype() == kLong, "take(): Expected a long tensor for index, but got ",
           index.dtype());
  return look_up(flatten(input), Addressing::along("take", Addressing::kSlices, 0),
                 contiguous(index), "TakeBackward0");
}

Tensor take_along_dim(const Tensor& input, const Tensor& indices, std::optional<int64_t> dim) {
  RL_CHECK(indices.dtype() == kLong, "take_along_dim(): dtype of indices should be int64, not ",
           indices.dtype());
  if (!dim) return gather(flatten(input), 0, flatten(indices));
  RL_CHECK(input.dim() == indices.dim(),
           "take_along_dim(): input and indices should have the same number of dimensions, but "
           "have shapes ",
           input.sizes(), " and ", indices.sizes());
  const int64_t length = input.size(*dim), along = wrap_dim(*dim, input.dim());
  Dims sizes(input.sizes());
  sizes[along] = indices.sizes()[along];
  sizes = broadcast_shapes(sizes, indices.sizes(), "take_along_dim");
  // A copy, so that the caller may write to the indices before backward.
  const Tensor kept = should_record(input) ? clone(indices) : indices;
  const Tensor index = kept.sizes() == sizes ? kept : expand(kept, sizes);
  sizes[along] = length;
  return look_up(input.sizes() == sizes ? input : expand(input, sizes),
                 Addressing::along("take_along_dim", Addressing::kWrappingElements, along), index,
                 "GatherBackward0");
}

Tensor embedding(const Tensor& weight, const Tensor& indices, int64_t padding_idx,
                 bool scale_grad_by_freq, bool sparse) {
  RL_CHECK(weight.dim() == 2, "embedding: 'weight' must be 2-D, but has shape ", weight.sizes());
  check_index_dtype(indices, "embedding");
  const auto rows = Addressing::along("embedding", Addressing::kSlicesFromZero, 0);
  if (!should_record(weight)) return look_up(weight, rows, indices, nullptr);
  if (RL_UNLIKELY(sparse) && !weight.is_meta()) {
    RL_CHECK(!scale_grad_by_freq, "embedding: scale_grad_by_freq is not for sparse gradients");
    static Callback make("embedding_gradient");
    return with_sparse_gradient("EmbeddingBackward0", make, weight, indices, padding_idx,
                                [&] { return look_up(weight, rows, indices, nullptr); });
  }
  Recording node("EmbeddingBackward0", weight);
  node.save(0, indices);
  Tensor result = look_up(weight, rows, indices, nullptr);
  node.set_backward([rows, padding_idx, scale_grad_by_freq](Backward& backward) {
    const Tensor index = backward.saved(0);
    Tensor grad = backward.grad(), total = zeros(backward.input(0).sizes, grad.options());
    if (scale_grad_by_freq) {
      const Tensor counts = zeros({total.size(0), 1}, index.options());
      write_at(counts, rows, index, allocate_scalar(1, index.dtype()), Combine::Add, nullptr);
      grad = true_divide(grad, look_up(counts, rows, index, nullptr));
    }
    write_at(total, rows, index, grad, Combine::Add, "EmbeddingDenseBackwardBackward0");
    if (padding_idx >= 0 && padding_idx < total.size(0)) zero_(select(total, 0, padding_idx));
    backward.set(0, std::move(total));
  });
  node.attach(result);
  return result;
}

Tensor one_hot(const Tensor& tensor, int64_t num_classes) {
  RL_CHECK(tensor.dtype() == kLong, "one_hot is only applicable to an int64 tensor, not ",
           tensor.dtype());
  const Tensor classes = contiguous(tensor);
  const bool has_data = !classes.is_meta();
  RL_CHECK(has_data || num_classes != -1, "one_hot: a meta tensor needs num_classes to be given");
  const int64_t* values = has_data ? classes.data_ptr<int64_t>() : nullptr;
  int64_t largest = -1;
  const int64_t count = has_data ? classes.numel() : 0;
  run_serially(count, [&largest, values, count] {
    for (const int64_t value : IntArrayRef(values, count)) {
      RL_CHECK(value >= 0, "one_hot: Class values must be non-negative, but got ", value);
      if (value > largest) largest = value;
    }
  });
  RL_CHECK(classes.numel() > 0 || num_classes > 0,
           "one_hot: Can not infer total number of classes from empty tensor");
  if (num_classes == -1 && largest < INT64_MAX) num_classes = largest + 1;
  RL_CHECK(largest < num_classes, "one_hot: Class values must be smaller than num_classes (",
           num_classes, "), but got ", largest);
  Dims sizes(classes.sizes());
  sizes.push_back(num_classes);
  Tensor result = zeros(sizes, classes.options());
  if (!has_data) return result;
  int64_t* rows = result.data_ptr<int64_t>();
  parallel_for(0, count, kGrainSize, [=](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      // Another thread may have written to the input since it was checked.
      const int64_t place = values[i];
      RL_CHECK(place >= 0 && place < num_classes, "one_hot: the input changed while it was read");
      rows[i * num_classes + place] = 1;
    }
  });
  return result;
}

Tensor argwhere(const Tensor& input) { return detach(native::t(nonzero_coordinates(input))); }

Object nonzero(const Tensor& input, bool as_tuple) {
  if (!as_tuple) return Object::steal(argwhere(input).release());
  TensorVector rows = unbind(nonzero_coordinates(at_least_1d(input)));
  Object tuple = Object::checked(PyTuple_New(rows.size()));
  for (int64_t d = 0; d < rows.size(); ++d) PyTuple_SET_ITEM(tuple.get(), d, rows[d].release());
  return tuple;
}

Tensor repeat_interleave(const Tensor& input, int64_t repeats, std::optional<int64_t> dim,
                         std::optional<int64_t> output_size) {
  RL_CHECK(repeats >= 0, "repeat_interleave: repeats can not be negative, but got ", repeats);
  const Tensor source = dim ? input : flatten(input);
  const int64_t length = source.size(dim.value_or(0));
  const int64_t along = wrap_dim(dim.value_or(0), source.dim());
  Dims sizes(source.sizes());
  sizes.insert(along + 1, repeats);
  const Tensor copies =
      clone(expand(unsqueeze(source, along + 1), sizes), MemoryFormat::Contiguous);
  check_output_size(output_size, length * repeats);
  return flatten(copies, along, along + 1);
}

Tensor repeat_interleave(const Tensor& input, const Tensor& repeats, std::optional<int64_t> dim,
                         std::optional<int64_t> output_size) {
  const Tensor source = dim ? input : flatten(input);
  const int64_t length = source.size(dim.value_or(0));
  RL_CHECK(repeats.dim() <= 1 && (repeats.numel() == 1 || repeats.numel() == length),
           "repeat_interleave: repeats must be one count or a vector of ", length,
           ", but has shape ", repeats.sizes());
  return index_select(source, dim.value_or(0),
                      repeat_interleave(expand(repeats, {length}), output_size));
}

Tensor repeat_interleave(const Tensor& repeats, std::optional<int64_t> output_size) {
  RL_CHECK(repeats.dim() == 1, "repeat_interleave: repeats must be a vector, but has shape ",
           repeats.sizes());
  RL_CHECK_AS(NotImplemented, is_index(repeats.dtype()),
              "repeat_interleave: repeats must be int32 or int64, not ", repeats.dtype());
  if (RL_UNLIKELY(repeats.is_meta())) {
    RL_CHECK(output_size, "repeat_interleave: counts on meta need output_size to be given");
    return allocate({*output_size}, repeats.dtype(), kMeta);
  }
  const Tensor copy = copy_(allocate(repeats.sizes(), kLong), repeats);
  const IntArrayRef counts(copy.data_ptr<int64_t>(), copy.numel());
  int64_t total = 0;
  run_serially(counts.size(), [&] {
    for (int64_t count : counts) {
      RL_CHECK(count >= 0, "repeat_interleave: repeats can not be negative, but got ", count);
      RL_CHECK(!__builtin_add_overflow(total, count, &total),
               "repeat_interleave: repeats overflow");
    }
  });
  check_output_size(output_size, total);
  const Tensor result = allocate({total}, kLong);
  run_serially(total / 2 + counts.size() / 2, [counts, first = result.data_ptr<int64_t>()] {
    int64_t* next = first;
    for (int64_t i = 0; i < counts.size(); ++i) {
      for (int64_t left = counts[i]; left > 0; --left) *next++ = i;
    }
  });
  return to(result, repeats.dtype());
}

}  // namespace rushlight

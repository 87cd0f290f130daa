// `tensor[...]`, `len(tensor)` and iteration.
#include "autograd/accumulate.h"
#include "autograd/record.h"
#include "core/callback.h"
#include "core/empty.h"
#include "core/geometry.h"
#include "generated/ops/copies.h"
#include "generated/ops/indexed.h"
#include "generated/ops/joining.h"
#include "generated/ops/views.h"
#include "ops/indexing/lookup.h"
#include "ops/shaping/copy_elements.h"
#include "ops/views/views.h"
#include "python/binding/operation.h"
#include "python/binding/overrides.h"
#include "python/tensor/subscript.h"
#include "python/tensor/tensor_type.h"

namespace rushlight::python {
namespace {

using Item = Subscript::Item;

RL_INLINE int64_t checked_position(int64_t index, int64_t dim, int64_t size) {
  RL_CHECK_INDEX(index >= -size && index < size, "index ", index,
                 " is out of bounds for dimension ", dim, " with size ", size);
  return index < 0 ? index + size : index;
}

RL_INLINE int64_t rank_after(const Subscript& subscript, const Tensor& input) {
  RL_CHECK_INDEX(subscript.consumed() <= input.dim(), "too many indices for tensor of dimension ",
                 input.dim(), " (got ", subscript.consumed(), ")");
  return input.dim() - subscript.dropped() + subscript.added();
}

// Writes the size and the stride that a slice leaves, and returns its offset in elements.
RL_INLINE int64_t apply_slice(const Item& slice, int64_t size, int64_t stride, int64_t& new_size,
                              int64_t& new_stride) {
  const int64_t start = clamp_bound(slice.start, size),
                span = clamp_bound(slice.stop, size) - start;
  new_size = span <= 0 ? 0 : slice.step == 1 ? span : (span - 1) / slice.step + 1;
  // A step that overflows selects at most one element, so its stride is never used.
  if (__builtin_mul_overflow(stride, slice.step, &new_stride)) new_stride = stride;
  return start * stride;
}

RL_INLINE int64_t byte_offset_at(const Tensor& input, int64_t elements) {
  return without_overflow(input.impl()->byte_offset + elements * input.element_size());
}

// Applies all but the index tensors to a geometry, in one pass, and returns the offset in
// elements. `tensor_dims` gets the new dimension at which each index tensor applies.
RL_INLINE int64_t apply_basic(const Subscript& subscript, IntArrayRef from_sizes,
                              const int64_t* from_strides, int64_t* sizes, int64_t* strides,
                              int64_t* tensor_dims) {
  int64_t from = 0, to = 0, offset = 0, unnamed = from_sizes.size() - subscript.consumed();
  const auto keep = [&](int64_t count) {
    for (; count > 0; --count, ++from, ++to) {
      sizes[to] = from_sizes[from];
      strides[to] = from_strides[from];
    }
  };
  for (const Item& item : subscript.items()) {
    if (item.kind == Item::kInteger) {
      offset += checked_position(item.start, from, from_sizes[from]) * from_strides[from];
      ++from;
    } else if (item.kind == Item::kSlice) {
      offset += apply_slice(item, from_sizes[from], from_strides[from], sizes[to], strides[to]);
      ++from, ++to;
    } else if (item.kind == Item::kEllipsis) {
      keep(std::exchange(unnamed, 0));
    } else if (item.kind == Item::kTensor) {
      tensor_dims[item.start] = to;
      keep(item.stop);
    } else {
      if (item.kind == Item::kFlag) tensor_dims[item.start] = to;
      sizes[to] = 1;
      strides[to++] =
          from < from_sizes.size() ? without_overflow(from_sizes[from] * from_strides[from]) : 1;
    }
  }
  keep(unnamed);
  return offset;
}

// The part of `input` that the basic items select, unknown to autograd.
RL_INLINE Tensor basic_alias(const Tensor& input, const Subscript& subscript,
                             int64_t* tensor_dims) {
  const int64_t ndim = rank_after(subscript, input);
  Tensor view = blank_alias(input, ndim, 0);
  TensorImpl* impl = view.impl();
  impl->byte_offset =
      byte_offset_at(input, apply_basic(subscript, input.sizes(), input.strides().data(),
                                        impl->shape, impl->shape + ndim, tensor_dims));
  measure(impl);
  return view;
}

// Where the selected part lies in a contiguous tensor of the whole shape, such as its gradient.
class Region {
 public:
  Region(const Tensor& input, const Subscript& subscript) : strides_(rank_after(subscript, input)) {
    int64_t sizes[kMaxDims], tensor_dims[kMaxDims];
    offset_ = apply_basic(subscript, input.sizes(), contiguous_strides(input.sizes()).data(), sizes,
                          strides_.data(), tensor_dims);
  }

  Tensor within(const Tensor& whole, IntArrayRef sizes, bool differentiable) const {
    if (differentiable) return as_strided(whole, sizes, strides_, whole.storage_offset() + offset_);
    return alias(whole, sizes, strides_,
                 whole.impl()->byte_offset + offset_ * whole.element_size());
  }

  // The same in a tensor that has more dimensions in front, as a batch of gradients does.
  Tensor within_each(const Tensor& wholes, int64_t leading, IntArrayRef sizes) const {
    Dims shape(wholes.sizes().slice(0, leading)), strides(wholes.strides().slice(0, leading));
    shape.append(sizes);
    strides.append(strides_);
    return alias(wholes, shape, strides,
                 wholes.impl()->byte_offset + offset_ * wholes.element_size());
  }

 private:
  Dims strides_;
  int64_t offset_;
};

// Moving between a whole and its part. Each way is the other's derivative.
struct Placement {
  Region region;
  Dims whole_sizes, part_sizes;

  Tensor embed(const Tensor& part) const {
    const int64_t leading = part.dim() - part_sizes.size();
    Dims shape(part.sizes().slice(0, leading));
    shape.append(whole_sizes);
    const Tensor whole = allocate(shape, part.dtype(), part.device());
    zero_elements(whole);
    copy_to_part(region.within_each(whole, leading, part_sizes), part);
    return recorded<&Placement::extract>("SliceBackwardBackward0", part, whole);
  }

  Tensor extract(const Tensor& whole) const {
    const Tensor packed = contiguous(alias(whole));
    const int64_t leading = whole.dim() - whole_sizes.size();
    const Tensor part = clone(region.within_each(packed, leading, part_sizes));
    return recorded<&Placement::embed>("SliceBackward0", whole, part);
  }

  template <Tensor (Placement::*kOpposite)(const Tensor&) const>
  Tensor recorded(const char* node_name, const Tensor& input, Tensor result) const {
    if (!should_record(input)) return result;
    Recording node(node_name, input);
    node.take_batches();
    node.set_backward([placement = *this](Backward& backward) {
      backward.set(0, (placement.*kOpposite)(backward.grad()));
    });
    node.attach(result);
    return result;
  }
};

const char* node_name_for(const Subscript& subscript) {
  const char* name = "AliasBackward0";
  for (const Item& item : subscript.items()) {
    if (item.kind == Item::kInteger) name = "SelectBackward0";
    else if (item.kind == Item::kSlice) name = "SliceBackward0";
    else if (item.kind == Item::kNewAxis) name = "UnsqueezeBackward0";
  }
  return name;
}

RL_NOINLINE void record_view(const Tensor& view, const Tensor& input, const Subscript& subscript) {
  Recording node(node_name_for(subscript), input);
  node.take_batches();
  node.set_backward([region = Region(input, subscript)](Backward& backward) {
    const Tensor& grad = backward.grad();
    const IntArrayRef sizes = backward.input(0).sizes;
    if (RL_UNLIKELY(backward.is_batched() || backward.creates_graph())) {
      const IntArrayRef part_sizes = backward.node().outputs[0].sizes;
      return backward.set(0, product(part_sizes) == product(sizes)
                                 ? reshape(grad, backward.with_batch(sizes))
                                 : Placement{region, sizes, part_sizes}.embed(grad));
    }
    if (grad.numel() == product(sizes)) return backward.set(0, reshape(grad, sizes));
    Tensor total = allocate(sizes, grad.dtype(), grad.device());
    zero_elements(total);
    copy_to_part(region.within(total, grad.sizes(), false), grad);
    backward.set(0, std::move(total));
  });
  node.attach_view(view);
}

RL_INLINE Tensor basic_view(const Tensor& input, const Subscript& subscript, int64_t* tensor_dims) {
  Tensor view = basic_alias(input, subscript, tensor_dims);
  mark_view(view, input);
  if (RL_UNLIKELY(should_record(input))) record_view(view, input, subscript);
  return view;
}

// Calls `use` with the index tensors, bound to what the basic items leave of `input`.
template <bool kWrites = false, class Use>
auto with_subscripts(const Tensor& input, const Subscript& subscript, const Use& use) {
  int64_t tensor_dims[kMaxDims];
  Tensor table = basic_alias(input, subscript, tensor_dims);
  const bool is_whole = table.sizes() == input.sizes() && subscript.dropped() == 0;
  if (is_whole) {
    table = input;
  } else {
    mark_view(table, input);
    if (should_record(input)) record_view(table, input, subscript);
  }
  Subscripts subscripts(table, "index", kWrites);
  for (int64_t i = 0; i < subscript.tensors().size(); ++i)
    subscripts.add(tensor_dims[i], subscript.tensors()[i]);
  return use(subscripts);
}

// Whether nothing but the running derivative can see this gradient's memory.
bool is_expendable(const Backward& backward) {
  const Tensor& grad = backward.grad();
  return !backward.creates_graph() && !backward.node().hooks && grad.is_contiguous() &&
         is_sole_owner(grad);
}

// `input[...] = value` as one node, whose derivative touches only the part that was written.
RL_NOINLINE void record_assignment(const Tensor& input, const Subscript& subscript,
                                   const Tensor& target, const Tensor& value) {
  check_in_place(input, "__setitem__");
  Recording node("CopySlices", input, value);
  copy_to_part(target, value);
  bump_version(input);
  node.set_backward(
      [region = Region(input, subscript), sizes = Dims(target.sizes())](Backward& backward) {
        Tensor grad = is_expendable(backward) ? backward.grad()
                                              : clone(backward.grad(), MemoryFormat::Contiguous);
        const Tensor written = region.within(grad, sizes, backward.creates_graph());
        if (backward.needs(1)) backward.set(1, clone(written));
        if (!backward.needs(0)) return;
        zero_(written);
        backward.set(0, std::move(grad));
      });
  node.rebase(input);
}

// Half precision overflows to infinity, so that masking with -1e9 works in every floating dtype.
void check_assignable(Scalar value, ScalarType dtype) {
  value.check_fits(is_half_precision(dtype) ? kDouble : dtype);
}

void assign_basic(const Tensor& input, const Subscript& subscript, Operand value) {
  check_writable(input, "__setitem__");
  const Tensor target = basic_alias(input, subscript, nullptr);
  const bool records = should_record(input, value) && is_differentiable(input.dtype());
  if (!value.is_tensor()) {
    check_assignable(value.scalar(), input.dtype());
    // Only a fill may write to a target that overlaps itself.
    if (!records && (target.is_contiguous() || !input.is_contiguous())) {
      fill_elements(target, value.scalar());
      return bump_version(input);
    }
  }
  Tensor source = value.is_tensor() ? drop_leading_ones(value.tensor(), target.dim())
                                    : allocate_scalar(value.scalar(), input.dtype());
  RL_CHECK(is_expandable_to(source.sizes(), target.sizes()), "shape mismatch: a value of shape ",
           source.sizes(), " cannot be broadcast to the indexing result of shape ", target.sizes());
  // A value that is broadcast may come from the part that it fills.
  if (source.numel() < target.numel() && overlap(target, source) != Overlap::None)
    source = clone(source);
  if (!records) {
    copy_to_part(target, source);
    bump_version(input);
  } else if (input.base().defined()) {
    copy_(basic_view(input, subscript, nullptr), source);
  } else {
    record_assignment(input, subscript, target, source);
  }
}

void assign_advanced(const Tensor& input, const Subscript& subscript, Operand value) {
  Tensor source;
  if (value.is_tensor()) {
    source = drop_leading_ones(value.tensor(), 0);
    if (source.dim() == 0) source = to(source, input.dtype(), false, true);
  } else {
    check_assignable(value.scalar(), input.dtype());
    source = allocate_scalar(value.scalar(), input.dtype());
  }
  with_subscripts<true>(input, subscript, [&](const Subscripts& subscripts) {
    subscripts.write(source, Combine::Assign);
  });
}

// The element that a key of as many small ints as dimensions names, or null.
RL_INLINE char* named_element(const Tensor& input, PyObject* key) {
  const bool is_tuple = PyTuple_CheckExact(key);
  if ((is_tuple ? PyTuple_GET_SIZE(key) : 1) != input.dim()) return nullptr;
  int64_t offset = 0;
  for (int64_t d = 0, index; d < input.dim(); ++d) {
    if (!read_small_int(is_tuple ? PyTuple_GET_ITEM(key, d) : key, index)) return nullptr;
    offset += checked_position(index, d, input.sizes()[d]) * input.strides()[d];
  }
  return input.unchecked_bytes() + offset * input.element_size();
}

// `a[2, 3] = 1.0` without a view ("set element" in the benchmarks).
RL_INLINE bool try_setting_element(const Tensor& input, PyObject* key, PyObject* value) {
  if (!PyFloat_CheckExact(value) || input.requires_grad()) return false;
  const double number = PyFloat_AS_DOUBLE(value);
  const bool fits_float = input.dtype() == kFloat && __builtin_fabs(number) <= __FLT_MAX__;
  char* element = fits_float || input.dtype() == kDouble ? named_element(input, key) : nullptr;
  if (!element) return false;
  check_writable(input, "__setitem__");
  if (fits_float) *reinterpret_cast<float*>(element) = static_cast<float>(number);
  else *reinterpret_cast<double*>(element) = number;
  bump_version(input);
  return true;
}

// The alias for a key of small ints and plain slices, or else undefined. Such a key runs no Python
// code, so it can be applied as it is read ("index row" and "slice" in the benchmarks).
RL_INLINE Tensor simple_alias(const Tensor& input, PyObject* const* items, int64_t count) {
  const TensorImpl* from = input.impl();
  if (count > from->ndim) return {};
  int64_t ndim = from->ndim;
  for (int64_t d = 0; d < count; ++d) {
    if (PyLong_CheckExact(items[d])) --ndim;
    else if (!PySlice_Check(items[d])) return {};
  }
  const int64_t *from_sizes = from->shape, *from_strides = from_sizes + from->ndim;
  Tensor view = blank_alias(input, ndim, 0);
  int64_t *next = view.impl()->shape, offset = 0;
  for (int64_t d = 0; d < count; ++d) {
    if (int64_t index; read_small_int(items[d], index)) {
      offset += checked_position(index, d, from_sizes[d]) * from_strides[d];
      continue;
    }
    Item slice;
    if (!PySlice_Check(items[d]) || !read_plain_slice(items[d], slice)) return {};
    offset += apply_slice(slice, from_sizes[d], from_strides[d], next[0], next[ndim]);
    ++next;
  }
  for (int64_t d = count, end = from->ndim; d < end; ++d, ++next) {
    next[0] = from_sizes[d];
    next[ndim] = from_strides[d];
  }
  view.impl()->byte_offset = byte_offset_at(input, offset);
  measure(view.impl());
  return view;
}

RL_INLINE Tensor simple_alias(const Tensor& input, PyObject* key) {
  if (!PyTuple_CheckExact(key)) return simple_alias(input, &key, 1);
  return simple_alias(input, PySequence_Fast_ITEMS(key), PyTuple_GET_SIZE(key));
}

// The operation itself takes meta tensors and lazy bits.
RL_INLINE bool asks_for_gate(PyObject* object) {
  constexpr uint32_t kAsking =
      TensorImpl::kOverridesFunctions | TensorImpl::kWrapper | TensorImpl::kDispatchesInPython;
  if (is_tensor(object)) return Tensor::in(object).has(kAsking);
  if (!PyTuple_CheckExact(object)) return false;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(object); ++i) {
    PyObject* item = PyTuple_GET_ITEM(object, i);
    if (is_tensor(item) && Tensor::in(item).has(kAsking)) return true;
  }
  return false;
}

// An item or a bound of a slice that is no tensor but has a `__torch_function__`, or else null.
RL_COLD PyObject* look_alike_in(PyObject* key) {
  const bool is_tuple = PyTuple_Check(key);
  for (Py_ssize_t i = 0; i < (is_tuple ? PyTuple_GET_SIZE(key) : 1); ++i) {
    PyObject* item = is_tuple ? PyTuple_GET_ITEM(key, i) : key;
    const auto* slice = PySlice_Check(item) ? reinterpret_cast<PySliceObject*>(item) : nullptr;
    for (PyObject* part : {slice ? slice->start : item, slice ? slice->stop : item}) {
      if (!is_tensor(part) && overrides_functions(part)) return part;
    }
  }
  return nullptr;
}

RL_INLINE PyObject* general_subscript(PyObject* self, PyObject* key) {
  const Tensor& input = Tensor::in(self);
  try {
    if (RL_LIKELY(is_ordinary(input) && !asks_for_gate(key))) return get_item(input, key).release();
    static DeclaredFunction declared("__getitem__");
    return declared({self, key}).release();
  } catch (const std::exception&) {
    // Looked for only now, which costs other indices nothing.
    PyObject* look_alike = [key] {
      const ErrorSetAside since_a_miss_would_clear_it;
      return look_alike_in(key);
    }();
    if (!look_alike) throw;
    PyErr_Clear();
    static Callback offer("offer_index");
    return call(offer.get(), self, key, look_alike).release();
  }
}

PyObject* subscript(PyObject* self, PyObject* key) {
  return guarded([&]() __attribute__((always_inline)) {
    const Tensor& input = Tensor::in(self);
    const bool may_be_simple = is_ordinary(input) && !input.requires_grad();
    Tensor view = RL_LIKELY(may_be_simple) ? simple_alias(input, key) : Tensor();
    if (!view.defined()) return general_subscript(self, key);
    mark_view(view, input);
    return view.release();
  });
}

int assign_subscript(PyObject* self, PyObject* key, PyObject* value) {
  return guarded([&] {
    RL_CHECK_TYPE(value, "Tensor does not support deleting items");
    const Tensor& input = Tensor::in(self);
    if (RL_LIKELY(is_ordinary(input))) {
      if (try_setting_element(input, key, value)) return 0;
      if (!asks_for_gate(key) && !asks_for_gate(value)) return set_item(input, key, value), 0;
    }
    static DeclaredFunction declared("__setitem__");
    declared({self, key, value});
    return 0;
  });
}

PyObject* item_at(PyObject* self, Py_ssize_t index) {
  return guarded([&] {
    // CPython has already counted a negative index from the end.
    RL_CHECK_INDEX(index >= 0, "index is out of bounds for dimension 0");
    return subscript(self, Object::checked(PyLong_FromSsize_t(index)).get());
  });
}

Py_ssize_t length(PyObject* self) {
  return guarded([&]() -> Py_ssize_t {
    RL_CHECK_TYPE(Tensor::in(self).dim() > 0, "len() of a 0-d tensor");
    return Tensor::in(self).sizes()[0];
  });
}

PyObject* iterate(PyObject* self) {
  return guarded([&] {
    const Tensor& input = Tensor::in(self);
    RL_CHECK_TYPE(input.dim() > 0, "iteration over a 0-d tensor");
    static const Operation& method = find_operation("unbind", true);
    const Object rows =
        Object::checked(is_ordinary(input) ? wrap(unbind(input))
                                           : call_operation(self, nullptr, 0, nullptr, method));
    return PyObject_GetIter(rows.get());
  });
}

}  // namespace

void add_indexing_slots(Slots& slots) {
  slots.append({{Py_mp_length, slot(length)},
                {Py_mp_subscript, slot(subscript)},
                {Py_mp_ass_subscript, slot(assign_subscript)},
                {Py_sq_length, slot(length)},
                {Py_sq_item, slot(item_at)},
                {Py_tp_iter, slot(iterate)}});
}

}  // namespace rushlight::python

namespace rushlight {

Tensor get_item(const Tensor& input, PyObject* key) {
  if (!key) key = Py_None;
  if (is_tensor(key) && input.dim() > 0) {
    const Tensor& index = Tensor::in(key);
    if (index.dim() > 0 && is_index(index.dtype())) {
      return look_up(input, Addressing::along("index", Addressing::kSlices, 0), index,
                     "IndexBackward0");
    }
    // One position for each element costs less than a coordinate for each dimension.
    if (index.dtype() == kBool && input.is_contiguous() && index.sizes() == input.sizes())
      return masked_select(input, index);
  }
  const python::Subscript subscript(key);
  if (subscript.tensors().empty()) return python::basic_view(input, subscript, nullptr);
  return python::with_subscripts(input, subscript,
                                 [](const Subscripts& subscripts) { return subscripts.read(); });
}

void set_item(const Tensor& input, PyObject* key, PyObject* value) {
  if (!value) value = Py_None;
  Scalar number;
  RL_CHECK_TYPE(is_tensor(value) || python::read_number(value, number), "can't assign a ",
                Py_TYPE(value)->tp_name, " to a tensor of dtype ", input.dtype());
  const Operand operand = is_tensor(value) ? Operand(Tensor::in(value)) : Operand(number);
  const python::Subscript subscript(key ? key : Py_None);
  if (subscript.tensors().empty()) python::assign_basic(input, subscript, operand);
  else python::assign_advanced(input, subscript, operand);
}

}  // namespace rushlight

#include "transforms/batch.h"

#include <algorithm>

#include "autograd/node.h"
#include "transforms/calls.h"

namespace rushlight {
namespace {

const Tensor& payload_of(const Tensor& wrapper) { return Tensor::in(wrapper.impl()->payload); }

void check_batch(const BatchLevel& level, const Tensor& batch) {
  RL_CHECK(batch.dim() > 0 && batch.sizes()[0] == level.size, "vmap: expected a batch of ",
           level.size, ", not a tensor of shape ", batch.sizes());
}

// Each rule returns null, with no error set, for a call that it leaves to Python.
class Rules {
 public:
  Rules(BatchLevel& level, const Overload& overload, const Arguments& arguments)
      : level_(level), overload_(overload), given_(arguments), edited_(arguments) {}

  // Elementwise and leading: a batch is padded to the greatest rank, and the rest broadcasts.
  PyObject* broadcast() {
    if (!survey() || least_dim_ < overload_.declared->rank) return nullptr;
    if (mutates() && given_.tensor(0).dim() != most_dim_) return nullptr;
    if (least_dim_ == 0 && overload_.declared->kind == Kind::Elementwise && promotes_otherwise())
      return nullptr;
    for (uint32_t left = mapped_; left; left &= left - 1) {
      const int i = __builtin_ctz(left);
      if (type_of(i) == ArgumentType::Tensors) return nullptr;
      if (level_.holds(given_.tensor(i))) edited_.set(i, padded(given_.tensor(i), most_dim_));
    }
    return run();
  }

  PyObject* along() {
    if (!survey() || least_dim_ != most_dim_) return nullptr;
    for (int i = 0; i < overload_.count; ++i) {
      if (!shift_dims(i)) return nullptr;
    }
    for (uint32_t left = mapped_; left; left &= left - 1) {
      const int i = __builtin_ctz(left);
      if (type_of(i) != ArgumentType::Tensors) {
        edited_.set(i, level_.batch_of(given_.tensor(i)));
        continue;
      }
      TensorVector batches;
      for (const Tensor& each : given_.tensors(i)) batches.push_back(level_.batch_of(each));
      edited_.set_tensors(i, batches);
    }
    return run();
  }

  PyObject* reshape() {
    // With no samples, a size of -1 could be anything.
    if (!survey() || level_.size == 0) return nullptr;
    Dims shape{level_.size};
    shape.append(given_.ints(1));
    const Tensor& input = given_.tensor(0);
    // A new dimension has no size for -1 to keep, though its padding would.
    for (int64_t d = 1; d < shape.size() - input.dim(); ++d) {
      if (shape[d] < 0) return nullptr;
    }
    edited_.set(0, padded(input, shape.size() - 1));
    edited_.set_ints(1, shape);
    return run();
  }

  // A key of ints, slices, None and the ellipsis.
  PyObject* basic_subscript() {
    PyObject* key = given_.has(1) ? given_.object(1) : Py_None;
    const auto items = PyTuple_CheckExact(key) ? parts_of(key) : SmallVector<PyObject*, 4>{key};
    for (PyObject* item : items) {
      if (!PyLong_CheckExact(item) && !PySlice_Check(item) && item != Py_None &&
          item != Py_Ellipsis)
        return nullptr;
    }
    if (any_leaf(key, &is_tensor)) return nullptr;
    static PyObject* const kAll = Object::checked(PySlice_New(nullptr, nullptr, nullptr)).release();
    Object longer = Object::checked(PyTuple_New(1 + items.size()));
    PyTuple_SET_ITEM(longer.get(), 0, Py_NewRef(kAll));
    for (int64_t i = 0; i < items.size(); ++i)
      PyTuple_SET_ITEM(longer.get(), 1 + i, Py_NewRef(items[i]));
    edited_.set(0, payload_of(given_.tensor(0)));
    edited_.set_object(1, std::move(longer));
    return run();
  }

 private:
  ArgumentType type_of(int index) const { return overload_.parameters[index].type; }
  bool mutates() const { return overload_.declared->has(Declaration::kMutates); }

  // Finds the tensors that the kind speaks for. False if anything else is batched.
  bool survey() {
    const auto measure = [&](const Tensor& tensor) {
      least_dim_ = std::min(least_dim_, tensor.dim());
      most_dim_ = std::max(most_dim_, tensor.dim());
    };
    const auto is_batched = [&](PyObject* leaf) {
      return is_tensor(leaf) && level_.holds(Tensor::in(leaf));
    };
    for (int i = 0; i < overload_.count; ++i) {
      if (!given_.has(i)) continue;
      const Role role = overload_.parameters[i].role;
      if (role == Role::Out) return false;
      if (given_.holds_tensor(overload_, i)) {
        if (role == Role::Unmapped) {
          if (level_.holds(given_.tensor(i))) return false;
          continue;
        }
        measure(given_.tensor(i));
        mapped_ |= 1u << i;
      } else if (type_of(i) == ArgumentType::Tensors) {
        for (const Tensor& each : given_.tensors(i)) measure(each);
        mapped_ |= 1u << i;
      } else if (type_of(i) == ArgumentType::MemoryFormat) {
        const MemoryFormat format = given_.memory_format(i);
        if (format != MemoryFormat::Contiguous && format != MemoryFormat::Preserve) return false;
      } else if (type_of(i) >= ArgumentType::Object && any_leaf(given_.object(i), is_batched)) {
        return false;
      }
    }
    return !mutates() || level_.holds(given_.tensor(0));
  }

  // A sample without dimensions yields to other dtypes of its category, and its batch would not.
  bool promotes_otherwise() const {
    ScalarType by_category[2] = {ScalarType::Undefined, ScalarType::Undefined};
    for (uint32_t left = mapped_; left; left &= left - 1) {
      const int i = __builtin_ctz(left);
      if (type_of(i) == ArgumentType::Tensors) return true;
      const ScalarType dtype = given_.tensor(i).dtype();
      if (dtype == kBool) continue;
      ScalarType& seen = by_category[is_integral(dtype)];
      if (seen != ScalarType::Undefined && seen != dtype) return true;
      seen = dtype;
    }
    return false;
  }

  Tensor padded(const Tensor& wrapper, int64_t ndim) const {
    Tensor batch = payload_of(wrapper);
    for (int64_t d = wrapper.dim(); d < ndim; ++d)
      batch = beneath::unsqueeze(level_.handler, batch, 1);
    return batch;
  }

  // False for a dimension that is not named, or that a sample without any does not have.
  bool shift_dims(int index) {
    const Parameter& parameter = overload_.parameters[index];
    if (parameter.role < Role::Dim || parameter.role > Role::ReducedDims) return true;
    const int64_t ndim = most_dim_ + (parameter.role == Role::NewDim);
    if (ndim == 0) return false;
    if (parameter.type == ArgumentType::Int) {
      if (!given_.has(index) && parameter.default_dim == Parameter::kNoDefault) return false;
      const int64_t dim = given_.has(index) ? given_.integer(index) : parameter.default_dim;
      edited_.set_integer(index, 1 + wrap_dim(dim, ndim));
      return true;
    }
    Dims dims;
    if (given_.has(index)) {
      for (int64_t dim : given_.ints(index)) dims.push_back(1 + wrap_dim(dim, ndim));
    } else if (parameter.role == Role::ReducedDims) {
      for (int64_t dim = 0; dim < ndim; ++dim) dims.push_back(1 + dim);
    }
    edited_.set_ints(index, dims);
    return !dims.empty();
  }

  PyObject* run() {
    Object result = Object::steal(pass_on(level_.handler, overload_, edited_.finish(overload_)));
    if (given_.holds_tensor(overload_, 0) && level_.holds(given_.tensor(0)) &&
        (mutates() || result.get() == given_.tensor(0).impl()->payload)) {
      return Py_NewRef(given_.tensor(0).object());
    }
    return level_.wrap_result(std::move(result)).release();
  }

  BatchLevel& level_;
  const Overload& overload_;
  const Arguments& given_;
  EditedArguments edited_;
  uint32_t mapped_ = 0;
  int64_t least_dim_ = kMaxDims, most_dim_ = 0;
};

bool is_subscript(const Overload& overload) {
  static const Declaration* const subscript = find_overload("get_item").declared;
  return overload.declared == subscript;
}

PyObject* try_rules(BatchLevel& level, const Overload& overload, const Arguments& arguments) {
  Rules rules(level, overload, arguments);
  switch (overload.declared->kind) {
    case Kind::Elementwise:
    case Kind::Leading: return rules.broadcast();
    case Kind::Along: return rules.along();
    case Kind::Shape: return rules.reshape();
    default:
      return is_subscript(overload) && level.holds(arguments.tensor(0)) ? rules.basic_subscript()
                                                                        : nullptr;
  }
}

// A level of forward mode above this one keeps its tangents on bases.
void mark_views(const BatchLevel& level, PyObject* result, const Tensor& source) {
  for (PyObject* part : parts_of(result)) {
    if (!is_tensor(part) || part == source.object()) continue;
    const Tensor& view = Tensor::in(part);
    if (level.holds(view) && shares_storage(view, source))
      view.impl()->base =
          Ref<TensorImpl>::borrow((source.base().defined() ? source.base() : source).impl());
  }
}

RL_NOINLINE PyObject* try_spreading(BatchLevel& level, const Overload& overload,
                                    const Arguments& arguments) {
  static Interned name("spread_and_call");
  const auto needs_spreading = [&](const Tensor& tensor) {
    const Node* node = innermost(tensor).impl()->grad_fn.get();
    return node && node->sequence >= level.spreads_since && !level.holds(tensor);
  };
  if (!arguments.any_tensor(overload, needs_spreading)) return nullptr;
  const Object method = Object::checked(PyObject_GetAttr(&level.handler.header, name.get()));
  return call_with_arguments(method.get(), {primitive_of(overload)}, overload, arguments);
}

}  // namespace

Tensor BatchLevel::wrap(const Tensor& batch) const {
  check_batch(*this, batch);
  const TensorImpl* from = batch.impl();
  const int64_t ndim = batch.dim() - 1;
  Tensor wrapper = blank_tensor(batch.dtype(), ndim, from->flags & TensorImpl::kLazyBits);
  TensorImpl* impl = wrapper.impl();
  new (&impl->storage) Storage(identity);
  impl->byte_offset = from->byte_offset;
  for (int64_t d = 0; d < ndim; ++d) {
    impl->shape[d] = from->shape[1 + d];
    impl->shape[ndim + d] = from->shape[ndim + 2 + d];
  }
  measure(impl);
  set_payload(wrapper, Object::borrow(batch.object()), is_logically_meta(batch));
  return wrapper;
}

void BatchLevel::rewrap(const Tensor& wrapper, const Tensor& batch) const {
  RL_CHECK(holds(wrapper), "vmap: expected a sample of this level");
  const Tensor fresh = wrap(batch);
  point_at(wrapper, fresh);
  set_payload(wrapper, Object::borrow(batch.object()), is_logically_meta(batch));
}

Tensor BatchLevel::batch_of(const Tensor& tensor) const {
  if (holds(tensor)) return payload_of(tensor);
  Dims sizes{size};
  sizes.append(tensor.sizes());
  return beneath::expand(handler, tensor, sizes);
}

Object BatchLevel::wrap_result(Object result) const {
  if (is_tensor(result.get())) {
    // A part of a result that was not asked for is empty, whatever the batch.
    const Tensor& batch = Tensor::in(result);
    if (RL_UNLIKELY(batch.dim() == 1 && batch.numel() == 0 && size > 0)) return result;
    return Object::steal(wrap(batch).release());
  }
  if (!PyTuple_Check(result.get())) return result;
  const Object items = Object::checked(PyTuple_New(PyTuple_GET_SIZE(result.get())));
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(items.get()); ++i) {
    PyTuple_SET_ITEM(items.get(), i,
                     wrap_result(Object::borrow(PyTuple_GET_ITEM(result.get(), i))).release());
  }
  if (PyTuple_CheckExact(result.get())) return items;
  return call(reinterpret_cast<PyObject*>(Py_TYPE(result.get())), items.get());
}

PyObject* handle_batch(Handler& self, const Overload& overload, const Arguments& arguments) {
  BatchLevel& level = reinterpret_cast<BatchLevel&>(self);
  const Declaration& declared = *overload.declared;
  if (declared.kind == Kind::Random || declared.has(Declaration::kCallsBack))
    return apply_rule(self, overload, arguments);
  if (!arguments.any_tensor(overload, [&](const Tensor& each) { return level.holds(each); }))
    return pass_on(self, overload, arguments);
  if (RL_UNLIKELY(level.spreads_since)) {
    if (PyObject* result = try_spreading(level, overload, arguments)) return result;
  }
  Object result = Object::steal(try_rules(level, overload, arguments));
  if (!result) result = Object::steal(apply_rule(self, overload, arguments));
  const bool may_be_view = declared.has(Declaration::kView) || is_subscript(overload);
  if (may_be_view && !declared.has(Declaration::kDetaches) && arguments.holds_tensor(overload, 0) &&
      level.holds(arguments.tensor(0))) {
    mark_views(level, result.get(), arguments.tensor(0));
  }
  return result.release();
}

}  // namespace rushlight

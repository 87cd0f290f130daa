// The attributes of a tensor, and the methods that only report on it.
#include "autograd/node.h"
#include "core/empty.h"
#include "generated/ops/attributes.h"
#include "generated/ops/gradients.h"
#include "python/autograd/node_type.h"
#include "python/binding/lazy_views.h"
#include "python/binding/operation.h"
#include "python/tensor/tensor_type.h"
#include "transforms/wrappers.h"

namespace rushlight::python {
namespace {

template <auto kRead>
PyObject* get(PyObject* self, void*) {
  return guarded([&] { return wrap(kRead(Tensor::in(self))); });
}

// `value` is null for `del`.
template <auto kWrite>
int set(PyObject* self, PyObject* value, void*) {
  return guarded([&] {
    kWrite(Tensor::in(self), value ? value : Py_None);
    return 0;
  });
}

// What autograd knows of a wrapper is what it knows of the tensor inside.
template <auto kRead>
PyObject* get_inner(PyObject* self, void*) {
  return guarded([&] { return wrap(kRead(innermost(Tensor::in(self)))); });
}

DeclaredFunction declared_get_data("_get_data"), declared_set_data("_set_data"),
    declared_get_grad("_get_grad"), declared_set_grad("_set_grad"),
    declared_set_requires_grad("_set_requires_grad");

template <auto kRead, DeclaredFunction& kDeclared>
PyObject* get_gated(PyObject* self, void*) {
  if (RL_LIKELY(is_ordinary(Tensor::in(self)))) return get<kRead>(self, nullptr);
  return guarded([&] { return kDeclared({self}).release(); });
}

template <auto kWrite, DeclaredFunction& kDeclared>
int set_gated(PyObject* self, PyObject* value, void*) {
  if (RL_LIKELY(is_ordinary(Tensor::in(self)) &&
                (!value || !is_tensor(value) || is_ordinary(Tensor::in(value))))) {
    return set<kWrite>(self, value, nullptr);
  }
  return guarded([&] { return kDeclared({self, value ? value : Py_None}), 0; });
}

Object read_shape(const Tensor& self) { return size_object(self.sizes()); }
int64_t read_ndim(const Tensor& self) { return self.dim(); }
ScalarType read_dtype(const Tensor& self) { return self.dtype(); }
Object read_device(const Tensor& self) {
  return Object::borrow(device_object(is_logically_meta(self) ? kMeta : kCPU));
}
// A wrapper's payload may answer for it.
Object from_payload(const Tensor& self, const char* name, PyObject* otherwise) {
  const Tensor& inner = innermost(self);
  const Object payload =
      Object::borrow(inner.has(TensorImpl::kWrapper) ? inner.impl()->payload : nullptr);
  if (RL_LIKELY(!payload) || !PyObject_HasAttrString(payload.get(), name))
    return Object::borrow(otherwise);
  return Object::checked(PyObject_GetAttrString(payload.get(), name));
}
Object read_layout(const Tensor& self) {
  return from_payload(self, "layout", constant_object(ConstantKind::Layout, 0));
}
Object read_is_sparse(const Tensor& self) { return from_payload(self, "is_sparse", Py_False); }
Object read_is_csr(const Tensor& self) { return from_payload(self, "is_sparse_csr", Py_False); }
bool read_is_meta(const Tensor& self) { return is_logically_meta(self); }
bool read_is_cpu(const Tensor& self) { return !is_logically_meta(self); }
bool read_is_other_kind(const Tensor&) { return false; }
int64_t read_itemsize(const Tensor& self) { return self.element_size(); }
int64_t read_nbytes(const Tensor& self) { return self.nbytes(); }
bool read_requires_grad(const Tensor& self) { return self.requires_grad(); }
bool read_retains_grad(const Tensor& self) { return self.has(TensorImpl::kRetainsGrad); }
bool read_is_leaf(const Tensor& self) { return !grad_fn_of(self); }
Object read_grad_fn(const Tensor& self) { return node_object(grad_fn_of(self)); }
int64_t read_output_nr(const Tensor& self) {
  return grad_fn_of(self) ? self.impl()->output_index : 0;
}
int64_t read_version(const Tensor& self) {
  const Tensor& base = self.base();
  const Tensor& owner =
      base.defined() && base.storage().get() == self.storage().get() ? base : self;
  return self.storage()->version +
         (owner.has(TensorImpl::kHasEarlierWrites) ? owner.impl()->earlier_writes : 0);
}
Tensor read_base(const Tensor& self) { return self.base(); }
Object read_payload(const Tensor& self) {
  return self.has(TensorImpl::kWrapper) ? Object::borrow(self.impl()->payload) : none();
}
Tensor read_grad(const Tensor& self) {
  if (RL_UNLIKELY(self.impl()->grad_fn) && !self.grad().defined() &&
      !self.has(TensorImpl::kRetainsGrad)) {
    warn(
        {"The .grad attribute of a Tensor that is not a leaf Tensor is being accessed. Backward "
         "fills it in only after retain_grad()."});
  }
  return self.grad();
}
Object read_hooks(const Tensor& self) { return self.impl()->hooks ? self.impl()->hooks : none(); }
Object read_class(const Tensor& self) { return Object::checked(PyObject_Type(self.object())); }

Tensor read_data(const Tensor& self) {
  const bool keeps_class = self.has(TensorImpl::kOverridesFunctions);
  Tensor data = keeps_class ? alias_of_class(read_class(self).get(), self) : alias(self);
  data.impl()->flags |= TensorImpl::kUnversioned;
  return data;
}

Object read_dict(const Tensor& self) {
  self.impl()->track();
  return Object::checked(PyObject_GenericGetDict(self.object(), nullptr));
}

void write_dict(const Tensor& self, PyObject* value) {
  self.impl()->track();
  check_status(PyObject_GenericSetDict(self.object(), value, nullptr));
}

void write_class(const Tensor& self, PyObject* value) {
  static Interned name("__class__");
  PyObject* descriptor = _PyType_Lookup(&PyBaseObject_Type, name.get());
  // A subclass's deallocator expects a tracked object.
  self.impl()->track();
  check_status(Py_TYPE(descriptor)->tp_descr_set(descriptor, self.object(), value));
  update_override_flag(self);
}

void write_hooks(const Tensor& self, PyObject* value) {
  self.impl()->track();
  self.impl()->hooks = Object::borrow(value == Py_None ? nullptr : value);
}

void write_requires_grad(const Tensor& self, PyObject* value) {
  RL_CHECK(PyBool_Check(value), "requires_grad must be a bool, not ", Py_TYPE(value)->tp_name);
  RL_CHECK(!grad_fn_of(self),
           "you can only change requires_grad flags of leaf variables; use "
           "detach() to take a computed tensor out of its graph");
  self.set_requires_grad(value == Py_True);
}

void write_grad(const Tensor& self, PyObject* value) {
  if (value == Py_None) {
    self.impl()->grad = {};
    return;
  }
  RL_CHECK_TYPE(is_tensor(value), "assigned grad expected to be a Tensor or None but got ",
                Py_TYPE(value)->tp_name);
  const Tensor& grad = Tensor::in(value);
  RL_CHECK(!grad.is_same(self), "can't assign a tensor as its own grad");
  RL_CHECK(grad.dtype() == self.dtype() && grad.sizes() == self.sizes() &&
               is_logically_meta(grad) == is_logically_meta(self),
           "attempting to assign a gradient of ", grad.dtype(), " ", grad.sizes(),
           " to a tensor of ", self.dtype(), " ", self.sizes(),
           "; their dtype, size and device must match");
  self.impl()->track();
  self.impl()->grad = Ref<TensorImpl>::borrow(grad.impl());
}

void write_data(const Tensor& self, PyObject* value) {
  RL_CHECK_TYPE(is_tensor(value), "Variable data has to be a tensor, but got ",
                Py_TYPE(value)->tp_name);
  const Tensor& data = Tensor::in(value);
  RL_CHECK(
      !self.requires_grad() || is_differentiable(data.dtype()),
      "data set to a tensor that requires gradients must be floating point or complex dtype, not ",
      data.dtype());
  const Object payload = read_payload(data);
  if (payload.get() != Py_None && !is_tensor(payload.get()) &&
      Py_TYPE(payload.get()) == Py_TYPE(read_payload(self).get())) {
    repoint(self, data);
    return set_payload(self, payload, is_logically_meta(data));
  }
  RL_CHECK(!self.has(TensorImpl::kWrapper) && !data.has(TensorImpl::kWrapper),
           "set_data: incompatible tensor type: one of the tensors has no memory of its own");
  const uint32_t version = read_version(self);
  repoint(self, data);
  self.impl()->flags |= TensorImpl::kHasEarlierWrites;
  self.impl()->earlier_writes = version - self.storage()->version;
}

}  // namespace

PyGetSetDef* tensor_properties() {
  static constexpr const char* kNever = "False: tensors are never of this kind.";
  static PyGetSetDef properties[] = {
      {"shape", get<read_shape>, nullptr, "The size of each dimension."},
      {"ndim", get<read_ndim>, nullptr, "The number of dimensions."},
      {"dtype", get<read_dtype>, nullptr, "The type of the elements."},
      {"device", get<read_device>, nullptr, "Where the elements are: cpu, or meta for nowhere."},
      {"layout", get<read_layout>, nullptr, "Strided, or one of the sparse layouts."},
      {"is_meta", get<read_is_meta>, nullptr, "Whether the tensor has a shape and no data."},
      {"is_cpu", get<read_is_cpu>, nullptr, "Whether the tensor is on the CPU."},
      {"is_cuda", get<read_is_other_kind>, nullptr, kNever},
      {"is_mps", get<read_is_other_kind>, nullptr, kNever},
      {"is_xpu", get<read_is_other_kind>, nullptr, kNever},
      {"is_xla", get<read_is_other_kind>, nullptr, kNever},
      {"is_ipu", get<read_is_other_kind>, nullptr, kNever},
      {"is_mtia", get<read_is_other_kind>, nullptr, kNever},
      {"is_maia", get<read_is_other_kind>, nullptr, kNever},
      {"is_vulkan", get<read_is_other_kind>, nullptr, kNever},
      {"is_sparse", get<read_is_sparse>, nullptr, "Whether the layout is sparse_coo."},
      {"is_sparse_csr", get<read_is_csr>, nullptr, "Whether the layout is sparse_csr."},
      {"is_mkldnn", get<read_is_other_kind>, nullptr, kNever},
      {"is_quantized", get<read_is_other_kind>, nullptr, kNever},
      {"is_nested", get<read_is_other_kind>, nullptr, kNever},
      {"itemsize", get<read_itemsize>, nullptr, "The bytes in one element."},
      {"nbytes", get<read_nbytes>, nullptr, "The bytes in all the elements."},
      {"requires_grad", get_inner<read_requires_grad>,
       set_gated<write_requires_grad, declared_set_requires_grad>,
       "Whether autograd follows this tensor."},
      {"retains_grad", get_inner<read_retains_grad>, nullptr,
       "Whether retain_grad() was called on this computed tensor."},
      {"is_leaf", get_inner<read_is_leaf>, nullptr,
       "Whether no recorded operation made this tensor."},
      {"grad_fn", get_inner<read_grad_fn>, nullptr,
       "The graph node that made this tensor, or None."},
      {"output_nr", get_inner<read_output_nr>, nullptr, "Which output of grad_fn this is."},
      {"grad", get_gated<read_grad, declared_get_grad>, set_gated<write_grad, declared_set_grad>,
       "The gradient that backward() has accumulated, or None."},
      {"_grad", get_gated<read_grad, declared_get_grad>, set_gated<write_grad, declared_set_grad>},
      {"data", get_gated<read_data, declared_get_data>, set_gated<write_data, declared_set_data>,
       "The same memory, hidden from autograd and its version checks."},
      {"_version", get_inner<read_version>},
      {"_payload", get<read_payload>},
      {"_base", get<read_base>},
      {"_hooks", get<read_hooks>, set<write_hooks>},
      {"__dict__", get<read_dict>, set<write_dict>},
      {"__class__", get<read_class>, set<write_class>},
      {}};
  return properties;
}

}  // namespace rushlight::python

namespace rushlight {

Tensor get_data(const Tensor& input) { return python::read_data(input); }
Tensor get_grad(const Tensor& input) { return python::read_grad(input); }

void set_data(const Tensor& input, PyObject* value) {
  python::write_data(input, value ? value : Py_None);
}
void set_grad(const Tensor& input, PyObject* value) {
  python::write_grad(input, value ? value : Py_None);
}
void set_requires_grad(const Tensor& input, PyObject* value) {
  python::write_requires_grad(input, value ? value : Py_None);
}

Tensor make_wrapper(PyObject* cls, IntArrayRef size, IntArrayRef stride, int64_t storage_offset,
                    ScalarType dtype, PyObject* payload, bool is_meta) {
  RL_CHECK(size.size() == stride.size() && storage_offset >= 0 && storage_offset < INT64_MAX / 16,
           "sizes ", size, ", strides ", stride, " and offset ", storage_offset, " do not fit");
  const Tensor shape = tensor_over(Storage::meta(INT64_MAX), dtype, size, stride,
                                   storage_offset * element_size(dtype));
  Tensor wrapper = alias_of_class(cls ? cls : Py_None, shape);
  RL_CHECK_TYPE(!payload || !is_tensor(payload), "only a transform wraps a bare tensor");
  set_payload(wrapper, payload ? Object::borrow(payload) : none(), is_meta);
  return wrapper;
}

Object size_of(const Tensor& input, std::optional<int64_t> dim) {
  return dim ? Object::steal(python::wrap(input.size(*dim))) : python::size_object(input.sizes());
}

Object stride_of(const Tensor& input, std::optional<int64_t> dim) {
  return dim ? Object::steal(python::wrap(input.stride(*dim))) : python::int_tuple(input.strides());
}

int64_t data_address(const Tensor& input) {
  return input.is_meta() || input.numel() == 0 ? 0 : reinterpret_cast<intptr_t>(input.bytes());
}

}  // namespace rushlight

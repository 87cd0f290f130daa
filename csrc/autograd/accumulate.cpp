#include "autograd/accumulate.h"

#include "core/callback.h"
#include "core/empty.h"
#include "core/geometry.h"
#include "core/parallel.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/copies.h"
#include "generated/ops/sums.h"
#include "generated/ops/views.h"

namespace rushlight {
namespace {

bool has_one_reference(const Tensor& tensor) {
  return Py_REFCNT(tensor.object()) == 1 && !tensor.impl()->weak_references;
}

bool has_layout_of(const Tensor& gradient, const Tensor& tensor) {
  if (tensor.is_contiguous() || !tensor.is_non_overlapping_and_dense())
    return gradient.is_contiguous();
  return gradient.strides() == tensor.strides();
}

// A wrapper has no memory of its own, so only Python can compute with one.
RL_COLD Tensor from_python(PyObject* result) {
  const Object owned = Object::checked(result);
  RL_CHECK_TYPE(is_tensor(result), "expected a gradient, but got ", Py_TYPE(result)->tp_name);
  return Tensor::borrow(result);
}

RL_COLD void accumulate_wrapper(const Tensor& tensor, const Tensor& gradient, bool creates_graph) {
  static Callback accumulate("accumulate_wrapper");
  call(accumulate.get(), tensor.object(), gradient.object(), creates_graph ? Py_True : Py_False);
}

}  // namespace

Tensor with_memory(Tensor gradient) {
  if (!gradient.defined() || !gradient.has(TensorImpl::kWrapper)) return gradient;
  static Callback plain_copy("plain_copy");
  gradient = from_python(gradient.has(TensorImpl::kDispatchesInPython)
                             ? PyObject_CallOneArg(plain_copy.get(), gradient.object())
                             : PyObject_CallMethod(gradient.object(), "to_dense", nullptr));
  RL_CHECK(!gradient.has(TensorImpl::kWrapper), "a gradient has no memory of its own");
  return gradient;
}

bool can_stay_wrapped(const Tensor& gradient, const Node& node, int64_t output) {
  const OutputInfo& expected = node.outputs[output];
  return gradient.has(TensorImpl::kWrapper) && !expected.is_meta &&
         node.flags & (Node::kAccumulates | Node::kRunsWithoutGradients) &&
         gradient.sizes() == expected.sizes && gradient.dtype() == expected.dtype;
}

bool is_sole_owner(const Tensor& tensor) {
  const StorageImpl& storage = *tensor.storage().get();
  const Tensor& base = tensor.base();
  const bool owns_base =
      base.defined() && has_one_reference(base) && base.storage().get() == &storage;
  return has_one_reference(tensor) && (storage.flags & ~StorageImpl::kOwnsBlock) == 0 &&
         storage.references == 1 + owns_base && storage.nbytes == tensor.nbytes() &&
         !tensor.requires_grad() && tensor.is_non_overlapping_and_dense();
}

Tensor without_lazy_bits(const Tensor& tensor) { return resolve_neg(resolve_conj(tensor)); }

Tensor conform_gradient(Tensor gradient, const OutputInfo& expected, const char* source) {
  if (gradient.has(TensorImpl::kLazyBits | TensorImpl::kWrapper))
    gradient = without_lazy_bits(with_memory(std::move(gradient)));
  if (gradient.sizes() != expected.sizes) {
    RL_CHECK(is_expandable_to(expected.sizes, gradient.sizes()), source,
             " returned an invalid gradient: got shape ", gradient.sizes(),
             " but expected shape compatible with ", expected.sizes);
    gradient = sum_to_size(gradient, expected.sizes);
  }
  RL_CHECK_AS(NotImplemented, expected.is_meta || !gradient.is_meta(), source,
              " returned a gradient on meta for a tensor with data");
  RL_CHECK(gradient.is_meta() == expected.is_meta, source,
           " returned a gradient on the wrong device");
  return gradient.dtype() == expected.dtype ? gradient : to(gradient, expected.dtype);
}

void add_gradient(Tensor& total, Tensor gradient, bool creates_graph) {
  if (!total.defined()) {
    total = std::move(gradient);
  } else if (RL_UNLIKELY((total.impl()->flags | gradient.impl()->flags) & TensorImpl::kWrapper)) {
    total = from_python(PyNumber_Add(total.object(), gradient.object()));
  } else if (!creates_graph && is_sole_owner(total)) {
    add_(total, gradient);
  } else if (!creates_graph && is_sole_owner(gradient)) {
    add_(gradient, total);
    total = std::move(gradient);
  } else {
    total = add(total, gradient);
  }
}

void accumulate_into_grad(const Tensor& tensor, Tensor gradient, bool creates_graph) {
  // Backward passes on other threads may be adding to the same `.grad`.
  const HoldInterpreterLock one_at_a_time;
  RL_CHECK(gradient.sizes() == tensor.sizes(), "a tensor of shape ", tensor.sizes(),
           " was given a gradient of shape ", gradient.sizes(),
           ": it was resized after its last use");
  Tensor total = tensor.grad();
  const uint32_t flags = (total.defined() ? total : tensor).impl()->flags | gradient.impl()->flags;
  if (RL_UNLIKELY(flags & TensorImpl::kWrapper))
    return accumulate_wrapper(tensor, gradient, creates_graph);
  if (total.defined() && !creates_graph) {
    if (RL_LIKELY(!total.has(TensorImpl::kLazyBits))) add_(total, gradient);
    else copy_(total, add(without_lazy_bits(total), gradient));
    return;
  }
  if (total.defined()) {
    total = add(without_lazy_bits(total), gradient);
  } else if (is_sole_owner(gradient) && has_layout_of(gradient, tensor) &&
             gradient.dtype() == tensor.dtype()) {
    total = gradient.has(TensorImpl::kTracked) ? alias(gradient) : std::move(gradient);
  } else {
    const bool dense = tensor.is_non_overlapping_and_dense();
    total = allocate_like(tensor, tensor.dtype(), tensor.device(),
                          dense ? MemoryFormat::Preserve : MemoryFormat::Contiguous);
    copy_(total, gradient);
  }
  tensor.impl()->track();
  tensor.impl()->grad = Ref<TensorImpl>::borrow(total.impl());
}

void move_retained_grad(const Tensor& tensor, const Edge& previous) {
  static Callback move("move_retained_grad");
  if (!previous.node) return;
  call(move.get(), tensor.object(), previous.node.object(),
       Object::checked(PyLong_FromLong(previous.output)).get());
}

}  // namespace rushlight

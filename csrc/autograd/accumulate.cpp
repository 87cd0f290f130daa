#include "autograd/accumulate.h"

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

}  // namespace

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
  if (gradient.has(TensorImpl::kLazyBits)) gradient = without_lazy_bits(gradient);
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
  static Imported move("rushlight._core.hooks", "move_retained_grad");
  if (!previous.node) return;
  call(move.get(), tensor.object(), previous.node.object(),
       Object::checked(PyLong_FromLong(previous.output)).get());
}

}  // namespace rushlight

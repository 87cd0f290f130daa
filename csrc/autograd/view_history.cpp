#include "autograd/view_history.h"

#include "autograd/accumulate.h"
#include "autograd/record.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/copies.h"
#include "generated/ops/views.h"
#include "ops/views/window.h"

namespace rushlight {
namespace {

// How a tensor reads its storage. Between a real and a complex tensor, both count in real parts.
class Reading {
 public:
  Reading(const Tensor& tensor, const Tensor& other)
      : splits_(tensor.is_complex() && !other.is_complex()),
        conjugate_(tensor.has(TensorImpl::kConjugate)),
        negative_(tensor.has(TensorImpl::kNegative)),
        window_(splits_ ? Window(tensor).as_real() : Window(tensor)) {}

  const Window& window() const { return window_; }
  Tensor to_storage(const Tensor& grad) const {
    return splits_ ? view_as_real(apply_bits(grad)) : apply_bits(grad);
  }
  Tensor from_storage(const Tensor& grad) const {
    return apply_bits(splits_ ? view_as_complex(contiguous(grad)) : grad);
  }

 private:
  Tensor apply_bits(Tensor grad) const {
    if (conjugate_) grad = conj_physical(grad);
    return negative_ ? neg(grad) : grad;
  }

  bool splits_, conjugate_, negative_;
  Window window_;
};

// `.data =` or `set_` on either tensor ends their relation.
bool still_shares_memory(const Tensor& view) {
  const Tensor& base = view.base();
  return view.storage().get() == base.storage().get() &&
         to_real(view.dtype()) == to_real(base.dtype());
}

}  // namespace

void rebuild_view_history(const Tensor& view) {
  const Tensor base = view.base();
  if (!base.requires_grad() || view.has(TensorImpl::kViewWithoutGrad) || !still_shares_memory(view))
    return;
  RL_CHECK(!view.has(TensorImpl::kViewFromFunction),
           "a view that a custom Function returned has had its base modified inplace, which would "
           "bypass the Function's backward; clone() the Function's output");
  const Edge previous{view.impl()->grad_fn, view.impl()->output_index};
  Recording node("AsStridedBackward0", base);
  node.set_backward([whole = Reading(base, view), part = Reading(view, base)](Backward& backward) {
    const Tensor grad = part.to_storage(backward.grad());
    backward.set(0, whole.from_storage(as_strided_backward(grad, whole.window(), part.window())));
  });
  node.attach_view(view);
  if (view.has(TensorImpl::kRetainsGrad)) move_retained_grad(view, previous);
}

void pass_history_to_base(const Tensor& view) {
  if (!still_shares_memory(view)) return;
  const Tensor base = view.base();
  Recording node("CopySlices", base, view);
  node.set_backward([whole = Reading(base, view), part = Reading(view, base)](Backward& backward) {
    const Extent extent(whole.window(), part.window());
    const Tensor memory = extent.embed(whole.to_storage(backward.grad()), whole.window());
    const Tensor written = extent.read(memory, part.window());
    backward.set(1, part.from_storage(clone(written)));
    if (!backward.needs(0)) return;
    zero_(written);
    backward.set(0, whole.from_storage(extent.read(memory, whole.window())));
  });
  node.rebase(base);
  // The node of the write gets the gradients of the base and of other views too, so it is not
  // the view's own.
  --view.impl()->view_version;
  if (view.has(TensorImpl::kRetainsGrad)) rebuild_view_history(view);
}

void bypass_hooks_of_view(const Tensor& view) {
  const Node* origin = view.base().impl()->grad_fn.get();
  for (const Node* node = grad_fn_of(view); node && node != origin && !node->edges.empty();
       node = node->edges[0].node.get()) {
    if (node->hooks) return rebuild_view_history(view);
  }
}

}  // namespace rushlight

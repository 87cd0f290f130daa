#include "ops/nn/taps.h"

#include <cstring>

#include "generated/ops/arithmetic.h"
#include "generated/ops/assembling.h"
#include "generated/ops/copies.h"
#include "generated/ops/factories.h"
#include "generated/ops/indexed.h"
#include "generated/ops/views.h"
#include "ops/reductions/reduction.h"

namespace rushlight {
namespace {

// The values of a small constant tensor, which a derivative may capture as it may not the tensor.
class Constant {
 public:
  explicit Constant(const Tensor& tensor) {
    if (!tensor.defined()) return;
    const Tensor dense = packed(tensor, tensor.dtype());
    dtype_ = dense.dtype();
    sizes_.append(dense.sizes());
    device_ = dense.device();
    if (!dense.is_meta()) bytes_.append(ArrayRef<char>(dense.bytes(), dense.nbytes()));
  }

  Tensor tensor() const {
    if (dtype_ == ScalarType::Undefined) return {};
    Tensor result = allocate(sizes_, dtype_, device_);
    if (!bytes_.empty()) std::memcpy(result.bytes(), bytes_.data(), bytes_.size());
    return result;
  }

 private:
  ScalarType dtype_ = ScalarType::Undefined;
  Device device_ = kCPU;
  Dims sizes_;
  SmallVector<char, 8> bytes_;
};

// `slices` times one column of the weights, which runs along `dim`.
Tensor weighted(const Tensor& slices, int64_t dim, const Taps& taps, int64_t term) {
  if (!taps.weights.defined()) return slices;
  Dims along(slices.dim() - dim, 1);
  along[0] = taps.weights.size(0);
  const Tensor column = contiguous(select(taps.weights, 1, term));
  return mul(slices, to(view(column, along), slices.device()));
}

}  // namespace

Tensor sum_of_taps(const Tensor& input, int64_t dim, const Taps& taps) {
  const auto term = [&](int64_t k) {
    return weighted(index_select(input, dim, select(taps.positions, 1, k)), dim, taps, k);
  };
  Tensor total = term(0);
  for (int64_t k = 1; k < taps.positions.size(1); ++k) add_(total, term(k));
  return total;
}

void attach_taps(Recording& node, int64_t dim, const Taps& taps, Tensor& result) {
  node.set_backward([dim, positions = Constant(taps.positions),
                     weights = Constant(taps.weights)](Backward& backward) {
    const Taps kept{positions.tensor(), weights.tensor()};
    Tensor total = zeros(backward.input(0).sizes, backward.grad().options());
    for (int64_t k = 0; k < kept.positions.size(1); ++k) {
      index_add_(total, dim, select(kept.positions, 1, k), weighted(backward.grad(), dim, kept, k));
    }
    backward.set(0, std::move(total));
  });
  node.attach(result);
}

Tensor resize_by_taps(const Tensor& input, int64_t dim, const Tensor& positions,
                      const Tensor& weights) {
  RL_CHECK(positions.dim() == 2 && positions.size(1) > 0 && weights.sizes() == positions.sizes(),
           "resize_by_taps: expected two matrices of one shape, but got ", positions.sizes(),
           " and ", weights.sizes());
  RL_CHECK(input.dim() > 0, "resize_by_taps: the input has no dimension to resize");
  RL_CHECK(!should_record(weights), "resize_by_taps is not differentiable in its weights");
  dim = wrap_dim(dim, input.dim());
  const Taps taps{positions, resolve_neg(resolve_conj(weights))};
  if (!should_record(input)) return sum_of_taps(input, dim, taps);
  Recording node("UpsampleBackward0", input);
  Tensor result = sum_of_taps(input, dim, taps);
  attach_taps(node, dim, {positions, conj_physical(taps.weights)}, result);
  return result;
}

}  // namespace rushlight

#include "generated/ops/choices.h"

#include "core/empty.h"
#include "core/geometry.h"
#include "core/promotion.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/copies.h"
#include "generated/ops/joining.h"
#include "generated/ops/sums.h"
#include "generated/ops/views.h"
#include "ops/deliver.h"
#include "ops/indexing/lookup.h"

namespace rushlight {
namespace {

// The kernels and derivatives of `where`, under the names of `masked_fill`.
const PointwiseOp& masked_fill_op() {
  static const PointwiseOp op = [] {
    PointwiseOp renamed = pointwise_ops::where;
    renamed.name = "masked_fill";
    renamed.node_name = "MaskedFillBackward0";
    return renamed;
  }();
  return op;
}

// A number that an integer dtype cannot hold would wrap into a wrong answer.
RL_INLINE void check_number_fits(Operand number, Operand tensor) {
  if (tensor.is_tensor() && tensor.category() == Category::Integer && !number.is_tensor() &&
      number.category() == Category::Integer) {
    number.scalar().check_fits(tensor.impl()->dtype);
  }
}

RL_INLINE Tensor clamp_one_side(const PointwiseOp& op, const Tensor& input, Operand bound,
                                Destination destination) {
  check_number_fits(bound, input);
  return destination.tensor ? pointwise_to(destination, op, input, bound)
                            : pointwise(op, input, bound);
}

RL_NOINLINE Tensor choose_to_out(const Tensor& condition, Operand input, Operand other,
                                 Destination destination) {
  check_out_dtype(*destination.tensor, result_type(input, other), "where");
  return pointwise_to(destination, pointwise_ops::where, condition, input, other);
}

bool is_expanded(const Tensor& input, int64_t dim) {
  return input.strides()[dim] == 0 && input.sizes()[dim] > 1;
}

bool is_expanded(const Tensor& input) {
  for (int64_t d = 0; !input.is_contiguous() && d < input.dim(); ++d) {
    if (is_expanded(input, d)) return true;
  }
  return false;
}

// A location is filled if the mask is true for any of the elements that it stands for.
RL_COLD Tensor fill_expanded(const Tensor& input, const Tensor& mask, Operand value) {
  warn(
      {"masked_fill_ on expanded tensors is deprecated, as it fills every element that shares a "
       "location with a masked one; clone() the tensor first"});
  Tensor once = input, flags = expand(mask, input.sizes());
  for (int64_t d = 0; d < input.dim(); ++d) {
    if (is_expanded(input, d)) once = narrow(once, d, 0, 1), flags = any(flags, d, true);
  }
  masked_fill_(once, flags, value);
  return input;
}

}  // namespace

Tensor native::choose(const Tensor& condition, Operand input, Operand other,
                      Destination destination) {
  if (RL_UNLIKELY(condition.dtype() == kByte)) {
    if (destination.reports) return {};
    warn({"where received a uint8 condition tensor, which is deprecated. Use a bool tensor."});
    return native::choose(to_bool(condition), input, other, destination);
  }
  check_number_fits(input, other);
  check_number_fits(other, input);
  if (RL_UNLIKELY(destination.tensor)) return choose_to_out(condition, input, other, destination);
  return pointwise_to({}, pointwise_ops::where, condition, input, other);
}

Tensor native::keep_where(const Tensor& input, const Tensor& condition, Operand other,
                          Destination destination) {
  return native::choose(condition, input, other, destination);
}

TensorVector indices_where(const Tensor& condition) {
  return unbind(nonzero_coordinates(condition.dim() == 0 ? unsqueeze(condition, 0) : condition));
}

Tensor native::masked_fill(const Tensor& input, const Tensor& mask, Operand value,
                           Destination destination) {
  // The filler would not outlive the report.
  if (destination.reports && (value.is_tensor() ? value.impl()->dtype != input.dtype()
                                                : value.category() > category(input.dtype()))) {
    return {};
  }
  if (destination.in_place && mask.dtype() == kBool && is_expanded(input))
    return destination.reports ? Tensor() : fill_expanded(input, mask, value);
  Tensor filler;
  if (value.is_tensor()) {
    RL_CHECK(value.tensor().dim() == 0,
             "masked_fill only supports a 0-dimensional value tensor, but got tensor with ",
             value.tensor().dim(), " dimension(s)");
    if (!value.tensor().has(TensorImpl::kSpecial & ~TensorImpl::kOverridesFunctions))
      Scalar::load(value.tensor().bytes(), value.tensor().dtype()).check_fits(input.dtype());
    filler = to(value.tensor(), input.dtype());
  } else {
    value.scalar().check_fits(input.dtype());
    if (value.category() > category(input.dtype()))
      filler = allocate_scalar(value.scalar(), input.dtype());
  }
  Tensor result =
      pointwise_to(destination, masked_fill_op(), mask, filler.defined() ? filler : value, input);
  // Programs call view() on the result.
  return destination.tensor || result.is_contiguous() ? result : contiguous(result);
}

Tensor native::clamp(const Tensor& input, std::optional<Operand> min, std::optional<Operand> max,
                     Destination destination) {
  RL_CHECK(min || max, "clamp: At least one of 'min' or 'max' must not be None");
  if (!max) return native::clamp_min(input, *min, destination);
  if (!min) return native::clamp_max(input, *max, destination);
  check_number_fits(*min, input);
  check_number_fits(*max, input);
  return pointwise_to(destination, pointwise_ops::bounded, input, *min, *max);
}

Tensor native::clamp_min(const Tensor& input, Operand min, Destination destination) {
  return clamp_one_side(pointwise_ops::bounded_below, input, min, destination);
}

Tensor native::clamp_max(const Tensor& input, Operand max, Destination destination) {
  return clamp_one_side(pointwise_ops::bounded_above, input, max, destination);
}

}  // namespace rushlight

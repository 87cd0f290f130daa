#include "generated/ops/factories.h"

#include "core/empty.h"
#include "core/promotion.h"
#include "ops/deliver.h"
#include "ops/shaping/copy_elements.h"
#include "ops/shaping/unset_memory.h"

namespace rushlight {
namespace {

Tensor zeroed(Tensor tensor) {
  zero_elements(tensor);
  return tensor;
}

Tensor filled(Tensor tensor, Scalar value) {
  value.check_fits(tensor.dtype());
  fill_elements(tensor, value);
  return tensor;
}

Tensor make_like(const Tensor& input, TensorOptions options) {
  const MemoryFormat format = options.memory_format_opt().value_or(MemoryFormat::Preserve);
  options = options.over(input.options());
  return finish_factory(allocate_like(input, options.dtype(), options.device(), format), options);
}

RL_COLD Tensor marked_as_unset(Tensor tensor) {
  fill_unset_storage(tensor, 0);
  return tensor;
}

RL_COLD Tensor marked_empty(IntArrayRef size, TensorOptions options) {
  return marked_as_unset(empty(size, options));
}

}  // namespace

Tensor unset(IntArrayRef size, TensorOptions options) {
  return RL_UNLIKELY(may_fill_unset_memory) ? marked_empty(size, options) : empty(size, options);
}

Tensor empty_out(IntArrayRef size, const Tensor& out, TensorOptions options) {
  if (!out.defined()) return unset(size, options);
  return fill_out(out, size, options, "empty", [&] {
    if (may_fill_unset_memory) fill_as_unset(out);
  });
}

Tensor empty_strided(IntArrayRef size, IntArrayRef stride, TensorOptions options) {
  Tensor result =
      finish_factory(allocate_strided(size, stride, options.dtype(), options.device()), options);
  if (RL_UNLIKELY(may_fill_unset_memory)) fill_unset_storage(result, 0);
  return result;
}

Tensor zeros(IntArrayRef size, TensorOptions options) { return zeroed(empty(size, options)); }

Tensor ones(IntArrayRef size, TensorOptions options) {
  Tensor result = empty(size, options);
  fill_elements(result, 1);
  return result;
}

Tensor full(IntArrayRef size, Scalar fill_value, TensorOptions options) {
  if (!options.has_dtype())
    options = options.dtype(dtype_for(fill_value.category(), options.dtype()));
  return filled(empty(size, options), fill_value);
}

Tensor empty_like(const Tensor& input, TensorOptions options) {
  if (RL_UNLIKELY(may_fill_unset_memory)) return marked_as_unset(make_like(input, options));
  return make_like(input, options);
}

Tensor zeros_like(const Tensor& input, TensorOptions options) {
  return zeroed(make_like(input, options));
}

Tensor ones_like(const Tensor& input, TensorOptions options) {
  return full_like(input, 1, options);
}

Tensor full_like(const Tensor& input, Scalar fill_value, TensorOptions options) {
  return filled(make_like(input, options), fill_value);
}

Tensor new_empty(const Tensor& input, IntArrayRef size, TensorOptions options) {
  return unset(size, options.over(input.options()));
}

Tensor new_empty_strided(const Tensor& input, IntArrayRef size, IntArrayRef stride,
                         TensorOptions options) {
  return empty_strided(size, stride, options.over(input.options()));
}

Tensor new_zeros(const Tensor& input, IntArrayRef size, TensorOptions options) {
  return zeros(size, options.over(input.options()));
}

Tensor new_ones(const Tensor& input, IntArrayRef size, TensorOptions options) {
  return ones(size, options.over(input.options()));
}

Tensor new_full(const Tensor& input, IntArrayRef size, Scalar fill_value, TensorOptions options) {
  return full(size, fill_value, options.over(input.options()));
}

}  // namespace rushlight

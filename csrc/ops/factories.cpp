#include "generated/ops/factories.h"

#include "core/empty.h"
#include "core/promotion.h"
#include "ops/copy_elements.h"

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

}  // namespace

Tensor empty_strided(IntArrayRef size, IntArrayRef stride, TensorOptions options) {
  return finish_factory(allocate_strided(size, stride, options.dtype(), options.device()), options);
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
  const MemoryFormat format = options.memory_format_opt().value_or(MemoryFormat::Preserve);
  options = options.over(input.options());
  return finish_factory(allocate_like(input, options.dtype(), options.device(), format), options);
}

Tensor zeros_like(const Tensor& input, TensorOptions options) {
  return zeroed(empty_like(input, options));
}

Tensor ones_like(const Tensor& input, TensorOptions options) {
  return full_like(input, 1, options);
}

Tensor full_like(const Tensor& input, Scalar fill_value, TensorOptions options) {
  return filled(empty_like(input, options), fill_value);
}

Tensor new_empty(const Tensor& input, IntArrayRef size, TensorOptions options) {
  return empty(size, options.over(input.options()));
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
